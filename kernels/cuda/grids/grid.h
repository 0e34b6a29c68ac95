// Our own GPU kernels. A grid is plain data that describes one launch, with the code of its
// threads.
//
// In a flat grid, `operator()(addresses, position)` runs for each position below `count`, in any
// order. In a cooperative one, `operator()(addresses, block)` runs for each of `blocks` blocks of
// kThreads, which get few enough registers for kResident to share a multiprocessor. It has:
//
// - `block.index` and `block.shared`;
// - `block.Each(phase)`, which calls `phase(thread, own)` on every thread and ends in a barrier;
// - `block.Exchange(distance, member, visit)`, which calls `visit(own, theirs)` on every thread,
//   with that member of the thread `thread ^ distance`. The distance is less than kWarp.
//
// Neither `Shared` nor `Own` starts initialised, and outside those calls the code must not depend
// on them.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_GRID_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_GRID_H_

#include <variant>

#include "memfit/kernels/cuda/grids/attend.h"
#include "memfit/kernels/cuda/grids/direct.h"
#include "memfit/kernels/cuda/grids/map.h"
#include "memfit/kernels/cuda/grids/move.h"
#include "memfit/kernels/cuda/grids/rows.h"
#include "memfit/kernels/cuda/grids/tiled.h"

namespace memfit::cuda {

using Grid = std::variant<Map<float>, Map<int64_t>, Copy, Join, Gather, Resample, Pooling, Convolve,
                          Multiply, Rows, Attend<DType::kFloat32, 16>, Attend<DType::kFloat32, 32>,
                          Attend<DType::kFloat16, 32>, Tiled<32, 32>, Tiled<32, 64>, Tiled<64, 64>,
                          AddSplits>;

template <typename G>
concept Cooperative = requires { typename G::Shared; };

inline constexpr int kMaxAddresses = Join::kAddresses;

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_GRID_H_
