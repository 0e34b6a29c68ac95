// Copies rows of an 8-bit A into the dense, unsigned form that the integer microkernel reads. For a
// convolution a row is the input under one window, so this is im2col for a few pixels at a time.
#ifndef MEMFIT_KERNELS_CPU_GEMM_ROW_PACKER_H_
#define MEMFIT_KERNELS_CPU_GEMM_ROW_PACKER_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "memfit/kernels/cpu/common/row_map.h"
#include "memfit/kernels/cpu/common/window.h"
#include "memfit/kernels/cpu/simd/quantized/integer_gemm.h"

namespace memfit::cpu {

class RowPacker {
 public:
  // For a product. The elements of each row of `a` must be contiguous.
  RowPacker(const Operand& a, RowMap rows);

  // For a convolution with any number of spatial axes, whose groups have `channels` input channels.
  // The input's channels must be contiguous.
  RowPacker(const Call& call, int64_t channels);

  // The rows of one call of Pack must not cross a multiple of this.
  int64_t run() const { return rows_ ? rows_->run() : std::numeric_limits<int64_t>::max(); }

  int64_t row_bytes() const { return row_bytes_; }  // The stride between packed rows.

  // Returns an element of A, such as its zero point, as it is when packed.
  uint8_t Unsigned(std::byte element) const { return static_cast<uint8_t>(element) ^ flip_; }

  // Some rows of one group. `padding` is the packed element that stands for the input's padding.
  struct Job {
    const std::byte* a = nullptr;
    int64_t group = 0, row = 0, rows = 0;
    uint8_t padding = 0;
    std::byte* to = nullptr;
  };

  void Pack(const Job& job) const;

 private:
  RowPacker(const Operand& a, int64_t channels, int64_t taps);

  void PackLine(RunCopy copy, const std::byte* image, int64_t line, int64_t first) const;
  void PackTaps(RunCopy copy, const std::byte* line, int64_t first, int64_t tap) const;

  IntegerRoutines routines_ = FindIntegerRoutines();
  int64_t channels_, row_bytes_;
  int64_t end_;  // The offset of the byte after the last one of A.
  uint8_t flip_;
  std::optional<RowMap> rows_;
  int64_t image_stride_ = 0;
  WindowAxis z_, y_, x_;
  int64_t adjacent_taps_ = 1;  // The taps along x whose channels make one run of the input.
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_GEMM_ROW_PACKER_H_
