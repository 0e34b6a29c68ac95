// Plans the launches of memfit's own float32 matrix products and convolutions (grids/gemm.h). It
// decides whether to use them instead of a library, and picks the tile size and the number of
// split-K parts by a cost model.
#ifndef MEMFIT_KERNELS_CUDA_TILED_GEMM_H_
#define MEMFIT_KERNELS_CUDA_TILED_GEMM_H_

#include <optional>

#include "memfit/kernels/cuda/formula.h"
#include "memfit/kernels/cuda/kernels.h"

namespace memfit::cuda {

// Tells the order of the operands: a convolution's left operand is its second input, the filters.
enum class TiledOp : uint8_t { kProduct, kConvolution };

// Returns the launches for a product of the call's first two inputs. The caller sets the extents,
// batches and operands of `product`. `finish` is the epilogue, compiled to iterate over the
// batches, the rows and the columns. Returns nullopt if the inner dimension is empty or too long,
// or if the size or the precision is one at which a library is faster.
std::optional<GpuStep> TiledStep(const Call& call, const Settings& settings, TiledProduct product,
                                 TiledOp op, const CompiledFormula& finish);

// Returns the launches for a convolution over one or two axes, whose input and filters are dense
// and row-major. Returns nullopt where TiledStep does, for a window or an image that is too
// large, and for a transposed convolution that has groups or whose windows do not exactly tile its
// output.
std::optional<GpuStep> ConvolutionInTiles(const Call& call, const Window& window, const Head& head,
                                          const Settings& settings);

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_TILED_GEMM_H_
