#include "memfit/graph/tensor/layout.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <ranges>
#include <utility>

#include "absl/numeric/int128.h"

namespace memfit {

AxisOrder RowMajor(int rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder ChannelsLast(int rank) {
  AxisOrder order = RowMajor(rank);
  if (rank > 2) std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

AxisOrder OrderOf(const Shape& shape, const Strides& strides) {
  AxisOrder order = RowMajor(shape.size());
  AxisOrder telling;
  for (const int axis : order) {
    if (shape[axis] > 1 && strides[axis] != 0) telling.push_back(axis);
  }
  AxisOrder sorted = telling;
  std::ranges::sort(sorted, {},
                    [&](int axis) { return std::pair(-std::abs(strides[axis]), axis); });
  for (size_t i = 0; i < telling.size(); ++i) order[telling[i]] = sorted[i];
  return order;
}

Strides DenseStrides(const Shape& shape) {
  Strides strides = shape;
  int64_t stride = 1;
  for (int64_t& each : strides | std::views::reverse)
    stride *= std::max<int64_t>(std::exchange(each, stride), 1);
  return strides;
}

Strides DenseStrides(const Shape& shape, const AxisOrder& order) {
  Strides strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= std::max<int64_t>(shape[*axis], 1);
  }
  return strides;
}

bool SameStrides(const Shape& shape, const Strides& a, const Strides& b) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return ElementCount(shape) == 0;
  }
  return true;
}

bool IsRowMajor(const Shape& shape, const Strides& strides) {
  return SameStrides(shape, strides, DenseStrides(shape));
}

bool IsDense(const Shape& shape, const Strides& strides) {
  return SameStrides(shape, strides, DenseStrides(shape, OrderOf(shape, strides)));
}

Strides BroadcastStrides(const Shape& from, const Strides& strides, const Shape& to) {
  Strides result(to.size(), 0);
  const size_t added = to.size() - from.size();
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] != 1) result[added + axis] = strides[axis];
  }
  return result;
}

std::optional<Strides> ReshapeStrides(const Shape& from, const Strides& strides, const Shape& to) {
  Strides result = DenseStrides(to);
  if (ElementCount(to) == 0) return result;
  // From the inside out, each new axis takes its elements from a run of evenly spaced ones.
  int source = from.size();
  int64_t run = 1, stride = 1;
  for (int axis = static_cast<int>(to.size()) - 1; axis >= 0; --axis) {
    while (run % to[axis] != 0) {
      if (from[--source] == 1) continue;
      if (run == 1) stride = strides[source];
      if (strides[source] != stride * run) return std::nullopt;
      run *= from[source];
    }
    result[axis] = stride;
    stride *= to[axis];
    run /= to[axis];
  }
  return result;
}

std::optional<ByteRange> BytesSpanned(const TensorType& type, const Layout& layout) {
  if (layout.strides.size() != type.shape.size()) return std::nullopt;
  if (type.elements() == 0) return ByteRange{};
  absl::int128 begin = layout.offset, end = begin + 1;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const absl::int128 reach = absl::int128(type.shape[axis] - 1) * layout.strides[axis];
    (reach < 0 ? begin : end) += reach;
  }
  begin *= ByteWidth(type.dtype);
  end *= ByteWidth(type.dtype);
  if (begin < std::numeric_limits<int64_t>::min() || end > std::numeric_limits<int64_t>::max()) {
    return std::nullopt;
  }
  return ByteRange{static_cast<int64_t>(begin), static_cast<int64_t>(end)};
}

Region::Region(const TensorType& type, const Layout& layout, int64_t base)
    : hull_(*BytesSpanned(type, layout)) {
  hull_ = {hull_.begin + base, hull_.end + base};
  const int64_t width = ByteWidth(type.dtype);
  int64_t run = width;
  const AxisOrder order = OrderOf(type.shape, layout.strides);
  for (const int axis : order | std::views::reverse) {
    const int64_t period = std::abs(layout.strides[axis]) * width;
    if (type.shape[axis] <= 1 || period == 0) continue;
    // An inner pattern of stripes survives only if this axis steps by whole periods of it.
    const auto broken = std::ranges::remove_if(
        stripes_, [&](Stripes stripes) { return period % stripes.period != 0; });
    stripes_.erase(broken.begin(), broken.end());
    if (run < period) stripes_.push_back({period, run});
    run += (type.shape[axis] - 1) * period;
  }
}

bool Region::MayOverlap(const Region& other) const {
  if (std::max(hull_.begin, other.hull_.begin) >= std::min(hull_.end, other.hull_.end))
    return false;
  // Whether all of `b` falls in the gaps of one of the stripe patterns of `a`.
  const auto lies_in_gaps = [](const Region& a, const Region& b) {
    return std::ranges::any_of(a.stripes_, [&](Stripes stripes) {
      const auto same = std::ranges::find(
          b.stripes_, 0, [&](Stripes other) { return other.period % stripes.period; });
      const int64_t run = same != b.stripes_.end() ? same->run : b.hull_.end - b.hull_.begin;
      const int64_t phase =
          ((b.hull_.begin - a.hull_.begin) % stripes.period + stripes.period) % stripes.period;
      return phase >= stripes.run && phase + run <= stripes.period;
    });
  };
  return !lies_in_gaps(*this, other) && !lies_in_gaps(other, *this);
}

bool IsNested(const Shape& shape, const Strides& strides) {
  int64_t covered = 1;
  const AxisOrder order = OrderOf(shape, strides);
  for (const int axis : order | std::views::reverse) {
    if (shape[axis] <= 1) continue;
    if (strides[axis] < covered) return ElementCount(shape) == 0;
    covered += strides[axis] * (shape[axis] - 1);
  }
  return true;
}

}  // namespace memfit
