#include "memfit/kernels/cpu/program.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/kernels.h"

namespace memfit::cpu {
namespace {

constexpr int kMaxScratch = Program::kMaxStages + 3;
constexpr float kClipDefaults[] = {0, -INFINITY, INFINITY};

bool IsHeldAsFloat(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kBool; }

MapRoutine RoutineFor(const Stage& stage) {
  const std::string_view op = stage.op->name;
  if (!(IsHeldAsFloat(stage.dtype) || op == "Cast") || stage.arguments.size() > 3) return nullptr;
  if ((op == "Max" || op == "Min") && stage.arguments.size() != 2) return nullptr;
  if (op == "Gelu" && stage.attributes.String("approximate") == "tanh")
    return FindMapRoutine("Gelu/tanh");
  return FindMapRoutine(op == "Cast" && stage.dtype == DType::kBool ? "Cast/bool" : op);
}

// The op's numeric attribute at that place of its definition.
float Setting(const Stage& stage, size_t position) {
  const std::vector<AttributeSpec>& specs = stage.op->attributes;
  const Attribute* value =
      position < specs.size() ? stage.attributes.Find(specs[position].name) : nullptr;
  if (const auto* integer = std::get_if<int64_t>(value)) return *integer;
  return std::get_if<float>(value) != nullptr ? std::get<float>(*value) : 0;
}

int64_t OperationsOf(const Stage& stage) {
  constexpr std::string_view kTranscendental[] = {"Atan", "Cos",      "Elu",   "Erf",  "Exp",
                                                  "Gelu", "Log",      "Mish",  "Selu", "Sigmoid",
                                                  "Sin",  "Softplus", "Swish", "Tanh"};
  return std::ranges::count(kTranscendental, stage.op->name) > 0 ? 16 : 3;
}

// Converts a tile of another type than float32.
template <typename T>
void Convert(const std::byte* data, Program::Steps steps, const Program::Tile& tile, float* to) {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  const int64_t columns = tile.columns;
  for (int64_t row = 0; row < tile.rows; ++row, to += columns) {
    const Stored* from = reinterpret_cast<const Stored*>(data) + row * steps.row;
    if (std::is_same_v<T, Float16> && steps.column == 1) {
      WidenFloat16(from, columns, to);
    } else if (steps.column == 1) {
      std::transform(from, from + columns, to,
                     [](Stored x) { return static_cast<float>(static_cast<T>(x)); });
    } else {
      for (int64_t i = 0; i < columns; ++i)
        to[i] = static_cast<float>(static_cast<T>(from[i * steps.column]));
    }
  }
}

// Toward zero, and then it wraps. NaN is zero, and an infinity is the end of the range.
template <typename T>
T ToInteger(float x) {
  if (std::isinf(x)) return x < 0 ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
  return std::abs(x) < 0x1p100f ? static_cast<T>(static_cast<__int128>(x)) : 0;
}

template <typename T>
void StoreAs(const float* from, const Program::Tile& tile) {
  const int64_t columns = tile.columns;
  for (int64_t row = 0; row < tile.rows; ++row, from += columns) {
    T* const to = reinterpret_cast<T*>(tile.output) + row * tile.output_stride;
    if constexpr (std::is_same_v<T, Float16>) {
      NarrowToFloat16(from, columns, to);
    } else if constexpr (std::is_same_v<T, bool>) {
      NarrowToBools(from, columns, to);
    } else if constexpr (std::is_integral_v<T>) {
      int32_t small[Program::kTileElements];
      if (TruncateToInt32(from, columns, small)) {
        std::copy_n(small, columns, to);
      } else {
        std::transform(from, from + columns, to, ToInteger<T>);
      }
    } else {
      std::copy_n(from, columns, to);
    }
  }
}

}  // namespace

bool Program::Covers(const Call& call, int first) {
  if (call.stages.size() > kMaxStages || call.inputs.size() > kMaxInputs) return false;
  return std::all_of(call.stages.begin() + first, call.stages.end(), [&](const Stage& stage) {
    // A float holds other types well enough only for a cast to it, or as an exponent.
    const auto is_readable = [&](const Argument& argument) {
      return argument.from != Argument::From::kInput ||
             IsHeldAsFloat(call.inputs[argument.index]->type.dtype) ||
             stage.dtype == DType::kFloat32;
    };
    // Only the store converts to other types.
    const bool rounds_early = !IsHeldAsFloat(stage.dtype) && &stage != &call.stages.back();
    return !rounds_early && RoutineFor(stage) != nullptr &&
           std::ranges::all_of(stage.arguments, is_readable);
  });
}

Program::Program(const Call& call, int first, std::span<const Steps> steps)
    : dtype_(call.outputs[0].type.dtype) {
  std::vector<int> results;
  for (const Stage& stage : std::span(call.stages).subspan(first)) {
    Instruction instruction{RoutineFor(stage), Setting(stage, 0), Setting(stage, 1)};
    for (const auto [from, index] : stage.arguments) {
      Source& source = instruction.sources.emplace_back();
      if (from == Argument::From::kStage) {
        source.given = index < first;
        if (!source.given) source.scratch = results[index - first];
      } else if (from == Argument::From::kInput) {
        source = {.input = index, .dtype = call.inputs[index]->type.dtype, .steps = steps[index]};
        const bool splat = source.steps.column == 0 && stage.arguments.size() > 1;
        source.converted = source.dtype != DType::kFloat32 || (source.steps.column != 1 && !splat);
        if (source.converted) source.scratch = TakeScratch();
      }
    }
    // All the readers of a result are one stage, so its scratch is free after that.
    for (const Source& source : instruction.sources) {
      if (source.scratch >= 0) scratch_in_use_ &= ~(1u << source.scratch);
    }
    results.push_back(instruction.scratch = TakeScratch());
    if (Merge(stage.op->name, instruction)) continue;
    instructions_.push_back(std::move(instruction));
    operations_ += OperationsOf(stage);
  }
}

// A product, a sum and a Relu in a row, as in a batch norm or a weighted sum, take one pass.
bool Program::Merge(std::string_view op, const Instruction& next) {
  if (instructions_.empty() || (op != "Add" && op != "Relu")) return false;
  Instruction& last = instructions_.back();
  const auto is_last = [&](const Source& each) {
    return each.input < 0 && each.scratch == last.scratch;
  };
  if (std::ranges::count_if(next.sources, is_last) != 1) return false;
  const MapRoutine merged = FindMapRoutine("Mul/Add/Max");
  if (op == "Relu") {
    if (last.routine != merged) return false;
    last.alpha = 0;
  } else {
    // A converted input might take scratch that the product still reads.
    const Source& addend = next.sources[is_last(next.sources[0]) ? 1 : 0];
    if (last.routine != FindMapRoutine("Mul") || addend.converted) return false;
    last.routine = merged;
    last.alpha = -INFINITY;
    last.sources.push_back(addend);
  }
  last.scratch = next.scratch;
  return true;
}

int Program::TakeScratch() {
  const int slot = std::countr_one(scratch_in_use_);
  scratch_in_use_ |= 1u << slot;
  return slot;
}

inline Rows Program::Fetch(const Source& source, const Launch& launch, const Tile& tile,
                           Scratch* scratch) const {
  if (source.given) return tile.given;
  if (source.input < 0) return {scratch[source.scratch], tile.columns};
  const std::byte* const input = launch.inputs[source.input];
  const int64_t offset = tile.offsets[source.input];
  const auto [row, column] = source.steps;
  if (!source.converted) return {AsFloats(input) + offset, row, column == 0};
  float* const to = scratch[source.scratch];
  if (source.dtype == DType::kFloat32) {
    copy_({AsFloats(input) + offset, tile.rows, tile.columns, row, column}, to, tile.columns);
  } else {
    VisitDType(source.dtype, []<typename T>(T) { return &Convert<T>; })(
        input + offset * ByteWidth(source.dtype), source.steps, tile, to);
  }
  return {to, tile.columns};
}

void Program::Run(const Launch& launch, const Tile& tile) const {
  alignas(64) Scratch scratch[kMaxScratch];
  MapJob job{.output_stride = tile.columns, .rows = tile.rows, .columns = tile.columns};
  for (const Instruction& instruction : instructions_) {
    for (size_t i = 0; i < instruction.sources.size(); ++i) {
      const Source& source = instruction.sources[i];
      job.inputs[i] = source.scratch < 0 && source.input < 0 && !source.given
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
  if (dtype_ != DType::kFloat32)
    VisitDType(dtype_, []<typename T>(T) { return &StoreAs<T>; })(job.output, tile);
}

}  // namespace memfit::cpu
