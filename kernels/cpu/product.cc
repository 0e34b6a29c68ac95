#include "memfit/kernels/cpu/product.h"

#include <algorithm>
#include <tuple>

#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

// Enough rows to hide the streaming of the weights, and few enough for their sums to fit in L1.
constexpr int64_t kBlockRows = 22 * kTileRows;
constexpr int64_t kUnpackedDepth = 128;
constexpr int64_t kMostPrefetched = 4096;
constexpr int kKeptSurveys = 16;
constexpr int64_t kRowsWorthACopy = 4 * kTileRows;

// The size of the first of the fewest, evenly sized blocks that `rows` make.
int64_t BlockRows(int64_t rows) {
  return rows <= kBlockRows ? rows : AlignUp(CeilDiv(rows, CeilDiv(rows, kBlockRows)), kTileRows);
}

}  // namespace

Product::Product(Left left, const Panels& panels, std::optional<Unpacked> unpacked,
                 Epilogue epilogue, Pool pool)
    : left_(std::move(left)),
      panels_(panels),
      unpacked_(std::move(unpacked)),
      epilogue_(std::move(epilogue)),
      pool_(std::move(pool)),
      run_(unpacked_ ? std::min(epilogue_.run(), unpacked_->run) : epilogue_.run()),
      stages_(epilogue_.Overwritable(true) != epilogue_.Overwritable(false)) {
  const Window* const window = std::get_if<Window>(&left_.rows);
  if (window == nullptr) run_ = std::min(run_, std::get<RowMap>(left_.rows).run());
  if (!unpacked_ && left_.step == 1 && run_ >= kLeastPairedRows) pairs_ = panels_.pairs();
  CutIntoSlabs(window != nullptr ? window->Taps(panels_.channels())
                                 : std::vector<Segment>{{.depth = panels_.depth()}});
  if (unpacked_) slab_floats_ = slabs_[0].depth * AlignUp(panels_.width(), kMaxLanes);
  grid_ = BestGrid(pool_->threads(), epilogue_.rows(), panels_.count(),
                   [&](int64_t rows, int64_t count, int) { return TimeOf(rows, count); });
}

void Product::CutIntoSlabs(std::span<const Segment> taps) {
  const int64_t piece = unpacked_ ? kUnpackedDepth : panels_.piece();
  const int64_t deepest = unpacked_ || pairs_ != nullptr ? 0 : kMaxSegmentDepth;
  for (const Segment& tap : taps) {
    for (int64_t k = 0; k < tap.depth; k += piece) {
      const int64_t b_row = tap.b_row + k, depth = std::min(piece, tap.depth - k);
      if (slabs_.empty() || b_row + depth - slabs_.back().b_row > deepest)
        slabs_.push_back({std::ssize(segments_), 0, b_row, 0, panels_.PieceAt(b_row)});
      Slab& slab = slabs_.back();
      segments_.push_back({tap.offset + k * left_.step, b_row - slab.b_row, depth, tap.needs});
      slab.depth = b_row + depth - slab.b_row;
      ++slab.count;
    }
  }
  if (slabs_.empty()) slabs_.emplace_back();  // A phase that meets no tap still gets its bias.
}

double Product::TimeOf(int64_t rows, int64_t panels) const {
  int64_t depth = 0;
  for (const Segment& segment : segments_) depth += segment.depth;
  const int64_t height = BlockRows(std::min(rows, run_));
  const int64_t per_group = panels_.per_group();
  const auto multiply = [&](int64_t panel) {
    const int64_t columns = panels_[panel].columns;
    return pairs_ != nullptr && height >= kLeastPairedRows && columns > kPairedColumns
               ? PairedTime(height, columns, depth, segments_.size())
               : MultiplyTime(height, columns, depth, segments_.size());
  };
  const double share = static_cast<double>(panels) / per_group;
  const double columns = share * panels_.columns(), weights = columns * depth;
  double block = share * ((per_group - 1) * multiply(0) + multiply(per_group - 1));
  if (panels < per_group) block = std::max(block, panels * multiply(0));
  block += VectorTime(height * columns, epilogue_.operations());
  if (unpacked_) block += VectorTime(weights, 4);
  // The steps before and after most likely divide the rows.
  if (panels < panels_.count())
    block += ExchangeTime(height * (panels_.channels() / 2.0 + columns) * kFloatBytes);
  const double blocks = static_cast<double>(rows) / height;
  return (blocks - 1) * block + WithWeights(block, weights * kFloatBytes);
}

// One thread's part of one launch.
class Product::Share {
 public:
  Share(const Product& product, const Launch& launch, int part)
      : product_(product), panels_(product.panels_), launch_(launch), part_(part) {
    job_.step = product.left_.step;
  }

  void Run(const Grid::Share& share) {
    const auto [row_begin, row_end, panel_begin, panel_end] = share;
    const bool planar = job_.step != 1 && !product_.segments_.empty() &&
                        std::holds_alternative<Window>(product_.left_.rows);
    for (row_ = row_begin; row_ < row_end; row_ += std::ssize(job_.rows)) {
      Locate(BlockRows(std::min(row_end - row_, product_.run_ - row_ % product_.run_)));
      const bool last_rows = row_ + std::ssize(job_.rows) == row_end;
      if (planar) PrefetchPlanes();
      for (int64_t index = panel_begin; index < panel_end; ++index) {
        const bool last = index + 1 == panel_end;
        const Panels::Panel next = panels_[last ? panel_begin : index + 1];
        RunBlock(panels_[index], last && last_rows ? nullptr : &next);
      }
    }
  }

 private:
  // What has been found of the block's rows in one piece of one group.
  struct RowSurvey {
    int64_t group, piece;
    PairedRow rows[kBlockRows];
  };

  void Locate(int64_t rows) {
    job_.rows = std::span(starts_, rows);
    surveyed_ = 0;
    if (const Window* window = std::get_if<Window>(&product_.left_.rows))
      return window->Locate(row_, std::span(starts_, rows));
    const RowMap& map = std::get<RowMap>(product_.left_.rows);
    const int64_t first = map.Offset(row_), stride = map.row_stride();
    for (int64_t i = 0; i < rows; ++i) starts_[i] = {first + i * stride, 0};
  }

  // An image whose channels lie apart is read in more streams than the processor follows. This asks
  // for the rest of what the block reads of them, and for about as much again.
  void PrefetchPlanes() {
    const int64_t first = job_.rows.front().offset, last = job_.rows.back().offset;
    const int64_t reach = last - first + product_.segments_.back().offset;
    int64_t at = std::max(first, prefetched_);
    for (prefetched_ = std::min(first + 2 * reach, at + kMostPrefetched); at < prefetched_;
         at += kMaxLanes) {
      for (int64_t plane = 0; plane < panels_.channels(); ++plane) {
        // An integer, because it may lie outside the image.
        const uintptr_t address =
            reinterpret_cast<uintptr_t>(launch_.inputs[0]) + (at + plane * job_.step) * kFloatBytes;
        __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);  // NOLINT(*-int-to-ptr)
      }
    }
  }

  void RunBlock(const Panels::Panel& panel, const Panels::Panel* next) {
    const Epilogue& epilogue = product_.epilogue_;
    const Epilogue::Block block{row_, std::ssize(job_.rows), panel.column, panel.columns};
    const Sink partial{sums_, AlignUp(panel.columns, kMaxLanes)};
    Sink sink = epilogue.Open(launch_, block);
    if (product_.stages_) std::tie(sink.data, sink.stride) = std::tie(partial.data, partial.stride);
    job_.a = AsFloats(launch_.inputs[0]) + panel.group * panels_.channels() * job_.step;
    job_.columns = panel.columns;
    job_.initial = {epilogue.Bias(launch_, panel.column)};
    for (const Slab& slab : product_.slabs_) {
      const bool last = &slab == &product_.slabs_.back();
      job_.segments = std::span(product_.segments_).subspan(slab.first, slab.count);
      job_.sink = last ? sink : partial;
      if (product_.unpacked_) {
        FetchUnpacked(panel, slab);
      } else {
        job_.b = Packed(panel, slab).data();
        job_.b_stride = panel.columns;
        job_.upcoming = !last             ? Packed(panel, (&slab)[1])
                        : next != nullptr ? Packed(*next, product_.slabs_[0])
                                          : std::span<const float>();
      }
      if (!MultiplyInPairs(panel, slab)) product_.routines_.multiply(job_);
      job_.initial = {partial.data, partial.stride};
    }
    epilogue.Close(launch_, block, sink);
  }

  std::span<const float> Packed(const Panels::Panel& panel, const Slab& slab) const {
    return {AsFloats(launch_.inputs[1]) + panels_.OffsetOf(panel) + slab.b_row * panel.columns,
            static_cast<size_t>(slab.depth * panel.columns)};
  }

  void FetchUnpacked(const Panels::Panel& panel, const Slab& slab) {
    const auto& [matrices, run, row_stride, column_stride] = *product_.unpacked_;
    job_.b = AsFloats(launch_.inputs[1]) + matrices.Offset(row_) + slab.b_row * row_stride +
             panel.column * column_stride;
    job_.b_stride = row_stride;
    const int64_t width = AlignUp(panel.columns, product_.routines_.lanes);
    if (column_stride == 1 && panel.columns == width &&
        (job_.rows.size() < kRowsWorthACopy || row_stride == width)) {
      return;
    }
    float* const copy = AsFloats(launch_.workspaces[0]) + part_ * product_.slab_floats_;
    if (panel.columns < width) std::fill_n(copy, slab.depth * width, 0);
    product_.routines_.copy({job_.b, slab.depth, panel.columns, row_stride, column_stride}, copy,
                            width);
    job_.b = copy;
    job_.b_stride = width;
  }

  // False if the job does not suit.
  bool MultiplyInPairs(const Panels::Panel& panel, const Slab& slab) {
    const PairRoutines* const pairs = product_.pairs_;
    if (pairs == nullptr || job_.rows.size() < kLeastPairedRows || slab.depth < kMaxLanes)
      return false;
    const PairedColumns& columns = panels_.Survey(AsFloats(launch_.inputs[1]), panel, slab.piece);
    if (columns.magnitude == 0) return false;
    const int slot = slab.first % kKeptSurveys;
    RowSurvey& survey = surveys_[slot];
    if ((surveyed_ >> slot & 1) == 0 || survey.group != panel.group || survey.piece != slab.piece) {
      surveyed_ |= 1u << slot;
      survey.group = panel.group;
      survey.piece = slab.piece;
      pairs->survey_rows(job_, survey.rows);
    }
    pairs->multiply(job_, survey.rows, columns);
    return true;
  }

  const Product& product_;
  const Panels& panels_;
  const Launch& launch_;
  const int part_;
  int64_t row_ = 0;         // The first of the block at hand.
  int64_t prefetched_ = 0;  // An offset in A.
  ProductJob job_;
  uint32_t surveyed_ = 0;  // A bit for each survey that is of this block.
  RowStart starts_[kBlockRows];
  // Sums cannot gather in the output, where an operand of the epilogue may still lie.
  alignas(64) float sums_[kBlockRows * kMaxPanelColumns];
  RowSurvey surveys_[kKeptSurveys];
};

void Product::Run(const Launch& launch) const {
  if (grid_.parts() == 1) return Run(launch, grid_.ShareOf(0));
  pool_->Run(grid_.parts(), [&](int part) { Share(*this, launch, part).Run(grid_.ShareOf(part)); });
}

void Product::Run(const Launch& launch, const Grid::Share& share) const {
  Share(*this, launch, 0).Run(share);
}

}  // namespace memfit::cpu
