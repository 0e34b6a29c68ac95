#include "memfit/kernels/cpu/elementwise/integer_program.h"

#include <bit>
#include <initializer_list>
#include <span>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/elementwise_ops.h"

namespace memfit::cpu {

// Emits the instructions of each stage in turn. Failure is sticky, and is reported at the end.
class IntegerProgram::Compiler {
 public:
  explicit Compiler(const Call& call) : call_(call) {}

  std::optional<std::vector<Instruction>> Run() && {
    for (const Stage& stage : call_.stages) {
      results_.push_back(EmitStage(stage));
      if (failed_) return std::nullopt;
      // Only one stage reads a result, so all slots that this stage used are free but its result's.
      busy_ = (busy_ & ~std::exchange(used_, 0)) | 1u << results_.back().slot;
    }
    return std::move(instructions_);
  }

 private:
  struct Slot {
    int slot = 0;
    DType dtype = DType::kBool;
  };

  Slot Emit(Instruction instruction, DType dtype) {
    instruction.target = std::countr_one(busy_);
    failed_ |= instruction.target >= kSlots;
    if (failed_) return {.dtype = dtype};
    busy_ |= 1u << instruction.target;
    used_ |= 1u << instruction.target;
    instructions_.push_back(instruction);
    return {instruction.target, dtype};
  }

  Slot Apply(ArrayRoutine routine, std::initializer_list<Slot> sources, DType dtype) {
    failed_ |= routine == nullptr;
    Instruction instruction{.routine = routine};
    for (int i = 0; const Slot& source : sources) instruction.sources[i++] = source.slot;
    return Emit(instruction, dtype);
  }

  // Reads a value's bits as `dtype`. Any byte but zero is true.
  Slot Reinterpret(Slot value, DType dtype) {
    if (dtype != DType::kBool) return {value.slot, dtype};
    return Apply(FindCastRoutine(DType::kUint8, dtype), {value}, dtype);
  }

  Slot Fetch(const Argument& argument) {
    if (argument.from == Argument::From::kStage) {
      used_ |= 1u << results_[argument.index].slot;
      return results_[argument.index];
    }
    const DType dtype = call_.inputs[argument.index]->type.dtype;
    const Instruction load{
        .input = argument.index, .width = ByteWidth(dtype), .load = FindCopyRoutine(dtype)};
    return Reinterpret(Emit(load, dtype), dtype);
  }

  // A 16-bit float is converted through float32. The integers that float32 rounds are beyond
  // float16's range, so only other pairs of types need care not to round twice.
  Slot Cast(Slot value, DType to) {
    constexpr DType kFloat32 = DType::kFloat32;
    if (value.dtype == to) return value;
    if ((IsHalf(value.dtype) || IsHalf(to)) && value.dtype != kFloat32 && to != kFloat32) {
      const bool rounds_twice = to == DType::kBFloat16 || IsFloat(value.dtype);
      const ArrayRoutine odd = rounds_twice ? FindOddCastRoutine(value.dtype) : nullptr;
      value = odd != nullptr ? Apply(odd, {value}, kFloat32) : Cast(value, kFloat32);
    }
    return Apply(FindCastRoutine(value.dtype, to), {value}, to);
  }

  // Combines `value` with another argument, unless that is omitted.
  Slot Combine(std::string_view op, Slot value, const Argument& other) {
    if (other.from == Argument::From::kNowhere) return value;
    return Apply(FindIntegerRoutine(op, value.dtype), {value, Fetch(other)}, value.dtype);
  }

  Slot EmitStage(const Stage& stage) {
    using enum ElementwiseKind;
    const ElementwiseKind kind = ElementwiseKindOf(*stage.op);
    const std::span<const Argument> rest = std::span(stage.arguments).subspan(1);
    Slot x = Fetch(stage.arguments[0]);
    if (kind == kCast) return Cast(x, stage.dtype);
    if (kind == kBitCast) {
      failed_ |= IsSubByte(stage.dtype);
      return Reinterpret(x, stage.dtype);
    }
    if (kind == kClip) return Combine("Min", Combine("Max", x, rest[0]), rest[1]);
    if (kind == kVariadic) {
      for (const Argument& other : rest) x = Combine(stage.op->name, x, other);
      return x;
    }
    return EmitFormula(stage, x);
  }

  // Emits an op that has a routine of its own, and whose first argument is `x`.
  Slot EmitFormula(const Stage& stage, Slot x) {
    const ElementwiseKind kind = ElementwiseKindOf(*stage.op);
    const size_t count = stage.arguments.size();
    for (const Argument& argument : stage.arguments)
      failed_ |= argument.from == Argument::From::kNowhere;
    // An op that can fail gets a step of its own, so that the error names its node.
    const bool divides = kind == ElementwiseKind::kDivision || kind == ElementwiseKind::kPow;
    failed_ |= count > 3 || (divides && call_.stages.size() > 1);
    if (failed_) return x;
    const Slot y = count > 1 ? Fetch(stage.arguments[1]) : x;
    const Slot z = count > 2 ? Fetch(stage.arguments[2]) : x;
    failed_ |= count == 2 && y.dtype != x.dtype;
    return Apply(FindIntegerRoutine(stage.op->name, y.dtype, CoefficientsOf(stage).alpha),
                 {x, y, z}, stage.dtype);
  }

  const Call& call_;
  std::vector<Instruction> instructions_;
  absl::InlinedVector<Slot, 4> results_;  // By stage.
  uint32_t busy_ = 0, used_ = 0;          // The slots that hold a value, and those of this stage.
  bool failed_ = false;
};

std::optional<IntegerProgram> IntegerProgram::Compile(const Call& call) {
  if (call.inputs.size() > kMaxInputs || call.stages.size() > kMaxInputs) return std::nullopt;
  std::optional<std::vector<Instruction>> instructions = Compiler(call).Run();
  if (!instructions) return std::nullopt;
  IntegerProgram program;
  program.instructions_ = *std::move(instructions);
  program.width_ = ByteWidth(call.outputs[0].type.dtype);
  program.store_ = FindCopyRoutine(call.outputs[0].type.dtype);
  return program;
}

bool IntegerProgram::Run(const Launch& launch, const LoopTiling& tiling, int64_t tile) const {
  int64_t offsets[1 + kMaxInputs];
  const LoopTiling::Tile size = tiling.Locate(tile, offsets);
  const int64_t rows = size.rows, columns = size.columns, count = rows * columns;
  // Whether an operand's rows follow each other at the spacing of its columns.
  const auto is_one_run = [&](int operand) {
    return rows == 1 || tiling.row_stride(operand) == columns * tiling.column_stride(operand);
  };
  std::byte* const output = launch.outputs[0] + offsets[0] * width_;
  alignas(64) std::byte scratch[kSlots][kTileElements * sizeof(int64_t)];
  const void* slots[kSlots] = {};
  for (const Instruction& each : instructions_) {
    void* to = scratch[each.target];
    if (each.routine != nullptr) {
      if (&each == &instructions_.back() && is_one_run(0)) to = output;
      const auto [x, y, z] = each.sources;
      if (!each.routine({{slots[x], slots[y], slots[z]}, to, count})) return false;
      slots[each.target] = to;
      continue;
    }
    const int operand = 1 + each.input;
    const std::byte* const from = launch.inputs[each.input] + offsets[operand] * each.width;
    const int64_t step = tiling.column_stride(operand);
    const bool flat = is_one_run(operand), dense = flat && step == 1;
    if (!dense) {
      each.load({from, tiling.row_stride(operand), step, to, columns, flat ? 1 : rows,
                 flat ? count : columns});
    }
    slots[each.target] = dense ? static_cast<const void*>(from) : to;
  }
  const void* const result = slots[instructions_.back().target];
  if (result != output || !is_one_run(0))
    store_({result, columns, 1, output, tiling.row_stride(0), rows, columns});
  return true;
}

}  // namespace memfit::cpu
