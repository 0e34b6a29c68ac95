// Chooses the CPU kernel for Conv and ConvTranspose, and for their Mixed and Quantized forms. The
// direct kernel is an implicit GEMM: each output pixel is a row of A. Floats are read in place from
// the input, so they need no im2col buffer. Depthwise convolutions, Winograd and oneDNN take the
// cases that suit them.
#include <algorithm>
#include <functional>
#include <limits>
#include <ranges>

#include "memfit/kernels/cpu/conv/winograd.h"
#include "memfit/kernels/cpu/gemm/gemm.h"
#include "memfit/kernels/cpu/gemm/integer_gemm.h"

namespace memfit::cpu {
namespace {

// An input of up to this many channels, such as an image's colours, is read in any layout.
constexpr int64_t kFewChannels = 4;
constexpr int64_t kMaxPhases = 4096;

// The depthwise kernel sums in float32, which is exact for this many products of 8-bit integers.
constexpr int64_t kMaxExactTaps = 256;

// Whether a Conv applies its filters to unpadded frames of one signal, as a Fourier transform that
// is written as a convolution does. A frame is then a contiguous row of A, however long it is.
bool IsFilterBank(const Call& call) {
  const Attributes& attributes = call.attributes();
  const Ints& kernel = attributes.List("kernel_shape");
  return call.inputs[0]->shape()[1] == 1 && call.inputs[1]->type.dtype == DType::kFloat32 &&
         kernel.size() <= 2 && ElementCount(kernel) == kernel.back() &&
         attributes.List("dilations").back() == 1 &&
         std::ranges::all_of(attributes.List("pads"), std::logical_not());
}

// Whether memfit's own kernels handle the call. The others go to oneDNN.
bool HasOwnKernel(const Call& call, bool transposed) {
  const Ints& strides = call.attributes().List("strides");
  return call.inputs[1]->constant &&
         (Window::Supports(call) || (!transposed && IsFilterBank(call))) &&
         (!transposed || ElementCount(strides) <= kMaxPhases);
}

// Runs a ConvTranspose as one GEMM for each phase. A phase is the set of output pixels with the
// same coordinates modulo the strides, which all use the same taps of the filter.
class TransposedConvolution {
 public:
  TransposedConvolution(const Call& call, const Panels& panels, const ThreadPoolPtr& pool) {
    const Window whole(call);
    const int rank = call.outputs[0].type.rank();
    for (int64_t y = 0; y < std::min(whole.y.stride, whole.y.outputs); ++y) {
      for (int64_t x = 0; x < std::min(whole.x.stride, whole.x.outputs); ++x) {
        Window window = whole;
        window.y = whole.y.Phase(y);
        window.x = whole.x.Phase(x);
        StridedSlice slice{call.outputs[0].shape(), Shape(rank, 0), Shape(rank, 1)};
        const auto cut = [&](int axis, int64_t count, int64_t start, int64_t step) {
          slice.shape[axis] = count;
          slice.starts[axis] = start;
          slice.steps[axis] = step;
        };
        if (rank == 4) cut(2, window.y.outputs, y, whole.y.stride);
        cut(rank - 1, window.x.outputs, x, whole.x.stride);
        phases_.emplace_back(Gemm::Lhs{window, call.inputs[0]->strides[1]}, panels, std::nullopt,
                             WeightWidener::For(call, panels),
                             Epilogue(call, 1, Epilogue::Start::kFromBias, &slice), pool);
      }
    }
  }

  void Run(const Launch& launch) const {
    for (const Gemm& phase : phases_) phase.Run(launch);
  }

  double time() const {
    double total = 0;
    for (const Gemm& phase : phases_) total += phase.time();
    return total;
  }

  int64_t workspace_bytes() const {
    return std::ranges::max(phases_ | std::views::transform(&Gemm::workspace_bytes));
  }

  std::vector<int> overwritable() const { return phases_[0].overwritable(); }

 private:
  std::vector<Gemm> phases_;
};

KernelChoice Transposed(const Call& call, const ThreadPoolPtr& pool) {
  const Shape& weights = call.inputs[1]->shape();
  const int64_t groups = call.attributes().Int("group"), channels = weights[0] / groups;
  const int64_t taps = ElementCount(call.attributes().List("kernel_shape")), columns = weights[1];
  const Panels panels(groups, taps, channels, columns, WeightWidener::FormatFor(call));
  KernelChoice choice =
      ChoiceFromCostedRunner("cpu/conv_transpose", TransposedConvolution(call, panels, pool));
  panels.Pack(1, {channels * columns * taps, 1, columns * taps, taps}, pool, choice);
  return choice;
}

Panels ForwardPanels(const Call& call, const WeightFormat& format) {
  const Shape& weights = call.inputs[1]->shape();
  const int64_t groups = call.attributes().Int("group");
  return {groups, ElementCount(call.attributes().List("kernel_shape")), weights[1],
          weights[0] / groups, format};
}

void PackForward(const Panels& panels, const ThreadPoolPtr& pool, KernelChoice& choice) {
  panels.Pack(1, {panels.columns() * panels.depth(), 1, panels.taps(), panels.depth()}, pool,
              choice);
}

KernelChoice Forward(const Call& call, const ThreadPoolPtr& pool) {
  Panels panels = ForwardPanels(call, WeightWidener::FormatFor(call));
  const bool suits_winograd = IsWinogradEligible(call, panels);
  if (suits_winograd) panels.EnableFilterStats();
  Gemm direct({Window(call), call.inputs[0]->strides[1]}, panels, std::nullopt,
              WeightWidener::For(call, panels), Epilogue(call, 1, Epilogue::Start::kFromBias),
              pool);
  Choice quicker = suits_winograd ? ChooseWinograd(call, direct, pool) : std::nullopt;
  KernelChoice choice =
      quicker ? *std::move(quicker) : ChoiceFromCostedRunner("cpu/conv", std::move(direct));
  PackForward(panels, pool, choice);
  return choice;
}

// The taps of a frame become the channels of a window with one tap.
KernelChoice FilterBank(const Call& call, const ThreadPoolPtr& pool) {
  Window window(call);
  const Panels panels(1, 1, window.x.taps, call.inputs[1]->shape()[0]);
  window.x.taps = window.x.weights = 1;
  KernelChoice choice =
      ChoiceFromCostedRunner("cpu/conv", Gemm({window, 1}, panels, std::nullopt, std::nullopt,
                                              Epilogue(call, 1, Epilogue::Start::kFromBias), pool));
  PackForward(panels, pool, choice);
  return choice;
}

bool IsDepthwise(const Call& call) {
  const int64_t channels = call.inputs[0]->shape()[1];
  const Shape& weights = call.inputs[1]->shape();
  return channels > 1 && weights[1] == 1 && weights[0] == channels;
}

// Sets the layouts of the output and of all inputs but the first.
void SetLayouts(Call& call) {
  WantChannelsLast(call.outputs[0], true);
  call.inputs[1]->strides = DenseStrides(call.inputs[1]->shape());
  WantDenseParameters(call);
}

}  // namespace

bool CanFuseIntoConvolution(const Call& call) {
  return HasOwnKernel(call, /*transposed=*/false) && CanFuseEpilogue(call);
}

bool CanFuseIntoTransposedConvolution(const Call& call) {
  return HasOwnKernel(call, /*transposed=*/true) && CanFuseEpilogue(call);
}

Choice ChooseConvolution(Call& call, const ThreadPoolPtr& pool, bool transposed) {
  if (!HasOwnKernel(call, transposed)) {
    const bool narrow = call.inputs[1]->type.dtype != DType::kFloat32;
    return narrow ? std::nullopt : ChooseOneDnnConvolution(call, pool, transposed);
  }
  Operand& input = *call.inputs[0];
  const bool depthwise = !transposed && IsDepthwise(call);
  if (depthwise || input.shape()[1] > kFewChannels) WantChannelsLast(input, false);
  SetLayouts(call);
  if (depthwise) return ChooseDepthwise(call, pool);
  if (transposed) return Transposed(call, pool);
  if (!IsFilterBank(call)) return Forward(call, pool);
  if (input.strides.back() != 1) input.strides = DenseStrides(input.shape());
  return FilterBank(call, pool);
}

Choice ChooseQuantizedConvolution(Call& call, const ThreadPoolPtr& pool) {
  WantChannelsLast(*call.inputs[0], false);
  SetLayouts(call);
  const Panels panels =
      ForwardPanels(call, WeightFormat::ForIntegerGemm(call.inputs[1]->type.dtype));
  if (IsDepthwise(call) && HasOwnKernel(call, false) && panels.taps() <= kMaxExactTaps)
    return ChooseDepthwise(call, pool);
  std::optional<UnpackedRhs> unpacked;
  if (!call.inputs[1]->constant) {
    unpacked.emplace();
    unpacked->run = std::numeric_limits<int64_t>::max();
    unpacked->row_stride = panels.taps();
    unpacked->column_stride = panels.depth();
  }
  KernelChoice choice = ChoiceFromCostedRunner(
      "cpu/conv_int8",
      IntegerGemm(call, RowPacker(call, panels.channels()), panels, unpacked, 1, pool));
  if (!unpacked) PackForward(panels, pool, choice);
  return choice;
}

}  // namespace memfit::cpu
