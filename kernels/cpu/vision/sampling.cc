// The CPU kernels for GridSample and RoiAlign.
#include <algorithm>
#include <cstdint>

#include "memfit/kernels/bounds.h"
#include "memfit/kernels/cpu/vision/kernels.h"
#include "memfit/kernels/cpu/vision/routines.h"

namespace memfit::cpu {
namespace {

// Gives the image and the result dense layouts in `order`, and the other inputs row-major ones.
void WantLayouts(Call& call, const AxisOrder& order) {
  for (std::optional<Operand>& input : std::span(call.inputs).subspan(1))
    input->strides = DenseStrides(input->shape());
  call.inputs[0]->strides = DenseStrides(call.inputs[0]->shape(), order);
  call.outputs[0].strides = DenseStrides(call.outputs[0].shape(), order);
}

// Returns nothing if pixels cannot be counted in floats and in int32, or if there are too many
// taps.
std::optional<GridSampling> SamplingOf(const Call& call) {
  const Operand& image = *call.inputs[0];
  const std::span extents = std::span(image.shape()).subspan(2);
  GridSampling sampling = {.channels = image.shape()[1],
                           .pixels = ElementCount(extents),
                           .points = ElementCount(std::span(call.outputs[0].shape()).subspan(2))};
  for (const int64_t extent : extents)
    sampling.taps *= sampling.axes.emplace_back(call.attributes(), extent).taps;
  if (sampling.taps > GridSampling::kMaxTaps || sampling.pixels > INT32_MAX ||
      2 * std::ranges::max(extents) > reference::kFarthestPixel) {
    return std::nullopt;
  }
  // Whole vectors of channels load much faster than gathered pixels. That repays a copy of the
  // image if each pixel is read often.
  sampling.channels_last =
      sampling.channels >= 8 && (image.strides[1] == 1 || sampling.points >= 2 * sampling.pixels);
  return sampling;
}

}  // namespace

Choice ChooseGridSample(Call& call, const ThreadPoolPtr& pool) {
  std::optional<GridSampling> found = SamplingOf(call);
  if (!found) return std::nullopt;
  const int rank = call.outputs[0].type.rank();
  WantLayouts(call, found->channels_last ? ChannelsLast(rank) : RowMajor(rank));
  const int64_t images = call.outputs[0].shape()[0];
  const int64_t work = call.outputs[0].type.elements() * found->taps;
  return Ready("cpu/grid_sample", [=, sampling = *std::move(found)](const Launch& launch) {
    const int64_t points = sampling.points, channels = sampling.channels;
    pool->Split(images * points, work, [&](int64_t begin, int64_t end) {
      for (int64_t image = begin / points; image * points < end; ++image) {
        const int64_t first = image * points;
        SamplePoints(sampling, AsFloats(launch.inputs[0]) + image * channels * sampling.pixels,
                     AsFloats(launch.inputs[1]) + first * (rank - 2),
                     std::max<int64_t>(begin - first, 0), std::min(end - first, points),
                     AsFloats(launch.outputs[0]) + first * channels);
      }
    });
    return absl::OkStatus();
  });
}

Choice ChooseRoiAlign(Call& call, const ThreadPoolPtr& pool) {
  WantLayouts(call, ChannelsLast(4));
  const Shape& shape = call.inputs[0]->shape();
  const int64_t images = shape[0], channels = shape[1], height = shape[2], width = shape[3];
  const int64_t regions = call.outputs[0].shape()[0];
  const int64_t work = 8 * call.outputs[0].type.elements();  // A bin has a few samples of 4 taps.
  const reference::RoiSettings settings(call.attributes());
  return Ready("cpu/roi_align", [=](const Launch& launch) {
    const auto* const image_of = reinterpret_cast<const int64_t*>(launch.inputs[2]);
    for (int64_t image : std::span(image_of, regions))
      MEMFIT_RETURN_IF_ERROR(NormalizeIndex(image, images));
    pool->Split(regions * settings.rows, work, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const int64_t region = row / settings.rows, image = (image_of[region] + images) % images;
        const float* const roi = AsFloats(launch.inputs[1]) + 4 * region;
        PoolRowOfBins(
            settings, {settings, {roi[0], roi[1], roi[2], roi[3]}, height, width},
            {AsFloats(launch.inputs[0]) + image * height * width * channels, width, channels},
            row % settings.rows, AsFloats(launch.outputs[0]) + row * settings.columns * channels);
      }
    });
    return absl::OkStatus();
  });
}

}  // namespace memfit::cpu
