// Where a tensor's elements lie in the bytes that hold them.
#ifndef MEMFIT_GRAPH_TENSOR_LAYOUT_H_
#define MEMFIT_GRAPH_TENSOR_LAYOUT_H_

#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "memfit/graph/tensor/tensor_type.h"

namespace memfit {

// Elements between neighbours along each axis. A view's may be zero (a broadcast) or negative (a
// reversal). The stride of an axis with one element means nothing.
using Strides = absl::InlinedVector<int64_t, 6>;

// A tensor's axes from the outermost in memory to the innermost.
using AxisOrder = absl::InlinedVector<int, 6>;

struct Layout {
  Strides strides;
  int64_t offset = 0;  // Of the element at index zero, in elements.

  friend bool operator==(const Layout&, const Layout&) = default;
};

// The half-open range of bytes from a tensor's lowest element to its highest.
struct ByteRange {
  int64_t begin = 0;
  int64_t end = 0;

  friend bool operator==(const ByteRange&, const ByteRange&) = default;
};

AxisOrder RowMajor(int rank);

// Axis 1 innermost: NHWC for an NCHW shape.
AxisOrder ChannelsLast(int rank);

// The order that `strides` follow. Axes whose stride says nothing keep their row-major place.
AxisOrder OrderOf(const Shape& shape, const Strides& strides);

// Strides with no gaps, row-major unless an order is given.
Strides DenseStrides(const Shape& shape);
Strides DenseStrides(const Shape& shape, const AxisOrder& order);

// Whether both put every element at the same place.
bool SameStrides(const Shape& shape, const Strides& a, const Strides& b);

bool IsRowMajor(const Shape& shape, const Strides& strides);

// Whether the elements fill a range of memory, once each, in some order of the axes.
bool IsDense(const Shape& shape, const Strides& strides);

// Reads a tensor as one of the shape `to`, by NumPy's rules, which must allow it.
Strides BroadcastStrides(const Shape& from, const Strides& strides, const Shape& to);

// Reads a tensor's elements, in row-major order, as the shape `to`. Nothing if no strides do that.
std::optional<Strides> ReshapeStrides(const Shape& from, const Strides& strides, const Shape& to);

// Empty for a tensor with no elements. Nothing if the ranks differ or the arithmetic overflows.
std::optional<ByteRange> BytesSpanned(const TensorType& type, const Layout& layout);

// The bytes that a tensor may touch: a range, less the gaps that repeat in it.
class Region {
 public:
  // The layout is relative to the byte at `base`, and BytesSpanned must accept it.
  Region(const TensorType& type, const Layout& layout, int64_t base = 0);
  explicit Region(ByteRange hull) : hull_(hull) {}

  const ByteRange& hull() const { return hull_; }
  bool has_gaps() const { return !combs_.empty(); }

  // Never false if they share a byte. It is exact for slices of one dense tensor.
  bool MayOverlap(const Region& other) const;

 private:
  // Of each `period` bytes from the hull's start, only the first `run` are touched.
  struct Comb {
    int64_t period, run;
  };

  ByteRange hull_;
  absl::InlinedVector<Comb, 2> combs_;
};

// Whether no two elements coincide, because each axis steps over all those inside it.
bool IsNested(const Shape& shape, const Strides& strides);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_LAYOUT_H_
