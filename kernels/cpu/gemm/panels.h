// The packed format of the constant weights (B) of a GEMM or a convolution, and the code that packs
// them when a plan is prepared.
#ifndef MEMFIT_KERNELS_CPU_GEMM_PANELS_H_
#define MEMFIT_KERNELS_CPU_GEMM_PANELS_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/gemm/interleave.h"
#include "memfit/kernels/cpu/simd/paired_gemm.h"
#include "memfit/kernels/cpu/simd/winograd_accuracy.h"
#include "memfit/kernels/cpu/threads/thread_pool.h"
#include "memfit/kernels/recipe.h"

namespace memfit::cpu {

// Describes the packed weights, and holds no data. B is one matrix for each group, cut into panels
// of columns, as in BLIS. Each panel is a dense row-major matrix with a row for each input channel
// of each tap, whose elements are held as its WeightFormat says. Panels are not padded with
// columns, but one vector of zeros follows the last, so that rows can be read in whole vectors.
//
// After the panels come the statistics that tell whether a faster algorithm is accurate: for
// simd/paired_gemm.h, a PairedColumns for each chunk of each panel; for Winograd, each group's
// channel scales and each panel's shortfall (see simd/winograd_accuracy.h). Scaled weights have
// none of these. Those for the integer GEMM are followed by the sum of each column, and by
// their LargestPair.
class Panels {
 public:
  struct Panel {
    int64_t group = 0;
    int64_t column = 0;  // The first column, counted through all groups.
    int64_t columns = 0;
    int64_t index = 0;
  };

  // The strides of the weights before packing.
  struct Source {
    int64_t group = 0, tap = 0, channel = 0, column = 0;
  };

  // With a `width` of 0, the panels get the width that suits the microkernel.
  Panels(int64_t groups, int64_t taps, int64_t channels, int64_t columns,
         const WeightFormat& format = {}, int64_t width = 0);

  const WeightFormat& format() const { return format_; }
  DType dtype() const { return format_.dtype; }
  int64_t groups() const { return groups_; }
  int64_t taps() const { return taps_; }
  int64_t channels() const { return channels_; }
  int64_t depth() const { return taps_ * channels_; }
  int64_t columns() const { return columns_; }  // Per group.
  int64_t width() const { return width_; }      // A group's last panel may be narrower.
  int64_t per_group() const { return per_group_; }
  int64_t count() const { return groups_ * per_group_; }

  Panel operator[](int64_t index) const {
    const int64_t group = groups_ == 1 ? 0 : index / per_group_;
    const int64_t first = (index - group * per_group_) * width_;
    return {group, group * columns_ + first, std::min(width_, columns_ - first), index};
  }

  // Where a panel starts in the packed form, and its size, both in bytes.
  int64_t OffsetOf(const Panel& panel) const { return panel.column * column_bytes_; }
  int64_t BytesOf(const Panel& panel) const { return panel.columns * column_bytes_; }

  // Returns the bytes of a panel that hold `rows` rows from `row` on.
  std::span<const std::byte> RowsOf(const std::byte* packed, const Panel& panel, int64_t row,
                                    int64_t rows) const {
    const int64_t row_bits = panel.columns * bits_;
    return std::span(packed + OffsetOf(panel) + row * row_bits / 8, rows * row_bits / 8);
  }

  const int32_t* ColumnSums(const std::byte* packed) const {
    return reinterpret_cast<const int32_t*>(packed) + weights_end();
  }

  int32_t LargestPairOf(const std::byte* packed) const {
    return ColumnSums(packed)[groups_ * columns_];
  }

  // Each tap's channels are cut into chunks of this many rows. The last may be shorter.
  int64_t chunk() const { return chunk_; }

  // The paired microkernel, or null if the packed form has no statistics for it.
  const PairRoutines* pairs() const { return pairs_; }

  // Returns the index, within a panel, of the chunk that starts at `row`.
  int64_t ChunkAt(int64_t row) const {
    return row / channels_ * chunks_ + row % channels_ / chunk_;
  }

  const PairedColumns& PairedStats(const float* packed, const Panel& panel, int64_t chunk) const {
    const auto* const stats = reinterpret_cast<const PairedColumns*>(packed + weights_end());
    return stats[panel.index * taps_ * chunks_ + chunk];
  }

  // Makes Pack also write the filter statistics that Winograd needs.
  void EnableFilterStats() { has_filter_stats_ = true; }

  // Returns the filter statistics of the panels [begin, end), which must be of one group.
  FilterStats FilterStatsOf(const float* packed, int64_t begin, int64_t end) const;

  // Sets up `choice` to pack that input, whose strides are `source`.
  void Pack(int input, const Source& source, const std::shared_ptr<ThreadPool>& pool,
            KernelChoice& choice) const;

 private:
  void WriteAll(ThreadPool& pool, const std::byte* weights, const Source& source,
                std::byte* packed) const;
  void WriteFloats(int64_t begin, int64_t end, const float* weights, const Source& source,
                   std::byte* packed) const;
  void WriteNarrow(const Panel& panel, const std::byte* weights, const Source& source,
                   std::byte* packed) const;
  const float* FloatsOf(const Panel& panel, const std::byte* packed, float* scratch) const;
  void WritePairedStats(const Panel& panel, const float* b, float* packed) const;

  // Where each part of the packed form ends, in floats.
  int64_t weights_end() const { return CeilDiv(groups_ * columns_ * column_bytes_, 4) + kMaxLanes; }
  int64_t pairs_end() const;
  int64_t scales_end() const { return pairs_end() + (has_filter_stats_ ? groups_ * channels_ : 0); }
  int64_t shortfalls_end() const { return scales_end() + (has_filter_stats_ ? count() : 0); }

  int64_t end() const {
    return shortfalls_end() + (format_.for_integer_gemm ? groups_ * columns_ + 1 : 0);
  }

  WeightFormat format_;
  int64_t groups_, taps_, channels_, columns_, width_, per_group_;
  int64_t bits_, column_bytes_;  // The size of an element, and of one column of a panel.
  int64_t chunk_, chunks_;       // The rows in a chunk, and the chunks in one tap.
  const PairRoutines* pairs_;
  bool has_filter_stats_ = false;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_GEMM_PANELS_H_
