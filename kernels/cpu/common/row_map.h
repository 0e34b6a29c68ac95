// RowMap lets a kernel address a strided tensor as a matrix: one axis gives the columns, and all
// the others together give the rows.
#ifndef MEMFIT_KERNELS_CPU_COMMON_ROW_MAP_H_
#define MEMFIT_KERNELS_CPU_COMMON_ROW_MAP_H_

#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "memfit/graph/tensor/layout.h"

namespace memfit::cpu {

// Rows are numbered in row-major order over their axes. They come in runs of run() rows, within
// which they are evenly spaced.
class RowMap {
 public:
  RowMap() = default;

  // With no `column_axis`, each element is a row.
  RowMap(const Shape& shape, const Layout& layout, int column_axis = -1) : offset_(layout.offset) {
    for (int axis = std::ssize(shape) - 1; axis >= 0; --axis) {
      const Axis next = {shape[axis], layout.strides[axis]};
      Axis& last = outer_.empty() ? run_ : outer_.back();
      if (next.extent == 1) continue;
      if (axis == column_axis) {
        column_stride_ = next.stride;
      } else if (last.extent == 1) {
        last = next;
      } else if (next.stride == last.stride * last.extent) {
        last.extent *= next.extent;
      } else {
        outer_.push_back(next);
      }
    }
  }

  int64_t run() const { return run_.extent; }
  int64_t row_stride() const { return run_.stride; }  // Within a run.
  int64_t column_stride() const { return column_stride_; }
  bool is_one_run() const { return outer_.empty(); }
  // Whether all rows lie at the same offset, as those of a broadcast bias do.
  bool is_one_row() const { return is_one_run() && run_.stride == 0; }

  int64_t Offset(int64_t row, int64_t column = 0) const {
    int64_t offset = offset_ + column * column_stride_;
    Axis axis = run_;
    for (const Axis& next : outer_) {
      offset += row % axis.extent * axis.stride;
      row /= axis.extent;
      axis = next;
    }
    return offset + row * axis.stride;
  }

 private:
  struct Axis {
    int64_t extent, stride;
  };

  int64_t offset_ = 0, column_stride_ = 1;
  Axis run_ = {1, 0};
  absl::InlinedVector<Axis, 1> outer_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_COMMON_ROW_MAP_H_
