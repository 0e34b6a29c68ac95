#include "memfit/tests/devices/emulation.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <vector>

#include "absl/log/check.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

using cuda::Addresses;
using cuda::Precision;

// Visits [0, count) from a random start, upward or downward.
template <typename Visit>
void InRandomOrder(int64_t count, std::mt19937& random, Visit visit) {
  const int64_t start = random() % count;
  const bool downward = random() % 2 == 0;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t turn = start + i < count ? start + i : start + i - count;
    visit(downward ? count - 1 - turn : turn);
  }
}

template <typename G>
struct Block {
  template <typename Phase>
  void Each(Phase phase) {
    InRandomOrder(G::kThreads, random, [&](int thread) { phase(thread, states[thread]); });
  }

  template <typename T, typename Visit>
  void Exchange(int distance, T G::ThreadState::* member, Visit visit) {
    CHECK_LT(distance, cuda::kWarp);
    T before[G::kThreads];
    for (int thread = 0; thread < G::kThreads; ++thread) before[thread] = states[thread].*member;
    for (int thread = 0; thread < G::kThreads; ++thread)
      visit(states[thread], before[thread ^ distance]);
  }

  std::mt19937& random;
  int64_t index = 0;
  typename G::Shared shared;
  typename G::ThreadState states[G::kThreads];
};

template <typename G>
absl::Status Run(const G& grid, Addresses at, std::mt19937& random) {
  if constexpr (cuda::Cooperative<G>) {
    if (grid.blocks < 1) return Invalid("a launch needs a block");
    Block<G> block{random};
    InRandomOrder(grid.blocks, random, [&](int64_t index) {
      std::memset(&block.shared, 0xFF, sizeof(block.shared));
      std::memset(&block.states, 0xFF, sizeof(block.states));
      block.index = index;
      grid(at, block);
    });
  } else {
    if (grid.count < 1) return Invalid("a launch needs a thread");
    InRandomOrder(grid.count, random, [&](int64_t position) { grid(at, position); });
  }
  return absl::OkStatus();
}

class Numbers {
 public:
  Numbers(Precision precision, std::byte* data)
      : dtype_(precision == Precision::kFloat16 ? DType::kFloat16 : DType::kFloat32),
        factor_bits_(precision == Precision::kTf32 ? 0xFFFFE000 : 0xFFFFFFFF),
        data_(data) {}

  float Get(int64_t i) const { return cuda::LoadReal(dtype_, data_, i); }
  float Factor(int64_t i) const {
    return std::bit_cast<float>(std::bit_cast<uint32_t>(Get(i)) & factor_bits_);
  }
  void Set(int64_t i, float value) const { cuda::StoreReal(dtype_, data_, i, value); }

 private:
  DType dtype_;
  uint32_t factor_bits_;
  std::byte* data_;
};

absl::Status Scribble(std::byte* workspace, int64_t bytes) {
  if (bytes > 0 && workspace == nullptr) return Invalid("the workspace is missing");
  std::fill_n(workspace, bytes, std::byte{0xFF});
  return absl::OkStatus();
}

float Dot(const float* a, const float* b, int64_t count) {
  double sums[4] = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int lane = 0; lane < 4; ++lane) sums[lane] += double{a[i + lane]} * b[i + lane];
  }
  for (; i < count; ++i) sums[0] += double{a[i]} * b[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

// op(matrix) of one batch, as `lines` runs of `length`: its rows if `by_rows`, and else its
// columns.
std::vector<float> LinesOf(const Numbers& numbers, const cuda::Gemm::Matrix& matrix, int64_t batch,
                           int64_t lines, int64_t length, bool by_rows) {
  std::vector<float> all(lines * length);
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t i = 0; i < length; ++i) {
      const int64_t offset =
          by_rows != matrix.transposed ? line + i * matrix.leading : i + line * matrix.leading;
      all[line * length + i] = numbers.Factor(batch * matrix.batch_stride + offset);
    }
  }
  return all;
}

using Extents = std::array<int, 5>;

// Calls `visit` with each index of the spatial axes, in the places 2 to 4.
template <typename Visit>
void ForSpace(const Extents& extents, int rank, Visit visit) {
  Extents index = {};
  for (index[2] = 0; index[2] < extents[2]; ++index[2]) {
    for (index[3] = 0; index[3] < extents[3]; ++index[3]) {
      for (index[4] = 0; index[4] < (rank == 5 ? extents[4] : 1); ++index[4]) visit(index);
    }
  }
}

class Convolver {
 public:
  Convolver(const cuda::Convolution& convolution, Addresses at)
      : c_(convolution),
        written_(c_.precision, at[0]),
        read_(c_.precision, at[1]),
        w_(c_.precision, at[2]) {}

  absl::Status Check() const {
    if (c_.rank != 4 && c_.rank != 5) return Invalid("cuDNN takes two or three spatial axes");
    if (c_.x[0] != c_.y[0] || c_.x[1] != c_.w[1] * c_.groups || c_.y[1] != c_.w[0])
      return Invalid("the channels do not fit");
    for (int i = 0; i < c_.rank - 2; ++i) {
      const int reach = (c_.w[2 + i] - 1) * c_.dilations[i] + 1;
      if (c_.pads[i] < 0 ||
          c_.y[2 + i] != 1 + (c_.x[2 + i] + 2 * c_.pads[i] - reach) / c_.strides[i]) {
        return Invalid("the extents do not fit");
      }
    }
    return absl::OkStatus();
  }

  // Each filter's element meets the same elements of x and y in both directions.
  void Run() const {
    const Extents& result = c_.backward ? c_.x : c_.y;
    std::vector<double> sums(Volume(result) * result[0] * result[1]);
    for (int n = 0; n < c_.x[0]; ++n) {
      ForSpace(c_.w, c_.rank, [&](const Extents& tap) { AddTap(n, tap, sums); });
    }
    for (size_t i = 0; i < sums.size(); ++i) written_.Set(i, sums[i]);
  }

 private:
  int64_t Volume(const Extents& extents) const {
    return std::accumulate(&extents[2], extents.data() + c_.rank, int64_t{1}, std::multiplies());
  }

  int64_t Offset(const Extents& extents, int n, int channel, const Extents& index) const {
    int64_t pixel = 0;
    for (int i = 2; i < c_.rank; ++i) pixel = pixel * extents[i] + index[i];
    return c_.channels_last ? (n * Volume(extents) + pixel) * extents[1] + channel
                            : (int64_t{n} * extents[1] + channel) * Volume(extents) + pixel;
  }

  void AddTap(int n, const Extents& tap, std::vector<double>& sums) const {
    std::vector<std::pair<int64_t, int64_t>> meetings;  // In channel 0 of x and of y.
    ForSpace(c_.y, c_.rank, [&](const Extents& place) {
      Extents pixel = {};
      for (int i = 2; i < c_.rank; ++i) {
        pixel[i] = place[i] * c_.strides[i - 2] + tap[i] * c_.dilations[i - 2] - c_.pads[i - 2];
        if (pixel[i] < 0 || pixel[i] >= c_.x[i]) return;
      }
      meetings.emplace_back(Offset(c_.x, n, 0, pixel), Offset(c_.y, n, 0, place));
    });
    for (int k = 0; k < c_.w[0]; ++k) {
      for (int c = 0; c < c_.w[1]; ++c) {
        const double weight = w_.Factor(Offset(c_.w, k, c, tap));
        const int64_t x0 = Offset(c_.x, 0, k / (c_.w[0] / c_.groups) * c_.w[1] + c, {}),
                      y0 = Offset(c_.y, 0, k, {});
        for (const auto& [x, y] : meetings) {
          sums[c_.backward ? x0 + x : y0 + y] +=
              weight * read_.Factor(c_.backward ? y0 + y : x0 + x);
        }
      }
    }
  }

  const cuda::Convolution& c_;
  const Numbers written_, read_, w_;
};

}  // namespace

absl::Status Emulate(const cuda::Grid& grid, Addresses at, std::mt19937& random) {
  return std::visit([&](const auto& each) { return Run(each, at, random); }, grid);
}

absl::Status Emulate(const cuda::Gemm& p, Addresses at, std::mt19937& /*random*/) {
  if (std::min<int64_t>({p.m, p.n, p.k, p.batches}) < 1 || p.batches > 65535 || p.d.transposed ||
      p.d.leading < p.m || p.a.leading < (p.a.transposed ? p.k : p.m) ||
      p.b.leading < (p.b.transposed ? p.n : p.k) ||
      std::min({p.d.batch_stride, p.a.batch_stride, p.b.batch_stride}) < 0) {
    return Invalid("cuBLASLt would refuse these layouts");
  }
  MEMFIT_RETURN_IF_ERROR(Scribble(at[3], p.workspace_bytes));
  const Numbers d(p.precision, at[0]), bias(p.precision, at[4]);
  for (int64_t batch = 0; batch < p.batches; ++batch) {
    const std::vector<float> rows = LinesOf({p.precision, at[1]}, p.a, batch, p.m, p.k, true),
                             columns = LinesOf({p.precision, at[2]}, p.b, batch, p.n, p.k, false);
    for (int64_t i = 0; i < p.m; ++i) {
      for (int64_t j = 0; j < p.n; ++j) {
        d.Set(
            batch * p.d.batch_stride + i + j * p.d.leading,
            p.alpha * Dot(&rows[i * p.k], &columns[j * p.k], p.k) + (p.has_bias ? bias.Get(i) : 0));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status Emulate(const cuda::Convolution& convolution, Addresses at, std::mt19937& /*random*/) {
  const Convolver convolver(convolution, at);
  MEMFIT_RETURN_IF_ERROR(convolver.Check());
  MEMFIT_RETURN_IF_ERROR(Scribble(at[3], convolution.workspace_bytes));
  convolver.Run();
  return absl::OkStatus();
}

}  // namespace memfit
