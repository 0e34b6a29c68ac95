#include "memfit/kernels/cpu/reduce/integers.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <string>
#include <type_traits>
#include <utility>

#include "memfit/graph/tensor/scalar.h"

namespace memfit::cpu {
namespace {

// Computes the `inner` results of one [length, inner] block.
using BlockRoutine = void (*)(const std::byte* input, int64_t length, int64_t inner,
                              std::byte* output);

template <Reduction kKind, typename T>
T Combine(T a, T b) {
  using Wrapping = std::common_type_t<std::make_unsigned_t<T>, unsigned>;
  if (kKind == Reduction::kSum) return static_cast<T>(static_cast<Wrapping>(a) + b);
  if (kKind == Reduction::kProduct) return static_cast<T>(static_cast<Wrapping>(a) * b);
  return kKind == Reduction::kMax ? std::max(a, b) : std::min(a, b);
}

template <Reduction kKind, typename T>
void ReduceBlock(const std::byte* input, int64_t length, int64_t inner, std::byte* output) {
  const auto* const x = reinterpret_cast<const T*>(input);
  auto* const out = reinterpret_cast<T*>(output);
  const auto combine = [](T a, T b) { return Combine<kKind>(a, b); };
  if (inner == 1) {
    *out = std::accumulate(x + 1, x + length, *x, combine);
    return;
  }
  std::copy_n(x, inner, out);
  for (int64_t row = 1; row < length; ++row)
    std::transform(out, out + inner, x + row * inner, out, combine);
}

// Any byte but zero is true, and the results must be 0 or 1.
template <Reduction kKind>
void ReduceBools(const std::byte* input, int64_t length, int64_t inner, std::byte* output) {
  ReduceBlock<kKind, uint8_t>(input, length, inner, output);
  for (int64_t i = 0; i < inner; ++i) output[i] = std::min(output[i], std::byte{1});
}

// `Replaces` says whether an element takes the place of the best one before it.
template <typename T, typename Replaces>
void FindInBlock(const std::byte* input, int64_t length, int64_t inner, std::byte* output) {
  for (int64_t column = 0; column < inner; ++column) {
    const T* const x = reinterpret_cast<const T*>(input) + column;
    T best = *x;
    int64_t position = 0;
    for (int64_t row = 1; row < length; ++row) {
      if (!Replaces()(x[row * inner], best)) continue;
      best = x[row * inner];
      position = row;
    }
    reinterpret_cast<int64_t*>(output)[column] = position;
  }
}

template <typename T>
BlockRoutine ReductionRoutine(Reduction kind) {
  using enum Reduction;
  if constexpr (std::is_same_v<T, bool>) {
    return kind == kMax ? &ReduceBools<kMax> : &ReduceBools<kMin>;
  } else if constexpr (std::is_integral_v<T>) {
    if (kind == kSum) return ReduceBlock<kSum, std::make_unsigned_t<T>>;
    if (kind == kProduct) return ReduceBlock<kProduct, std::make_unsigned_t<T>>;
    return kind == kMax ? &ReduceBlock<kMax, T> : &ReduceBlock<kMin, T>;
  }
  return nullptr;
}

template <typename T>
BlockRoutine ArgRoutine(bool largest, bool last) {
  if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
    if (largest)
      return last ? &FindInBlock<T, std::greater_equal<>> : &FindInBlock<T, std::greater<>>;
    return last ? &FindInBlock<T, std::less_equal<>> : &FindInBlock<T, std::less<>>;
  }
  return nullptr;
}

KernelChoice ForEachBlock(std::string name, BlockRoutine routine, AxisExtents extents, DType from,
                          DType to, const ThreadPoolPtr& pool) {
  const int64_t elements = extents.length * extents.inner;
  const int64_t in_bytes = elements * ByteWidth(from), out_bytes = extents.inner * ByteWidth(to);
  return Ready(std::move(name), [=](const Launch& launch) {
    pool->Split(extents.outer, extents.outer * elements, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        routine(launch.inputs[0] + block * in_bytes, extents.length, extents.inner,
                launch.outputs[0] + block * out_bytes);
      }
    });
    return absl::OkStatus();
  });
}

}  // namespace

KernelChoice IntegerReduction(DType dtype, AxisExtents extents, Reduction kind,
                              const ThreadPoolPtr& pool) {
  const BlockRoutine routine =
      VisitDType(dtype, [&]<typename T>(T) { return ReductionRoutine<T>(kind); });
  return ForEachBlock("cpu/reduce", routine, extents, dtype, dtype, pool);
}

KernelChoice IntegerArg(DType dtype, AxisExtents extents, bool largest, bool last,
                        const ThreadPoolPtr& pool) {
  const BlockRoutine routine =
      VisitDType(dtype, [&]<typename T>(T) { return ArgRoutine<T>(largest, last); });
  return ForEachBlock("cpu/arg", routine, extents, dtype, DType::kInt64, pool);
}

}  // namespace memfit::cpu
