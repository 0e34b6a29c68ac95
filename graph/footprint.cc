#include "memfit/graph/footprint.h"

#include <algorithm>
#include <numeric>

namespace memfit {
namespace {

constexpr int64_t kMaxTableLength = 1 << 20;
constexpr int64_t kMaxDivisor = 16;  // Tile sizes are multiples of the divisor.

// Returns the narrowest footprint of slope stride / divisor that covers `table`, which has `taps`
// entries in each row.
Footprint FitLine(int64_t stride, int64_t divisor, std::span<const int64_t> table, int64_t taps) {
  Footprint footprint{.stride = stride, .low = INT64_MAX, .high = INT64_MIN, .divisor = divisor};
  for (int64_t i = 0; i < table.size(); ++i) {
    const int64_t distance = table[i] * divisor - i / taps * stride;
    footprint.low = std::min(footprint.low, distance + divisor - 1);
    footprint.high = std::max(footprint.high, distance);
  }
  return footprint;
}

}  // namespace

Footprints TableFootprints(const Cut& cut) {
  Footprints footprints(cut.inputs.size(), {.axis = 0});
  footprints[0] = {};
  const TensorType& type = *cut.inputs[1];
  const int64_t from = cut.shape(0)[cut.axis], to = type.shape[0];
  if (cut.constants[1] == nullptr || type.dtype != DType::kInt64 ||
      std::max(from, type.elements()) > kMaxTableLength)
    return footprints;
  const absl::StatusOr<Literal> literal = Load(*cut.constants[1]);
  if (!literal.ok()) return footprints;
  const std::vector<int64_t> table = literal->As<int64_t>();
  if (std::ranges::min(table) < 0 || std::ranges::max(table) >= from) return footprints;
  const auto halo = [](const Footprint& each) { return (each.high - each.low) / each.divisor; };
  const int64_t common = std::gcd(from, to), taps = type.elements() / to;
  Footprint best = FitLine(1, 1, table, taps);
  if (to / common <= kMaxDivisor)
    best = std::ranges::min(best, FitLine(from / common, to / common, table, taps), {}, halo);
  if (2 * halo(best) > from) return footprints;
  footprints[0] = best;
  footprints[0].axis = cut.axis;
  footprints[1].positions = true;
  return footprints;
}

Footprints BroadcastFootprints(const Cut& cut) {
  Footprints footprints(cut.inputs.size());
  for (size_t i = 0; i < footprints.size(); ++i) {
    if (cut.inputs[i] == nullptr) continue;
    const int axis = cut.axis - (cut.output.rank() - cut.inputs[i]->rank());
    if (axis >= 0 && cut.shape(i)[axis] != 1) footprints[i].axis = axis;
  }
  return footprints;
}

}  // namespace memfit
