// Vectorised loads and stores for the CUDA kernels. A thread handles a few consecutive positions of
// a View together, as the lanes of a short vector. They share one address computation, and where
// they are contiguous and aligned, one memory access.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_LANES_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_LANES_H_

#include "memfit/kernels/cuda/grids/view.h"

namespace memfit::cuda {

template <typename T, int kWidth>
struct alignas(kWidth * sizeof(T)) Lanes {
  MEMFIT_DEVICE T& operator[](int lane) { return values[lane]; }
  MEMFIT_DEVICE const T& operator[](int lane) const { return values[lane]; }

  // Drops the first lane and appends `last`. A loop that is not unrolled uses this to visit the
  // lanes, because indexing them with a variable would move them from registers to local memory.
  MEMFIT_DEVICE void Rotate(T last) {
    MEMFIT_UNROLL
    for (int i = 1; i < kWidth; ++i) values[i - 1] = values[i];
    values[kWidth - 1] = last;
  }

  T values[kWidth];
};

// A Quad is four floats, like CUDA's float4.
inline constexpr int kQuad = 4;
using Quad = Lanes<float, kQuad>;

template <int kCount, typename Visit>
MEMFIT_DEVICE void Unrolled(Visit visit) {
  MEMFIT_UNROLL
  for (int i = 0; i < kCount; ++i) visit(i);
}

// `first` must be aligned as a Quad is.
MEMFIT_DEVICE Quad& QuadAt(float& first) { return reinterpret_cast<Quad&>(first); }
MEMFIT_DEVICE const Quad& QuadAt(const float& first) {
  return reinterpret_cast<const Quad&>(first);
}

MEMFIT_DEVICE void AddTo(Quad& sum, Quad term) {
  Unrolled<kQuad>([&](int lane) { sum[lane] += term[lane]; });
}

template <typename T>
MEMFIT_DEVICE bool IsAlignedFor(const void* address) {
  return reinterpret_cast<uintptr_t>(address) % alignof(T) == 0;
}

// The smaller of `room` and `left`, as an int.
MEMFIT_DEVICE int AtMost(int room, int64_t left) { return left < room ? left : room; }

// Loads `count` elements, starting at `position`. The other lanes are zero.
template <typename T, int kWidth>
MEMFIT_DEVICE Lanes<T, kWidth> Load(const Elements& from, std::byte* base, int64_t position,
                                    int count) {
  Lanes<T, kWidth> lanes;
  const View::Run run = from.view.RunAt(position);
  if (kWidth > 1 && IsReal(from.dtype) && run.length >= count) [[likely]] {
    WithReals(from.dtype, base, [&]<typename Real>(const Real* data) {
      using Stored = Lanes<Real, kWidth>;
      const Real* const first = data + run.offset;
      if (count == kWidth && run.stride == 1 && IsAlignedFor<Stored>(first)) {
        const Stored stored = *reinterpret_cast<const Stored*>(first);
        Unrolled<kWidth>([&](int i) { lanes[i] = static_cast<float>(stored[i]); });
      } else {
        Unrolled<kWidth>(
            [&](int i) { lanes[i] = i < count ? static_cast<float>(first[i * run.stride]) : 0; });
      }
    });
    return lanes;
  }
  lanes = {};
  MEMFIT_NO_UNROLL
  for (int i = 0; i < kWidth; ++i) {
    const int64_t offset = kWidth == 1 ? run.offset : from.view(position + i);
    lanes.Rotate(i < count ? LoadAs<T>(from.dtype, base, offset) : 0);
  }
  return lanes;
}

// Stores the first `count` lanes.
template <typename T, int kWidth>
MEMFIT_DEVICE void Store(const Elements& to, std::byte* base, int64_t position, int count,
                         Lanes<T, kWidth> lanes) {
  const View::Run run = to.view.RunAt(position);
  if (kWidth > 1 && IsReal(to.dtype) && run.length >= count) [[likely]] {
    return WithReals(to.dtype, base, [&]<typename Real>(Real* data) {
      using Stored = Lanes<Real, kWidth>;
      Stored stored;
      Unrolled<kWidth>([&](int i) { stored[i] = static_cast<Real>(static_cast<float>(lanes[i])); });
      Real* const first = data + run.offset;
      if (count == kWidth && run.stride == 1 && IsAlignedFor<Stored>(first)) {
        *reinterpret_cast<Stored*>(first) = stored;
      } else {
        Unrolled<kWidth>([&](int i) {
          if (i < count) first[i * run.stride] = stored[i];
        });
      }
    });
  }
  MEMFIT_NO_UNROLL
  for (int i = 0; i < count; ++i) {
    StoreAs(to.dtype, base, kWidth == 1 ? run.offset : to.view(position + i), lanes[0]);
    lanes.Rotate(0);
  }
}

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_LANES_H_
