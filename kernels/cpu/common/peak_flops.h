// Measures the processor's peak arithmetic rate, with which `memfit run --profile` compares each
// step.
#ifndef MEMFIT_KERNELS_CPU_COMMON_PEAK_FLOPS_H_
#define MEMFIT_KERNELS_CPU_COMMON_PEAK_FLOPS_H_

namespace memfit {

// Returns the GFLOP/s of the plain GEMM microkernel on one core, with operands in L1. Takes some
// milliseconds.
double MeasurePeakGflops();

}  // namespace memfit

#endif  // MEMFIT_KERNELS_CPU_COMMON_PEAK_FLOPS_H_
