// The reference kernels for the ops that slide a window over an image: convolutions and pools.
#include <cmath>

#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

class Window {
 public:
  explicit Window(const Attributes& attributes)
      : kernel_(attributes.List("kernel_shape")),
        strides_(attributes.List("strides")),
        dilations_(attributes.List("dilations")),
        pads_(attributes.List("pads")) {}

  // Calls `visit` for each tap (position of the filter) of the window at the output index `place`,
  // with the tap's index in the weights and the image's index under it. That may be out of bounds.
  void ForEachTap(const Index& place,
                  absl::FunctionRef<void(Index& tap, Index& image)> visit) const {
    Walk(place, visit, [&](int i, int64_t at, int64_t tap) {
      return at * strides_[i] + tap * dilations_[i] - pads_[i];
    });
  }

  // The inverse, for ConvTranspose: calls `visit` for each tap, with the place of the window that
  // puts this tap over the index `image`. A coordinate is -1 where the stride allows no such place.
  void ForEachPlace(const Index& image,
                    absl::FunctionRef<void(Index& tap, Index& place)> visit) const {
    Walk(image, visit, [&](int i, int64_t at, int64_t tap) {
      const int64_t distance = at + pads_[i] - tap * dilations_[i];
      return distance % strides_[i] == 0 ? distance / strides_[i] : -1;
    });
  }

  bool IsInside(const Index& index, const Shape& shape, bool with_pads = false) const {
    for (size_t i = 0; i < kernel_.size(); ++i) {
      const int64_t before = with_pads ? pads_[i] : 0,
                    after = with_pads ? pads_[kernel_.size() + i] : 0;
      if (index[2 + i] < -before || index[2 + i] >= shape[2 + i] + after) return false;
    }
    return true;
  }

 private:
  void Walk(const Index& from, absl::FunctionRef<void(Index&, Index&)> visit,
            absl::FunctionRef<int64_t(int, int64_t, int64_t)> coordinate) const {
    ForEachIndex(kernel_, [&](const Index& spatial) {
      Index tap = {}, to = from;
      for (int i = 0; i < kernel_.size(); ++i) {
        tap[2 + i] = spatial[i];
        to[2 + i] = coordinate(i, from[2 + i], spatial[i]);
      }
      visit(tap, to);
    });
  }

  const Ints &kernel_, &strides_, &dilations_, &pads_;
};

// Where a convolution has its optional inputs, each a scalar or a vector along the output channels.
struct ConvInputs {
  static constexpr size_t kNone = SIZE_MAX;

  size_t bias = kNone, scale = kNone, x_zero_point = kNone, w_zero_point = kNone;
};

constexpr ConvInputs kFloatInputs = {.bias = 2, .scale = 3, .w_zero_point = 4};
constexpr ConvInputs kQuantizedInputs = {.x_zero_point = 2, .w_zero_point = 3};

absl::Status Convolve(const Job& job, bool transposed, const ConvInputs& where = kFloatInputs) {
  const Elements x = job.in(0), w = job.in(1), out = job.out();
  const Window window(job.attributes());
  const int64_t inputs = x.shape()[1] / job.Int("group"),
                outputs = out.shape()[1] / job.Int("group");
  ForEachIndex(out.shape(), [&](const Index& index) {
    const auto parameter = [&](size_t input, Real otherwise) {
      return job.has(input) ? job.in(input)[{index[1]}] : otherwise;
    };
    const Real scale = parameter(where.scale, 1), x_zero = parameter(where.x_zero_point, 0),
               w_zero = parameter(where.w_zero_point, 0);
    Real sum = parameter(where.bias, 0);
    const auto add = [&](Index& tap, Index& from) {
      if (!window.IsInside(from, x.shape())) return;
      for (int64_t channel = 0; channel < inputs; ++channel) {
        from[1] = index[1] / outputs * inputs + channel;
        tap[0] = transposed ? from[1] : index[1];
        tap[1] = transposed ? index[1] % outputs : channel;
        sum += (x[from] - x_zero) * ((w[tap] - w_zero) * scale);
      }
    };
    transposed ? window.ForEachPlace(index, add) : window.ForEachTap(index, add);
    out.Set(index, sum);
  });
  return absl::OkStatus();
}

// Returns the position of `index` in the flattened input, for MaxPool's second output. With
// `column_major`, the spatial axes are flattened in reverse order.
int64_t Position(const Index& index, const Shape& shape, bool column_major) {
  int64_t position = index[0] * shape[1] + index[1];
  for (size_t i = 2; i < shape.size(); ++i) {
    const size_t axis = column_major ? shape.size() + 1 - i : i;
    position = position * shape[axis] + index[axis];
  }
  return position;
}

// As in PyTorch, the maximum of a window with a NaN is NaN, and its position is the last NaN's.
absl::Status MaxPool(const Job& job) {
  const Elements x = job.in(0);
  const Window window(job.attributes());
  const bool column_major = job.Int("storage_order") != 0;
  ForEachIndex(job.out().shape(), [&](const Index& index) {
    Real best = -INFINITY;
    int64_t position = -1;
    window.ForEachTap(index, [&](const Index& /*tap*/, const Index& from) {
      if (!window.IsInside(from, x.shape())) return;
      if (position >= 0 && !(x[from] > best) && !std::isnan(x[from])) return;
      best = x[from];
      position = Position(from, x.shape(), column_major);
    });
    job.out().Set(index, best);
    if (job.call.outputs.size() > 1) job.out(1).Set(index, position);
  });
  return absl::OkStatus();
}

absl::Status AveragePool(const Job& job) {
  const Elements x = job.in(0);
  const Window window(job.attributes());
  const bool with_pads = job.Int("count_include_pad") != 0;
  ForEachIndex(job.out().shape(), [&](const Index& index) {
    Real sum = 0, count = 0;
    window.ForEachTap(index, [&](const Index& /*tap*/, const Index& from) {
      count += window.IsInside(from, x.shape(), with_pads);
      if (window.IsInside(from, x.shape())) sum += x[from];
    });
    job.out().Set(index, count == 0 ? 0 : sum / count);
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Entry> WindowKernels() {
  return {{"AveragePool", AveragePool},
          {"Conv", [](const Job& job) { return Convolve(job, false); }},
          {"ConvTranspose", [](const Job& job) { return Convolve(job, true); }},
          {"MaxPool", MaxPool},
          {"MixedConv", [](const Job& job) { return Convolve(job, false); }},
          {"MixedConvTranspose", [](const Job& job) { return Convolve(job, true); }},
          {"QuantizedConv", [](const Job& job) { return Convolve(job, false, kQuantizedInputs); }}};
}

}  // namespace memfit::reference
