// The epilogue (see epilogue_base.h) of a float32 GEMM, convolution or pool.
#ifndef MEMFIT_KERNELS_CPU_ELEMENTWISE_EPILOGUE_H_
#define MEMFIT_KERNELS_CPU_ELEMENTWISE_EPILOGUE_H_

#include <cstdint>
#include <optional>

#include "memfit/kernels/cpu/elementwise/epilogue_base.h"

namespace memfit::cpu {

// A leading bias, addend (such as a residual) and clip are applied in registers: the accumulators
// start from Bias, and a Sink does the other two.
class Epilogue : public EpilogueBase {
 public:
  // Whether the kernel starts its accumulators from Bias. A pool cannot.
  enum class Start : bool { kWithoutBias, kFromBias };

  // A third input of the first stage is that stage's own bias, and must be dense.
  Epilogue(const Call& call, int column_axis, Start start, const StridedSlice* slice = nullptr);

  // Returns the initial values of the accumulators from `column` on, or null for zeros.
  const float* Bias(const Launch& launch, int64_t column) const;

  // Returns the sink for a block's accumulators. Once they are stored, the kernel must call
  // FinishBlock, which runs the remaining stages.
  Sink SinkFor(const Launch& launch, const Block& block) const;
  void FinishBlock(const Launch& launch, const Block& block, const Sink& sink) const {
    if (has_rest()) RunRest(launch, block, {sink.data, sink.stride});
  }

  // Whether the sink should be redirected to a buffer of the kernel's own, because the output may
  // still hold an input of the remaining stages.
  bool wants_buffer() const { return Overwritable(true) != Overwritable(false); }

 private:
  std::optional<int> bias_;
  Bounds bounds_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_ELEMENTWISE_EPILOGUE_H_
