#include "memfit/kernels/cpu/gemm/integer_gemm.h"

#include <algorithm>

#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

// Rows whose sums go to the epilogue together: few enough that they stay in L1.
constexpr int64_t kSumRows = 8 * kTileRows;
constexpr int64_t kVectorBytes = kMaxLanes * kFloatBytes;

}  // namespace

IntegerGemm::IntegerGemm(const Call& call, RowPacker lhs, const Panels& panels,
                         std::optional<UnpackedRhs> unpacked, int column_axis, ThreadPoolPtr pool)
    : lhs_(std::move(lhs)),
      panels_(panels),
      unpacked_(std::move(unpacked)),
      epilogue_(call, column_axis, Held::kInt32),
      pool_(std::move(pool)),
      b_zero_points_(call.inputs[3]->type.elements()) {
  blocks_.run = std::min(epilogue_.run(), lhs_.run());
  if (unpacked_) {
    blocks_.run = std::min(blocks_.run, unpacked_->run);
    b_bytes_ = AlignUp(panels_.BytesOf(panels_[0]), kVectorBytes) + kVectorBytes;
  } else {
    blocks_.LimitRows(panels_, lhs_.row_bytes(), call.workspace_limit / pool_->threads());
  }
  // Without integer dot products, a step takes two multiplications.
  const int64_t steps = CeilDiv(panels_.depth(), routines_.split_rows != nullptr ? 2 : 4);
  const auto multiply = [&](int64_t rows, int64_t columns) {
    return MultiplyTime(rows, columns, steps);
  };
  blocks_.Split(pool_->threads(), epilogue_.rows(), panels_,
                {.multiply = multiply,
                 .depth = panels_.depth(),
                 .activation_bytes = 1,
                 .per_result = 1.0 * epilogue_.operations(),
                 .per_weight = unpacked_ ? 16.0 : 0,
                 .per_element = 1});
  a_bytes_ = AlignUp(blocks_.LargestBlock() * lhs_.row_bytes(), kVectorBytes);
}

// The arithmetic on the zero points is unsigned, so that it wraps as the microkernel's does.
class IntegerGemm::Worker {
 public:
  Worker(const IntegerGemm& gemm, const Launch& launch, int part)
      : gemm_(gemm),
        panels_(gemm.panels_),
        launch_(launch),
        a_(launch.workspaces[0] + part * (gemm.a_bytes_ + gemm.b_bytes_)),
        a_zero_point_(gemm.lhs_.Unsigned(*launch.inputs[2])) {
    int8_t any = 0;
    for (const std::byte stored : std::span(launch.inputs[3], gemm.b_zero_points_))
      any |= PackedWeight(stored);
    has_b_zero_points_ = any != 0;
  }

  void StartRows(int64_t row, int64_t rows) {
    row_ = row;
    rows_ = rows;
    jobs_ = CeilDiv(rows, kSumRows);
    job_rows_ = AlignUp(CeilDiv(rows, jobs_), kTileRows);
    packed_group_ = -1;
  }

  void Multiply(const Panels::Panel& panel, const Panels::Panel* next) {
    if (panel.group != packed_group_) PackRows(panel.group);
    const int64_t row_bytes = gemm_.lhs_.row_bytes();
    IntegerJob job{.a_stride = row_bytes,
                   .steps = CeilDiv(panels_.depth(), 4),
                   .columns = panel.columns,
                   .column_terms = column_terms_,
                   .column_factors = column_factors_,
                   .sums = sums_};
    FetchPanel(panel, job);
    if (has_b_zero_points_) LoadZeroPoints(panel);
    const std::span<const std::byte> upcoming =
        next != nullptr && !gemm_.unpacked_ && next->index != panel.index
            ? std::span(launch_.inputs[1] + panels_.OffsetOf(*next), panels_.BytesOf(*next))
            : std::span<const std::byte>();
    const int64_t each = job_rows_, share = upcoming.size() / jobs_;
    for (int64_t part = 0, first = 0; first < rows_; ++part, first += each) {
      job.a = a_ + first * row_bytes;
      job.rows = std::min(each, rows_ - first);
      job.split = split_ + first;
      if (has_b_zero_points_) job.row_factors = row_factors_ + first;
      job.upcoming = upcoming.subspan(part * share, share);
      gemm_.routines_.multiply(job);
      gemm_.epilogue_.FinishBlock(launch_, {row_ + first, job.rows, panel.column, panel.columns},
                                  sums_, gemm_.routines_.sums_stride);
    }
  }

 private:
  void PackRows(int64_t group) {
    gemm_.lhs_.Pack({launch_.inputs[0], group, row_, rows_, a_zero_point_, a_});
    packed_group_ = group;
    if (has_b_zero_points_) SumRows();
    if (gemm_.routines_.split_rows == nullptr) return;
    const int64_t stride = gemm_.lhs_.row_bytes();
    const int pair = gemm_.unpacked_ ? kLargestPair : panels_.LargestPairOf(launch_.inputs[1]);
    for (int64_t first = 0; first < rows_; first += job_rows_) {
      gemm_.routines_.split_rows(a_ + first * stride, stride, std::min(job_rows_, rows_ - first),
                                 panels_.depth(), pair, split_ + first);
    }
  }

  void SumRows() {
    const uint32_t zero = a_zero_point_ * static_cast<uint32_t>(panels_.depth());
    for (int64_t i = 0; i < rows_; ++i) {
      row_factors_[i] =
          zero - gemm_.routines_.sum_row(a_ + i * gemm_.lhs_.row_bytes(), panels_.depth());
    }
  }

  // Points the job at the panel, and sets its column terms.
  void FetchPanel(const Panels::Panel& panel, IntegerJob& job) {
    const int32_t* sums = column_terms_;
    if (gemm_.unpacked_) {
      const auto& [matrices, run, row_stride, column_stride] = *gemm_.unpacked_;
      std::byte* const copy = a_ + gemm_.a_bytes_;
      Interleave(panels_.format(),
                 {.data = launch_.inputs[1] + matrices.Offset(row_) + panel.column * column_stride,
                  .taps = panels_.taps(),
                  .channels = panels_.channels(),
                  .columns = panel.columns,
                  .tap_stride = 1,
                  .channel_stride = row_stride,
                  .column_stride = column_stride},
                 copy);
      gemm_.routines_.sum_columns(copy, job.steps, panel.columns, column_terms_);
      job.b = copy;
    } else {
      job.b = launch_.inputs[1] + panels_.OffsetOf(panel);
      sums = panels_.ColumnSums(launch_.inputs[1]) + panel.column;
    }
    const uint32_t factor = -uint32_t{a_zero_point_};
    std::transform(sums, sums + panel.columns, column_terms_,
                   [factor](uint32_t sum) { return sum * factor; });
  }

  int8_t PackedWeight(std::byte stored) const {
    return static_cast<int8_t>(static_cast<int>(stored) ^ panels_.format().offset);
  }

  void LoadZeroPoints(const Panels::Panel& panel) {
    const std::byte* const all = launch_.inputs[3];
    if (gemm_.b_zero_points_ == 1) {
      std::fill_n(column_factors_, panel.columns, PackedWeight(*all));
      return;
    }
    std::transform(all + panel.column, all + panel.column + panel.columns, column_factors_,
                   [this](std::byte stored) { return PackedWeight(stored); });
  }

  const IntegerGemm& gemm_;
  const Panels& panels_;
  const Launch& launch_;
  std::byte* const a_;  // The packed rows of the current block, for one group.
  const uint8_t a_zero_point_;
  int64_t row_ = 0, rows_ = 0, packed_group_ = -1;
  int64_t jobs_ = 0, job_rows_ = 0;  // How the block's rows are divided among microkernel calls.
  bool has_b_zero_points_;           // Whether any is not zero, as packed.
  bool split_[kBlockRows];
  int32_t row_factors_[kBlockRows];
  alignas(64) int32_t column_terms_[kMaxPanelColumns] = {};
  alignas(64) int32_t column_factors_[kMaxPanelColumns] = {};
  alignas(64) int32_t sums_[kSumRows * kMaxPanelColumns];
};

void IntegerGemm::Run(const Launch& launch) const {
  blocks_.RunAll<Worker>(*pool_, panels_, *this, launch);
}

}  // namespace memfit::cpu
