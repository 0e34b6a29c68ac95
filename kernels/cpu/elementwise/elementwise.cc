// The CPU kernel for a step that consists only of element-wise ops. It cuts the operands into small
// tiles and runs a FusedElementwise or an IntegerProgram on each.
#include <algorithm>
#include <atomic>
#include <numeric>

#include "memfit/base/status.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/loop_tiling.h"
#include "memfit/kernels/cpu/elementwise/fused_elementwise.h"
#include "memfit/kernels/cpu/elementwise/integer_program.h"
#include "memfit/kernels/cpu/simd/quantized/bytes.h"

namespace memfit::cpu {
namespace {

// A table of all results pays off for this many elements.
constexpr int64_t kElementsWorthATable = 8 * kByteValues;

// Returns the inputs that are not scalars, if they and the output are all bytes, in one layout. If
// those inputs also are one tensor, the step is a function of a byte, such as a quantised
// activation.
std::vector<int> ByteInputs(const Call& call) {
  const Operand& output = call.outputs[0];
  if (!IsByte(output.type.dtype) || output.type.elements() < kElementsWorthATable) return {};
  std::vector<int> inputs;
  for (int i = 0; i < call.inputs.size(); ++i) {
    const std::optional<Operand>& input = call.inputs[i];
    if (!input || input->type.elements() == 1) continue;
    if (!IsByte(input->type.dtype) || input->shape() != output.shape() ||
        !SameStrides(output.shape(), input->strides,
                     call.inputs[inputs.empty() ? i : inputs[0]]->strides)) {
      return {};
    }
    inputs.push_back(i);
  }
  return inputs;
}

// In `strides` and in the loop tiling, operand 0 is the output and the inputs follow.
class Elementwise {
 public:
  Elementwise(const Call& call, std::span<const Strides> strides, ThreadPoolPtr pool)
      : tiling_(call.outputs[0].shape(), strides, FusedElementwise::kTileElements),
        fused_(call, 0, StridesOfInputs(call.inputs.size())),
        width_(ByteWidth(call.outputs[0].type.dtype)),
        work_(call.outputs[0].type.elements() * fused_.operations() / 3),
        pool_(std::move(pool)),
        byte_inputs_(ByteInputs(call)) {
    if (!byte_inputs_.empty() && tiling_.column_stride(1 + byte_inputs_[0]) != 1)
      byte_inputs_.clear();
  }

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

  bool IsFunctionOfAByte(const Launch& launch) const {
    return !byte_inputs_.empty() && std::ranges::all_of(byte_inputs_, [&](int input) {
      return launch.inputs[input] == launch.inputs[byte_inputs_[0]];
    });
  }

  void LookUpTiles(const Launch& launch, int64_t begin, int64_t end) const {
    uint8_t every[kByteValues], table[kByteValues];
    std::iota(every, every + kByteValues, 0);
    const std::byte* inputs[FusedElementwise::kMaxInputs];
    std::ranges::copy(launch.inputs, inputs);
    for (const int input : byte_inputs_) inputs[input] = reinterpret_cast<const std::byte*>(every);
    int64_t offsets[1 + FusedElementwise::kMaxInputs] = {};
    fused_.Run({.inputs = std::span(inputs, launch.inputs.size())},
               {1, kByteValues, offsets, {}, reinterpret_cast<std::byte*>(table)});
    const int input = byte_inputs_[0];
    const auto* const from = reinterpret_cast<const uint8_t*>(launch.inputs[input]);
    auto* const to = reinterpret_cast<uint8_t*>(launch.outputs[0]);
    for (int64_t index = begin; index < end; ++index) {
      const auto [rows, columns] = tiling_.Locate(index, offsets);
      for (int64_t row = 0; row < rows; ++row) {
        routines_.look_up(table, from + offsets[1 + input] + row * tiling_.row_stride(1 + input),
                          columns, to + offsets[0] + row * tiling_.row_stride(0));
      }
    }
  }

  void RunTiles(const Launch& launch, int64_t begin, int64_t end) const {
    if (IsFunctionOfAByte(launch)) return LookUpTiles(launch, begin, end);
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
  std::vector<int> byte_inputs_;
  ByteRoutines routines_ = FindByteRoutines();
};

std::optional<int> ContiguousAxis(const Shape& shape, const Strides& strides) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && strides[axis] == 1) return axis;
  }
  return ElementCount(shape) == 1 ? std::optional(0) : std::nullopt;
}

KernelChoice ChooseIntegerProgram(const Call& call, std::span<const Strides> strides,
                                  IntegerProgram program, const ThreadPoolPtr& pool) {
  const int64_t work = call.outputs[0].type.elements() * program.instructions() / 3;
  LoopTiling tiling(call.outputs[0].shape(), strides, IntegerProgram::kTileElements);
  return Ready("cpu/elementwise", [pool, work, tiling = std::move(tiling),
                                   program = std::move(program)](const Launch& launch) {
    std::atomic<bool> divided_by_zero = false;
    pool->Split(tiling.tiles(), work, [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        if (!program.Run(launch, tiling, tile)) divided_by_zero = true;
      }
    });
    return divided_by_zero ? Invalid("an integer is divided by zero") : absl::OkStatus();
  });
}

// Whether FusedElementwise would convert every operand from bool, and the result back.
bool HasOnlyBools(const Call& call) {
  return call.outputs[0].type.dtype == DType::kBool &&
         std::ranges::all_of(call.inputs, [](const std::optional<Operand>& input) {
           return !input || input->type.dtype == DType::kBool;
         });
}

}  // namespace

bool CanFuseElementwise(const Call& call) {
  return FusedElementwise::Supports(call, 0) || IntegerProgram::Compile(call);
}

Choice ChooseElementwise(Call& call, const ThreadPoolPtr& pool) {
  const bool in_floats = FusedElementwise::Supports(call, 0);
  std::optional<IntegerProgram> program;
  if (!in_floats || HasOnlyBools(call)) program = IntegerProgram::Compile(call);
  if (!in_floats && !program) return std::nullopt;
  Operand& output = call.outputs[0];
  const AxisOrder order = OrderOfInputs(call);
  // Bytes are transposed faster by a copy of their own.
  const bool transposes_bytes =
      IsByte(output.type.dtype) &&
      ContiguousAxis(output.shape(), output.strides) !=
          ContiguousAxis(output.shape(), DenseStrides(output.shape(), order));
  if (!output.fixed_strides || !ContiguousAxis(output.shape(), output.strides) || transposes_bytes)
    output.strides = DenseStrides(output.shape(), order);
  std::vector<Strides> strides = {output.strides};
  std::vector<int> given;
  for (const std::optional<Operand>& input : call.inputs) {
    if (input) given.push_back(strides.size() - 1);
    strides.push_back(input ? BroadcastStrides(input->shape(), input->strides, output.shape())
                            : output.strides);
  }
  KernelChoice choice = program
                            ? ChooseIntegerProgram(call, strides, *std::move(program), pool)
                            : ChoiceFromRunner("cpu/elementwise", Elementwise(call, strides, pool));
  choice.may_overwrite = std::move(given);
  return choice;
}

}  // namespace memfit::cpu
