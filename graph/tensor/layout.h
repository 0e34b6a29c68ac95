// Strided layouts, which say where a tensor's elements lie in the bytes that hold them, and the
// arithmetic on them that views and the overlap checks need.
#ifndef MEMFIT_GRAPH_TENSOR_LAYOUT_H_
#define MEMFIT_GRAPH_TENSOR_LAYOUT_H_

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "memfit/graph/tensor/tensor_type.h"

namespace memfit {

// The distance, in elements, between neighbours along each axis. A view's stride may be zero (a
// broadcast) or negative (a reversal). The stride of an axis with one element means nothing.
using Strides = absl::InlinedVector<int64_t, 6>;

// A tensor's axes from the outermost in memory to the innermost.
using AxisOrder = absl::InlinedVector<int, 6>;

struct Layout {
  Strides strides;
  int64_t offset = 0;  // The position of the element at index zero, in elements.

  friend bool operator==(const Layout&, const Layout&) = default;
};

// The half-open range of bytes from a tensor's lowest element to its highest.
struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  friend bool operator==(const ByteRange&, const ByteRange&) = default;
};

AxisOrder RowMajor(int rank);

// The order that has axis 1 innermost: NHWC for an NCHW shape.
AxisOrder ChannelsLast(int rank);

// The order that `strides` follow. Axes whose stride says nothing keep their row-major place.
AxisOrder OrderOf(const Shape& shape, const Strides& strides);

// Strides with no gaps, row-major unless an order is given.
Strides DenseStrides(const Shape& shape);
Strides DenseStrides(const Shape& shape, const AxisOrder& order);

// Whether `a` and `b` put every element at the same place.
bool SameStrides(const Shape& shape, const Strides& a, const Strides& b);

bool IsRowMajor(const Shape& shape, const Strides& strides);

// Whether the elements fill a range of memory, once each, in some order of the axes.
bool IsDense(const Shape& shape, const Strides& strides);

// Returns the strides that view a tensor as the shape `to` by NumPy's broadcasting rules, which
// must allow it.
Strides BroadcastStrides(const Shape& from, const Strides& strides, const Shape& to);

// Returns the strides that view a tensor's elements, in row-major order, as the shape `to`, or
// nothing if that takes a copy.
std::optional<Strides> ReshapeStrides(const Shape& from, const Strides& strides, const Shape& to);

// Returns the bytes that a tensor spans, which is an empty range if it has no elements. Returns
// nothing if the ranks differ or the arithmetic overflows.
std::optional<ByteRange> BytesSpanned(const TensorType& type, const Layout& layout);

// The bytes that a tensor may touch: one enclosing range, the hull, less periodic gaps in it.
class Region {
 public:
  // The layout is relative to the byte at `base`, and BytesSpanned must accept it.
  Region(const TensorType& type, const Layout& layout, int64_t base = 0);
  explicit Region(ByteRange hull) : hull_(hull) {}

  const ByteRange& hull() const { return hull_; }
  bool has_gaps() const { return !stripes_.empty(); }

  // Returns true whenever the regions share a byte, and perhaps also when they do not. It is exact
  // for slices of one dense tensor.
  bool MayOverlap(const Region& other) const;

 private:
  // Of each `period` bytes from the hull's start, only the first `run` are touched.
  struct Stripes {
    int64_t period, run;
  };

  ByteRange hull_;
  absl::InlinedVector<Stripes, 2> stripes_;
};

// Whether each axis's stride steps over all the axes inside it, so that no two elements coincide.
bool IsNested(const Shape& shape, const Strides& strides);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_LAYOUT_H_
