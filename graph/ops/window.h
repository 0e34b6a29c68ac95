// The sliding-window geometry that convolutions and pools share: output shapes and tiling.
#ifndef MEMFIT_GRAPH_OPS_WINDOW_H_
#define MEMFIT_GRAPH_OPS_WINDOW_H_

#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/op.h"

namespace memfit {

// The attributes that describe a sliding window, followed by `more`.
std::vector<AttributeSpec> WindowAttributes(std::vector<AttributeSpec> more);

// Checks and returns the attribute `name`: a list of `count` numbers that are at least `least`,
// which is also their default.
absl::StatusOr<Ints> NormalizeList(Attributes& attributes, std::string_view name, int count,
                                   int least);

// These return the spatial extents of the output. They fill in `kernel_shape`, `strides`,
// `dilations` and `pads`, and fold `auto_pad` and `output_shape` into the padding.
absl::StatusOr<Shape> SlideWindow(const TensorType& input, Attributes& attributes);
absl::StatusOr<Shape> SlideTransposedWindow(const TensorType& input, Attributes& attributes);

// Like SlideWindow, but also replaces `ceil_mode` by as much padding at the ends as the windows
// cover.
absl::Status FoldCeilModeIntoPads(const TensorType& input, Attributes& attributes);

// The `footprints` and `narrow` hooks, for tiling along the batch, along a pool's channels, or
// along a spatial axis with halos.
Footprints FootprintsOfWindow(const Cut& cut);
void NarrowWindow(const Cut& cut, const Tile& tile, Attributes& attributes);
Footprints FootprintsOfTransposedWindow(const Cut& cut);
void NarrowTransposedWindow(const Cut& cut, const Tile& tile, Attributes& attributes);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_WINDOW_H_
