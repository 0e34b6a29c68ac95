#include "memfit/kernels/cpu/gemm/panels.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/simd/convert.h"
#include "memfit/kernels/cpu/simd/gemm.h"
#include "memfit/kernels/cpu/simd/quantized/integer_gemm.h"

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

Panels::Panels(int64_t groups, int64_t taps, int64_t channels, int64_t columns,
               const WeightFormat& format, int64_t width)
    : format_(format),
      groups_(groups),
      taps_(taps),
      channels_(channels),
      columns_(columns),
      width_(std::min(columns, width > 0 ? width : WidthFor(columns))),
      per_group_(CeilDiv(columns, width_)),
      bits_(BitWidth(format.dtype)),
      column_bytes_(AlignUp(depth(), format.interleave) * bits_ / 8),
      chunk_(AlignUp(CeilDiv(channels, CeilDiv(channels, kMaxSegmentDepth)), kMaxLanes)),
      chunks_(CeilDiv(channels, chunk_)),
      pairs_(width == 0 && !format.scaled && width_ > kPairedColumns && channels >= kMinPairedDepth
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
  std::string name = absl::StrCat("panels ", absl::StrJoin(numbers, " "),
                                  has_filter_stats_ ? " with filter statistics" : "");
  if (dtype() != DType::kFloat32) {
    absl::StrAppend(&name, " of ", Name(dtype()), " by ", format_.interleave,
                    format_.for_integer_gemm ? " with column sums" : "");
  }
  choice.packed = {input, std::move(name), end() * kFloatBytes};
  const auto pack = [*this, source, pool](const std::byte* elements, bool transposed,
                                          std::byte* packed) {
    // Only MatMul's weights are a matrix, so only they can come transposed.
    WriteAll(*pool, elements, transposed ? Source{.channel = 1, .column = channels_} : source,
             packed);
  };
  const auto pack_literal = [pack](const Literal& constant, std::byte* packed) {
    pack(constant.data(), false, packed);
    return absl::OkStatus();
  };
  choice.recipe = std::make_shared<KernelRecipe>(choice.recipe->build, pack_literal, pack);
}

void Panels::WriteAll(ThreadPool& pool, const std::byte* weights, const Source& source,
                      std::byte* packed) const {
  float* const floats = AsFloats(packed);
  std::fill_n(floats + weights_end() - kMaxLanes - 1, kMaxLanes + 1, 0);
  const int parts = std::min<int64_t>(pool.PartsFor(groups_ * columns_ * depth()), count());
  const bool narrow = dtype() != DType::kFloat32;
  const int64_t scratch_floats =
      narrow && (pairs_ != nullptr || has_filter_stats_) ? depth() * width_ + kMaxLanes : 0;
  std::vector<float> scratch(parts * scratch_floats);
  const auto for_each_batch = [&](const auto& visit) {
    const int64_t batch = std::max<int64_t>(kBatchFloats / (depth() * width_), 1);
    pool.Run(parts, [&](int part) {
      const int64_t end = count() * (part + 1) / parts;
      for (int64_t begin = count() * part / parts; begin < end; begin += batch)
        visit(begin, std::min(begin + batch, end), scratch.data() + part * scratch_floats);
    });
  };
  for_each_batch([&](int64_t begin, int64_t end, float* own) {
    if (!narrow) WriteFloats(begin, end, AsFloats(weights), source, packed);
    for (int64_t index = begin; index < end; ++index) {
      const Panel panel = (*this)[index];
      if (narrow) WriteNarrow(panel, weights, source, packed);
      if (pairs_ != nullptr) WritePairedStats(panel, FloatsOf(panel, packed, own), floats);
    }
  });
  // Summing a panel reads a little of the next one, so it waits until all are written.
  if (format_.for_integer_gemm) {
    auto* const sums = reinterpret_cast<int32_t*>(packed) + weights_end();
    const auto sum_columns = FindIntegerRoutines().sum_columns;
    for_each_batch([&](int64_t index, int64_t end, float* /*own*/) {
      for (; index < end; ++index) {
        const Panel panel = (*this)[index];
        sum_columns(packed + OffsetOf(panel), column_bytes_ / format_.interleave, panel.columns,
                    sums + panel.column);
      }
    });
    sums[groups_ * columns_] = LargestPair(std::span(packed, groups_ * columns_ * column_bytes_));
  }
  if (!has_filter_stats_) return;
  // The error bound holds for any channel scales, so they are estimated from each group's first
  // panel alone.
  const auto filters = [&](const Panel& panel, float* own) {
    return FilterPanel{FloatsOf(panel, packed, own), taps_, channels_, panel.columns};
  };
  const auto scales = [&](int64_t group) { return floats + pairs_end() + group * channels_; };
  for (int64_t group = 0; group < groups_; ++group)
    FindChannelScales(filters((*this)[group * per_group_], scratch.data()), scales(group));
  for_each_batch([&](int64_t index, int64_t end, float* own) {
    for (; index < end; ++index) {
      const Panel panel = (*this)[index];
      floats[scales_end() + index] = FindShortfall(filters(panel, own), scales(panel.group));
    }
  });
}

// Packs the panels [begin, end). The weights are only copied, and so need not be aligned.
void Panels::WriteFloats(int64_t begin, int64_t end, const float* weights, const Source& source,
                         std::byte* packed) const {
  const auto copy = FindGemmRoutines().copy;
  const int64_t band = source.column == 1 ? kBandChannels : channels_;
  for (int64_t first = 0; first < channels_; first += band) {
    const int64_t rows = std::min(band, channels_ - first);
    for (int64_t index = begin; index < end; ++index) {
      const Panel panel = (*this)[index];
      const int64_t group = panel.group, width = panel.columns;
      const float* from = weights + group * source.group + first * source.channel +
                          (panel.column - group * columns_) * source.column;
      float* to = AsFloats(packed + OffsetOf(panel)) + first * width;
      if (taps_ == 1) {
        copy({from, rows, width, source.channel, source.column}, to, width);
        continue;
      }
      for (int64_t row = 0; row < rows; ++row, from += source.channel, to += width)
        copy({from, taps_, width, source.tap, source.column}, to, channels_ * width);
    }
  }
}

void Panels::WriteNarrow(const Panel& panel, const std::byte* weights, const Source& source,
                         std::byte* packed) const {
  const int64_t first =
      panel.group * source.group + (panel.column - panel.group * columns_) * source.column;
  Interleave(format_,
             {weights + first * ByteWidth(dtype()), taps_, channels_, panel.columns, source.tap,
              source.channel, source.column},
             packed + OffsetOf(panel));
}

// Returns a packed panel of floats as float32: itself, or a widened copy in `scratch`.
const float* Panels::FloatsOf(const Panel& panel, const std::byte* packed, float* scratch) const {
  if (dtype() == DType::kFloat32) return AsFloats(packed + OffsetOf(panel));
  FindWidenRoutine(dtype())({packed + OffsetOf(panel), 0, scratch, 0, 1, depth() * panel.columns});
  return scratch;
}

void Panels::WritePairedStats(const Panel& panel, const float* b, float* packed) const {
  auto* next =
      reinterpret_cast<PairedColumns*>(packed + weights_end()) + panel.index * taps_ * chunks_;
  for (int64_t chunk = 0; chunk < taps_ * chunks_; ++chunk) {
    const int64_t rows = std::min(chunk_, channels_ - chunk % chunks_ * chunk_);
    *next++ = panel.columns > kPairedColumns ? pairs_->column_stats(b, panel.columns, rows)
                                             : PairedColumns{};
    b += rows * panel.columns;
  }
}

}  // namespace memfit::cpu
