// The transforms of Winograd's minimal filtering (Lavin and Gray, 2016). A tile of m outputs of a
// filter of r taps takes m + r - 1 multiplications along each axis, one at each of as many points.
#ifndef MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_H_
#define MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_H_

#include <cstdint>
#include <span>

#include "memfit/kernels/cpu/simd/products.h"

namespace memfit::cpu {

inline constexpr int kMaxTileLines = 4;   // Of outputs, along either axis.
inline constexpr int kMaxTilePoints = 8;  // Likewise, of inputs.
inline constexpr int64_t kMaxStripTiles = 11 * kTileRows;

// A matrix for each point. Rows have whole vectors.
struct AtPoints {
  float* data = nullptr;
  int64_t point_stride = 0, row_stride = 0;
};

// Neighbouring tiles of the input, each of which becomes a row.
struct InputTiles {
  const float* x = nullptr;
  int64_t line_stride = 0, pixel_stride = 0;
  int64_t lines = 0, pixels = 0;            // Of the image, outside which are zeros.
  int64_t first_line = 0, first_pixel = 0;  // Of the first tile.
  int64_t tiles = 0, channels = 0;
};

// A part of a panel, whose rows are read in whole vectors.
struct FilterRows {
  const float* data = nullptr;
  int64_t tap_stride = 0, row_stride = 0;
  int64_t rows = 0, columns = 0;
};

// Neighbouring tiles of the output, which may be cut short both ways.
struct OutputTiles {
  std::span<const Sink> lines;
  int64_t pixels = 0, channels = 0;
  const float* bias = nullptr;  // Or none.
};

struct WinogradForm {
  struct Axis {
    int points() const { return outputs + taps - 1; }

    int outputs, taps;
  };

  int points() const { return y.points() * x.points(); }

  Axis y, x;
  int band;  // The filter is transformed for this many points at a time, which fit in L1.
  void (*transform_input)(const InputTiles&, const AtPoints& to);
  void (*transform_filter)(const FilterRows&, int band, const AtPoints& to);
  void (*transform_output)(const AtPoints& from, const OutputTiles&);
};

// The baseline instruction set has none.
std::span<const WinogradForm> FindWinogradForms();

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_H_
