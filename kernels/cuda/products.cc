// Matrix products, on cuBLASLt or our own tiles. Transposed and sliced operands are read where they
// lie.
#include <algorithm>
#include <cmath>
#include <limits>

#include "memfit/base/bytes.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/cuda/formula.h"
#include "memfit/kernels/cuda/kernels.h"
#include "memfit/kernels/cuda/tiled_gemm.h"

namespace memfit::cuda {
namespace {

constexpr int64_t kMaxExtent = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxBatches = 63 * 1024;  // A grid's third axis ends at 65,535.
constexpr int64_t kLeastForTiles = 16;
constexpr int64_t kMaxLaunches = 1024;
// Where the output is too small to fill the GPU, the library splits the sums between blocks. That
// needs room for a few copies of it.
constexpr int64_t kSplits = 8;
constexpr int64_t kMaxWorkspace = int64_t{1} << 20;

// One loop of the product, with its step in the output and in the left and right operands.
struct Loop {
  int64_t extent = 1;
  int64_t out = 0, left = 0, right = 0;
};

// Makes `inner` take in `outer`, if every operand steps through the two evenly.
bool Absorb(Loop& inner, const Loop& outer) {
  if (inner.extent == 1) {
    inner = outer;
    return true;
  }
  if (outer.out != inner.out * inner.extent || outer.left != inner.left * inner.extent ||
      outer.right != inner.right * inner.extent) {
    return false;
  }
  inner.extent *= outer.extent;
  return true;
}

// A MatMul or a Gemm as loops. Those of `outputs` are the output's axes.
struct Nest {
  explicit Nest(const Call& call) {
    Operand a = *call.inputs[0], b = *call.inputs[1];
    const Operand& out = call.outputs[0];
    const auto flip = [&](Operand& matrix, std::string_view flag) {
      if (!call.attributes().Has(flag) || call.attributes().Int(flag) == 0) return;
      std::reverse(matrix.type.shape.end() - 2, matrix.type.shape.end());
      std::reverse(matrix.strides.end() - 2, matrix.strides.end());
    };
    const auto take = [](Operand& from) {
      const int64_t stride = from.strides.back();
      from.strides.pop_back();
      from.type.shape.pop_back();
      return stride;
    };
    flip(a, "transA");
    flip(b, "transB");
    const bool has_rows = a.type.rank() > 1, has_columns = b.type.rank() > 1;
    Operand batch = out;
    if (has_columns) columns = {batch.shape().back(), take(batch), 0, take(b)};
    inner = {a.shape().back(), 0, take(a), take(b)};
    if (has_rows) rows = {batch.shape().back(), take(batch), take(a), 0};
    const Strides left = BroadcastStrides(a.shape(), a.strides, batch.shape()),
                  right = BroadcastStrides(b.shape(), b.strides, batch.shape());
    for (int i = 0; i < batch.type.rank(); ++i) {
      outputs.push_back({batch.shape()[i], batch.strides[i], left[i], right[i]});
    }
    for (const Loop& loop : outputs | std::views::reverse) {
      if (loop.extent > 1 && (batches.empty() || !Absorb(batches.back(), loop)))
        batches.push_back(loop);
    }
    if (has_rows) outputs.push_back(rows);
    if (has_columns) outputs.push_back(columns);
    // Batches that share their right operand are more rows.
    if (!batches.empty() && batches[0].right == 0 && batches[0].left != 0 &&
        Absorb(rows, batches[0])) {
      batches.erase(batches.begin());
    }
  }

  Loop rows, columns, inner;
  std::vector<Loop> batches, outputs;
};

// How cuBLAS reads a matrix whose two axes are these loops. Nothing if it cannot.
std::optional<Product::Matrix> Lay(const Loop& down, const Loop& along, int64_t Loop::* step) {
  for (const bool transposed : {false, true}) {
    const Loop &near = transposed ? along : down, &far = transposed ? down : along;
    const int64_t leading = far.extent == 1 ? near.extent : far.*step;
    if ((near.extent == 1 || near.*step == 1) && leading >= near.extent && leading <= kMaxExtent) {
      return Product::Matrix{transposed, leading};
    }
  }
  return std::nullopt;
}

// A row-major product is the column-major one of the same operands in the other order.
std::optional<Product::Matrix> LayOut(const Nest& nest) {
  return Lay(nest.columns, nest.rows, &Loop::out);
}
std::optional<Product::Matrix> LayRight(const Nest& nest) {
  return Lay(nest.columns, nest.inner, &Loop::right);
}
std::optional<Product::Matrix> LayLeft(const Nest& nest) {
  return Lay(nest.inner, nest.rows, &Loop::left);
}

// Asks for a dense copy of each operand that the library cannot take as it lies.
void NormalizeStrides(Call& call) {
  const auto settle = [&](Operand& operand, auto lay) {
    const bool reversed =
        std::ranges::any_of(operand.strides, [](int64_t stride) { return stride < 0; });
    const std::optional<Product::Matrix> matrix = lay(Nest(call));
    if (reversed || !matrix || (&operand == call.outputs.data() && matrix->transposed)) {
      operand.strides = DenseStrides(operand.shape());
    }
  };
  settle(call.outputs[0], LayOut);
  settle(*call.inputs[0], LayLeft);
  settle(*call.inputs[1], LayRight);
}

float Setting(const Call& call, std::string_view name) {
  return call.attributes().Has(name) ? call.attributes().Float(name) : 1;
}

Head HeadOf(const Call& call) {
  if (!Has(call, 2) || Setting(call, "beta") == 0) return {};
  const Operand& addend = *call.inputs[2];
  return {0, 2, BroadcastStrides(addend.shape(), addend.strides, call.outputs[0].shape()),
          Setting(call, "beta")};
}

// The input that the library can add as a bias, and the head that then remains.
std::optional<std::pair<int, Head>> FindBias(const Call& call, const Nest& nest) {
  const Head head = HeadOf(call);
  std::optional<int> input = head.addend_scale == 1 ? head.addend : std::nullopt;
  if (!head.addend && call.stages.size() > 1 && call.stages[1].op->name == "Add") {
    const std::vector<Argument>& terms = call.stages[1].arguments;
    for (const int side : {0, 1}) {
      if (terms[side] == Argument{Argument::From::kStage, 0} &&
          terms[1 - side].from == Argument::From::kInput) {
        input = terms[1 - side].index;
      }
    }
  }
  if (!input || !nest.batches.empty() || nest.columns.extent == 1) return std::nullopt;
  const Operand& bias = *call.inputs[*input];
  if (bias.type.elements() != nest.columns.extent || bias.shape().back() != nest.columns.extent ||
      bias.strides.back() != 1) {
    return std::nullopt;
  }
  return std::pair(*input, Head{.stage = head.addend ? 0 : 1});
}

std::vector<Piece> Direct(const Call& call, const Nest& nest) {
  const Operand& output = call.outputs[0];
  const auto view = [&](int64_t Loop::* step) {
    Strides strides;
    for (const Loop& loop : nest.outputs) strides.push_back(loop.*step);
    return ViewOf(output.shape(), strides, OrderOf(output.shape(), output.strides));
  };
  const Multiply grid{output.type.elements(), output.type.dtype, Setting(call, "alpha"),
                      nest.inner.extent,      nest.inner.left,   nest.inner.right,
                      view(&Loop::out),       view(&Loop::left), view(&Loop::right)};
  std::vector<Piece> pieces = {{grid, {OutputSlot(), InputSlot(0), InputSlot(1)}}};
  AddFinish(call, HeadOf(call), pieces);
  return pieces;
}

// Our own tiles want both operands' rows contiguous, and would be mostly empty with few of them.
std::optional<Pieces> InTiles(const Call& call, const Nest& nest, const Settings& settings) {
  if (nest.inner.left != 1 || nest.columns.right != 1 || Setting(call, "alpha") != 1 ||
      std::min(nest.rows.extent, nest.columns.extent) < kLeastForTiles) {
    return std::nullopt;
  }
  const auto batches = [&](int64_t Loop::* step) {
    Shape shape;
    Strides strides;
    for (const Loop& loop : nest.batches | std::views::reverse) {
      shape.push_back(loop.extent);
      strides.push_back(loop.*step);
    }
    return ViewOf(shape, strides, RowMajor(shape.size()));
  };
  const TensorType& type = call.outputs[0].type;
  return TiledPieces(
      call, settings,
      {.rows = nest.rows.extent,
       .columns = nest.columns.extent,
       .inner = nest.inner.extent,
       .batches = Divisor::Of(type.elements() / (nest.rows.extent * nest.columns.extent)),
       .left = {nest.rows.left, 1, batches(&Loop::left)},
       .right = {nest.inner.right, 1, batches(&Loop::right)}},
      TiledOp::kProduct, *Compile(call, RowMajor(type.rank()), HeadOf(call)));
}

// The library takes the longest loop over batches. Each turn of the others is a launch.
bool AddLibrary(const Call& call, const Nest& nest, Precision precision, Pieces& step) {
  const auto d = LayOut(nest), a = LayRight(nest), b = LayLeft(nest);
  std::vector<Loop> others = nest.batches;
  std::ranges::stable_sort(others, {}, &Loop::extent);
  const Loop batch = others.empty() ? Loop() : others.back();
  if (!others.empty()) others.pop_back();
  int64_t turns = 1;
  for (const Loop& loop : others) turns *= loop.extent;
  if (!d || !a || !b || nest.inner.extent == 0 || std::isnan(Setting(call, "alpha")) ||
      std::max({nest.rows.extent, nest.columns.extent, nest.inner.extent}) > kMaxExtent ||
      turns * CeilDiv(batch.extent, kMaxBatches) > kMaxLaunches) {
    return false;
  }
  const auto bias = FindBias(call, nest);
  const TensorType& type = call.outputs[0].type;
  const int64_t wanted = kSplits * type.elements() * sizeof(float);
  Product product{.precision = precision,
                  .m = nest.columns.extent,
                  .n = nest.rows.extent,
                  .k = nest.inner.extent,
                  .d = {false, d->leading, batch.out},
                  .a = {a->transposed, a->leading, batch.right},
                  .b = {b->transposed, b->leading, batch.left},
                  .alpha = Setting(call, "alpha"),
                  .has_bias = bias.has_value(),
                  .workspace_bytes = Afford(std::min(wanted, kMaxWorkspace), call.workspace_limit)};
  const Slot workspace = AddWorkspace(product.workspace_bytes, step);
  for (int64_t turn = 0; turn < turns; ++turn) {
    for (int64_t first = 0; first < batch.extent; first += kMaxBatches) {
      const auto start = [&](Slot slot, int64_t Loop::* stride) {
        int64_t offset = first * batch.*stride, rest = turn;
        for (const Loop& loop : others) {
          offset += rest % loop.extent * loop.*stride;
          rest /= loop.extent;
        }
        return slot.Plus(offset, type.dtype);
      };
      product.batches = std::min(batch.extent - first, kMaxBatches);
      step.pieces.push_back(
          {product,
           {start(OutputSlot(), &Loop::out), start(InputSlot(1), &Loop::right),
            start(InputSlot(0), &Loop::left), workspace, bias ? InputSlot(bias->first) : Slot()}});
    }
  }
  AddFinish(call, bias ? bias->second : HeadOf(call), step.pieces);
  return true;
}

}  // namespace

Choice ChooseProduct(Call& call, const Settings& settings) {
  if (!Compile(call, RowMajor(call.outputs[0].type.rank()), HeadOf(call))) return std::nullopt;
  NormalizeStrides(call);
  const Nest nest(call);
  if (auto tiles = InTiles(call, nest, settings)) return ChoiceOf(*std::move(tiles), call);
  Pieces step{.name = "cublas/product",
              .otherwise = Direct(call, nest),
              .operations = 2.0 * call.outputs[0].type.elements() * nest.inner.extent};
  if (!AddLibrary(call, nest, PrecisionOf(call, settings), step)) {
    step.name = "cuda/product";
    step.pieces.swap(step.otherwise);
  }
  return ChoiceOf(std::move(step), call);
}

}  // namespace memfit::cuda
