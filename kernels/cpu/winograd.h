// Convolutions by Winograd's minimal filtering, on the weights as the direct kernel packs them.
#ifndef MEMFIT_KERNELS_CPU_WINOGRAD_H_
#define MEMFIT_KERNELS_CPU_WINOGRAD_H_

#include "memfit/kernels/cpu/product.h"

namespace memfit::cpu {

// Whether Winograd could serve the convolution for an input of some size. If so, its panels need
// their filter surveys, whichever kernel runs: plans for all sizes share them.
bool SuitsWinograd(const Call& call, const Panels& panels);

// For a convolution that suits, and whose layouts are settled. It declines unless it can beat the
// `direct` kernel, to which it leaves the tiles that it would not compute accurately.
Choice ChooseWinograd(const Call& call, const Product& direct, const Pool& pool);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_WINOGRAD_H_
