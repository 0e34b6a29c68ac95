// Chooses the CUDA kernels (see kernels.h) for MatMul and Gemm: memfit's tiled kernel
// (tiled_gemm.h) where that is faster, and otherwise cuBLASLt, with a naive kernel (grids/direct.h)
// as the fallback. Transposed and sliced operands are read in place.
#include <algorithm>
#include <cmath>
#include <limits>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cuda/formula.h"
#include "memfit/kernels/cuda/kernels.h"
#include "memfit/kernels/cuda/tiled_gemm.h"
#include "memfit/kernels/elementwise_ops.h"

namespace memfit::cuda {
namespace {

constexpr int64_t kMaxExtent = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxBatches = 63 * 1024;  // A CUDA grid's z dimension is at most 65,535.
constexpr int64_t kMinTiledExtent = 16;
constexpr int64_t kMaxLaunches = 1024;
// If the output is too small to fill the GPU, cuBLASLt splits the sums between blocks (split-K).
// That needs a workspace of a few times the output's size.
constexpr int64_t kSplits = 8;
constexpr int64_t kMaxWorkspace = int64_t{1} << 20;

// One loop of the product, with its stride in the output and in the left and right operands.
struct Loop {
  int64_t extent = 1;
  int64_t out = 0, left = 0, right = 0;
};

// Merges `outer` into `inner` and returns true, if one stride covers both loops in every operand.
bool Coalesce(Loop& inner, const Loop& outer) {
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

// A MatMul or a Gemm as a nest of loops. `outputs` has one loop for each axis of the output.
// `batches` has the batch loops, innermost first, merged where possible.
struct LoopNest {
  explicit LoopNest(const Call& call) {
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
      if (loop.extent > 1 && (batches.empty() || !Coalesce(batches.back(), loop)))
        batches.push_back(loop);
    }
    if (has_rows) outputs.push_back(rows);
    if (has_columns) outputs.push_back(columns);
    // Batches that share their right operand are folded into the rows.
    if (!batches.empty() && batches[0].right == 0 && batches[0].left != 0 &&
        Coalesce(rows, batches[0])) {
      batches.erase(batches.begin());
    }
  }

  Loop rows, columns, inner;
  std::vector<Loop> batches, outputs;
};

// Describes for cuBLAS the matrix whose axes are these two loops, with the strides in the member
// `step`. Returns nullopt if cuBLAS cannot read it in place.
std::optional<Gemm::Matrix> MatrixOf(const Loop& down, const Loop& along, int64_t Loop::* step) {
  for (const bool transposed : {false, true}) {
    const Loop &near = transposed ? along : down, &far = transposed ? down : along;
    const int64_t leading = far.extent == 1 ? near.extent : far.*step;
    if ((near.extent == 1 || near.*step == 1) && leading >= near.extent && leading <= kMaxExtent) {
      return Gemm::Matrix{transposed, leading};
    }
  }
  return std::nullopt;
}

// cuBLAS is column-major. A row-major product is the column-major product of the same operands in
// the other order.
std::optional<Gemm::Matrix> OutputMatrix(const LoopNest& nest) {
  return MatrixOf(nest.columns, nest.rows, &Loop::out);
}
std::optional<Gemm::Matrix> RightMatrix(const LoopNest& nest) {
  return MatrixOf(nest.columns, nest.inner, &Loop::right);
}
std::optional<Gemm::Matrix> LeftMatrix(const LoopNest& nest) {
  return MatrixOf(nest.inner, nest.rows, &Loop::left);
}

// Sets dense strides on each operand that cuBLASLt cannot use in place, so that it is copied.
void NormalizeStrides(Call& call) {
  const auto normalize = [&](Operand& operand, auto matrix_of) {
    const bool reversed =
        std::ranges::any_of(operand.strides, [](int64_t stride) { return stride < 0; });
    const std::optional<Gemm::Matrix> matrix = matrix_of(LoopNest(call));
    if (reversed || !matrix || (&operand == call.outputs.data() && matrix->transposed)) {
      operand.strides = DenseStrides(operand.shape());
    }
  };
  normalize(call.outputs[0], OutputMatrix);
  normalize(*call.inputs[0], LeftMatrix);
  normalize(*call.inputs[1], RightMatrix);
}

// Returns Gemm's `alpha` or `beta`. MatMul has neither, which means 1.
float ScaleOf(const Call& call, std::string_view name) {
  return call.attributes().Has(name) ? call.attributes().Float(name) : 1;
}

Head HeadOf(const Call& call) {
  if (!Has(call, 2) || ScaleOf(call, "beta") == 0) return {};
  const Operand& addend = *call.inputs[2];
  return {0, 2, BroadcastStrides(addend.shape(), addend.strides, call.outputs[0].shape()),
          ScaleOf(call, "beta")};
}

// Finds an input that cuBLASLt can add as a bias: Gemm's C, or the other operand of a fused Add.
// Returns its index, and the head for the rest of the epilogue.
std::optional<std::pair<int, Head>> FindBias(const Call& call, const LoopNest& nest) {
  const Head head = HeadOf(call);
  std::optional<int> input = head.addend_scale == 1 ? head.addend : std::nullopt;
  if (!head.addend && call.stages.size() > 1 &&
      ElementwiseKindOf(*call.stages[1].op) == ElementwiseKind::kAdd) {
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

// Returns the launches of the naive kernel and its epilogue.
std::vector<GpuLaunch> Direct(const Call& call, const LoopNest& nest) {
  const Operand& output = call.outputs[0];
  const auto view = [&](int64_t Loop::* step) {
    Strides strides;
    for (const Loop& loop : nest.outputs) strides.push_back(loop.*step);
    return ViewOf(output.shape(), strides, OrderOf(output.shape(), output.strides));
  };
  const Multiply grid{output.type.elements(), output.type.dtype, ScaleOf(call, "alpha"),
                      nest.inner.extent,      nest.inner.left,   nest.inner.right,
                      view(&Loop::out),       view(&Loop::left), view(&Loop::right)};
  std::vector<GpuLaunch> launches = {{grid, {OutputSlot(), InputSlot(0), InputSlot(1)}}};
  AddEpilogue(call, HeadOf(call), launches);
  return launches;
}

// Returns the launches of memfit's tiled kernel, or nullopt if it does not suit. It needs both
// operands' rows contiguous, and its tiles would be mostly empty with few rows or columns.
std::optional<GpuStep> InTiles(const Call& call, const LoopNest& nest, const Settings& settings) {
  if (nest.inner.left != 1 || nest.columns.right != 1 || ScaleOf(call, "alpha") != 1 ||
      std::min(nest.rows.extent, nest.columns.extent) < kMinTiledExtent) {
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
  return TiledStep(
      call, settings,
      {.rows = nest.rows.extent,
       .columns = nest.columns.extent,
       .inner = nest.inner.extent,
       .batches = Divisor::Of(type.elements() / (nest.rows.extent * nest.columns.extent)),
       .left = {nest.rows.left, 1, batches(&Loop::left)},
       .right = {nest.inner.right, 1, batches(&Loop::right)}},
      TiledOp::kProduct, *Compile(call, RowMajor(type.rank()), HeadOf(call)));
}

// Adds the cuBLASLt launches and their epilogue to `step`, or returns false if cuBLASLt cannot be
// used. A launch covers the longest batch loop, so each iteration of the others is another launch.
bool AddLibrary(const Call& call, const LoopNest& nest, Precision precision, GpuStep& step) {
  const auto d = OutputMatrix(nest), a = RightMatrix(nest), b = LeftMatrix(nest);
  std::vector<Loop> others = nest.batches;
  std::ranges::stable_sort(others, {}, &Loop::extent);
  const Loop batch = others.empty() ? Loop() : others.back();
  if (!others.empty()) others.pop_back();
  int64_t iterations = 1;
  for (const Loop& loop : others) iterations *= loop.extent;
  if (!d || !a || !b || nest.inner.extent == 0 || std::isnan(ScaleOf(call, "alpha")) ||
      std::max({nest.rows.extent, nest.columns.extent, nest.inner.extent}) > kMaxExtent ||
      iterations * CeilDiv(batch.extent, kMaxBatches) > kMaxLaunches) {
    return false;
  }
  const auto bias = FindBias(call, nest);
  const TensorType& type = call.outputs[0].type;
  const int64_t wanted = kSplits * type.elements() * sizeof(float);
  Gemm gemm{
      .precision = precision,
      .m = nest.columns.extent,
      .n = nest.rows.extent,
      .k = nest.inner.extent,
      .d = {false, d->leading, batch.out},
      .a = {a->transposed, a->leading, batch.right},
      .b = {b->transposed, b->leading, batch.left},
      .alpha = ScaleOf(call, "alpha"),
      .has_bias = bias.has_value(),
      .workspace_bytes = ClampWorkspace(std::min(wanted, kMaxWorkspace), call.workspace_limit)};
  const Slot workspace = AddWorkspace(gemm.workspace_bytes, step);
  for (int64_t iteration = 0; iteration < iterations; ++iteration) {
    for (int64_t first = 0; first < batch.extent; first += kMaxBatches) {
      const auto start = [&](Slot slot, int64_t Loop::* stride) {
        int64_t offset = first * batch.*stride, rest = iteration;
        for (const Loop& loop : others) {
          offset += rest % loop.extent * loop.*stride;
          rest /= loop.extent;
        }
        return slot.Plus(offset, type.dtype);
      };
      gemm.batches = std::min(batch.extent - first, kMaxBatches);
      step.launches.push_back(
          {gemm,
           {start(OutputSlot(), &Loop::out), start(InputSlot(1), &Loop::right),
            start(InputSlot(0), &Loop::left), workspace, bias ? InputSlot(bias->first) : Slot()}});
    }
  }
  AddEpilogue(call, bias ? bias->second : HeadOf(call), step.launches);
  return true;
}

}  // namespace

Choice ChooseGemm(Call& call, const Settings& settings) {
  if (!Compile(call, RowMajor(call.outputs[0].type.rank()), HeadOf(call))) return std::nullopt;
  NormalizeStrides(call);
  const LoopNest nest(call);
  if (auto tiles = InTiles(call, nest, settings)) return ChoiceOf(*std::move(tiles), call);
  GpuStep step{.name = "cublas/product",
               .fallback = Direct(call, nest),
               .operations = 2.0 * call.outputs[0].type.elements() * nest.inner.extent};
  if (!AddLibrary(call, nest, PrecisionOf(call, settings), step)) {
    step.name = "cuda/product";
    step.launches.swap(step.fallback);
  }
  return ChoiceOf(std::move(step), call);
}

}  // namespace memfit::cuda
