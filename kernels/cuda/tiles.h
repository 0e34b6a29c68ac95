// Our own float32 products and convolutions: whether they serve, their size of tile, and how far
// their sums are split.
#ifndef MEMFIT_KERNELS_CUDA_TILES_H_
#define MEMFIT_KERNELS_CUDA_TILES_H_

#include <optional>

#include "memfit/kernels/cuda/formula.h"
#include "memfit/kernels/cuda/kernels.h"

namespace memfit::cuda {

// A convolution's left operand is its second input.
enum class TiledOp : uint8_t { kProduct, kConvolution };

// `product` comes with its extents, batches and operands, which are the call's first two inputs.
// `finish` walks the batches, the rows and the columns. Nothing if it is so large, or of such a
// precision, that a library is faster.
std::optional<Pieces> TiledPieces(const Call& call, const Settings& settings, TiledProduct product,
                                  TiledOp op, const CompiledFormula& finish);

// For a dense, row-major input and filters over one or two axes. Nothing also for a window that is
// too large, or a transposed one that overlaps.
std::optional<Pieces> ConvolutionInTiles(const Call& call, const Window& window, const Head& head,
                                         const Settings& settings);

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_TILES_H_
