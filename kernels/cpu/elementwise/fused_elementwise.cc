#include "memfit/kernels/cpu/elementwise/fused_elementwise.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "memfit/graph/tensor/scalar.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/simd/integer/arrays.h"

namespace memfit::cpu {
namespace {

using enum ElementwiseKind;

constexpr int kMaxScratch = FusedElementwise::kMaxStages + 4;
constexpr float kClipDefaults[] = {0, -INFINITY, INFINITY};

bool IsHeldAsFloat(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kBool; }

// Whether the stage is a Quantize to integers, all of which a float32 holds exactly.
bool QuantizesToIntegers(const Stage& stage) {
  return ElementwiseKindOf(*stage.op) == kQuantize && !IsFloat(stage.dtype) &&
         BitWidth(stage.dtype) <= 16;
}

// Whether the final store rounds or wraps to the type as Cast does.
bool CanCastTo(DType dtype) {
  return !IsSubByte(dtype) && !(IsFloat(dtype) && BitWidth(dtype) == 8);
}

MapRoutine RoutineFor(const Stage& stage) {
  const ElementwiseKind kind = ElementwiseKindOf(*stage.op);
  const bool computes = kind == kCast ? CanCastTo(stage.dtype)
                                      : IsHeldAsFloat(stage.dtype) || QuantizesToIntegers(stage);
  if (!computes || stage.arguments.size() > 3) return nullptr;
  if (kind == kVariadic && stage.arguments.size() != 2) return nullptr;
  if (kind == kGelu && stage.attributes.String("approximate") == "tanh")
    return FindMapRoutine("Gelu/tanh");
  if (kind == kCast && stage.dtype == DType::kBool) return FindMapRoutine("Cast/bool");
  return FindMapRoutine(stage.op->name);
}

// Converts `rows` by `columns` elements of type T to dense float32.
template <typename T>
void Convert(const std::byte* data, FusedElementwise::TileStrides steps, int64_t rows,
             int64_t columns, float* to) {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  const auto convert = [](Stored x) { return static_cast<float>(static_cast<T>(x)); };
  for (int64_t row = 0; row < rows; ++row, to += columns) {
    const Stored* from = reinterpret_cast<const Stored*>(data) + row * steps.row;
    if (steps.column == 1) {
      std::transform(from, from + columns, to, convert);
    } else {
      for (int64_t i = 0; i < columns; ++i) to[i] = convert(from[i * steps.column]);
    }
  }
}

// Stores the results of a Cast to float64 or to one of C++'s integer types.
template <typename T>
void StoreAs(const float* from, const FusedElementwise::Tile& tile) {
  const int64_t columns = tile.columns;
  for (int64_t row = 0; row < tile.rows; ++row, from += columns) {
    T* const to = reinterpret_cast<T*>(tile.output) + row * tile.output_stride;
    if constexpr (std::is_integral_v<T>) {
      int32_t small[FusedElementwise::kTileElements];
      if (TruncateToInt32(from, columns, small)) {
        std::copy_n(small, columns, to);
      } else {
        std::transform(from, from + columns, to, ToInteger<T>);
      }
    } else if constexpr (std::is_same_v<T, double>) {
      std::copy_n(from, columns, to);
    }
  }
}

}  // namespace

bool FusedElementwise::Supports(const Call& call, int first) {
  if (call.stages.size() > kMaxStages || call.inputs.size() > kMaxInputs) return false;
  return std::all_of(call.stages.begin() + first, call.stages.end(), [&](const Stage& stage) {
    // Converting another type to float may lose bits. That is acceptable only in a stage whose
    // result is float32: a cast to it, a Dequantize, or a Pow's exponent. A Quantize's zero point
    // loses none.
    const auto is_readable = [&](const Argument& argument) {
      return argument.from != Argument::From::kInput ||
             IsHeldAsFloat(call.inputs[argument.index]->type.dtype) ||
             stage.dtype == DType::kFloat32 ||
             (QuantizesToIntegers(stage) && &argument == &stage.arguments.back());
    };
    // Only the final store casts to other types, so no earlier stage may do that.
    const bool rounds_early =
        !IsHeldAsFloat(stage.dtype) && !QuantizesToIntegers(stage) && &stage != &call.stages.back();
    return !rounds_early && RoutineFor(stage) != nullptr &&
           std::ranges::all_of(stage.arguments, is_readable);
  });
}

FusedElementwise::FusedElementwise(const Call& call, int first, std::span<const TileStrides> steps)
    : dtype_(call.outputs[0].type.dtype) {
  std::vector<int> results;
  for (const Stage& stage : std::span(call.stages).subspan(first)) {
    auto [alpha, beta] = CoefficientsOf(stage);
    if (QuantizesToIntegers(stage)) {
      alpha = RangeOf(stage.dtype).low;
      beta = RangeOf(stage.dtype).high;
    }
    Instruction instruction{ElementwiseKindOf(*stage.op), RoutineFor(stage), alpha, beta};
    for (const auto [from, index] : stage.arguments) {
      Source& source = instruction.sources.emplace_back();
      if (from == Argument::From::kStage) {
        source.incoming = index < first;
        if (!source.incoming) source.scratch = results[index - first];
      } else if (from == Argument::From::kInput) {
        source = {.input = index, .dtype = call.inputs[index]->type.dtype, .steps = steps[index]};
        source.splat = source.steps.column == 0 && stage.arguments.size() > 1;
        source.converted =
            source.dtype != DType::kFloat32 || (source.steps.column != 1 && !source.splat);
        if (source.steps.column == 1) source.widen = FindWidenRoutine(source.dtype);
        if (source.converted) source.scratch = TakeScratch();
      }
    }
    // Only one stage reads a result, so its scratch slot is free after that stage. The stage's own
    // result may take it, unless it holds a broadcast input.
    const auto release = [&](bool broadcast) {
      for (const Source& source : instruction.sources) {
        if (source.scratch >= 0 && source.is_broadcast() == broadcast)
          scratch_in_use_ &= ~(1u << source.scratch);
      }
    };
    release(false);
    results.push_back(instruction.scratch = TakeScratch());
    release(true);
    if (Merge(instruction)) continue;
    instructions_.push_back(std::move(instruction));
    operations_ += ElementwiseCostOf(*stage.op);
  }
  if (IsFloat(dtype_) || dtype_ == DType::kBool || QuantizesToIntegers(call.stages.back()))
    narrow_ = FindNarrowRoutine(dtype_);
}

// Tries to merge `next` into the last instruction, so that a Mul, an Add and a Relu in a row, as in
// a batch norm or a weighted sum, take one pass.
bool FusedElementwise::Merge(const Instruction& next) {
  if (instructions_.empty() || (next.kind != kAdd && next.kind != kRelu)) return false;
  Instruction& last = instructions_.back();
  const auto is_last = [&](const Source& each) {
    return each.input < 0 && each.scratch == last.scratch;
  };
  if (std::ranges::count_if(next.sources, is_last) != 1 ||
      std::ranges::any_of(last.sources, &Source::is_broadcast)) {
    return false;
  }
  const MapRoutine merged = FindMapRoutine("Mul/Add/Max");
  if (next.kind == kRelu) {
    if (last.routine != merged) return false;
    last.alpha = 0;
  } else {
    // A converted input might be given a scratch slot that the Mul still reads.
    const Source& addend = next.sources[is_last(next.sources[0]) ? 1 : 0];
    if (last.kind != kMul || addend.converted) return false;
    last.kind = kOther;
    last.routine = merged;
    last.alpha = -INFINITY;
    last.sources.push_back(addend);
  }
  last.scratch = next.scratch;
  return true;
}

int FusedElementwise::TakeScratch() {
  const int slot = std::countr_one(scratch_in_use_);
  scratch_in_use_ |= 1u << slot;
  return slot;
}

inline Rows FusedElementwise::Fetch(const Source& source, const Launch& launch, const Tile& tile,
                                    Scratch* scratch) const {
  if (source.incoming) return tile.incoming;
  if (source.input < 0) return {scratch[source.scratch], tile.columns};
  const std::byte* const input = launch.inputs[source.input];
  const int64_t offset = tile.offsets[source.input];
  const auto [row, column] = source.steps;
  if (!source.converted) return {AsFloats(input) + offset, row, column == 0};
  float* const to = scratch[source.scratch];
  const std::byte* const from = input + offset * ByteWidth(source.dtype);
  const int64_t rows = row == 0 ? 1 : tile.rows, columns = source.splat ? 1 : tile.columns;
  if (source.dtype == DType::kFloat32) {
    copy_({AsFloats(from), rows, columns, row, column}, to, columns);
  } else if (source.widen != nullptr) {
    source.widen({from, row, to, columns, rows, columns});
  } else {
    VisitDType(source.dtype, []<typename T>(T) { return &Convert<T>; })(from, source.steps, rows,
                                                                        columns, to);
  }
  return {to, row == 0 ? 0 : columns, source.splat};
}

void FusedElementwise::Store(const float* results, const Tile& tile) const {
  if (narrow_ == nullptr)
    return VisitDType(dtype_, []<typename T>(T) { return &StoreAs<T>; })(results, tile);
  narrow_({results, tile.columns, tile.output, tile.output_stride, tile.rows, tile.columns});
}

void FusedElementwise::Run(const Launch& launch, const Tile& tile) const {
  alignas(64) Scratch scratch[kMaxScratch];
  MapJob job{.output_stride = tile.columns, .rows = tile.rows, .columns = tile.columns};
  for (const Instruction& instruction : instructions_) {
    for (size_t i = 0; i < instruction.sources.size(); ++i) {
      const Source& source = instruction.sources[i];
      job.inputs[i] = source.scratch < 0 && source.input < 0 && !source.incoming
                          ? Rows{&kClipDefaults[i], 0, true}
                          : Fetch(source, launch, tile, scratch);
    }
    job.alpha = instruction.alpha;
    job.beta = instruction.beta;
    job.output = scratch[instruction.scratch];
    if (&instruction == &instructions_.back() && dtype_ == DType::kFloat32) {
      job.output = AsFloats(tile.output);
      job.output_stride = tile.output_stride;
    }
    instruction.routine(job);
  }
  if (dtype_ != DType::kFloat32) Store(job.output, tile);
}

}  // namespace memfit::cpu
