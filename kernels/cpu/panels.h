// The form in which products hold their weights.
#ifndef MEMFIT_KERNELS_CPU_PANELS_H_
#define MEMFIT_KERNELS_CPU_PANELS_H_

#include <algorithm>
#include <cstdint>
#include <memory>

#include "memfit/kernels/cpu/simd/pairs.h"
#include "memfit/kernels/cpu/simd/winograd_accuracy.h"
#include "memfit/kernels/cpu/thread_pool.h"
#include "memfit/kernels/recipe.h"

namespace memfit::cpu {

// One matrix for each group, cut into panels of columns. Each panel is a dense row-major matrix,
// with a row for each channel of each tap. Nothing is padded, but a vector follows the last.
// After that come the surveys that tell whether a quicker algorithm is accurate: for pairs.h, one
// of each piece of each panel; for Winograd, each group's channel scales and each panel's
// shortfall.
class Panels {
 public:
  struct Panel {
    int64_t group = 0;
    int64_t column = 0;  // Counted through all groups.
    int64_t columns = 0;
    int64_t index = 0;
  };

  // Of the weights as they come.
  struct Source {
    int64_t group = 0, tap = 0, channel = 0, column = 0;
  };

  // With no `width`, the panels are as the microkernel likes them.
  Panels(int64_t groups, int64_t taps, int64_t channels, int64_t columns, int64_t width = 0);

  int64_t groups() const { return groups_; }
  int64_t taps() const { return taps_; }
  int64_t channels() const { return channels_; }
  int64_t depth() const { return taps_ * channels_; }
  int64_t columns() const { return columns_; }  // Of one group.
  int64_t width() const { return width_; }      // Of all panels but a group's last.
  int64_t per_group() const { return per_group_; }
  int64_t count() const { return groups_ * per_group_; }

  Panel operator[](int64_t index) const {
    const int64_t group = groups_ == 1 ? 0 : index / per_group_;
    const int64_t first = (index - group * per_group_) * width_;
    return {group, group * columns_ + first, std::min(width_, columns_ - first), index};
  }

  int64_t OffsetOf(const Panel& panel) const { return panel.column * depth(); }

  // A tap's channels are cut into pieces of this many, but for the last.
  int64_t piece() const { return piece_; }

  // Null unless there are surveys.
  const PairRoutines* pairs() const { return pairs_; }

  // Counts the pieces of a panel, up to the one that starts at `row`.
  int64_t PieceAt(int64_t row) const {
    return row / channels_ * pieces_ + row % channels_ / piece_;
  }

  const PairedColumns& Survey(const float* packed, const Panel& panel, int64_t piece) const {
    const auto* const surveys = reinterpret_cast<const PairedColumns*>(packed + weights_end());
    return surveys[panel.index * taps_ * pieces_ + piece];
  }

  // Makes Pack survey the filters too, as Winograd needs.
  void EnableFilterSurveys() { surveys_filters_ = true; }

  // Of the panels from `begin` up to `end`, which are of one group.
  FilterSurvey SurveyOfFilters(const float* packed, int64_t begin, int64_t end) const;

  // Has the choice pack that input, whose strides are `source`.
  void Pack(int input, const Source& source, const std::shared_ptr<ThreadPool>& pool,
            KernelChoice& choice) const;

 private:
  void Write(int64_t begin, int64_t end, const float* weights, const Source& source,
             float* packed) const;
  void WriteSurveys(const Panel& panel, float* packed) const;
  void WriteFilterSurveys(ThreadPool& pool, float* packed) const;

  // Where each part of the packed form ends, in floats.
  int64_t weights_end() const { return groups_ * columns_ * depth() + kMaxLanes; }
  int64_t pairs_end() const;
  int64_t scales_end() const { return pairs_end() + (surveys_filters_ ? groups_ * channels_ : 0); }
  int64_t shortfalls_end() const { return scales_end() + (surveys_filters_ ? count() : 0); }

  int64_t groups_, taps_, channels_, columns_, width_, per_group_;
  int64_t piece_, pieces_;  // Of one tap.
  const PairRoutines* pairs_;
  bool surveys_filters_ = false;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_PANELS_H_
