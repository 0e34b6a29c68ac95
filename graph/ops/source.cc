// Ops whose outputs come from attributes, shapes or declarations, and not from input elements.
#include <cmath>

#include "absl/numeric/int128.h"
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

ValueId AddInts(Builder& builder, std::span<const int64_t> numbers, bool scalar = false) {
  return builder.AddConstant(
      MakeInts({DType::kInt64, scalar ? Shape() : Shape{int64_t(numbers.size())}}, numbers));
}

absl::StatusOr<Values> ExpandConstant(Builder& builder, const Node& node) {
  if (std::ranges::distance(node.attributes) != 1)
    return Invalid("it must have exactly one attribute");
  const Attributes& given = node.attributes;
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (given.Has(name)) return Values{builder.AddConstant(given.Get<ConstantPtr>(name))};
  }
  if (given.Has("value_int"))
    return Values{AddInts(builder, {&given.Get<int64_t>("value_int"), 1}, true)};
  if (given.Has("value_ints")) return Values{AddInts(builder, given.List("value_ints"))};
  if (given.Has("value_float"))
    return Values{builder.Scalar(DType::kFloat32, given.Float("value_float"))};
  const Floats& floats = given.Get<Floats>("value_floats");
  const std::vector<double> reals(floats.begin(), floats.end());
  return Values{builder.AddConstant(MakeFloats({DType::kFloat32, {int64_t(reals.size())}}, reals))};
}

absl::StatusOr<Values> ExpandConstantOfShape(Builder& builder, const Node& node) {
  const ValueId fill = node.attributes.Has("value")
                           ? builder.AddConstant(node.attributes.Get<ConstantPtr>("value"))
                           : builder.Scalar(DType::kFloat32, 0);
  return Values{builder.Emit("Expand", {builder.Reshape(fill, {})},
                             {{"shape", node.attributes.List("shape")}})};
}

absl::StatusOr<Values> ExpandShape(Builder& builder, const Node& node) {
  const Shape shape = builder.type(node.inputs[0]).shape;
  const int64_t rank = shape.size();
  const auto place = [&](std::string_view name) {
    const int64_t axis = node.attributes.Int(name);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return Values{
      AddInts(builder, Part(shape, place("start"), std::max(place("start"), place("end"))))};
}

absl::StatusOr<Values> ExpandSize(Builder& builder, const Node& node) {
  const int64_t size = builder.type(node.inputs[0]).elements();
  return Values{AddInts(builder, {&size, 1}, true)};
}

// The length is computed in float64 for every float type, as in ONNX Runtime and NumPy. More
// precision would count a last element that rounds to the limit.
double FloatRangeLength(std::span<const Literal> numbers) {
  const auto number = [&](int i) { return numbers[i].As<double>()[0]; };
  return std::ceil((number(1) - number(0)) / number(2));
}

double IntegerRangeLength(std::span<const Literal> numbers) {
  const auto number = [&](int i) { return absl::int128(numbers[i].As<int64_t>()[0]); };
  const absl::int128 delta = number(2);
  if (delta == 0) return INFINITY;
  return static_cast<double>((number(1) - number(0) + delta - (delta > 0 ? 1 : -1)) / delta);
}

absl::StatusOr<Types> InferRange(Operands& in) {
  std::vector<Literal> numbers;
  for (const char* name : {"start", "limit", "delta"}) {
    const Constant& constant = *in.attributes.Get<ConstantPtr>(name);
    const DType dtype = numbers.empty() ? constant.type.dtype : numbers[0].type().dtype;
    if (constant.type.elements() != 1 || constant.type.dtype != dtype ||
        !(SetOf(dtype) & kSigned)) {
      return Invalid("'start', 'limit' and 'delta' must be signed numbers of one type");
    }
    MEMFIT_ASSIGN_OR_RETURN(Literal literal, Load(constant));
    numbers.push_back(std::move(literal));
  }
  const DType dtype = numbers[0].type().dtype;
  if (IsHalf(dtype) && in.attributes.Has("stash_type")) {
    const std::optional<DType> stash = DTypeFromNumber(in.attributes.Int("stash_type"));
    if (stash != DType::kFloat32 && stash != DType::kFloat64)
      return Invalid("only float32 and float64 are supported as 'stash_type'");
  }
  const double length = IsFloat(dtype) ? FloatRangeLength(numbers) : IntegerRangeLength(numbers);
  if (!std::isfinite(length)) return Invalid("the range has no end");
  return Types{{dtype, {static_cast<int64_t>(std::clamp<double>(length, 0, kHuge))}}};
}

}  // namespace

std::vector<Op> SourceOps() {
  return {
      {.name = "Constant",
       .attributes = {Optional<ConstantPtr>("value"), Optional<float>("value_float"),
                      Optional<Floats>("value_floats"), Optional<int64_t>("value_int"),
                      Optional<Ints>("value_ints"), Optional<ConstantPtr>("sparse_value")},
       .expand = ExpandConstant},
      {.name = "ConstantOfShape",
       .inputs = {{"shape"}},
       .attributes = {Optional<Ints>("shape"), Optional<ConstantPtr>("value")},
       .expand = ExpandConstantOfShape},
      {.name = "Shape",
       .inputs = {{"X"}},
       .attributes = {{"start", 0}, {"end", kMaxRank}},
       .expand = ExpandShape},
      {.name = "Size", .inputs = {{"X"}}, .expand = ExpandSize},
      {.name = "Range",
       .inputs = {{"start"}, {"limit"}, {"delta"}},
       .attributes = {Optional<ConstantPtr>("start"), Optional<ConstantPtr>("limit"),
                      Optional<ConstantPtr>("delta"), Optional<int64_t>("stash_type")},
       .infer = InferRange},
      {.name = "Opaque",
       .inputs = {{"inputs", Arity::kAny, kTensors}},
       .attributes = {{"kernel", ""},
                      Optional<Ints>("aliases"),
                      Optional<Ints>("alignments"),
                      Optional<Ints>("benefits"),
                      Optional<int64_t>("movable")},
       .max_outputs = kAnyCount,
       .in_onnx = false},
  };
}

}  // namespace memfit
