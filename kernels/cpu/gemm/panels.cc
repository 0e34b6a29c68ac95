#include "memfit/kernels/cpu/gemm/panels.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/simd/gemm.h"

namespace memfit::cpu {
namespace {

// Source rows packed at a time: few enough that their pages stay in the TLB while every panel
// copies its part.
constexpr int64_t kBandChannels = 64;
// Floats packed at a time: few enough that the panels are still in cache when their statistics are
// computed.
constexpr int64_t kBatchFloats = 1 << 20;

// Returns a panel width that divides the columns as evenly as whole vectors allow, since a narrow
// panel is slower.
int64_t WidthFor(int64_t columns) {
  const GemmRoutines routines = FindGemmRoutines();
  return AlignUp(CeilDiv(columns, CeilDiv(columns, routines.panel_columns)), routines.lanes);
}

}  // namespace

Panels::Panels(int64_t groups, int64_t taps, int64_t channels, int64_t columns, int64_t width)
    : groups_(groups),
      taps_(taps),
      channels_(channels),
      columns_(columns),
      width_(std::min(columns, width > 0 ? width : WidthFor(columns))),
      per_group_(CeilDiv(columns, width_)),
      chunk_(AlignUp(CeilDiv(channels, CeilDiv(channels, kMaxSegmentDepth)), kMaxLanes)),
      chunks_(CeilDiv(channels, chunk_)),
      pairs_(width == 0 && width_ > kPairedColumns && channels >= kMinPairedDepth
                 ? FindPairRoutines()
                 : nullptr) {}

int64_t Panels::pairs_end() const {
  constexpr int64_t kEach = sizeof(PairedColumns) / kFloatBytes;
  return weights_end() + (pairs_ != nullptr ? count() * taps_ * chunks_ * kEach : 0);
}

FilterStats Panels::FilterStatsOf(const float* packed, int64_t begin, int64_t end) const {
  const float* const shortfalls = packed + scales_end();
  return {packed + pairs_end() + (*this)[begin].group * channels_,
          *std::max_element(shortfalls + begin, shortfalls + end)};
}

void Panels::Pack(int input, const Source& source, const ThreadPoolPtr& pool,
                  KernelChoice& choice) const {
  const int64_t numbers[] = {
      groups_,      taps_,      channels_,      columns_,      width_,
      source.group, source.tap, source.channel, source.column, pairs_ != nullptr};
  choice.packed = {input,
                   absl::StrCat("panels ", absl::StrJoin(numbers, " "),
                                has_filter_stats_ ? " with filter statistics" : ""),
                   shortfalls_end() * kFloatBytes};
  const auto pack = [*this, source, pool](const std::byte* elements, bool transposed,
                                          std::byte* packed) {
    // Only MatMul's weights are a matrix, so only they can come transposed.
    const Source strides = transposed ? Source{.channel = 1, .column = channels_} : source;
    const int64_t batch = std::max<int64_t>(kBatchFloats / (depth() * width_), 1);
    pool->Split(count(), weights_end(), [&](int64_t begin, int64_t end) {
      for (; begin < end; begin += batch)
        Write(begin, std::min(begin + batch, end), AsFloats(elements), strides, AsFloats(packed));
    });
    std::fill_n(AsFloats(packed) + weights_end() - kMaxLanes, kMaxLanes, 0);
    if (has_filter_stats_) WriteFilterStats(*pool, AsFloats(packed));
  };
  const auto pack_literal = [pack](const Literal& constant, std::byte* packed) {
    pack(constant.data(), false, packed);
    return absl::OkStatus();
  };
  choice.recipe = std::make_shared<KernelRecipe>(choice.recipe->build, pack_literal, pack);
}

// Packs the panels [begin, end). The weights are only copied, and so need not be aligned.
void Panels::Write(int64_t begin, int64_t end, const float* weights, const Source& source,
                   float* packed) const {
  const auto copy = FindGemmRoutines().copy;
  const int64_t band = source.column == 1 ? kBandChannels : channels_;
  for (int64_t first = 0; first < channels_; first += band) {
    const int64_t rows = std::min(band, channels_ - first);
    for (int64_t index = begin; index < end; ++index) {
      const Panel panel = (*this)[index];
      const int64_t group = panel.group, width = panel.columns;
      const float* from = weights + group * source.group + first * source.channel +
                          (panel.column - group * columns_) * source.column;
      float* to = packed + OffsetOf(panel) + first * width;
      if (taps_ == 1) {
        copy({from, rows, width, source.channel, source.column}, to, width);
        continue;
      }
      for (int64_t row = 0; row < rows; ++row, from += source.channel, to += width)
        copy({from, taps_, width, source.tap, source.column}, to, channels_ * width);
    }
  }
  for (int64_t index = begin; pairs_ != nullptr && index < end; ++index)
    WritePairedStats((*this)[index], packed);
}

void Panels::WritePairedStats(const Panel& panel, float* packed) const {
  auto* next =
      reinterpret_cast<PairedColumns*>(packed + weights_end()) + panel.index * taps_ * chunks_;
  const float* b = packed + OffsetOf(panel);
  for (int64_t chunk = 0; chunk < taps_ * chunks_; ++chunk) {
    const int64_t rows = std::min(chunk_, channels_ - chunk % chunks_ * chunk_);
    *next++ = panel.columns > kPairedColumns ? pairs_->column_stats(b, panel.columns, rows)
                                             : PairedColumns{};
    b += rows * panel.columns;
  }
}

// The error bound holds for any channel scales, so they are estimated from each group's first panel
// alone.
void Panels::WriteFilterStats(ThreadPool& pool, float* packed) const {
  const auto filters = [&](const Panel& panel) {
    return FilterPanel{packed + OffsetOf(panel), taps_, channels_, panel.columns};
  };
  const auto scales = [&](int64_t group) { return packed + pairs_end() + group * channels_; };
  for (int64_t group = 0; group < groups_; ++group)
    FindChannelScales(filters((*this)[group * per_group_]), scales(group));
  pool.Split(count(), weights_end(), [&](int64_t index, int64_t end) {
    for (; index < end; ++index) {
      const Panel panel = (*this)[index];
      packed[scales_end() + index] = FindShortfall(filters(panel), scales(panel.group));
    }
  });
}

}  // namespace memfit::cpu
