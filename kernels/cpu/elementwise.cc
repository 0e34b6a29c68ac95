// Runs a tree of element-wise ops tile by tile, so that its intermediate results stay in L1.
#include <algorithm>
#include <bit>
#include <cmath>

#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/kernels.h"
#include "memfit/kernels/cpu/simd/routines.h"
#include "memfit/kernels/cpu/tiling.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kTileElements = 1024;
constexpr int kMaxStages = 16;
constexpr int kMaxOperands = 2 * kMaxStages + 2;  // The output, then the inputs.
constexpr int kMaxScratch = kMaxStages + 3;
constexpr float kClipDefaults[] = {0, -INFINITY, INFINITY};

bool IsHeldAsFloat(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kBool; }

MapRoutine RoutineFor(const Stage& stage) {
  const std::string_view op = stage.op->name;
  const bool narrows = op == "Cast" && stage.dtype == DType::kFloat16;
  if (!(IsHeldAsFloat(stage.dtype) || narrows) || stage.arguments.size() > 3) return nullptr;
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

using Scratch = float[kTileElements];

// Converts a tile that the routines cannot read as it lies.
template <typename T>
void Gather(const std::byte* data, int64_t row_stride, int64_t column_stride, Tiling::Tile tile,
            float* to) {
  using Stored = std::conditional_t<std::is_same_v<T, bool>, uint8_t, T>;
  for (int64_t row = 0; row < tile.rows; ++row, to += tile.columns) {
    const Stored* from = reinterpret_cast<const Stored*>(data) + row * row_stride;
    if (std::is_same_v<T, Float16> && column_stride == 1) {
      WidenFloat16(from, tile.columns, to);
    } else if (column_stride == 1) {
      std::transform(from, from + tile.columns, to,
                     [](Stored x) { return static_cast<float>(static_cast<T>(x)); });
    } else {
      for (int64_t i = 0; i < tile.columns; ++i)
        to[i] = static_cast<float>(static_cast<T>(from[i * column_stride]));
    }
  }
}

class Program {
 public:
  Program(const Call& call, std::span<const Strides> strides)
      : tiling_(call.outputs[0].shape(), strides, kTileElements),
        dtype_(call.outputs[0].type.dtype) {
    std::vector<int> results;
    for (const Stage& stage : call.stages) {
      Instruction instruction{RoutineFor(stage), Setting(stage, 0), Setting(stage, 1)};
      for (const Argument& argument : stage.arguments) {
        instruction.sources.push_back(
            SourceOf(call, argument, results, stage.arguments.size() > 1));
      }
      ReleaseScratch(instruction);
      results.push_back(instruction.scratch = TakeScratch());
      instructions_.push_back(std::move(instruction));
    }
  }

  int64_t tiles() const { return tiling_.tiles(); }

  void Run(const Launch& launch, int64_t begin, int64_t end) const {
    alignas(64) Scratch scratch[kMaxScratch];
    int64_t offsets[kMaxOperands];
    for (int64_t index = begin; index < end; ++index) {
      const Tiling::Tile tile = tiling_.Locate(index, offsets);
      for (const Instruction& instruction : instructions_) {
        MapJob job{{},
                   scratch[instruction.scratch],
                   tile.columns,
                   tile.rows,
                   tile.columns,
                   instruction.alpha,
                   instruction.beta};
        for (size_t i = 0; i < instruction.sources.size(); ++i) {
          const Source& source = instruction.sources[i];
          job.inputs[i] = source.scratch < 0 && source.input < 0
                              ? Rows{&kClipDefaults[i], 0, true}
                              : Fetch(source, launch, offsets, tile, scratch);
        }
        if (&instruction == &instructions_.back() && dtype_ == DType::kFloat32) {
          job.output = AsFloats(launch.outputs[0]) + offsets[0];
          job.output_stride = tiling_.row_stride(0);
        }
        instruction.routine(job);
      }
      if (dtype_ != DType::kFloat32)
        StoreNarrow(scratch[instructions_.back().scratch], tile,
                    launch.outputs[0] + offsets[0] * ByteWidth(dtype_));
    }
  }

 private:
  // An input as it lies, an input that is gathered into scratch, or a result in scratch.
  struct Source {
    int input = -1;
    int scratch = -1;
    int64_t width = 0;
    decltype(&Gather<float>) gather = nullptr;
  };

  struct Instruction {
    MapRoutine routine = nullptr;
    float alpha = 0, beta = 0;
    std::vector<Source> sources;
    int scratch = 0;
  };

  Source SourceOf(const Call& call, const Argument& argument, const std::vector<int>& results,
                  bool takes_splats) {
    if (argument.from == Argument::From::kNowhere) return {};
    if (argument.from == Argument::From::kStage) return {.scratch = results[argument.index]};
    const DType dtype = call.inputs[argument.index]->type.dtype;
    const int64_t stride = tiling_.column_stride(1 + argument.index);
    if (dtype == DType::kFloat32 && (stride == 1 || (stride == 0 && takes_splats)))
      return {argument.index, -1, sizeof(float)};
    return {argument.index, TakeScratch(), ByteWidth(dtype),
            VisitDType(dtype, []<typename T>(T) { return &Gather<T>; })};
  }

  int TakeScratch() {
    const int slot = std::countr_one(scratch_in_use_);
    scratch_in_use_ |= 1u << slot;
    return slot;
  }

  // All the readers of a result are one stage, so its scratch is free after that.
  void ReleaseScratch(const Instruction& instruction) {
    for (const Source& source : instruction.sources) {
      if (source.scratch >= 0) scratch_in_use_ &= ~(1u << source.scratch);
    }
  }

  Rows Fetch(const Source& source, const Launch& launch, const int64_t* offsets, Tiling::Tile tile,
             Scratch* scratch) const {
    if (source.input >= 0) {
      const int operand = 1 + source.input;
      const std::byte* data = launch.inputs[source.input] + offsets[operand] * source.width;
      const int64_t row_stride = tiling_.row_stride(operand),
                    column_stride = tiling_.column_stride(operand);
      if (source.gather == nullptr) return {AsFloats(data), row_stride, column_stride == 0};
      source.gather(data, row_stride, column_stride, tile, scratch[source.scratch]);
    }
    return {scratch[source.scratch], tile.columns};
  }

  void StoreNarrow(const float* from, Tiling::Tile tile, std::byte* to) const {
    const int64_t row_bytes = tiling_.row_stride(0) * ByteWidth(dtype_);
    for (int64_t row = 0; row < tile.rows; ++row, from += tile.columns, to += row_bytes) {
      if (dtype_ == DType::kFloat16) {
        NarrowToFloat16(from, tile.columns, to);
      } else {
        std::transform(from, from + tile.columns, to, [](float x) { return std::byte{x != 0}; });
      }
    }
  }

  Tiling tiling_;
  DType dtype_;  // Of the output.
  std::vector<Instruction> instructions_;
  uint32_t scratch_in_use_ = 0;
};

}  // namespace

bool CanFuseElementwise(const Call& call) {
  if (call.stages.size() > kMaxStages || call.inputs.size() >= kMaxOperands) return false;
  return std::ranges::all_of(call.stages, [&](const Stage& stage) {
    // A float holds other types well enough only for a cast to it, or as an exponent.
    const auto is_readable = [&](const Argument& argument) {
      return argument.from != Argument::From::kInput ||
             IsHeldAsFloat(call.inputs[argument.index]->type.dtype) ||
             stage.dtype == DType::kFloat32;
    };
    // Only the store rounds to float16.
    const bool rounds_early = stage.dtype == DType::kFloat16 && &stage != &call.stages.back();
    return !rounds_early && RoutineFor(stage) != nullptr &&
           std::ranges::all_of(stage.arguments, is_readable);
  });
}

Choice ChooseElementwise(Call& call, const Pool& pool) {
  if (!CanFuseElementwise(call)) return std::nullopt;
  Operand& output = call.outputs[0];
  output.strides = DenseStrides(output.shape(), OrderOfInputs(call));
  std::vector<Strides> strides = {output.strides};
  std::vector<int> given;
  for (const std::optional<Operand>& input : call.inputs) {
    if (input) given.push_back(strides.size() - 1);
    strides.push_back(input ? BroadcastStrides(input->shape(), input->strides, output.shape())
                            : output.strides);
  }
  const auto program = std::make_shared<const Program>(call, strides);
  const int64_t work = output.type.elements() * call.stages.size();
  KernelChoice choice = Ready("cpu/elementwise", [=](const Launch& launch) {
    pool->Split(program->tiles(), work,
                [&](int64_t begin, int64_t end) { program->Run(launch, begin, end); });
    return absl::OkStatus();
  });
  choice.may_overwrite = std::move(given);
  return choice;
}

}  // namespace memfit::cpu
