// The CPU kernel for a step that consists only of element-wise ops. It cuts the operands into small
// tiles and runs a FusedElementwise on each.
#include <algorithm>

#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/loop_tiling.h"
#include "memfit/kernels/cpu/elementwise/fused_elementwise.h"
#include "memfit/kernels/elementwise_ops.h"

namespace memfit::cpu {
namespace {

// In `strides` and in the loop tiling, operand 0 is the output and the inputs follow.
class Elementwise {
 public:
  Elementwise(const Call& call, std::span<const Strides> strides, ThreadPoolPtr pool)
      : tiling_(call.outputs[0].shape(), strides, FusedElementwise::kTileElements),
        fused_(call, 0, StridesOfInputs(call.inputs.size())),
        width_(ByteWidth(call.outputs[0].type.dtype)),
        work_(call.outputs[0].type.elements() * fused_.operations() / 3),
        pool_(std::move(pool)) {}

  void Run(const Launch& launch) const {
    if (tiling_.tiles() == 1) return RunTiles(launch, 0, 1);
    pool_->Split(tiling_.tiles(), work_,
                 [&](int64_t begin, int64_t end) { RunTiles(launch, begin, end); });
  }

 private:
  std::vector<FusedElementwise::TileStrides> StridesOfInputs(int count) const {
    std::vector<FusedElementwise::TileStrides> steps;
    steps.reserve(count);
    for (int i = 1; i <= count; ++i)
      steps.push_back({tiling_.row_stride(i), tiling_.column_stride(i)});
    return steps;
  }

  void RunTiles(const Launch& launch, int64_t begin, int64_t end) const {
    int64_t offsets[1 + FusedElementwise::kMaxInputs];
    for (int64_t index = begin; index < end; ++index) {
      const auto [rows, columns] = tiling_.Locate(index, offsets);
      std::byte* const output = launch.outputs[0] + offsets[0] * width_;
      fused_.Run(launch, {rows, columns, offsets + 1, {}, output, tiling_.row_stride(0)});
    }
  }

  LoopTiling tiling_;
  FusedElementwise fused_;
  int64_t width_, work_;
  ThreadPoolPtr pool_;
};

bool HasContiguousRuns(const Operand& operand) {
  const Shape& shape = operand.shape();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && operand.strides[axis] == 1) return true;
  }
  return operand.type.elements() == 1;
}

// Chooses a kernel for a single logical op on dense bools, which avoids converting them to floats.
Choice ChooseLogic(const Call& call) {
  using enum ElementwiseKind;
  const ElementwiseKind kind = ElementwiseKindOf(call.op());
  const Operand& output = call.outputs[0];
  const auto is_alike = [&](const std::optional<Operand>& input) {
    return input->type == output.type &&
           SameStrides(output.shape(), input->strides, output.strides);
  };
  if (call.stages.size() > 1 || (kind != kAnd && kind != kOr && kind != kXor && kind != kNot) ||
      !IsDense(output.shape(), output.strides) || !std::ranges::all_of(call.inputs, is_alike)) {
    return std::nullopt;
  }
  // Each op is the XOR of some of the terms 1, x & y and x ^ y. The input of Not is both x and y.
  const uint8_t one = kind == kNot, both = kind != kXor, each = kind != kAnd;
  return Ready("cpu/logic", [=, count = output.type.elements()](const Launch& launch) {
    const auto* const first = reinterpret_cast<const uint8_t*>(launch.inputs.front());
    std::transform(first, first + count, reinterpret_cast<const uint8_t*>(launch.inputs.back()),
                   reinterpret_cast<uint8_t*>(launch.outputs[0]),
                   [=](uint8_t a, uint8_t b) -> uint8_t {
                     const uint8_t x = std::min<uint8_t>(a, 1), y = std::min<uint8_t>(b, 1);
                     return one ^ (both & x & y) ^ (each & (x ^ y));
                   });
    return absl::OkStatus();
  });
}

}  // namespace

bool CanFuseElementwise(const Call& call) { return FusedElementwise::Supports(call, 0); }

Choice ChooseElementwise(Call& call, const ThreadPoolPtr& pool) {
  if (!CanFuseElementwise(call)) return std::nullopt;
  Operand& output = call.outputs[0];
  if (!output.fixed_strides || !HasContiguousRuns(output))
    output.strides = DenseStrides(output.shape(), OrderOfInputs(call));
  std::vector<Strides> strides = {output.strides};
  std::vector<int> given;
  for (const std::optional<Operand>& input : call.inputs) {
    if (input) given.push_back(strides.size() - 1);
    strides.push_back(input ? BroadcastStrides(input->shape(), input->strides, output.shape())
                            : output.strides);
  }
  Choice choice = ChooseLogic(call);
  if (!choice) choice = ChoiceFromRunner("cpu/elementwise", Elementwise(call, strides, pool));
  choice->may_overwrite = std::move(given);
  return choice;
}

}  // namespace memfit::cpu
