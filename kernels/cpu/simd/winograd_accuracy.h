// Finds the tiles of a convolution that Winograd's minimal filtering computes accurately, by the
// bound of accuracy-inl.h, which also defines a filter's shortfall.
//
// A tile's transforms mix all of its pixels and all of a filter's taps. So an output's error is
// proportional to the 2-norms of its filter and of the whole tile, and each window in the tile must
// be dense and large enough for its plain error bound to exceed that. Channels may differ in scale,
// so the norms are taken with each channel's weights divided by its scale and its pixels multiplied
// by it.
#ifndef MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_ACCURACY_H_
#define MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_ACCURACY_H_

#include <cstdint>
#include <tuple>

#include "memfit/kernels/cpu/simd/winograd.h"

namespace memfit::cpu {

// One packed panel: a row of `columns` weights for each channel of each tap.
struct FilterPanel {
  const float* weights = nullptr;
  int64_t taps = 0, channels = 0, columns = 0;
};

// Estimates the size of each input channel's weights, relative to the largest channel's.
void FindChannelScales(const FilterPanel& panel, float* scales);

// Returns the largest shortfall of any column. It is infinite if the weights must take the direct
// kernel whatever the input is, as integers and weights that are not finite must.
float FindShortfall(const FilterPanel& panel, const float* scales);

// Statistics of the filters that are applied to some tiles: the scale of each input channel, and
// the largest shortfall.
struct FilterStats {
  const float* scales = nullptr;
  float shortfall = 0;
};

// The 1-norm and the squared 2-norm of each pixel of part of a line, over its channels.
struct LineNorms {
  // With room for the vectors that start at the last pixel.
  static constexpr int64_t kMaxPixels =
      (kMaxStripTiles * kMaxTileLines / kMaxLanes + 4) * kMaxLanes;

  // Which pixels these are: the image, the line, the first pixel and their number.
  std::tuple<const float*, int64_t, int64_t, int64_t> pixels;
  alignas(64) float sums[kMaxPixels];
  alignas(64) float squares[kMaxPixels];
};

// The lines that were measured last, for one FilterStats. Tiles overlap those above them.
struct PixelNormCache {
  LineNorms& operator[](int64_t line) {
    return lines[static_cast<uint64_t>(line) % kMaxTilePoints];
  }

  LineNorms lines[kMaxTilePoints];
};

// Sets a flag in `accurate` for each of at most kMaxStripTiles tiles. `tiles` must span all the
// input channels of its group. Only the first `lines` by `pixels` of the outputs exist.
void FindAccurateTiles(const WinogradVariant& variant, const InputTiles& tiles, int64_t lines,
                       int64_t pixels, const FilterStats& filters, PixelNormCache& norms,
                       bool* accurate);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_ACCURACY_H_
