// Chooses the CUDA kernels (see kernels.h) for chains of element-wise ops (grids/map.h), for
// reductions, softmax and norms (grids/rows.h), and for attention (grids/attend.h).
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cuda/formula.h"
#include "memfit/kernels/cuda/kernels.h"

namespace memfit::cuda {
namespace {

// The number of float32 in a sector, the 32 bytes that a GPU reads from memory at once.
constexpr int kRowsAcross = 8;

// Splits the input's axes into those that the op works `along`, which make up one row, and the
// `others`. Both lists are in memory order.
struct RowAxes {
  RowAxes(const Call& call, Rows::Kind kind) {
    const Attributes& attributes = call.attributes();
    const auto is_along = [&](int axis) {
      if (kind < Rows::Kind::kArgMax) return std::ranges::count(attributes.List("axes"), axis) > 0;
      const bool trailing = kind >= Rows::Kind::kLayerNorm ||
                            (kind >= Rows::Kind::kSoftmax && attributes.Int("trailing") != 0);
      return trailing ? axis >= attributes.Int("axis") : axis == attributes.Int("axis");
    };
    for (const int axis : OrderOf(call.inputs[0]->shape(), call.inputs[0]->strides)) {
      (is_along(axis) ? along : others).push_back(axis);
      (is_along(axis) ? length : rows) *= call.inputs[0]->shape()[axis];
    }
  }

  AxisOrder along, others;
  int64_t length = 1, rows = 1;
};

// Returns a reduction's output strides with one for each input axis, as if it had `keepdims`.
Strides WithAxesKept(Strides strides, int rank, AxisOrder dropped) {
  if (strides.size() == rank) return strides;
  std::ranges::sort(dropped);
  for (const int axis : dropped) strides.insert(strides.begin() + axis, 0);
  return strides;
}

// Sets how many threads share a row, how many rows a block has, and the number of blocks.
void PartitionRows(Rows& grid) {
  const Rows::Operand& input = grid.operands[Rows::kInput];
  const int64_t row_step = std::abs(input.row.axes[0].stride);
  // Neighbouring threads take neighbouring rows, if those lie closer in memory.
  const bool across = grid.rows > 1 && row_step < std::abs(input.columns.view.axes[0].stride);
  const uint64_t wanted = std::max<int64_t>(CeilDiv(grid.length, kQuad), 1);
  grid.lanes = Divisor::Of(
      std::min<uint64_t>(std::bit_ceil(wanted), Rows::kThreads / (across ? kRowsAcross : 1)));
  grid.rows_in_block = Rows::kThreads / grid.lanes.value;
  grid.lane_step = Divisor::Of(across ? grid.rows_in_block : 1);
  grid.blocks = CeilDiv(grid.rows, grid.rows_in_block);
}

// Chooses the number of queries in a block. A smaller block takes more time for each query, but
// more blocks keep more multiprocessors busy.
Grid PartitionQueries(Attention grid, DType dtype) {
  const auto in_blocks_of = [&](int queries) {
    grid.blocks = grid.batches.value * grid.column_parts.value * CeilDiv(grid.queries, queries);
    return grid;
  };
  if (dtype == DType::kFloat16) return Attend<DType::kFloat16, 32>{in_blocks_of(32)};
  if (in_blocks_of(32).blocks > kProcessors) return Attend<DType::kFloat32, 32>{in_blocks_of(32)};
  return Attend<DType::kFloat32, 16>{in_blocks_of(16)};
}

}  // namespace

Choice ChooseElementwise(Call& call, const Settings& /*settings*/) {
  const std::optional<CompiledFormula> compiled =
      Compile(call, LayOutput(call, cpu::OrderOfInputs(call)));
  if (!compiled) return std::nullopt;
  const int64_t count = call.outputs[0].type.elements();
  const Grid grid = compiled->integers ? Grid(Map<int64_t>::Of(count, false, compiled->formula))
                                       : Grid(Map<float>::Of(count, false, compiled->formula));
  GpuStep step{.name = "cuda/map", .launches = {{grid, compiled->slots}}};
  for (int i = 0; i < call.inputs.size(); ++i) {
    if (call.inputs[i]) step.may_overwrite.push_back(i);
  }
  return ChoiceOf(std::move(step), call);
}

Choice ChooseRows(Call& call, const Settings& /*settings*/, Rows::Kind kind) {
  const bool reduces = kind < Rows::Kind::kSoftmax, norm = kind >= Rows::Kind::kLayerNorm;
  if (call.outputs.size() > 1 || (norm && !IsReal(call.inputs[1]->type.dtype))) return std::nullopt;
  const Operand &input = *call.inputs[0], &output = call.outputs[0];
  LayOutput(call, reduces ? RowMajor(output.type.rank()) : OrderOf(input.shape(), input.strides));
  const RowAxes axes(call, kind);
  const auto operand = [&](DType dtype, const Strides& strides) {
    return Rows::Operand{ViewOf(input.shape(), strides, axes.others),
                         {dtype, ViewOf(input.shape(), strides, axes.along)}};
  };
  const auto broadcast = [&](const Operand& from) {
    return operand(from.type.dtype, BroadcastStrides(from.shape(), from.strides, input.shape()));
  };
  Rows grid{.rows = axes.rows,
            .length = axes.length,
            .kind = kind,
            .last_wins = call.attributes().Has("select_last_index") &&
                         call.attributes().Int("select_last_index") != 0,
            .epsilon = norm ? call.attributes().Float("epsilon") : 0,
            .output = operand(output.type.dtype,
                              WithAxesKept(output.strides, input.type.rank(), axes.along)),
            .operands = {operand(input.type.dtype, input.strides)}};
  std::vector<Slot> slots = {OutputSlot(), InputSlot(0)};
  for (int i = 1; norm && Has(call, i); ++i) {
    grid.operands[i] = broadcast(*call.inputs[i]);
    slots.push_back(InputSlot(i));
  }
  PartitionRows(grid);
  GpuStep step{.name = "cuda/rows", .launches = {{grid, slots}}};
  if (!reduces) step.may_overwrite = {0};
  return ChoiceOf(std::move(step), call);
}

Choice ChooseAttend(Call& call, const Settings& /*settings*/) {
  const Operand &q = *call.inputs[0], &output = call.outputs[0];
  const int batch_rank = output.type.rank() - 2;
  // The output takes Q's order of axes, so that merging the heads afterwards needs no copy.
  const AxisOrder order = OrderOf(q.shape(), q.strides);
  LayOutput(call, order.back() == batch_rank + 1 ? order : RowMajor(output.type.rank()));
  const auto matrices = [&](const Operand& operand, int64_t rows, int64_t columns) {
    Shape shape = output.shape();
    shape[batch_rank] = rows;
    shape[batch_rank + 1] = columns;
    const Strides strides = BroadcastStrides(operand.shape(), operand.strides, shape);
    return Matrices{strides[batch_rank], strides[batch_rank + 1],
                    ViewOf(shape, strides, RowMajor(batch_rank))};
  };
  const Attributes& attributes = call.attributes();
  const int64_t queries = q.shape()[batch_rank], depth = q.shape().back(),
                keys = call.inputs[1]->shape().back(), width = output.shape().back();
  const int64_t batches = output.type.elements() / (queries * width);
  Attention grid{.queries = queries,
                 .keys = keys,
                 .depth = depth,
                 .width = width,
                 .causal = attributes.Has("causal") ? attributes.Int("causal") : keys,
                 .scale = attributes.Float("scale"),
                 .fill = attributes.Has("fill") ? attributes.Float("fill") : -INFINITY,
                 .undefined = attributes.Int("zero_nan") != 0 || keys == 0 ? 0 : NAN,
                 .batches = Divisor::Of(batches),
                 .column_parts = Divisor::Of(CeilDiv(width, Attention::kSlabs * Attention::kTile)),
                 .output = matrices(output, queries, width),
                 .q = matrices(q, queries, depth),
                 .k = matrices(*call.inputs[1], depth, keys),
                 .v = matrices(*call.inputs[2], keys, width)};
  std::swap(grid.k.row_stride, grid.k.column_stride);
  if (Has(call, 3)) grid.bias = matrices(*call.inputs[3], queries, keys);
  if (Has(call, 4)) grid.mask = matrices(*call.inputs[4], queries, keys);
  std::vector<Slot> slots = {OutputSlot()};
  for (int i = 0; i < 5; ++i) slots.push_back(Has(call, i) ? InputSlot(i) : Slot());
  GpuStep step{.name = "cuda/attend",
               .launches = {{PartitionQueries(grid, q.type.dtype), slots}},
               .operations = 2.0 * batches * queries * keys * (depth + width)};
  // With one block for all columns, the output may overwrite Q: a block writes only the rows that
  // no other block reads, after its own last read.
  if (grid.column_parts.value == 1) step.may_overwrite = {0};
  return ChoiceOf(std::move(step), call);
}

}  // namespace memfit::cuda
