#include "memfit/kernels/cpu/elementwise/integer_epilogue.h"

#include <algorithm>
#include <cmath>

#include "memfit/kernels/cpu/common/kernels.h"

namespace memfit::cpu {
namespace {

using enum ElementwiseKind;

constexpr float kOne = 1, kZero = 0;

// Scales are folded together only within this factor of 1, where their ratios cannot overflow.
constexpr double kMaxScale = 0x1p50;

// The scale and zero point of a Quantize or Dequantize of 8-bit integers.
struct Quantization {
  // Returns `x` in steps from the zero point, limited to the steps that the type has.
  float StepsOf(float x) const {
    const auto [low, high] = RangeOf(dtype);
    return std::clamp<float>(x / scale, low - zero_point, high - zero_point);
  }

  float scale;
  int32_t zero_point;
  DType dtype;
};

// Returns the stage's parameters, if it is of that kind and they are known scalars.
std::optional<Quantization> QuantizationAt(const Call& call, size_t index, ElementwiseKind kind) {
  if (index >= call.stages.size()) return std::nullopt;
  const Stage& stage = call.stages[index];
  if (ElementwiseKindOf(*stage.op) != kind || stage.arguments[1].from != Argument::From::kInput ||
      stage.arguments[2].from != Argument::From::kInput) {
    return std::nullopt;
  }
  const Operand& zero_point = *call.inputs[stage.arguments[2].index];
  const double scale = call.inputs[stage.arguments[1].index]->scalar.value_or(0);
  const bool suits = scale >= 1 / kMaxScale && scale <= kMaxScale && zero_point.scalar &&
                     IsByte(zero_point.type.dtype);
  if (!suits) return std::nullopt;
  return Quantization{static_cast<float>(scale), static_cast<int32_t>(*zero_point.scalar),
                      zero_point.type.dtype};
}

}  // namespace

// The remaining stages get the first one's result as float32, so only a stage that converts it to
// that anyway may read it.
bool CanFuseIntegerEpilogue(const Call& call) {
  const auto reads_sums_as_floats = [](const Stage& stage) {
    const bool reads = std::ranges::count(stage.arguments, Argument{Argument::From::kStage, 0}) > 0;
    return !reads || stage.dtype == DType::kFloat32;
  };
  return FusedElementwise::Supports(call, 1) &&
         std::ranges::all_of(call.stages, reads_sums_as_floats);
}

IntegerEpilogue::IntegerEpilogue(const Call& call, int column_axis, Held sums)
    : EpilogueBase(call, column_axis, nullptr),
      output_width_(ByteWidth(call.outputs[0].type.dtype)) {
  Held output = output_width_ == 1 ? Held::kBytes : Held::kInt32;
  if (call.stages.size() > 1) {
    stage_ += StageIs(call, stage_, kCast) && IsResultOf(call.stages[stage_].arguments[0], 0);
    scale_ = TakeByColumn(call, kMul);
    bias_ = TakeByColumn(call, kAdd);
    TakeAddend(call);
    output = TakeOutput(call);
    LeaveRest(call, stage_);
  } else if (output == Held::kBytes) {
    how_.low = RangeOf(call.stages[0].dtype).low;  // The maximum of an empty window.
  }
  if (addend_) addend_width_ = ByteWidth(call.inputs[*addend_]->type.dtype);
  const Held addend = !addend_ ? Held::kNot : addend_width_ == 1 ? Held::kBytes : Held::kFloat32;
  routine_ = FindRequantizeRoutine(sums, addend, output);
}

// Takes a stage of that kind whose other operand is one number, or one for each column.
std::optional<int> IntegerEpilogue::TakeByColumn(const Call& call, ElementwiseKind kind) {
  const std::optional<int> input = OtherInput(call, stage_, kind);
  if (!input || !inputs_[*input].is_one_row()) return std::nullopt;
  if (const int64_t step = inputs_[*input].column_stride(); step != 0 && step != 1)
    return std::nullopt;
  ++stage_;
  return input;
}

void IntegerEpilogue::TakeAddend(const Call& call) {
  if (TakeRoundedAddend(call) || TakeByteAddend(call, stage_, stage_ - 1, stage_ + 1)) return;
  addend_ = AddedInput(call, stage_);
  stage_ += addend_.has_value();
}

// Takes the residual connection of a quantised network: the result is quantised, and both it and
// the residual are dequantised and added.
bool IntegerEpilogue::TakeRoundedAddend(const Call& call) {
  const std::optional<Bounds> clip = ClipAt(call, stage_);
  const size_t at = stage_ + clip.has_value();
  const std::optional<Quantization> first = QuantizationAt(call, at, kQuantize);
  if (!first || !IsResultOf(call.stages[at].arguments[0], at - 1)) return false;
  for (const size_t own : {at + 1, at + 2}) {
    const std::optional<Quantization> back = QuantizationAt(call, own, kDequantize);
    if (!back || !IsResultOf(call.stages[own].arguments[0], at) ||
        back->zero_point != first->zero_point ||
        !TakeByteAddend(call, own == at + 1 ? at + 2 : at + 1, own, at + 3)) {
      continue;
    }
    const auto [low, high] = clip.value_or(Bounds());
    how_.factor = 1 / first->scale;
    how_.rounding = {first->StepsOf(low), first->StepsOf(high), back->scale};
    return true;
  }
  return false;
}

// Takes the stages up to `add`, if that one adds the result of `augend` and a dequantised input.
bool IntegerEpilogue::TakeByteAddend(const Call& call, size_t dequantize, size_t augend,
                                     size_t add) {
  const std::optional<Quantization> addend = QuantizationAt(call, dequantize, kDequantize);
  if (!addend || !StageIs(call, add, kAdd)) return false;
  const auto is_added = [&](size_t stage) {
    return std::ranges::any_of(call.stages[add].arguments,
                               [&](const Argument& each) { return IsResultOf(each, stage); });
  };
  const auto [from, input] = call.stages[dequantize].arguments[0];
  if (!is_added(dequantize) || !is_added(augend) || from != Argument::From::kInput ||
      inputs_[input].column_stride() != 1) {
    return false;
  }
  addend_ = input;
  how_.addend_is_signed = IsSigned(addend->dtype);
  how_.addend_zero_point = addend->zero_point;
  how_.addend_factor = addend->scale;
  stage_ = add + 1;
  return true;
}

Held IntegerEpilogue::TakeOutput(const Call& call) {
  const std::optional<Bounds> clip = ClipAt(call, stage_);
  const auto [low, high] = clip.value_or(Bounds());
  stage_ += clip.has_value();
  const std::optional<Quantization> last = QuantizationAt(call, stage_, kQuantize);
  const bool quantizes = last && stage_ + 1 == call.stages.size();
  how_.low = quantizes ? last->StepsOf(low) : low;
  how_.high = quantizes ? last->StepsOf(high) : high;
  if (!quantizes) return Held::kFloat32;
  ++stage_;
  (how_.rounding ? how_.rounding->factor : how_.factor) /= last->scale;
  how_.addend_factor /= last->scale;
  how_.zero_point = last->zero_point;
  return Held::kBytes;
}

void IntegerEpilogue::FinishBlock(const Launch& launch, const Block& block, void* sums,
                                  int64_t stride) const {
  const auto by_column = [&](std::optional<int> input, const float& otherwise) -> Rows {
    if (!input) return {&otherwise, 0, true};
    const int64_t step = inputs_[*input].column_stride();
    return {AsFloats(launch.inputs[*input]) + block.column * step, 0, step == 0};
  };
  RequantizeJob job{.rows = block.rows,
                    .columns = block.columns,
                    .sums = sums,
                    .sums_stride = stride,
                    .scale = by_column(scale_, kOne),
                    .bias = by_column(bias_, kZero),
                    .output = sums,
                    .output_stride = stride};
  if (addend_) {
    const RowMap& map = inputs_[*addend_];
    job.addend = launch.inputs[*addend_] + map.Offset(block.row, block.column) * addend_width_;
    job.addend_stride = map.row_stride();
  }
  if (!has_rest()) {
    job.output = launch.outputs[0] + output_.Offset(block.row, block.column) * output_width_;
    job.output_stride = output_.row_stride();
  }
  routine_(how_, job);
  if (has_rest()) RunRest(launch, block, {static_cast<const float*>(sums), stride});
}

}  // namespace memfit::cpu
