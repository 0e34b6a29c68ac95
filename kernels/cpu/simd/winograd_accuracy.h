// Finds the tiles of a convolution that Winograd's minimal filtering computes accurately, by the
// bound of accuracy-inl.h.
//
// A tile's transforms mix all of its pixels and all of a filter's taps. So an output errs in
// proportion to the 2-norms of its filter and of the whole tile, and each window of
// the tile must be dense and large enough to have a plain bound above that. Channels may differ
// in scale: each one's weights are divided by its scale, and its pixels are multiplied by it.
#ifndef MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_ACCURACY_H_
#define MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_ACCURACY_H_

#include <cstdint>

#include "memfit/kernels/cpu/simd/winograd.h"

namespace memfit::cpu {

// One packed panel: a row of `columns` weights for each channel of each tap.
struct FilterPanel {
  const float* weights = nullptr;
  int64_t taps = 0, channels = 0, columns = 0;
};

// Estimates the size of each input channel's weights, relative to the largest channel's.
void FindChannelScales(const FilterPanel& panel, float* scales);

// The largest shortfall of any column. It is infinite if the weights must take the direct kernel
// whatever the input is, as integers and weights that are not finite must.
float FindShortfall(const FilterPanel& panel, const float* scales);

// What is known of the filters that some tiles meet.
struct FilterSurvey {
  const float* scales = nullptr;
  float shortfall = 0;
};

// Sets a flag for each of at most kMaxStripTiles tiles, which must have all of their channels. Only
// the first `lines` by `pixels` of their outputs exist.
void FindAccurateTiles(const WinogradForm& form, const InputTiles& tiles, int64_t lines,
                       int64_t pixels, const FilterSurvey& filters, bool* accurate);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIMD_WINOGRAD_ACCURACY_H_
