#include "memfit/kernels/cuda/driver/launch.h"

namespace memfit::cuda {
namespace {

constexpr int kFlatThreads = 256;
constexpr int64_t kMaxBlocks = 1 << 20;  // Beyond this, the kernels use a grid-stride loop.
constexpr int kMaxParameterBytes = 32764;
constexpr int kMaxSharedBytes = 99 << 10;  // The least of any GPU from compute capability 8 on.

template <typename G>
struct Parameters {
  std::byte* at[G::kAddresses];
  G grid;
};

// The `block` that a cooperative grid is given: see grids/grid.h.
template <typename G>
struct Block {
  template <typename Phase>
  __device__ __forceinline__ void Each(Phase phase) {
    phase(static_cast<int>(threadIdx.x), state);
    __syncthreads();
  }

  template <typename T, typename Visit>
  __device__ __forceinline__ void Exchange(int distance, T G::ThreadState::* member, Visit visit) {
    uint32_t words[sizeof(T) / sizeof(uint32_t)];
    memcpy(words, &(state.*member), sizeof(T));
    Unrolled<sizeof(T) / sizeof(uint32_t)>(
        [&](int i) { words[i] = __shfl_xor_sync(~0u, words[i], distance); });
    T theirs;
    memcpy(&theirs, words, sizeof(T));
    visit(state, theirs);
  }

  int64_t index;
  typename G::Shared& shared;
  typename G::ThreadState& state;
};

// Under programmatic dependent launch, waits until the previous kernel has finished. No kernel
// triggers the next launch before its own blocks end, which was measured to be slower.
__device__ __forceinline__ void AwaitPreviousKernel() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

// __grid_constant__ lets the threads index the parameters where they lie, without a copy each.
template <typename G>
__global__ void __launch_bounds__(kFlatThreads) RunFlat(const __grid_constant__ Parameters<G> p) {
  AwaitPreviousKernel();
  for (int64_t position = int64_t{blockIdx.x} * kFlatThreads + threadIdx.x; position < p.grid.count;
       position += int64_t{gridDim.x} * kFlatThreads) {
    p.grid(p.at, position);
  }
}

template <typename G>
__global__ void __launch_bounds__(G::kThreads, G::kResident)
    RunBlocks(const __grid_constant__ Parameters<G> p) {
  extern __shared__ Quad shared[];
  typename G::ThreadState state;
  AwaitPreviousKernel();
  for (Block<G> block{blockIdx.x, reinterpret_cast<typename G::Shared&>(shared), state};
       p.grid.blocks > block.index; block.index += gridDim.x) {
    p.grid(p.at, block);
  }
}

template <typename G>
cudaError_t Start(const G& grid, Addresses at, cudaStream_t stream, bool early) {
  static_assert(sizeof(Parameters<G>) <= kMaxParameterBytes && G::kAddresses <= kMaxAddresses);
  Parameters<G> parameters{.grid = grid};
  for (int i = 0; i < G::kAddresses; ++i) parameters.at[i] = at[i];
  const auto start = [&](void (*kernel)(Parameters<G>), int64_t blocks, int threads, size_t bytes) {
    cudaLaunchAttribute overlap{.id = cudaLaunchAttributeProgrammaticStreamSerialization};
    overlap.val.programmaticStreamSerializationAllowed = 1;
    const cudaLaunchConfig_t launch{.gridDim = dim3(blocks < kMaxBlocks ? blocks : kMaxBlocks),
                                    .blockDim = dim3(threads),
                                    .dynamicSmemBytes = bytes,
                                    .stream = stream,
                                    .attrs = &overlap,
                                    .numAttrs = early};
    return cudaLaunchKernelEx(&launch, kernel, parameters);
  };
  if constexpr (Cooperative<G>) {
    constexpr int kBytes = sizeof(typename G::Shared);
    static_assert(kBytes <= kMaxSharedBytes);
    const cudaError_t error =
        cudaFuncSetAttribute(RunBlocks<G>, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes);
    return error != cudaSuccess ? error : start(RunBlocks<G>, grid.blocks, G::kThreads, kBytes);
  } else {
    return start(RunFlat<G>, (grid.count + kFlatThreads - 1) / kFlatThreads, kFlatThreads, 0);
  }
}

}  // namespace

cudaError_t LaunchGrid(const Grid& grid, Addresses at, cudaStream_t stream, bool early) {
  return std::visit([&](const auto& each) { return Start(each, at, stream, early); }, grid);
}

}  // namespace memfit::cuda
