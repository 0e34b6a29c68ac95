// Kernels that go through the positions of an axis in order, on dense operands.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "memfit/kernels/cpu/kernels.h"

namespace memfit::cpu {
namespace {

// The extents before, of and after an axis.
struct Around {
  int64_t outer, length, inner;
};

Around MakeRowMajor(Call& call, int64_t axis) {
  call.inputs[0]->strides = DenseStrides(call.inputs[0]->shape());
  for (Operand& output : call.outputs) output.strides = DenseStrides(output.shape());
  const std::span<const int64_t> shape = call.inputs[0]->shape();
  return {ElementCount(shape.first(axis)), shape[axis], ElementCount(shape.subspan(axis + 1))};
}

// A longer axis is summed in double, so that it does not drift.
constexpr int64_t kMostFloatTerms = 64;

// `step` leads from one position to the next.
template <typename Sum>
void SumUp(const float* x, const Around& around, int64_t step, bool exclusive, float* out) {
  constexpr int64_t kColumns = 256;
  if (around.inner == 1) {
    Sum sum = 0;
    for (int64_t i = 0, at = 0; i < around.length; ++i, at += step) {
      const Sum before = std::exchange(sum, sum + x[at]);
      out[at] = exclusive ? before : sum;
    }
    return;
  }
  Sum sums[kColumns];
  for (int64_t first = 0; first < around.inner; first += kColumns) {
    const int64_t columns = std::min(kColumns, around.inner - first);
    std::fill_n(sums, columns, 0);
    for (int64_t i = 0, at = first; i < around.length; ++i, at += step) {
      if (exclusive) std::copy_n(sums, columns, out + at);
      for (int64_t j = 0; exclusive && j < columns; ++j) sums[j] += x[at + j];
      for (int64_t j = 0; !exclusive && j < columns; ++j) out[at + j] = sums[j] += x[at + j];
    }
  }
}

// Integers in the order of the floats, with NaN as the largest and one zero.
uint32_t RankOf(float x) {
  const uint32_t bits = std::bit_cast<uint32_t>(x + 0.f);
  return std::isnan(x) ? ~0u : bits ^ (-(bits >> 31) | 1u << 31);
}

// Puts the `k` best first in `keys`, best first. A key is a rank and then a position. Those that
// cannot beat the k-th best so far are dropped as they come.
void SelectBest(const float* x, const Around& around, int64_t k, bool largest,
                std::span<uint64_t> keys) {
  auto end = keys.begin();
  const int64_t step = around.inner, length = around.length;
  float bar = NAN;
  const auto keep_best = [&] {
    std::nth_element(keys.begin(), keys.begin() + k - 1, end);
    end = keys.begin() + k;
    bar = x[(keys[k - 1] & UINT32_MAX) * step];
  };
  const uint32_t flip = largest ? ~0u : 0;
  for (int64_t i = 0; i < length; ++i) {
    const float value = x[i * step];
    if (largest ? value <= bar : value >= bar) continue;
    if (end == keys.end()) keep_best();
    *end++ = uint64_t{RankOf(value) ^ flip} << 32 | i;
  }
  keep_best();
  std::sort(keys.begin(), end);
}

// Each element is computed from its index, in the type `Wide`, so that errors do not add up.
template <typename T, typename Wide>
KernelChoice CountUp(const Call& call) {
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

Choice ChooseRange(Call& call, const Pool& /*pool*/) {
  const DType dtype = call.outputs[0].type.dtype;
  if (dtype != DType::kFloat32 && dtype != DType::kInt64) return std::nullopt;
  call.outputs[0].strides = {1};
  return dtype == DType::kFloat32 ? CountUp<float, double>(call) : CountUp<int64_t, uint64_t>(call);
}

Choice ChooseCumSum(Call& call, const Pool& pool) {
  const Around around = MakeRowMajor(call, call.attributes().Int("axis"));
  const bool reverse = call.attributes().Int("reverse") != 0;
  const bool exclusive = call.attributes().Int("exclusive") != 0;
  const int64_t block = around.length * around.inner, start = reverse ? block - around.inner : 0;
  const auto sum_up = around.length <= kMostFloatTerms ? SumUp<float> : SumUp<double>;
  return Ready("cpu/cumsum", [=](const Launch& launch) {
    pool->Split(around.outer, around.outer * block, [&](int64_t begin, int64_t end) {
      for (int64_t at = begin * block + start; begin < end; ++begin, at += block) {
        sum_up(AsFloats(launch.inputs[0]) + at, around, reverse ? -around.inner : around.inner,
               exclusive, AsFloats(launch.outputs[0]) + at);
      }
    });
    return absl::OkStatus();
  });
}

Choice ChooseTopK(Call& call, const Pool& /*pool*/) {
  const int64_t axis = call.attributes().Int("axis"), k = call.attributes().Int("k");
  if (call.inputs[0]->shape()[axis] > UINT32_MAX) return std::nullopt;
  const Around around = MakeRowMajor(call, axis);
  const bool largest = call.attributes().Int("largest") != 0;
  const size_t kept = std::min(around.length + 1, 2 * k + 8);
  KernelChoice choice = Ready("cpu/topk", [=](const Launch& launch) {
    const std::span keys(reinterpret_cast<uint64_t*>(launch.workspaces[0]), kept);
    for (int64_t line = 0; line < around.outer * around.inner; ++line) {
      const int64_t block = line / around.inner * around.inner, column = line % around.inner;
      const float* const x = AsFloats(launch.inputs[0]) + block * around.length + column;
      SelectBest(x, around, k, largest, keys);
      for (int64_t i = 0, at = block * k + column; i < k; ++i, at += around.inner) {
        const int64_t position = keys[i] & UINT32_MAX;
        AsFloats(launch.outputs[0])[at] = x[position * around.inner];
        if (launch.outputs.size() > 1) reinterpret_cast<int64_t*>(launch.outputs[1])[at] = position;
      }
    }
    return absl::OkStatus();
  });
  choice.workspaces = {{static_cast<int64_t>(kept * sizeof(uint64_t))}};
  return choice;
}

Choice ChooseTrilu(Call& call, const Pool& /*pool*/) {
  if (call.inputs[1] && call.inputs[1]->type.dtype != DType::kInt64) return std::nullopt;
  const Around around = MakeRowMajor(call, call.inputs[0]->type.rank() - 2);
  const int64_t width = ByteWidth(call.outputs[0].type.dtype);
  const bool upper = call.attributes().Int("upper") != 0;
  return Ready("cpu/trilu", [=](const Launch& launch) {
    const auto [matrices, rows, columns] = around;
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
