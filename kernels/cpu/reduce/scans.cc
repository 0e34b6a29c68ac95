// The CPU kernels for CumSum, TopK, Trilu and Range, which walk along an axis of dense operands.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>
#include <utility>

#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/reduce/axis_extents.h"

namespace memfit::cpu {
namespace {

constexpr TypeSet kCommonTypes = SetOf(DType::kFloat32, DType::kInt32, DType::kInt64);

AxisExtents MakeRowMajor(Call& call, int64_t axis) {
  call.inputs[0]->strides = DenseStrides(call.inputs[0]->shape());
  for (Operand& output : call.outputs) output.strides = DenseStrides(output.shape());
  const std::span<const int64_t> shape = call.inputs[0]->shape();
  return {ElementCount(shape.first(axis)), shape[axis], ElementCount(shape.subspan(axis + 1))};
}

// A longer axis is summed in double, so that it does not drift.
constexpr int64_t kMaxFloatTerms = 64;

// Computes the cumulative sums of one [length, inner] block. `step` is the stride along the axis,
// and is negative for a reverse sum.
template <typename T, typename Sum = T>
void CumulativeSum(const std::byte* input, const AxisExtents& extents, int64_t step, bool exclusive,
                   std::byte* output) {
  const auto* const x = reinterpret_cast<const T*>(input);
  auto* const out = reinterpret_cast<T*>(output);
  constexpr int64_t kColumns = 256;
  if (extents.inner == 1) {
    Sum sum = 0;
    for (int64_t i = 0, at = 0; i < extents.length; ++i, at += step) {
      const Sum before = std::exchange(sum, sum + x[at]);
      out[at] = exclusive ? before : sum;
    }
    return;
  }
  Sum sums[kColumns];
  for (int64_t first = 0; first < extents.inner; first += kColumns) {
    const int64_t columns = std::min(kColumns, extents.inner - first);
    std::fill_n(sums, columns, 0);
    for (int64_t i = 0, at = first; i < extents.length; ++i, at += step) {
      if (exclusive) std::copy_n(sums, columns, out + at);
      for (int64_t j = 0; exclusive && j < columns; ++j) sums[j] += x[at + j];
      for (int64_t j = 0; !exclusive && j < columns; ++j) out[at + j] = sums[j] += x[at + j];
    }
  }
}

// Maps floats to integers of the same order. NaN is the largest, and both zeros are equal.
uint32_t RankOf(float x) {
  const uint32_t bits = std::bit_cast<uint32_t>(x + 0.f);
  return std::isnan(x) ? ~0u : bits ^ (-(bits >> 31) | 1u << 31);
}

uint32_t RankOf(int32_t x) {
  return static_cast<uint32_t>(x) ^ uint32_t { 1 } << 31;
}
uint64_t RankOf(int64_t x) {
  return static_cast<uint64_t>(x) ^ uint64_t { 1 } << 63;
}

// Leaves the `k` best elements at the front of `keys`, best first. A key has the element's rank
// above its low 32 bits, which hold its position. Elements that cannot beat the k-th best so far
// are dropped at once, and a full `keys` is cut back to `k` by nth_element.
template <typename T, typename Key>
void SelectBest(const T* x, const AxisExtents& extents, int64_t k, bool largest,
                std::span<Key> keys) {
  auto end = keys.begin();
  const int64_t step = extents.inner, length = extents.length;
  std::optional<T> bar;
  const auto keep_best = [&] {
    std::nth_element(keys.begin(), keys.begin() + k - 1, end);
    end = keys.begin() + k;
    bar = x[static_cast<uint32_t>(keys[k - 1]) * step];
  };
  for (int64_t i = 0; i < length; ++i) {
    const T value = x[i * step];
    if (bar && (largest ? value <= *bar : value >= *bar)) continue;
    if (end == keys.end()) keep_best();
    *end++ = Key{largest ? ~RankOf(value) : RankOf(value)} << 32 | i;
  }
  keep_best();
  std::sort(keys.begin(), end);
}

template <typename T, typename Key>
KernelChoice TopKKernel(Call& call) {
  const int64_t axis = call.attributes().Int("axis"), k = call.attributes().Int("k");
  const AxisExtents extents = MakeRowMajor(call, axis);
  const bool largest = call.attributes().Int("largest") != 0;
  const size_t kept = std::min(extents.length + 1, 2 * k + 8);
  KernelChoice choice = Ready("cpu/topk", [=](const Launch& launch) {
    const std::span keys(reinterpret_cast<Key*>(launch.workspaces[0]), kept);
    for (int64_t line = 0; line < extents.outer * extents.inner; ++line) {
      const int64_t block = line / extents.inner * extents.inner, column = line % extents.inner;
      const T* const x =
          reinterpret_cast<const T*>(launch.inputs[0]) + block * extents.length + column;
      SelectBest(x, extents, k, largest, keys);
      for (int64_t i = 0, at = block * k + column; i < k; ++i, at += extents.inner) {
        const int64_t position = static_cast<uint32_t>(keys[i]);
        reinterpret_cast<T*>(launch.outputs[0])[at] = x[position * extents.inner];
        if (launch.outputs.size() > 1) reinterpret_cast<int64_t*>(launch.outputs[1])[at] = position;
      }
    }
    return absl::OkStatus();
  });
  choice.workspaces = {{static_cast<int64_t>(kept * sizeof(Key)), alignof(Key)}};
  return choice;
}

// The kernel for Range. Each element is computed from its index, in the type `Wide`, so that errors
// do not add up.
template <typename T, typename Wide>
KernelChoice RangeKernel(const Call& call) {
  const auto number = [&](std::string_view name) {
    T element;
    LoadInto(*call.attributes().Get<ConstantPtr>(name), reinterpret_cast<std::byte*>(&element));
    return static_cast<Wide>(element);
  };
  return Ready("cpu/range", [start = number("start"), delta = number("delta"),
                             count = call.outputs[0].type.elements()](const Launch& launch) {
    T* const out = reinterpret_cast<T*>(launch.outputs[0]);
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(start + i * delta);
    return absl::OkStatus();
  });
}

}  // namespace

Choice ChooseRange(Call& call, const ThreadPoolPtr& /*pool*/) {
  const DType dtype = call.outputs[0].type.dtype;
  if ((SetOf(dtype) & kCommonTypes) == 0) return std::nullopt;
  call.outputs[0].strides = {1};
  if (dtype == DType::kInt32) return RangeKernel<int32_t, uint64_t>(call);
  return dtype == DType::kFloat32 ? RangeKernel<float, double>(call)
                                  : RangeKernel<int64_t, uint64_t>(call);
}

Choice ChooseCumSum(Call& call, const ThreadPoolPtr& pool) {
  const DType dtype = call.outputs[0].type.dtype;
  if ((SetOf(dtype) & kCommonTypes) == 0) return std::nullopt;
  const AxisExtents extents = MakeRowMajor(call, call.attributes().Int("axis"));
  const bool reverse = call.attributes().Int("reverse") != 0;
  const bool exclusive = call.attributes().Int("exclusive") != 0;
  const int64_t block = extents.length * extents.inner, start = reverse ? block - extents.inner : 0;
  auto* cumulative_sum =
      extents.length <= kMaxFloatTerms ? &CumulativeSum<float> : &CumulativeSum<float, double>;
  // Integers are summed as unsigned ones, so that overflow wraps.
  if (dtype == DType::kInt32) cumulative_sum = CumulativeSum<uint32_t>;
  if (dtype == DType::kInt64) cumulative_sum = CumulativeSum<uint64_t>;
  const int64_t width = ByteWidth(dtype);
  return Ready("cpu/cumsum", [=](const Launch& launch) {
    pool->Split(extents.outer, extents.outer * block, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * block + start; begin < end; ++begin, at += block) {
        cumulative_sum(launch.inputs[0] + at * width, extents,
                       reverse ? -extents.inner : extents.inner, exclusive,
                       launch.outputs[0] + at * width);
      }
    });
    return absl::OkStatus();
  });
}

Choice ChooseTopK(Call& call, const ThreadPoolPtr& /*pool*/) {
  const DType dtype = call.outputs[0].type.dtype;
  const int64_t length = call.inputs[0]->shape()[call.attributes().Int("axis")];
  if ((SetOf(dtype) & kCommonTypes) == 0 || length > UINT32_MAX) return std::nullopt;
  if (dtype == DType::kInt64) return TopKKernel<int64_t, __uint128_t>(call);
  return dtype == DType::kInt32 ? TopKKernel<int32_t, uint64_t>(call)
                                : TopKKernel<float, uint64_t>(call);
}

Choice ChooseTrilu(Call& call, const ThreadPoolPtr& /*pool*/) {
  if (call.inputs[1] && call.inputs[1]->type.dtype != DType::kInt64) return std::nullopt;
  const AxisExtents extents = MakeRowMajor(call, call.inputs[0]->type.rank() - 2);
  const int64_t width = ByteWidth(call.outputs[0].type.dtype);
  const bool upper = call.attributes().Int("upper") != 0;
  return Ready("cpu/trilu", [=](const Launch& launch) {
    const auto [matrices, rows, columns] = extents;
    const auto* const given = reinterpret_cast<const int64_t*>(launch.inputs[1]);
    const int64_t diagonal = given != nullptr ? std::clamp(*given, -rows, columns) : 0;
    for (int64_t row = 0; row < matrices * rows; ++row) {
      const int64_t edge = std::clamp<int64_t>(row % rows + diagonal + !upper, 0, columns) * width;
      const int64_t start = row * columns * width, rest = columns * width - edge;
      const int64_t kept = upper ? start + edge : start;
      std::memcpy(launch.outputs[0] + kept, launch.inputs[0] + kept, upper ? rest : edge);
      std::memset(launch.outputs[0] + (upper ? start : start + edge), 0, upper ? edge : rest);
    }
    return absl::OkStatus();
  });
}

}  // namespace memfit::cpu
