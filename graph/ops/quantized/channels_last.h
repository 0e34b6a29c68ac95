// Reads `channels_last`, the attribute by which ONNX Runtime's quantised ops take NHWC images.
#ifndef MEMFIT_GRAPH_OPS_QUANTIZED_CHANNELS_LAST_H_
#define MEMFIT_GRAPH_OPS_QUANTIZED_CHANNELS_LAST_H_

#include "memfit/graph/ops/inference.h"

namespace memfit {

// The permutations that make an image NCHW, and that give the result the image's order.
struct ImageOrder {
  Ints before, after;
};

// Removes `channels_last`, if it is there, from `attributes`.
inline absl::StatusOr<ImageOrder> TakeImageOrder(const TensorType& image, Attributes& attributes) {
  const bool last = attributes.Has("channels_last") && attributes.Int("channels_last") != 0;
  attributes.Erase("channels_last");
  const int rank = image.rank();
  if (!last) return ImageOrder{AxisRange(0, rank), AxisRange(0, rank)};
  MEMFIT_RETURN_IF_ERROR(CheckRank(image, 3));
  return ImageOrder{ConcatShapes({{0, rank - 1}, AxisRange(1, rank - 1)}),
                    ConcatShapes({{0}, AxisRange(2, rank), {1}})};
}

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_QUANTIZED_CHANNELS_LAST_H_
