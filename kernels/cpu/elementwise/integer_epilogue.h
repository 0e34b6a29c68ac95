// The epilogue (see epilogue_base.h) of a kernel whose results are integers.
#ifndef MEMFIT_KERNELS_CPU_ELEMENTWISE_INTEGER_EPILOGUE_H_
#define MEMFIT_KERNELS_CPU_ELEMENTWISE_INTEGER_EPILOGUE_H_

#include <cstdint>
#include <optional>

#include "memfit/kernels/cpu/elementwise/epilogue_base.h"
#include "memfit/kernels/cpu/simd/quantized/requantize.h"

namespace memfit::cpu {

// These leading stages, any of which may be absent, take one pass:
//
//   Cast to float32, Mul by each column's scale, Add of each column's bias;
//   a clip, Quantize and Dequantize, if an Add follows;
//   Add of an input, which may come through a Dequantize;
//   a clip, and a Quantize that ends the call.
//
// The scales of Quantize and Dequantize are folded together. So a result may be one step from that
// of the separate ops, where the exact value is within float32's error of a rounding tie.
class IntegerEpilogue : public EpilogueBase {
 public:
  IntegerEpilogue(const Call& call, int column_axis, Held sums);

  // Writes a block of the output from the kernel's `sums`, which it may overwrite.
  void FinishBlock(const Launch& launch, const Block& block, void* sums, int64_t stride) const;

  // The estimated number of vector instructions that FinishBlock spends on one vector.
  int64_t operations() const { return EpilogueBase::operations() + (addend_ ? 10 : 5); }

 private:
  std::optional<int> TakeByColumn(const Call& call, ElementwiseKind kind);
  void TakeAddend(const Call& call);
  bool TakeRoundedAddend(const Call& call);
  bool TakeByteAddend(const Call& call, size_t dequantize, size_t augend, size_t add);
  Held TakeOutput(const Call& call);

  size_t stage_ = 1;  // The first stage that has not been taken.
  std::optional<int> scale_, bias_;
  int64_t addend_width_ = 0, output_width_;
  Requantization how_;
  RequantizeRoutine routine_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_ELEMENTWISE_INTEGER_EPILOGUE_H_
