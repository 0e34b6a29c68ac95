// The CPU kernel for DequantizeBlocks. With the axis split into blocks and positions within a
// block, the op is an element-wise Dequantize whose parameters are broadcast over the positions.
#include <array>

#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/common/kernels.h"

namespace memfit::cpu {
namespace {

constexpr int kInputs = 3;

// An element-wise kernel for `blocks` blocks of `length` positions, from block `first` on.
class BlockRange {
 public:
  BlockRange(const Call& call, int64_t first, int64_t blocks, int64_t length,
             const ThreadPoolPtr& pool) {
    const int axis = call.attributes().Int("axis");
    const int64_t block_size = call.attributes().Int("block_size");
    const auto split = [&](Operand& operand, bool by_position) -> int64_t {
      if (operand.type.rank() == 0) return 0;
      const int64_t stride = operand.strides[axis];
      const int64_t block_stride = by_position && first + blocks > 1 ? stride * block_size : stride;
      operand.type.shape[axis] = by_position ? length : 1;
      operand.type.shape.insert(operand.type.shape.begin() + axis, blocks);
      operand.strides.insert(operand.strides.begin() + axis, block_stride);
      return first * block_stride * ByteWidth(operand.type.dtype);
    };
    Call part = call;
    part.stages[0].op = FindOp("Dequantize");
    for (int i = 0; i < kInputs; ++i) input_offsets_[i] = split(*part.inputs[i], i == 0);
    output_offset_ = split(part.outputs[0], true);
    part.outputs[0].fixed_strides = true;
    kernel_ = *ChooseElementwise(part, pool)->recipe->build();
  }

  absl::Status Run(const Launch& launch) const {
    std::array<const std::byte*, kInputs> inputs;
    for (int i = 0; i < kInputs; ++i) inputs[i] = launch.inputs[i] + input_offsets_[i];
    std::byte* const output = launch.outputs[0] + output_offset_;
    return kernel_({.inputs = inputs, .outputs = std::span(&output, 1)});
  }

 private:
  std::array<int64_t, kInputs> input_offsets_;
  int64_t output_offset_;
  Kernel kernel_;
};

}  // namespace

Choice ChooseDequantizeBlocks(Call& call, const ThreadPoolPtr& pool) {
  Operand& output = call.outputs[0];
  const int64_t extent = output.shape()[call.attributes().Int("axis")];
  const int64_t block_size = call.attributes().Int("block_size"), whole = extent / block_size;
  // A last block of one position may have no contiguous axis, which the element-wise kernel needs.
  const bool lone_position = extent % block_size == 1 && whole > 0 &&
                             DenseStrides(output.shape())[call.attributes().Int("axis")] == 1;
  if (output.type.dtype != DType::kFloat32 || lone_position) return std::nullopt;
  output.strides = DenseStrides(output.shape());
  std::vector<BlockRange> ranges;
  if (whole > 0) ranges.emplace_back(call, 0, whole, block_size, pool);
  if (extent % block_size > 0) ranges.emplace_back(call, whole, 1, extent % block_size, pool);
  return Ready("cpu/dequantize_blocks", [ranges = std::move(ranges)](const Launch& launch) {
    absl::Status status;
    for (const BlockRange& range : ranges) status.Update(range.Run(launch));
    return status;
  });
}

}  // namespace memfit::cpu
