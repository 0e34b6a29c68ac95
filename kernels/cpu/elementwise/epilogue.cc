#include "memfit/kernels/cpu/elementwise/epilogue.h"

#include <algorithm>
#include <ranges>

#include "memfit/kernels/cpu/common/kernels.h"

namespace memfit::cpu {

bool CanFuseEpilogue(const Call& call) {
  const auto is_readable = [](const std::optional<Operand>& input) {
    return !input || input->type.dtype == DType::kFloat32 || IsByte(input->type.dtype);
  };
  return FusedElementwise::Supports(call, 1) && call.stages[0].dtype == DType::kFloat32 &&
         call.outputs[0].type.dtype == DType::kFloat32 &&
         std::ranges::all_of(call.inputs | std::views::drop(call.stages[0].arguments.size()),
                             is_readable);
}

Epilogue::Epilogue(const Call& call, int column_axis, Start start, const StridedSlice* slice)
    : EpilogueBase(call, column_axis, slice) {
  if (call.stages[0].arguments.size() > 2 && call.inputs[2]) bias_ = 2;
  size_t stage = 1;
  if (const std::optional<int> added = AddedInput(call, stage);
      added && start == Start::kFromBias && !bias_ && inputs_[*added].is_one_row()) {
    bias_ = added;
    ++stage;
  }
  addend_ = AddedInput(call, stage);
  stage += addend_.has_value();
  const std::optional<Bounds> clip = ClipAt(call, stage);
  bounds_ = clip.value_or(Bounds());
  LeaveRest(call, stage + clip.has_value());
}

const float* Epilogue::Bias(const Launch& launch, int64_t column) const {
  return bias_ ? AsFloats(launch.inputs[*bias_]) + column : nullptr;
}

Sink Epilogue::SinkFor(const Launch& launch, const Block& block) const {
  Sink sink{.data = AsFloats(launch.outputs[0]) + output_.Offset(block.row, block.column),
            .stride = output_.row_stride(),
            .low = bounds_.low,
            .high = bounds_.high};
  if (addend_) {
    const RowMap& map = inputs_[*addend_];
    sink.addend = {AsFloats(launch.inputs[*addend_]) + map.Offset(block.row, block.column),
                   map.row_stride()};
  }
  return sink;
}

}  // namespace memfit::cpu
