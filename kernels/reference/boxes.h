// The operands and the geometry of SelectBoxes, which its reference and tuned kernels share. The
// arithmetic is in float32, which decides an overlap that is right at the threshold.
#ifndef MEMFIT_KERNELS_REFERENCE_BOXES_H_
#define MEMFIT_KERNELS_REFERENCE_BOXES_H_

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>

#include "memfit/runtime/kernel.h"

namespace memfit::reference {

struct Box {
  // Reads two opposite corners or, if `centred`, a centre and a size.
  static Box From(const std::array<float, 4>& n, bool centred) {
    Box box = centred ? Box{n[1] - n[3] / 2, n[0] - n[2] / 2, n[1] + n[3] / 2, n[0] + n[2] / 2}
                      : Box{std::min(n[0], n[2]), std::min(n[1], n[3]), std::max(n[0], n[2]),
                            std::max(n[1], n[3])};
    const bool has_nan = std::ranges::any_of(n, [](float x) { return std::isnan(x); });
    box.area = has_nan ? NAN : (box.bottom - box.top) * (box.right - box.left);
    return box;
  }

  float top, left, bottom, right;
  float area = 0;  // NaN if any coordinate is. Such a box overlaps no other.
};

struct Candidate {
  // Higher scores come first, and then lower indices.
  bool Precedes(const Candidate& other) const {
    return score > other.score || (score == other.score && box < other.box);
  }

  float score;
  int64_t box;
};

// The settings that a launch of SelectBoxes has as inputs.
struct SuppressionLimits {
  SuppressionLimits(const Launch& launch, int64_t capacity)
      : per_class(std::clamp<int64_t>(Read<int64_t>(launch.inputs[2]).value_or(0), 0, capacity)),
        iou(Read<float>(launch.inputs[3]).value_or(0)),
        score(Read<float>(launch.inputs[4])) {}

  bool Admits(float given) const { return score ? given > *score : !std::isnan(given); }

  int64_t per_class;
  float iou;
  std::optional<float> score;

 private:
  template <typename T>
  static std::optional<T> Read(const std::byte* input) {
    return input != nullptr ? std::optional(*reinterpret_cast<const T*>(input)) : std::nullopt;
  }
};

}  // namespace memfit::reference

#endif  // MEMFIT_KERNELS_REFERENCE_BOXES_H_
