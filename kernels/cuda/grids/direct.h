// The kernels (see grid.h) in which each thread computes one output element on its own: pools, and
// the convolutions and matrix products that go neither to a library nor to gemm.h.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_DIRECT_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_DIRECT_H_

#include "memfit/kernels/cuda/grids/map.h"

namespace memfit::cuda {

// A window that slides over three spatial axes. An image with fewer has leading axes of one
// element. A tap is one position of the filter.
struct Window {
  struct Axis {
    Divisor outputs;
    int inputs = 1, taps = 1, stride = 1, dilation = 1, before = 0, after = 0;
    int64_t input_stride = 0;
  };
  struct Point {
    int64_t image = 0, channel = 0;
    int spatial[3] = {};
  };

  // Returns the coordinates of the output element at `position`, in channels-last or row-major
  // order.
  MEMFIT_DEVICE Point Locate(int64_t position) const {
    Point point;
    if (channels_last) point.channel = channels.DivMod(position);
    MEMFIT_UNROLL
    for (int i = 2; i >= 0; --i) point.spatial[i] = axes[i].outputs.DivMod(position);
    if (!channels_last) point.channel = channels.DivMod(position);
    point.image = position;
    return point;
  }

  // Returns the input coordinate under `tap` of an output's window. It may be out of bounds.
  MEMFIT_DEVICE int InputCoordinate(const Axis& axis, int output, int tap) const {
    if (!transposed) return output * axis.stride + tap * axis.dilation - axis.before;
    const int distance = output + axis.before - tap * axis.dilation;
    return distance % axis.stride == 0 ? distance / axis.stride : -1;
  }

  // Calls `visit` for each tap inside the image, with its coordinates and its offset in channel 0.
  template <typename Visit>
  MEMFIT_DEVICE void ForEachTap(const Point& point, Visit visit) const {
    MEMFIT_NO_UNROLL
    for (int i = 0; i < axes[0].taps; ++i) {
      const int z = InputCoordinate(axes[0], point.spatial[0], i);
      if (z < 0 || z >= axes[0].inputs) continue;
      MEMFIT_NO_UNROLL
      for (int j = 0; j < axes[1].taps; ++j) {
        const int y = InputCoordinate(axes[1], point.spatial[1], j);
        if (y < 0 || y >= axes[1].inputs) continue;
        const int64_t row =
            point.image * image_stride + z * axes[0].input_stride + y * axes[1].input_stride;
        MEMFIT_NO_UNROLL
        for (int k = 0; k < axes[2].taps; ++k) {
          const int x = InputCoordinate(axes[2], point.spatial[2], k);
          if (x >= 0 && x < axes[2].inputs) visit(i, j, k, row + x * axes[2].input_stride);
        }
      }
    }
  }

  // The fast path for a square window of 2, 3 or 5 taps a side; it returns false for any other.
  // Calls `visit` for each tap with its row, its column, whether it is inside the image, and its
  // element of `channel`. The loops are unrolled, so that no load waits for the one before it.
  template <typename Real, typename Visit>
  MEMFIT_DEVICE bool ForSquare(const Point& point, const Real* channel, Visit visit) const {
    const Axis &down = axes[1], &across = axes[2];
    const int top = point.spatial[1] * down.stride - down.before,
              left = point.spatial[2] * across.stride - across.before;
    const Real* const corner =
        channel + point.image * image_stride + top * down.input_stride + left * across.input_stride;
    const auto unrolled = [&]<int kTaps>() {
      Unrolled<kTaps * kTaps>([&](int tap) {
        const int y = tap / kTaps * down.dilation, x = tap % kTaps * across.dilation;
        const bool inside = static_cast<unsigned>(top + y) < down.inputs &&
                            static_cast<unsigned>(left + x) < across.inputs;
        visit(tap / kTaps, tap % kTaps, inside,
              inside ? static_cast<float>(corner[y * down.input_stride + x * across.input_stride])
                     : 0);
      });
      return true;
    };
    return (square == 3 && unrolled.template operator()<3>()) ||
           (square == 2 && unrolled.template operator()<2>()) ||
           (square == 5 && unrolled.template operator()<5>());
  }

  DType dtype = DType::kFloat32;
  int square = 0;  // The taps a side of a square 2-D window that is not transposed, or else 0.
  bool channels_last = false;
  bool transposed = false;
  Divisor channels;  // The number of output channels.
  int64_t image_stride = 0, channel_stride = 0;
  Axis axes[3];
};

// MaxPool and AveragePool. Addresses: the output and the input.
struct Pooling {
  static constexpr int kAddresses = 2;

  MEMFIT_DEVICE void operator()(Addresses at, int64_t position) const {
    const Window::Point point = window.Locate(position);
    float result = averages ? 0 : -INFINITY;
    int64_t seen = 0;
    const auto take = [&](int, int, bool inside, float x) {
      result = averages ? result + x : inside && (x > result || x != x) ? x : result;
      seen += inside;
    };
    WithReals(window.dtype, at[1], [&](const auto* input) {
      input += point.channel * window.channel_stride;
      if (window.ForSquare(point, input, take)) return;
      window.ForEachTap(point, [&](int, int j, int k, int64_t offset) {
        take(j, k, true, static_cast<float>(input[offset]));
      });
    });
    if (counts_pads) seen = TapsWithinPads(point);
    StoreReal(window.dtype, at[0], to(position), averages && seen > 0 ? result / seen : result);
  }

  // Counts the taps within the padded image, for count_include_pad. A window starts within it, but
  // with ceil_mode may end beyond it.
  MEMFIT_DEVICE int64_t TapsWithinPads(const Window::Point& point) const {
    int64_t product = 1;
    MEMFIT_UNROLL
    for (int i = 0; i < 3; ++i) {
      const Window::Axis& axis = window.axes[i];
      int taps = axis.taps;
      while (taps > 0 &&
             window.InputCoordinate(axis, point.spatial[i], taps - 1) >= axis.inputs + axis.after)
        --taps;
      product *= taps;
    }
    return product;
  }

  int64_t count = 0;
  bool averages = false;
  bool counts_pads = false;
  Window window;
  View to;
};

// Conv and ConvTranspose with an epilogue. Addresses: the input and the weights, then the
// formula's.
struct Convolve {
  static constexpr int kAddresses = 2 + Formula::kAddresses;

  MEMFIT_DEVICE void operator()(Addresses at, int64_t position) const {
    const Window::Point point = window.Locate(position);
    int64_t group = point.channel;
    const int64_t member = group_outputs.DivMod(group);
    float sum = 0;
    WithReals(window.dtype, at[0], [&]<typename Real>(const Real* input) {
      input += group * group_inputs * window.channel_stride;
      const Real* const filter =
          &ElementAt<Real>(at[1], group * group_stride + member * output_stride);
      const auto add = [&](int j, int k, bool inside, float x) {
        const auto weight = static_cast<float>(filter[j * tap_strides[1] + k * tap_strides[2]]);
        sum = inside ? sum + x * weight : sum;
      };
      if (group_inputs == 1 && window.ForSquare(point, input, add)) return;
      window.ForEachTap(point, [&](int i, int j, int k, int64_t offset) {
        const int64_t tap = i * tap_strides[0] + j * tap_strides[1] + k * tap_strides[2];
        MEMFIT_NO_UNROLL
        for (int64_t c = 0; c < group_inputs; ++c) {
          sum += static_cast<float>(input[offset + c * window.channel_stride]) *
                 static_cast<float>(filter[tap + c * input_stride]);
        }
      });
    });
    formula.Finish(at + 2, position, 1, Lanes<float, 1>{sum});
  }

  int64_t count = 0;
  Window window;
  Divisor group_outputs;
  int64_t group_inputs = 0;
  // The weights' strides.
  int64_t group_stride = 0, output_stride = 0, input_stride = 0, tap_strides[3] = {};
  Formula formula;
};

// A naive matrix product. Addresses: the output, and the left and right matrices.
struct Multiply {
  static constexpr int kAddresses = 3;

  MEMFIT_DEVICE void operator()(Addresses at, int64_t position) const {
    const int64_t row = left(position), column = right(position);
    float sum = 0;
    for (int64_t k = 0; k < inner; ++k) {
      sum += LoadReal(dtype, at[1], row + k * left_stride) *
             LoadReal(dtype, at[2], column + k * right_stride);
    }
    StoreReal(dtype, at[0], to(position), alpha * sum);
  }

  int64_t count = 0;
  DType dtype = DType::kFloat32;
  float alpha = 1;
  int64_t inner = 0, left_stride = 0, right_stride = 0;
  View to, left, right;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_DIRECT_H_
