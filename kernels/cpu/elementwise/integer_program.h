// An interpreter for fused element-wise stages that float32 cannot compute exactly: ops on integers
// and bools, Where, Cast and BitCast. Like FusedElementwise it runs one routine at a time over a
// small tile, but every value keeps its own element type.
#ifndef MEMFIT_KERNELS_CPU_ELEMENTWISE_INTEGER_PROGRAM_H_
#define MEMFIT_KERNELS_CPU_ELEMENTWISE_INTEGER_PROGRAM_H_

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "memfit/kernels/cpu/common/loop_tiling.h"
#include "memfit/kernels/cpu/simd/integer/arrays.h"
#include "memfit/planner/call.h"
#include "memfit/runtime/kernel.h"

namespace memfit::cpu {

class IntegerProgram {
 public:
  static constexpr int64_t kTileElements = 1024;

  // Returns nullopt if some stage has no routine, or the call is too large.
  static std::optional<IntegerProgram> Compile(const Call& call);

  // Computes one tile of `tiling`, whose operand 0 is the output and whose others are the inputs.
  // The output's columns must be contiguous. It may alias an input exactly. Returns false if an
  // integer is divided by zero.
  bool Run(const Launch& launch, const LoopTiling& tiling, int64_t tile) const;

  int64_t instructions() const { return std::ssize(instructions_); }

 private:
  class Compiler;

  static constexpr int kSlots = 10, kMaxInputs = 32;

  // Fills the scratch slot `target`: with `routine` applied to the slots `sources`, or if that is
  // null with the call's input `input`.
  struct Instruction {
    ArrayRoutine routine = nullptr;
    std::array<int, 3> sources = {};
    int target = 0;
    int input = 0;
    int64_t width = 0;  // The bytes of one element of the input.
    CopyRoutine load = nullptr;
  };

  std::vector<Instruction> instructions_;  // The last one gives the result.
  int64_t width_ = 0;                      // The bytes of one element of the output.
  CopyRoutine store_ = nullptr;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_ELEMENTWISE_INTEGER_PROGRAM_H_
