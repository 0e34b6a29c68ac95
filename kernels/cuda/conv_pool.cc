// Chooses the CUDA kernels (see kernels.h) for pooling and convolution. Convolutions go to cuDNN,
// except for depthwise ones and any that cuDNN cannot take (grids/direct.h), and small float32 ones
// (tiled_gemm.h). Our own kernels apply the bias and the activation without a further launch.
#include <algorithm>
#include <cstring>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cuda/formula.h"
#include "memfit/kernels/cuda/kernels.h"
#include "memfit/kernels/cuda/tiled_gemm.h"
#include "memfit/kernels/recipe.h"

namespace memfit::cuda {
namespace {

constexpr int64_t kMaxCoordinate = int64_t{1} << 29;
constexpr int64_t kMaxLibraryElements = (int64_t{1} << 31) - 1;
constexpr int64_t kTableBytes = int64_t{16} << 10;
constexpr int64_t kMaxWorkspace = int64_t{32} << 20;

AxisOrder ImageOrder(int rank, bool channels_last) {
  return channels_last ? ChannelsLast(rank) : RowMajor(rank);
}

// Returns the geometry of the call's sliding window, or nullopt if it has more than three spatial
// axes or a coordinate might not fit an int.
std::optional<Window> WindowOf(const Call& call, bool channels_last, bool transposed) {
  const Operand &input = *call.inputs[0], &output = call.outputs[0];
  const int spatial = input.type.rank() - 2;
  if (spatial > 3) return std::nullopt;
  Window window{.dtype = input.type.dtype,
                .channels_last = channels_last,
                .transposed = transposed,
                .channels = Divisor::Of(output.shape()[1]),
                .image_stride = input.strides[0],
                .channel_stride = input.strides[1]};
  for (int i = 0; i < spatial; ++i) {
    const auto setting = [&](std::string_view name) { return call.attributes().List(name)[i]; };
    const int64_t inputs = input.shape()[2 + i], outputs = output.shape()[2 + i],
                  taps = setting("kernel_shape"), stride = setting("strides"),
                  dilation = setting("dilations"), before = setting("pads"),
                  after = call.attributes().List("pads")[spatial + i];
    if (std::max({1.0 * inputs, 1.0 * outputs * stride, 1.0 * taps * dilation,
                  std::abs(1.0 * before), std::abs(1.0 * after)}) > kMaxCoordinate) {
      return std::nullopt;
    }
    window.axes[3 - spatial + i] = {Divisor::Of(outputs), int(inputs),         int(taps),
                                    int(stride),          int(dilation),       int(before),
                                    int(after),           input.strides[2 + i]};
  }
  if (spatial <= 2 && !window.transposed && window.axes[1].taps == window.axes[2].taps)
    window.square = window.axes[1].taps;
  return window;
}

Head HeadOf(const Call& call) {
  if (!Has(call, 2)) return {};
  Head head{.addend = 2, .addend_strides = Strides(call.outputs[0].type.rank(), 0)};
  head.addend_strides[1] = call.inputs[2]->strides[0];
  return head;
}

// The launch of our direct convolution, with the epilogue fused. `weights` are the filters'
// strides. The call must compile.
GpuLaunch Direct(const Call& call, const Window& window, const Strides& weights) {
  const TensorType& output = call.outputs[0].type;
  CompiledFormula finish =
      *Compile(call, ImageOrder(output.rank(), window.channels_last), HeadOf(call));
  const int64_t groups = call.attributes().Int("group");
  Convolve grid{.count = output.elements(),
                .window = window,
                .group_outputs = Divisor::Of(output.shape[1] / groups),
                .group_inputs = call.inputs[0]->shape()[1] / groups,
                .group_stride = call.inputs[1]->shape()[0] / groups * weights[0],
                .output_stride = weights[window.transposed ? 1 : 0],
                .input_stride = weights[window.transposed ? 0 : 1],
                .formula = finish.formula};
  std::copy_backward(weights.begin() + 2, weights.end(), std::end(grid.tap_strides));
  finish.slots.insert(finish.slots.begin(), {InputSlot(0), InputSlot(1)});
  return {grid, finish.slots};
}

// Fills in the shapes of the cuDNN convolution `result`, for an input of shape `read` with `pads`
// on both sides. Returns nullopt if that does not give the output's shape, or a tensor is too large
// for cuDNN.
std::optional<Convolution> ForLibrary(const Call& call, Convolution result, const Shape& read,
                                      const Ints& pads) {
  const Shape &written = call.outputs[0].shape(), &w = call.inputs[1]->shape();
  const Shape &x = result.backward ? written : read, &y = result.backward ? read : written;
  if (std::max({ElementCount(x), ElementCount(w), ElementCount(y)}) > kMaxLibraryElements)
    return std::nullopt;
  const int spatial = x.size() - 2, added = spatial == 1;  // cuDNN has no one-dimensional kind.
  result.rank = x.size() + added;
  result.groups = call.attributes().Int("group");
  result.x = result.w = result.y = {1, 1, 1, 1, 1};
  result.strides = result.dilations = {1, 1, 1};
  for (int axis = 0; axis < x.size(); ++axis) {
    const int at = axis < 2 ? axis : axis + added;
    result.x[at] = x[axis];
    result.w[at] = w[axis];
    result.y[at] = y[axis];
  }
  for (int i = 0; i < spatial; ++i) {
    const int64_t stride = call.attributes().List("strides")[i],
                  dilation = call.attributes().List("dilations")[i];
    const int64_t slack = x[2 + i] + 2 * pads[i] - (w[2 + i] - 1) * dilation - 1;
    if (pads[i] < 0 || slack < 0 || slack / stride + 1 != y[2 + i]) return std::nullopt;
    result.pads[i + added] = pads[i];
    result.strides[i + added] = stride;
    result.dilations[i + added] = dilation;
  }
  return result;
}

// Estimates, without a GPU, how much workspace cuDNN could use. Winograd's transformed filters are
// up to four times the size of the plain ones, and are not worth more memory than the images take.
// The implicit GEMM keeps a table of offsets, and the tensor cores want channels in multiples of
// eight.
int64_t UsefulWorkspace(const Call& call, const Convolution& kind) {
  const int64_t read = call.inputs[0]->type.bytes(), written = call.outputs[0].type.bytes();
  int64_t bytes =
      std::min(4 * call.inputs[1]->type.bytes(), read + written) + written / 4 + kTableBytes;
  for (const TensorType& image : {call.inputs[0]->type, call.outputs[0].type}) {
    const int64_t channels = image.shape[1];
    if (kind.channels_last && channels % 8 != 0)
      bytes += image.bytes() / channels * AlignUp(channels, 8);
  }
  return std::min(bytes, kMaxWorkspace);
}

// Adds the cuDNN launch and its epilogue to `step`, or returns false if cuDNN cannot be used. cuDNN
// pads both sides of an axis equally, so for other pads the input is first padded into a workspace.
bool AddLibrary(const Call& call, const Convolution& kind, GpuStep& step) {
  const Operand& input = *call.inputs[0];
  const Ints& pads = call.attributes().List("pads");
  std::optional<Convolution> convolution = ForLibrary(call, kind, input.shape(), pads);
  Slot source = InputSlot(0);
  int64_t room = call.workspace_limit;
  if (!convolution && !kind.backward) {
    const int rank = input.type.rank();
    Operand padded = input;
    Ints all(2 * rank, 0);
    for (int i = 2; i < rank; ++i) {
      all[i] = pads[i - 2];
      all[rank + i] = pads[rank + i - 4];
      padded.type.shape[i] += all[i] + all[rank + i];
    }
    if (!CheckLimits(padded.type).ok() || padded.type.bytes() > room) return false;
    padded.strides = DenseStrides(padded.shape(), ImageOrder(rank, kind.channels_last));
    convolution = ForLibrary(call, kind, padded.shape(), Ints(rank, 0));
    if (!convolution) return false;
    AddPadding(input, all, {}, padded, source = WorkspaceSlot(0), step.launches);
    step.workspaces.push_back({padded.type.bytes(), kAlignment});
    room -= padded.type.bytes();
  }
  if (!convolution) return false;
  convolution->workspace_bytes = ClampWorkspace(UsefulWorkspace(call, kind), room);
  step.launches.push_back(
      {*convolution,
       {OutputSlot(), source, InputSlot(1), AddWorkspace(convolution->workspace_bytes, step)}});
  AddEpilogue(call, HeadOf(call), step.launches);
  return true;
}

// Arranges for constant filters to be repacked as channels-last once, on the host, instead of being
// copied in every run.
void PackChannelsLast(const TensorType& weights, KernelChoice& choice) {
  choice.packed = {1, "cuda/channels-last", weights.bytes()};
  auto recipe = std::make_shared<KernelRecipe>(*choice.recipe);
  recipe->pack = [weights](const Literal& plain, std::byte* packed) {
    const View from =
        ViewOf(weights.shape, DenseStrides(weights.shape), ChannelsLast(weights.rank()));
    const int64_t count = weights.elements(), width = ByteWidth(weights.dtype);
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(packed + i * width, plain.data() + from(i) * width, width);
    }
    return absl::OkStatus();
  };
  choice.recipe = std::move(recipe);
}

}  // namespace

Choice ChoosePooling(Call& call, const Settings& /*settings*/, bool averages) {
  const Operand &input = *call.inputs[0], &output = call.outputs[0];
  const bool channels_last = input.shape()[1] > 1 && input.strides[1] == 1;
  const std::optional<Window> window = WindowOf(call, channels_last, /*transposed=*/false);
  if (!window || call.outputs.size() > 1) return std::nullopt;
  const AxisOrder order = ImageOrder(output.type.rank(), channels_last);
  LayOutput(call, order);
  const Pooling grid{output.type.elements(), averages,
                     averages && call.attributes().Int("count_include_pad") != 0, *window,
                     ViewOf(output.shape(), output.strides, order)};
  return ChoiceOf({.name = "cuda/pool", .launches = {{grid, {OutputSlot(), InputSlot(0)}}}}, call);
}

Choice ChooseConvolution(Call& call, const Settings& settings, bool transposed) {
  Operand &input = *call.inputs[0], &weights = *call.inputs[1], &output = call.outputs[0];
  // The tensor cores want channels innermost, and cuDNN's plain float32 kernels do not.
  const Convolution kind{.precision = PrecisionOf(call, settings),
                         .backward = transposed,
                         .channels_last = PrecisionOf(call, settings) != Precision::kFloat32};
  const AxisOrder order = ImageOrder(input.type.rank(), kind.channels_last);
  const int64_t groups = call.attributes().Int("group");
  const bool own = (groups > 1 && groups == input.shape()[1]) || input.type.elements() == 0;
  LayOutput(call, order);
  const Strides filters = own ? weights.strides : DenseStrides(weights.shape(), order);
  const bool packs = weights.constant && IsRowMajor(weights.shape(), weights.strides) &&
                     !SameStrides(weights.shape(), weights.strides, filters);
  if (!packs) weights.strides = filters;
  if (!own) input.strides = DenseStrides(input.shape(), order);
  const std::optional<Window> window = WindowOf(call, kind.channels_last, transposed);
  if (!window || !Compile(call, order, HeadOf(call))) return std::nullopt;
  if (!own && input.type.rank() <= 4) {
    const Window row_major = *WindowOf(call, /*channels_last=*/false, transposed);
    if (auto tiles = ConvolutionInTiles(call, row_major, HeadOf(call), settings))
      return ChoiceOf(*std::move(tiles), call);
  }
  if (!own) output.strides = DenseStrides(output.shape(), order);
  const Operand& per_filter = kind.backward ? input : output;
  GpuStep step{.name = "cudnn/convolution",
               .fallback = {Direct(call, *window, filters)},
               .operations = 2.0 * per_filter.type.elements() *
                             ElementCount(std::span(weights.shape()).subspan(1))};
  if (own || !AddLibrary(call, kind, step)) {
    step.name = "cuda/convolution";
    step.launches.swap(step.fallback);
  }
  KernelChoice choice = ChoiceOf(std::move(step), call);
  if (packs) PackChannelsLast(weights.type, choice);
  return choice;
}

}  // namespace memfit::cuda
