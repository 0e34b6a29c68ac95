#include "memfit/kernels/cpu/gemm/gemm.h"

#include <algorithm>
#include <tuple>

#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kCopiedDepth = 128;  // A K block that is copied stays in L1.
constexpr int64_t kMaxPrefetched = 4096;
constexpr int kCachedRowStats = 16;
constexpr int64_t kRowsWorthACopy = 4 * kTileRows;

}  // namespace

Gemm::Gemm(Lhs lhs, const Panels& panels, std::optional<UnpackedRhs> unpacked,
           const std::optional<WeightWidener>& widener, Epilogue epilogue, ThreadPoolPtr pool)
    : lhs_(std::move(lhs)),
      panels_(panels),
      unpacked_(std::move(unpacked)),
      widener_(widener),
      epilogue_(std::move(epilogue)),
      pool_(std::move(pool)),
      buffers_sums_(epilogue_.wants_buffer()) {
  const Window* const window = std::get_if<Window>(&lhs_.rows);
  int64_t& run = blocks_.run = epilogue_.run();
  if (unpacked_) run = std::min(run, unpacked_->run);
  if (window == nullptr) run = std::min(run, std::get<RowMap>(lhs_.rows).run());
  if (!unpacked_ && lhs_.step == 1 && run >= kMinPairedRows) pairs_ = panels_.pairs();
  SplitIntoKBlocks(window != nullptr ? window->Taps(panels_.channels())
                                     : std::vector<Segment>{{.depth = panels_.depth()}});
  if (unpacked_ || widener_) {
    k_block_floats_ =
        std::ranges::max(k_blocks_, {}, &KBlock::depth).depth * AlignUp(panels_.width(), kMaxLanes);
  }
  SplitAmongThreads();
}

void Gemm::SplitIntoKBlocks(std::span<const Segment> taps) {
  const bool copies = (unpacked_ || widener_) && pairs_ == nullptr;
  const int64_t chunk = copies ? kCopiedDepth : panels_.chunk();
  const int64_t deepest = pairs_ != nullptr ? 0 : copies ? kCopiedDepth : kMaxSegmentDepth;
  for (const Segment& tap : taps) {
    for (int64_t k = 0; k < tap.depth; k += chunk) {
      const int64_t b_row = tap.b_row + k, depth = std::min(chunk, tap.depth - k);
      if (k_blocks_.empty() || b_row + depth - k_blocks_.back().b_row > deepest)
        k_blocks_.push_back({std::ssize(segments_), 0, b_row, 0, panels_.ChunkAt(b_row)});
      KBlock& k_block = k_blocks_.back();
      segments_.push_back({tap.offset + k * lhs_.step, b_row - k_block.b_row, depth, tap.needs});
      k_block.depth = b_row + depth - k_block.b_row;
      ++k_block.count;
    }
  }
  // A ConvTranspose phase that has no taps still gets its bias.
  if (k_blocks_.empty()) k_blocks_.emplace_back();
}

void Gemm::SplitAmongThreads() {
  int64_t depth = 0;
  for (const Segment& segment : segments_) depth += segment.depth;
  const auto multiply = [&](int64_t rows, int64_t columns) {
    return pairs_ != nullptr && rows >= kMinPairedRows && columns > kPairedColumns
               ? PairedTime(rows, columns, depth, segments_.size())
               : MultiplyTime(rows, columns, depth, segments_.size());
  };
  blocks_.Split(pool_->threads(), epilogue_.rows(), panels_,
                {.multiply = multiply,
                 .depth = depth,
                 .per_result = 1.0 * epilogue_.operations(),
                 .per_weight = unpacked_  ? 4.0
                               : widener_ ? widener_->operations()
                                          : 0});
}

// Computes one thread's shard of one launch. It lives on that thread's stack.
class Gemm::Worker {
 public:
  Worker(const Gemm& gemm, const Launch& launch, float* k_block)
      : gemm_(gemm), panels_(gemm.panels_), launch_(launch), k_block_(k_block) {
    job_.step = gemm.lhs_.step;
  }

  Worker(const Gemm& gemm, const Launch& launch, int part)
      : Worker(gemm, launch,
               gemm.k_block_floats_ > 0
                   ? AsFloats(launch.workspaces[0]) + part * gemm.k_block_floats_
                   : nullptr) {}

  void StartRows(int64_t row, int64_t rows) {
    row_ = row;
    Locate(rows);
    if (job_.step != 1 && !gemm_.segments_.empty() &&
        std::holds_alternative<Window>(gemm_.lhs_.rows))
      PrefetchPlanes();
  }

  void Multiply(const Panels::Panel& panel, const Panels::Panel* next) {
    const Epilogue& epilogue = gemm_.epilogue_;
    const Epilogue::Block block{row_, std::ssize(job_.rows), panel.column, panel.columns};
    const Sink partial{sums_, AlignUp(panel.columns, kMaxLanes)};
    Sink sink = epilogue.SinkFor(launch_, block);
    if (gemm_.buffers_sums_)
      std::tie(sink.data, sink.stride) = std::tie(partial.data, partial.stride);
    job_.a = AsFloats(launch_.inputs[0]) + panel.group * panels_.channels() * job_.step;
    job_.columns = panel.columns;
    job_.initial = {epilogue.Bias(launch_, panel.column)};
    for (const KBlock& k_block : gemm_.k_blocks_) {
      const bool last = &k_block == &gemm_.k_blocks_.back();
      job_.segments = std::span(gemm_.segments_).subspan(k_block.first, k_block.count);
      job_.sink = last ? sink : partial;
      if (!gemm_.unpacked_) {
        job_.upcoming = !last             ? Packed(panel, (&k_block)[1])
                        : next != nullptr ? Packed(*next, gemm_.k_blocks_[0])
                                          : std::span<const std::byte>();
      }
      if (!MultiplyFewRows(panel, k_block)) {
        gemm_.unpacked_ ? FetchUnpacked(panel, k_block) : FetchPacked(panel, k_block);
        if (!MultiplyInPairs(panel, k_block)) gemm_.routines_.multiply(job_);
      }
      job_.initial = {partial.data, partial.stride};
    }
    epilogue.FinishBlock(launch_, block, sink);
  }

 private:
  // The statistics of the current block's rows in one chunk of one group, for the paired
  // microkernel. They are cached because every panel of the group needs them.
  struct RowStats {
    int64_t group, chunk;
    PairedRow rows[kBlockRows];
  };

  // Starts a block of `rows` rows at `row_`, and finds where each starts in A.
  void Locate(int64_t rows) {
    job_.rows = std::span(starts_, rows);
    valid_stats_ = 0;
    if (const Window* window = std::get_if<Window>(&gemm_.lhs_.rows))
      return window->Locate(row_, std::span(starts_, rows));
    const RowMap& map = std::get<RowMap>(gemm_.lhs_.rows);
    const int64_t first = map.Offset(row_), stride = map.row_stride();
    for (int64_t i = 0; i < rows; ++i) starts_[i] = {first + i * stride, 0};
  }

  // A channels-first image is read in more streams than the hardware prefetcher follows. This
  // prefetches the rest of what the block reads of each channel, and about as much again.
  void PrefetchPlanes() {
    const int64_t first = job_.rows.front().offset, last = job_.rows.back().offset;
    const int64_t reach = last - first + gemm_.segments_.back().offset;
    int64_t at = std::max(first, prefetched_);
    for (prefetched_ = std::min(first + 2 * reach, at + kMaxPrefetched); at < prefetched_;
         at += kMaxLanes) {
      for (int64_t plane = 0; plane < panels_.channels(); ++plane) {
        // The address is an integer, because it may lie outside the image.
        const uintptr_t address =
            reinterpret_cast<uintptr_t>(launch_.inputs[0]) + (at + plane * job_.step) * kFloatBytes;
        __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
      }
    }
  }

  std::span<const std::byte> Packed(const Panels::Panel& panel, const KBlock& k_block) const {
    return panels_.RowsOf(launch_.inputs[1], panel, k_block.b_row, k_block.depth);
  }

  void FetchPacked(const Panels::Panel& panel, const KBlock& k_block) {
    if (!gemm_.widener_) {
      job_.b = AsFloats(Packed(panel, k_block).data());
      job_.b_stride = panel.columns;
      return;
    }
    job_.b = k_block_;
    job_.b_stride = AlignUp(panel.columns, gemm_.routines_.lanes);
    gemm_.widener_->Widen(launch_, panel, {k_block.b_row, k_block.depth, 0, panel.columns},
                          k_block_, job_.b_stride);
  }

  void FetchUnpacked(const Panels::Panel& panel, const KBlock& k_block) {
    const auto& [matrices, run, row_stride, column_stride] = *gemm_.unpacked_;
    job_.b = AsFloats(launch_.inputs[1]) + matrices.Offset(row_) + k_block.b_row * row_stride +
             panel.column * column_stride;
    job_.b_stride = row_stride;
    const int64_t width = AlignUp(panel.columns, gemm_.routines_.lanes);
    if (column_stride == 1 && panel.columns == width &&
        (job_.rows.size() < kRowsWorthACopy || row_stride == width)) {
      return;
    }
    if (panel.columns < width) std::fill_n(k_block_, k_block.depth * width, 0);
    gemm_.routines_.copy({job_.b, k_block.depth, panel.columns, row_stride, column_stride},
                         k_block_, width);
    job_.b = k_block_;
    job_.b_stride = width;
  }

  bool MultiplyFewRows(const Panels::Panel& panel, const KBlock& k_block) const {
    return gemm_.widener_ && job_.step == 1 && k_block.count == 1 && job_.segments[0].needs == 0 &&
           gemm_.widener_->MultiplyFewRows(launch_, panel, k_block.b_row, k_block.depth, job_);
  }

  // Runs the current job on the paired microkernel. Returns false if that does not apply.
  bool MultiplyInPairs(const Panels::Panel& panel, const KBlock& k_block) {
    const PairRoutines* const pairs = gemm_.pairs_;
    if (pairs == nullptr || job_.rows.size() < kMinPairedRows || k_block.depth < kMaxLanes)
      return false;
    const PairedColumns& columns =
        panels_.PairedStats(AsFloats(launch_.inputs[1]), panel, k_block.chunk);
    if (columns.magnitude == 0) return false;
    const int slot = k_block.first % kCachedRowStats;
    RowStats& stats = row_stats_[slot];
    if ((valid_stats_ >> slot & 1) == 0 || stats.group != panel.group ||
        stats.chunk != k_block.chunk) {
      valid_stats_ |= 1u << slot;
      stats.group = panel.group;
      stats.chunk = k_block.chunk;
      pairs->row_stats(job_, stats.rows);
    }
    pairs->multiply(job_, stats.rows, columns);
    return true;
  }

  const Gemm& gemm_;
  const Panels& panels_;
  const Launch& launch_;
  float* const k_block_;    // Where a K block is copied or widened.
  int64_t row_ = 0;         // The first row of the current block.
  int64_t prefetched_ = 0;  // The offset in A up to which PrefetchPlanes has gone.
  GemmJob job_;
  // A bit for each entry of `row_stats_` that is valid for the current block.
  uint32_t valid_stats_ = 0;
  RowStart starts_[kBlockRows];
  // Partial sums are kept here, since the output may still hold an input of the epilogue.
  alignas(64) float sums_[kBlockRows * kMaxPanelColumns];
  RowStats row_stats_[kCachedRowStats];
};

void Gemm::Run(const Launch& launch) const {
  blocks_.RunAll<Worker>(*pool_, panels_, *this, launch);
}

void Gemm::Run(const Launch& launch, const WorkSplit::Shard& shard, float* k_block) const {
  blocks_.Run(shard, panels_, Worker(*this, launch, k_block));
}

}  // namespace memfit::cpu
