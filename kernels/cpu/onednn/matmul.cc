// Matrix products. Transposed and sliced operands are read where they lie if oneDNN can do so at
// full speed.
#include <algorithm>
#include <string_view>

#include "memfit/kernels/cpu/onednn/epilogue.h"
#include "memfit/kernels/cpu/onednn/primitive.h"

namespace memfit::cpu {
namespace {

// Weights are packed as for this many rows, so that every input shape can use the same copy.
constexpr int64_t kTypicalRows = 256;

// The operands' shapes as oneDNN takes them: of one rank, and two-dimensional if B has no batch.
struct Product {
  explicit Product(const Call& call) : a(call.inputs[0]->shape()), b(call.inputs[1]->shape()) {
    if (a.size() == 1) a.insert(a.begin(), 1);
    if (b.size() == 1) b.push_back(1);
    const int64_t inner = a.back(), columns = b.back();
    if (ElementCount(b) == inner * columns) {
      a = {ElementCount(a) / inner, inner};
      b = {inner, columns};
    }
    const size_t rank = std::max(a.size(), b.size());
    a.insert(a.begin(), rank - a.size(), 1);
    b.insert(b.begin(), rank - b.size(), 1);
    for (size_t axis = 0; axis + 1 < rank; ++axis)
      c.push_back(axis + 2 < rank ? std::max(a[axis], b[axis]) : a[axis]);
    c.push_back(columns);
  }

  Shape a, b, c;
};

// Whether no two elements coincide, and rows or columns are contiguous.
bool IsPlain(const Shape& shape, const Strides& strides) {
  int64_t covered = 1;
  const AxisOrder order = OrderOf(shape, strides);
  for (const int axis : order | std::views::reverse) {
    if (shape[axis] == 1) continue;
    if (strides[axis] < covered ||
        (covered == 1 && (strides[axis] != 1 || axis + 2 < shape.size())))
      return false;
    covered = strides[axis] * shape[axis];
  }
  return true;
}

// The operand as `shape`, where it lies if `as_it_lies` and that is possible, and else row-major.
Desc Take(Operand& operand, const Shape& shape, bool as_it_lies) {
  std::optional<Strides> strides = ReshapeStrides(operand.shape(), operand.strides, shape);
  // oneDNN reads meaning into the strides of an axis of one element.
  const bool degenerate = shape.back() == 1 || shape[shape.size() - 2] == 1;
  if (!as_it_lies || !strides || !IsPlain(shape, *strides) || degenerate ||
      IsRowMajor(shape, *strides)) {
    operand.strides = DenseStrides(operand.shape());
    return DescOf(shape, DenseStrides(shape));
  }
  const int64_t span = BytesSpanned({DType::kUint8, shape}, {*strides})->end;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) (*strides)[axis] = std::max(span, std::ranges::max(*strides));
  }
  return DescOf(shape, *strides);
}

Desc PackedLayout(const Shape& b, const dnnl::engine& engine) {
  const auto rows = [](int64_t columns) { return DescOf({kTypicalRows, columns}, {columns, 1}); };
  return dnnl::matmul::primitive_desc(engine, rows(b[0]), AnyLayout(b), rows(b[1]),
                                      BaseAttributes())
      .weights_desc();
}

Choice MatMul(Call& call, const Pool& pool, bool as_they_lie) {
  const Product product(call);
  const dnnl::engine& engine = EngineFor(*pool);
  const bool packs = call.inputs[1]->constant && product.b.size() == 2 && as_they_lie;
  const Desc a = Take(*call.inputs[0], product.a, as_they_lie);
  const Desc b = Take(*call.inputs[1], product.b, as_they_lie && !packs);
  const Desc c = DescOf(product.c, DenseStrides(product.c));
  Primitive primitive{.inputs = {{DNNL_ARG_SRC, 0, a}}};
  (packs ? primitive.weights.emplace() : primitive.inputs.emplace_back()) = {DNNL_ARG_WEIGHTS, 1,
                                                                             b};
  const dnnl::primitive_attr attributes = AddEpilogue(call, c, product.c.size() - 1, primitive);
  primitive.desc = dnnl::matmul::primitive_desc(
      engine, a, packs ? PackedLayout(product.b, engine) : b, c, attributes);
  if (as_they_lie && !std::string_view(primitive.desc.impl_info_str()).starts_with("brg"))
    return std::nullopt;
  return ChoiceFor(primitive, call, pool);
}

}  // namespace

bool CanFuseIntoMatMul(const Call& call) {
  return call.inputs[1]->type.rank() > 1 && HasEpilogue(call, call.outputs[0].type.rank() - 1);
}

Choice ChooseMatMul(Call& call, const Pool& pool) {
  for (const bool as_they_lie : {true, false}) {
    if (Choice choice =
            Attempt(call, [&](Call& changed) { return MatMul(changed, pool, as_they_lie); }))
      return choice;
  }
  return std::nullopt;
}

}  // namespace memfit::cpu
