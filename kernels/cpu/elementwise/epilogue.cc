#include "memfit/kernels/cpu/elementwise/epilogue.h"

#include <algorithm>

#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/elementwise_ops.h"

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

bool IsResultOf(const Argument& argument, size_t stage) {
  return argument.from == Argument::From::kStage && argument.index == stage;
}

bool StageIs(const Call& call, size_t stage, ElementwiseKind kind) {
  return stage < call.stages.size() && ElementwiseKindOf(*call.stages[stage].op) == kind;
}

}  // namespace

bool CanFuseEpilogue(const Call& call) {
  const auto is_float32 = [](const Operand& each) { return each.type.dtype == DType::kFloat32; };
  return FusedElementwise::Supports(call, 1) && is_float32(call.outputs[0]) &&
         std::ranges::all_of(call.inputs,
                             [&](const auto& input) { return !input || is_float32(*input); });
}

Epilogue::Epilogue(const Call& call, int column_axis, Start start, const StridedSlice* slice)
    : inputs_(call.inputs.size()) {
  const Operand& output = call.outputs[0];
  const Shape& made = slice != nullptr ? slice->shape : output.shape();
  rows_ = ElementCount(made) / (column_axis < 0 ? 1 : made[column_axis]);
  output_ = MapOf(output, output.shape(), column_axis, slice);
  run_ = output_.run();
  std::vector<FusedElementwise::TileStrides> steps(call.inputs.size());
  for (size_t i = call.stages[0].arguments.size(); i < call.inputs.size(); ++i) {
    if (!call.inputs[i]) continue;
    inputs_[i] = MapOf(*call.inputs[i], output.shape(), column_axis, slice);
    steps[i] = {inputs_[i].row_stride(), inputs_[i].column_stride()};
    run_ = std::min(run_, inputs_[i].run());
  }

  if (call.stages[0].arguments.size() > 2 && call.inputs[2]) bias_ = 2;
  size_t stage = 1;
  if (const std::optional<int> added = AddedInput(call, stage);
      added && start == Start::kFromBias && !bias_ && inputs_[*added].is_one_row()) {
    bias_ = added;
    ++stage;
  }
  addend_ = AddedInput(call, stage);
  stage += addend_.has_value();
  stage += TakeClip(call, stage);
  if (stage == call.stages.size()) return;
  rest_.emplace(call, stage, steps);
  for (const Stage& each : std::span(call.stages).subspan(stage)) {
    for (const auto [from, index] : each.arguments) {
      if (from != Argument::From::kInput) continue;
      read_by_rest_.push_back(index);
      const Operand& input = *call.inputs[index];
      if (!input.constant && input.type == output.type) whole_in_rest_.push_back(index);
    }
  }
}

// If the stage adds an input to the previous stage's result, and that input's columns are
// contiguous, returns the input's index.
std::optional<int> Epilogue::AddedInput(const Call& call, size_t stage) const {
  if (!StageIs(call, stage, ElementwiseKind::kAdd)) return std::nullopt;
  const std::vector<Argument>& arguments = call.stages[stage].arguments;
  for (const int side : {0, 1}) {
    const Argument& other = arguments[1 - side];
    if (IsResultOf(arguments[side], stage - 1) && other.from == Argument::From::kInput &&
        inputs_[other.index].column_stride() == 1) {
      return other.index;
    }
  }
  return std::nullopt;
}

// If the stage is a Relu, or a Clip with known bounds, of the previous stage's result, records its
// bounds and returns true.
bool Epilogue::TakeClip(const Call& call, size_t stage) {
  const bool relu = StageIs(call, stage, ElementwiseKind::kRelu);
  if (!relu && !StageIs(call, stage, ElementwiseKind::kClip)) return false;
  const std::vector<Argument>& arguments = call.stages[stage].arguments;
  if (!IsResultOf(arguments[0], stage - 1)) return false;
  const auto bound = [&](size_t position, double otherwise) -> std::optional<double> {
    if (relu || arguments[position].from == Argument::From::kNowhere) return otherwise;
    if (arguments[position].from == Argument::From::kStage) return std::nullopt;
    return call.inputs[arguments[position].index]->scalar;
  };
  const std::optional<double> low = bound(1, relu ? 0 : -INFINITY), high = bound(2, INFINITY);
  if (!low || !high) return false;
  low_ = *low;
  high_ = *high;
  return true;
}

const float* Epilogue::Bias(const Launch& launch, int64_t column) const {
  return bias_ ? AsFloats(launch.inputs[*bias_]) + column : nullptr;
}

Sink Epilogue::SinkFor(const Launch& launch, const Block& block) const {
  Sink sink{.data = AsFloats(launch.outputs[0]) + output_.Offset(block.row, block.column),
            .stride = output_.row_stride(),
            .low = low_,
            .high = high_};
  if (addend_) {
    const RowMap& map = inputs_[*addend_];
    sink.addend = {AsFloats(launch.inputs[*addend_]) + map.Offset(block.row, block.column),
                   map.row_stride()};
  }
  return sink;
}

void Epilogue::RunRest(const Launch& launch, const Block& block, const Sink& sink) const {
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
                          {sink.data + row * sink.stride + column, sink.stride},
                          launch.outputs[0] + offset(output_) * kFloatBytes,
                          output_.row_stride()});
    }
  }
}

std::vector<int> Epilogue::Overwritable(bool own_memory) const {
  std::vector<int> inputs = own_memory ? whole_in_rest_ : std::vector<int>();
  if (addend_) inputs.push_back(*addend_);
  return inputs;
}

}  // namespace memfit::cpu
