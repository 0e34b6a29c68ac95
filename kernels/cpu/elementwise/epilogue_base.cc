#include "memfit/kernels/cpu/elementwise/epilogue_base.h"

#include <algorithm>

namespace memfit::cpu {
namespace {

RowMap MapOf(const Operand& operand, const Shape& shape, int column_axis,
             const StridedSlice* slice) {
  Layout layout{BroadcastStrides(operand.shape(), operand.strides, shape)};
  if (slice == nullptr) return {shape, layout, column_axis};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    layout.offset += slice->starts[axis] * layout.strides[axis];
    layout.strides[axis] *= slice->steps[axis];
  }
  return {slice->shape, layout, column_axis};
}

}  // namespace

EpilogueBase::EpilogueBase(const Call& call, int column_axis, const StridedSlice* slice)
    : inputs_(call.inputs.size()), output_width_(ByteWidth(call.outputs[0].type.dtype)) {
  const Operand& output = call.outputs[0];
  const Shape& made = slice != nullptr ? slice->shape : output.shape();
  rows_ = ElementCount(made) / (column_axis < 0 ? 1 : made[column_axis]);
  output_ = MapOf(output, output.shape(), column_axis, slice);
  run_ = output_.run();
  for (size_t i = call.stages[0].arguments.size(); i < call.inputs.size(); ++i) {
    if (!call.inputs[i]) continue;
    inputs_[i] = MapOf(*call.inputs[i], output.shape(), column_axis, slice);
    run_ = std::min(run_, inputs_[i].run());
  }
}

bool EpilogueBase::StageIs(const Call& call, size_t stage, ElementwiseKind kind) {
  return stage < call.stages.size() && ElementwiseKindOf(*call.stages[stage].op) == kind;
}

bool EpilogueBase::IsResultOf(const Argument& argument, size_t stage) {
  return argument.from == Argument::From::kStage && argument.index == stage;
}

std::optional<int> EpilogueBase::OtherInput(const Call& call, size_t stage, ElementwiseKind kind) {
  if (!StageIs(call, stage, kind)) return std::nullopt;
  const std::vector<Argument>& arguments = call.stages[stage].arguments;
  for (const int side : {0, 1}) {
    const Argument& other = arguments[1 - side];
    if (IsResultOf(arguments[side], stage - 1) && other.from == Argument::From::kInput)
      return other.index;
  }
  return std::nullopt;
}

std::optional<int> EpilogueBase::AddedInput(const Call& call, size_t stage) const {
  const std::optional<int> input = OtherInput(call, stage, ElementwiseKind::kAdd);
  return input && inputs_[*input].column_stride() == 1 ? input : std::nullopt;
}

std::optional<EpilogueBase::Bounds> EpilogueBase::ClipAt(const Call& call, size_t stage) {
  const bool relu = StageIs(call, stage, ElementwiseKind::kRelu);
  if (!relu && !StageIs(call, stage, ElementwiseKind::kClip)) return std::nullopt;
  const std::vector<Argument>& arguments = call.stages[stage].arguments;
  if (!IsResultOf(arguments[0], stage - 1)) return std::nullopt;
  const auto bound = [&](size_t position, double otherwise) -> std::optional<float> {
    if (relu || arguments[position].from == Argument::From::kNowhere) return otherwise;
    if (arguments[position].from == Argument::From::kStage) return std::nullopt;
    return call.inputs[arguments[position].index]->scalar;
  };
  const std::optional<float> low = bound(1, relu ? 0 : -INFINITY), high = bound(2, INFINITY);
  return low && high ? std::optional(Bounds{*low, *high}) : std::nullopt;
}

void EpilogueBase::LeaveRest(const Call& call, size_t stage) {
  if (stage == call.stages.size()) return;
  std::vector<FusedElementwise::TileStrides> steps;
  steps.reserve(inputs_.size());
  for (const RowMap& map : inputs_) steps.push_back({map.row_stride(), map.column_stride()});
  rest_.emplace(call, stage, steps);
  for (const Stage& each : std::span(call.stages).subspan(stage)) {
    for (const auto [from, index] : each.arguments) {
      if (from != Argument::From::kInput) continue;
      read_by_rest_.push_back(index);
      const Operand& input = *call.inputs[index];
      if (!input.constant && input.type == call.outputs[0].type) whole_in_rest_.push_back(index);
    }
  }
}

void EpilogueBase::RunRest(const Launch& launch, const Block& block, const Rows& incoming) const {
  const int64_t columns = std::min(block.columns, FusedElementwise::kTileElements);
  const int64_t rows = FusedElementwise::kTileElements / columns;
  int64_t offsets[FusedElementwise::kMaxInputs];
  for (int64_t row = 0; row < block.rows; row += rows) {
    for (int64_t column = 0; column < block.columns; column += columns) {
      const auto offset = [&](const RowMap& map) {
        return map.Offset(block.row + row, block.column + column);
      };
      for (const int input : read_by_rest_) offsets[input] = offset(inputs_[input]);
      rest_->Run(launch, {std::min(rows, block.rows - row),
                          std::min(columns, block.columns - column),
                          offsets,
                          {incoming.data + row * incoming.stride + column, incoming.stride},
                          launch.outputs[0] + offset(output_) * output_width_,
                          output_.row_stride()});
    }
  }
}

std::vector<int> EpilogueBase::Overwritable(bool own_memory) const {
  std::vector<int> inputs = own_memory ? whole_in_rest_ : std::vector<int>();
  if (addend_) inputs.push_back(*addend_);
  return inputs;
}

}  // namespace memfit::cpu
