#include "memfit/kernels/cpu/gemm/row_packer.h"

#include <algorithm>
#include <bit>

#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kLineBytes = 64;

// Long rows take an odd number of cache lines, so that a tile's rows do not share a cache set.
int64_t StrideFor(int64_t bytes) {
  return bytes <= kLineBytes ? std::bit_ceil<uint64_t>(AlignUp(bytes, 4))
                             : AlignUp(bytes, kLineBytes) | kLineBytes;
}

// Counts the steps of `stride` from `at` that stay below `limit`.
int64_t StepsBelow(int64_t limit, int64_t at, int64_t stride) {
  return at >= limit ? 0 : stride == 1 ? limit - at : CeilDiv(limit - at, stride);
}

}  // namespace

RowPacker::RowPacker(const Operand& a, int64_t channels, int64_t taps)
    : channels_(channels),
      row_bytes_(StrideFor(taps * channels + routines_.slack) *
                 (routines_.split_rows != nullptr ? 2 : 1)),
      end_(BytesSpanned(a.type, {a.strides})->end),
      flip_(IsSigned(a.type.dtype) ? 128 : 0) {}

RowPacker::RowPacker(const Operand& a, RowMap rows) : RowPacker(a, a.shape().back(), 1) {
  rows_ = std::move(rows);
}

RowPacker::RowPacker(const Call& call, int64_t channels)
    : RowPacker(*call.inputs[0], channels, ElementCount(call.attributes().List("kernel_shape"))) {
  const int axes = call.inputs[0]->type.rank() - 2;
  image_stride_ = call.inputs[0]->strides[0];
  if (axes > 2) z_ = WindowAxisOf(call, axes - 3);
  if (axes > 1) y_ = WindowAxisOf(call, axes - 2);
  x_ = WindowAxisOf(call, axes - 1);
  if (x_.dilation == 1 && x_.input_stride == channels) adjacent_taps_ = x_.taps;
}

void RowPacker::Pack(const Job& job) const {
  RunCopy copy{.end = job.a + end_,
               .to = job.to,
               .to_stride = row_bytes_,
               .rows = job.rows,
               .count = adjacent_taps_ * channels_,
               .flip = flip_,
               .fill = job.padding};
  if (rows_) {
    copy.from = job.a + rows_->Offset(job.row);
    copy.from_stride = rows_->row_stride();
    return routines_.copy_runs(copy);
  }
  copy.from_stride = x_.stride * x_.input_stride;
  const int64_t lines = z_.outputs * y_.outputs;
  int64_t line = job.row / x_.outputs, first = job.row % x_.outputs;
  for (int64_t left = job.rows; left > 0; left -= copy.rows, ++line, first = 0) {
    copy.rows = std::min(left, x_.outputs - first);
    PackLine(copy, job.a + line / lines * image_stride_ + job.group * channels_, line % lines,
             first);
    copy.to += copy.rows * row_bytes_;
  }
}

// Packs the windows of `copy.rows` pixels of one line of the output, from pixel `first` on. Each
// row is written from its start to its end, since a run may overwrite what follows it.
void RowPacker::PackLine(RunCopy copy, const std::byte* image, int64_t line, int64_t first) const {
  const int64_t plane = line / y_.outputs, row = line % y_.outputs;
  for (int64_t i = 0; i < z_.taps; ++i) {
    for (int64_t j = 0; j < y_.taps; ++j) {
      const int64_t z = z_.At(plane, i), y = y_.At(row, j);
      for (int64_t tap = 0; tap < x_.taps; tap += adjacent_taps_) {
        if (z_.IsInside(z) && y_.IsInside(y)) {
          PackTaps(copy, image + z * z_.input_stride + y * y_.input_stride, first, tap);
        } else {
          routines_.copy_runs(copy);
        }
        copy.to += copy.count;
      }
    }
  }
}

// Packs one run of taps for each pixel. The pixels whose run is wholly inside the input's `line`
// take one copy together.
void RowPacker::PackTaps(RunCopy copy, const std::byte* line, int64_t first, int64_t tap) const {
  const int64_t pixels = copy.rows, start = x_.At(first, tap);
  const int64_t inside_end = StepsBelow(x_.inputs - adjacent_taps_ + 1, start, x_.stride);
  std::byte* const to = copy.to;
  for (int64_t pixel = 0; pixel < pixels; pixel += copy.rows) {
    const int64_t at = start + pixel * x_.stride;
    const int64_t before = std::clamp<int64_t>(-at, 0, adjacent_taps_);
    const int64_t inside = std::clamp(x_.inputs - at, before, adjacent_taps_) - before;
    copy.rows = inside == adjacent_taps_ ? std::min(pixels, inside_end) - pixel : 1;
    copy.to = to + pixel * row_bytes_;
    const auto write = [&](int64_t taps, bool is_padding) {
      if (taps == 0) return;
      copy.from = is_padding ? nullptr : line + (at + before) * x_.input_stride;
      copy.count = taps * channels_;
      routines_.copy_runs(copy);
      copy.to += copy.count;
    };
    write(before, true);
    write(inside, false);
    write(adjacent_taps_ - before - inside, true);
  }
}

}  // namespace memfit::cpu
