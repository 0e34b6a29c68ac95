// An interpreter for the fused element-wise stages of a call, used by element-wise steps and by
// epilogues. Each stage is one SIMD routine, run over a tile so small that intermediate results
// stay in L1. All arithmetic is in float32.
#ifndef MEMFIT_KERNELS_CPU_ELEMENTWISE_FUSED_ELEMENTWISE_H_
#define MEMFIT_KERNELS_CPU_ELEMENTWISE_FUSED_ELEMENTWISE_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "memfit/kernels/cpu/simd/convert.h"
#include "memfit/kernels/cpu/simd/gemm.h"
#include "memfit/kernels/elementwise_ops.h"
#include "memfit/planner/call.h"
#include "memfit/runtime/kernel.h"

namespace memfit::cpu {

class FusedElementwise {
 public:
  static constexpr int64_t kTileElements = 1024;
  static constexpr int kMaxStages = 16;
  static constexpr int kMaxInputs = 2 * kMaxStages + 1;

  // An operand's strides within a tile, in elements.
  struct TileStrides {
    int64_t row = 0, column = 0;
  };

  struct Tile {
    int64_t rows = 0, columns = 0;
    const int64_t* offsets = nullptr;  // The tile's offset in each input.
    Rows incoming;                     // The result of the stage before `first`.
    std::byte* output = nullptr;       // Its columns are contiguous.
    int64_t output_stride = 0;
  };

  // Whether the call's stages from `first` on can be run by this class.
  static bool Supports(const Call& call, int first);

  // Compiles the call's stages from `first` on. `steps` has the strides of each input.
  FusedElementwise(const Call& call, int first, std::span<const TileStrides> steps);

  // The output may alias an input or `tile.incoming` exactly, but not overlap it otherwise.
  void Run(const Launch& launch, const Tile& tile) const;

  // The estimated number of vector instructions for one vector of the output.
  int64_t operations() const { return operations_; }

 private:
  using Scratch = float[kTileElements];

  // An instruction's operand. It is one of: an input read in place, an input converted into a
  // scratch slot, an earlier result in a scratch slot, the tile's `incoming`, or an omitted
  // argument.
  struct Source {
    // Whether its scratch slot holds less than a tile, which is then read more than once.
    bool is_broadcast() const { return converted && (splat || steps.row == 0); }

    int input = -1;
    int scratch = -1;
    bool incoming = false;
    bool converted = false;
    bool splat = false;  // Whether it is read as one number for each row.
    DType dtype = DType::kFloat32;
    TileStrides steps;
    ConvertRoutine widen = nullptr;  // Null if the type has no SIMD conversion.
  };

  struct Instruction {
    ElementwiseKind kind = ElementwiseKind::kOther;
    MapRoutine routine = nullptr;
    float alpha = 0, beta = 0;
    absl::InlinedVector<Source, 3> sources;
    int scratch = 0;
  };

  bool Merge(const Instruction& next);
  int TakeScratch();
  void Store(const float* results, const Tile& tile) const;
  Rows Fetch(const Source& source, const Launch& launch, const Tile& tile, Scratch* scratch) const;

  DType dtype_;                      // The output's element type.
  ConvertRoutine narrow_ = nullptr;  // The SIMD conversion to it, if one applies.
  std::vector<Instruction> instructions_;
  decltype(GemmRoutines::copy) copy_ = FindGemmRoutines().copy;
  uint32_t scratch_in_use_ = 0;
  int64_t operations_ = 0;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_ELEMENTWISE_FUSED_ELEMENTWISE_H_
