// The CPU kernel for convolutions by Winograd's minimal filtering (Lavin and Gray, 2016), which
// convolution.cc tries before the direct kernel. Both read the same packed weights.
#ifndef MEMFIT_KERNELS_CPU_CONV_WINOGRAD_H_
#define MEMFIT_KERNELS_CPU_CONV_WINOGRAD_H_

#include "memfit/kernels/cpu/gemm/gemm.h"

namespace memfit::cpu {

// Whether Winograd could run the convolution for an input of some size. If so, its panels need
// filter statistics whichever kernel is chosen, since plans for all sizes share the packed weights.
bool IsWinogradEligible(const Call& call, const Panels& panels);

// Chooses Winograd for an eligible convolution whose layouts are already set. It declines unless it
// can beat the `direct` kernel, to which it leaves the tiles that it would not compute accurately.
Choice ChooseWinograd(const Call& call, const Gemm& direct, const ThreadPoolPtr& pool);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_CONV_WINOGRAD_H_
