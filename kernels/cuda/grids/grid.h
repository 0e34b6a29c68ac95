// The list of memfit's own CUDA kernels, and the interface that they share. Each is a "grid": a
// struct whose fields are the parameters of one launch, and whose `operator()` is the code of its
// threads. driver/launch.cu runs a grid on a GPU, and the tests' simulated GPU runs the same code
// on the host. There are two kinds.
//
// In a flat grid, `operator()(addresses, position)` runs for each position below `count`, in any
// order.
//
// In a cooperative grid, `operator()(addresses, block)` runs for each of `blocks` thread blocks of
// kThreads threads. Their registers are limited so that kResident blocks fit on a multiprocessor.
// The grid's type `Shared` is a block's shared memory, and `ThreadState` holds one thread's
// variables. `block` offers:
//
// - `block.index` and `block.shared`;
// - `block.Each(phase)`, which calls `phase(thread, state)` on every thread and ends in a barrier;
// - `block.Exchange(distance, member, visit)`, a warp shuffle, which calls `visit(state, theirs)`
// on
//   every thread with that member of the thread `thread ^ distance`. The distance is less than
//   kWarp.
//
// Neither `Shared` nor `ThreadState` starts initialised, and code outside those calls must not
// depend on their contents.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_GRID_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_GRID_H_

#include <variant>

#include "memfit/kernels/cuda/grids/attend.h"
#include "memfit/kernels/cuda/grids/direct.h"
#include "memfit/kernels/cuda/grids/gemm.h"
#include "memfit/kernels/cuda/grids/map.h"
#include "memfit/kernels/cuda/grids/move.h"
#include "memfit/kernels/cuda/grids/rows.h"

namespace memfit::cuda {

using Grid = std::variant<Map<float>, Map<int64_t>, Copy, Concat, Gather, Resample, Pooling,
                          Convolve, Multiply, Rows, Attend<DType::kFloat32, 16>,
                          Attend<DType::kFloat32, 32>, Attend<DType::kFloat16, 32>, Tiled<32, 32>,
                          Tiled<32, 64>, Tiled<64, 64>, AddSplits>;

template <typename G>
concept Cooperative = requires { typename G::Shared; };

inline constexpr int kMaxAddresses = Concat::kAddresses;

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_GRID_H_
