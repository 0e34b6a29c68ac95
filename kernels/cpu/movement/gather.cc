// The CPU kernels for Gather, which picks slices along one axis, and Resample, which takes weighted
// sums of them. Both check all their indices before they write.
#include <algorithm>
#include <array>
#include <cstring>

#include "memfit/kernels/bounds.h"
#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/common/kernels.h"

namespace memfit::cpu {
namespace {

constexpr double kIndexNanoseconds = 3;

// The data viewed as [blocks, extent, length], and the output as [blocks, count, length].
struct Slices {
  int64_t blocks = 0, extent = 0, length = 0, count = 0;
};

// Gives all operands dense layouts. If the output has the data's rank, both keep the data's order
// of axes.
Slices Arrange(Call& call, int64_t count) {
  Operand &data = *call.inputs[0], &output = call.outputs[0];
  const bool same_axes = output.type.rank() == data.type.rank();
  const AxisOrder order =
      same_axes ? OrderOf(data.shape(), data.strides) : RowMajor(data.type.rank());
  for (size_t i = 1; i < call.inputs.size(); ++i)
    call.inputs[i]->strides = DenseStrides(call.inputs[i]->shape());
  data.strides = DenseStrides(data.shape(), order);
  output.strides = DenseStrides(output.shape(), same_axes ? order : RowMajor(output.type.rank()));
  const int64_t axis = call.attributes().Int("axis"), length = data.strides[axis];
  return {output.type.elements() / (count * length), data.shape()[axis], length, count};
}

template <typename Index>
absl::Status CheckIndices(const Index* indices, int64_t count, int64_t extent) {
  for (int64_t index : std::span(indices, count))
    MEMFIT_RETURN_IF_ERROR(NormalizeIndex(index, extent));
  return absl::OkStatus();
}

// Calls `make(first slice of the block, position, output slice)` for every output slice.
template <typename Make>
void ForEachSlice(const Slices& slices, ThreadPool& pool, const Make& make) {
  const int64_t total = slices.blocks * slices.count;
  pool.Split(total, total * slices.length, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin / slices.count, next = begin; next < end; ++block) {
      const int64_t first = block * slices.count, stop = std::min(end, first + slices.count);
      for (; next < stop; ++next) make(block * slices.extent, next - first, next);
    }
  });
}

// A run-length encoding of indices that mostly count upward, as those of a Pad do, so that each run
// is one memcpy. If there are too many runs, are_few() is false.
class Runs {
 public:
  template <typename Index>
  Runs(std::span<const Index> indices, int64_t extent) {
    const size_t most = std::min(runs_.size(), indices.size() / 8);
    for (const Index given : indices) {
      const int64_t index = given < 0 ? given + extent : given;
      if (count_ > 0 && runs_[count_ - 1].first + runs_[count_ - 1].length == index) {
        ++runs_[count_ - 1].length;
      } else if (count_ < most) {
        runs_[count_++] = {index, 1};
      } else {
        count_ = 0;
        return;
      }
    }
  }

  bool are_few() const { return count_ > 0; }

  void Copy(const uint32_t* from, uint32_t* to) const {
    for (const auto [first, length] : std::span(runs_).first(count_)) {
      *to = from[first];
      if (length > 1) std::memcpy(to, from + first, length * sizeof(*to));
      to += length;
    }
  }

 private:
  struct Run {
    int64_t first, length;
  };

  std::array<Run, 32> runs_;
  size_t count_ = 0;
};

// Gather for slices that are a single element of four bytes.
template <typename Index>
void GatherWords(const Launch& launch, const Slices& slices, std::span<const Index> indices,
                 ThreadPool& pool) {
  const Runs runs(indices, slices.extent);
  pool.Split(slices.blocks, slices.blocks * slices.count, [&](int64_t begin, int64_t end) {
    for (int64_t block = begin, extent = slices.extent; block < end; ++block) {
      const auto* const from = reinterpret_cast<const uint32_t*>(launch.inputs[0]) + block * extent;
      auto* const to = reinterpret_cast<uint32_t*>(launch.outputs[0]) + block * slices.count;
      if (runs.are_few()) {
        runs.Copy(from, to);
      } else {
        std::ranges::transform(indices, to,
                               [=](int64_t i) { return from[i < 0 ? i + extent : i]; });
      }
    }
  });
}

template <typename Index>
absl::Status Gather(const Launch& launch, const Slices& slices, int64_t bytes, ThreadPool& pool) {
  const auto* indices = reinterpret_cast<const Index*>(launch.inputs[1]);
  MEMFIT_RETURN_IF_ERROR(CheckIndices(indices, slices.count, slices.extent));
  if (bytes == sizeof(uint32_t) && slices.length == 1) {
    GatherWords(launch, slices, std::span(indices, slices.count), pool);
    return absl::OkStatus();
  }
  ForEachSlice(slices, pool,
               [=, from = launch.inputs[0], to = launch.outputs[0]](int64_t first, int64_t position,
                                                                    int64_t slice) {
                 const int64_t index = indices[position];
                 std::memcpy(to + slice * bytes,
                             from + (first + (index < 0 ? index + slices.extent : index)) * bytes,
                             bytes);
               });
  return absl::OkStatus();
}

// The indices and weights, `count` of each for every position, that a Resample's output sums.
struct Taps {
  // Calls `add(index, weight)` for each tap. Weights of zero are skipped, since zero times an
  // infinity would give NaN.
  template <typename Add>
  void ForEach(int64_t position, const Add& add) const {
    for (int64_t tap = position * count; tap < (position + 1) * count; ++tap) {
      if (weights[tap] != 0) add(indices[tap] + (indices[tap] < 0 ? extent : 0), weights[tap]);
    }
  }

  const int64_t* indices;
  const float* weights;
  int64_t count, extent;
};

// Resamples along the innermost axis, kLines lines at once to share the cost of reading each tap.
template <int kLines>
void ResampleLines(const float* x, Taps taps, int64_t count, float* out) {
  for (int64_t position = 0; position < count; ++position) {
    float sums[kLines] = {};
    taps.ForEach(position, [&](int64_t index, float weight) {
#pragma GCC unroll 8
      for (int line = 0; line < kLines; ++line)
        sums[line] += weight * x[line * taps.extent + index];
    });
#pragma GCC unroll 8
    for (int line = 0; line < kLines; ++line) out[line * count + position] = sums[line];
  }
}

absl::Status Resample(const Launch& launch, const Slices& slices, int64_t count, ThreadPool& pool) {
  const Taps taps{reinterpret_cast<const int64_t*>(launch.inputs[1]), AsFloats(launch.inputs[2]),
                  count, slices.extent};
  const float* const x = AsFloats(launch.inputs[0]);
  float* const out = AsFloats(launch.outputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckIndices(taps.indices, slices.count * count, slices.extent));
  if (slices.length == 1) {
    pool.Split(slices.blocks, slices.blocks * slices.count, [&](int64_t line, int64_t end) {
      for (; line + 8 <= end; line += 8)
        ResampleLines<8>(x + line * slices.extent, taps, slices.count, out + line * slices.count);
      for (; line < end; ++line)
        ResampleLines<1>(x + line * slices.extent, taps, slices.count, out + line * slices.count);
    });
    return absl::OkStatus();
  }
  ForEachSlice(slices, pool,
               [&, length = slices.length](int64_t first, int64_t position, int64_t slice) {
                 float* __restrict to = out + slice * length;
                 std::fill_n(to, length, 0);
                 taps.ForEach(position, [&](int64_t index, float weight) {
                   const float* const from = x + (first + index) * length;
                   for (int64_t i = 0; i < length; ++i) to[i] += weight * from[i];
                 });
               });
  return absl::OkStatus();
}

}  // namespace

Choice ChooseGather(Call& call, const ThreadPoolPtr& pool) {
  const Slices slices = Arrange(call, call.inputs[1]->type.elements());
  const int64_t bytes = slices.length * ByteWidth(call.outputs[0].type.dtype);
  const bool narrow = call.inputs[1]->type.dtype == DType::kInt32;
  const auto gather = narrow ? Gather<int32_t> : Gather<int64_t>;
  KernelChoice choice = Ready(
      "cpu/gather", [=](const Launch& launch) { return gather(launch, slices, bytes, *pool); });
  choice.recipe = std::make_shared<KernelRecipe>(
      KernelRecipe{.build = choice.recipe->build, .gathers_on_host = true});
  // Every launch checks all the indices. The estimate counts that, since small tiles would repeat
  // it.
  const TensorType& output = call.outputs[0].type;
  const int parts = pool->PartsFor(output.elements());
  choice.nanoseconds = LaunchTime(
      kIndexNanoseconds * slices.count + VectorTime(1.0 * output.bytes() / kFloatBytes, 8) / parts,
      parts);
  return choice;
}

Choice ChooseResample(Call& call, const ThreadPoolPtr& pool) {
  const Shape table = call.inputs[1]->shape();
  const Slices slices = Arrange(call, table[0]);
  return Ready("cpu/resample", [=, taps = table[1]](const Launch& launch) {
    return Resample(launch, slices, taps, *pool);
  });
}

}  // namespace memfit::cpu
