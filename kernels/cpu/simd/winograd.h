// The SIMD transforms of Winograd's minimal filtering (Lavin and Gray, 2016), which ../winograd.cc
// drives. Along each axis, F(m, r) computes a tile of m outputs of a filter of r taps with m + r -
// 1 multiplications, one at each interpolation point.
#ifndef MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_H_
#define MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_H_

#include <cstdint>
#include <span>

#include "memfit/kernels/cpu/simd/gemm.h"

namespace memfit::cpu {

inline constexpr int kMaxTileLines = 4;   // The most outputs of a tile along one axis.
inline constexpr int kMaxTilePoints = 8;  // The most inputs of a tile along one axis.
inline constexpr int64_t kMaxStripTiles = 11 * kTileRows;

// Transformed data: one matrix for each point. Rows are padded to whole vectors.
struct PointMatrices {
  float* data = nullptr;
  int64_t point_stride = 0, row_stride = 0;
};

// Adjacent tiles of the input. Each is transformed into one row of every point's matrix.
struct InputTiles {
  const float* x = nullptr;
  int64_t line_stride = 0, pixel_stride = 0;
  int64_t lines = 0, pixels = 0;            // The size of the image, outside which are zeros.
  int64_t first_line = 0, first_pixel = 0;  // Where the first tile starts.
  int64_t tiles = 0, channels = 0;
};

// A part of a panel, whose rows are read in whole vectors.
struct FilterRows {
  const float* data = nullptr;
  int64_t tap_stride = 0, row_stride = 0;
  int64_t rows = 0, columns = 0;
};

// Adjacent tiles of the output, which the image's edges may cut short along either axis.
struct OutputTiles {
  std::span<const Sink> lines;
  int64_t pixels = 0, channels = 0;
  const float* bias = nullptr;  // May be null.
};

// One 2-D algorithm, such as F(4x4, 3x3), and its transforms.
struct WinogradVariant {
  struct Axis {
    int points() const { return outputs + taps - 1; }

    int outputs, taps;
  };

  int points() const { return y.points() * x.points(); }

  Axis y, x;
  int band;  // The filter is transformed for this many points at a time, which fit in L1.
  void (*transform_input)(const InputTiles&, const PointMatrices& to);
  void (*transform_filter)(const FilterRows&, int band, const PointMatrices& to);
  void (*transform_output)(const PointMatrices& from, const OutputTiles&);
};

// Empty on an instruction set without FMA.
std::span<const WinogradVariant> FindWinogradVariants();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_H_
