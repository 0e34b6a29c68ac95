// The CPU kernels for depthwise convolution, MaxPool and AveragePool on channels-last tensors. They
// compute one line of the output at a time, with the inner loops of simd/depthwise.h. Those work in
// float32, so 8-bit inputs are converted as they are read, and narrow filters once in each launch.
#include "memfit/kernels/cpu/simd/depthwise.h"

#include <algorithm>
#include <type_traits>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/window.h"
#include "memfit/kernels/cpu/elementwise/epilogue.h"
#include "memfit/kernels/cpu/elementwise/integer_epilogue.h"
#include "memfit/kernels/cpu/gemm/panels.h"
#include "memfit/kernels/cpu/gemm/weight_widener.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kMaxPasses = 32 * 32;
// Output elements per piece: few enough that the epilogue finds them in L1.
constexpr int64_t kPieceElements = 4096;

// Counts the taps of an output's window whose input position is in [begin, end).
int64_t TapsWithin(const WindowAxis& axis, int64_t output, int64_t begin, int64_t end) {
  int64_t count = 0;
  for (int64_t tap = 0; tap < axis.taps; ++tap)
    count += axis.At(output, tap) >= begin && axis.At(output, tap) < end;
  return count;
}

// Counts the consecutive outputs, from `first` on, that have the same taps inside the input.
int64_t OutputsWithSameTaps(const WindowAxis& axis, int64_t first) {
  int64_t count = axis.outputs - first;
  for (int64_t tap = 0; tap < axis.taps; ++tap) {
    const int64_t at = axis.At(first, tap), edge = at < 0 ? 0 : axis.inputs;
    if (at < edge) count = std::min(count, CeilDiv(edge - at, axis.stride));
  }
  return count;
}

// An input of 8-bit integers takes an IntegerEpilogue, and a float32 one an Epilogue.
template <typename EpilogueType>
class ChannelwiseKernel {
 public:
  ChannelwiseKernel(const Call& call, WindowOp op, EpilogueType epilogue,
                    const std::optional<WeightWidener>& widener, ThreadPoolPtr pool)
      : op_(op),
        window_(call),
        channels_(call.outputs[0].shape()[1]),
        is_signed_(IsSigned(call.inputs[0]->type.dtype)),
        epilogue_(std::move(epilogue)),
        widener_(widener),
        pool_(std::move(pool)) {
    const WindowAxis& x = window_.x;
    routine_ = x.dilation == 1 ? FindStripRoutine(op, x.taps, x.stride, kBytes) : nullptr;
    if (routine_ != nullptr) {
      pass_taps_ = x.taps;
      pass_stride_ = x.stride;
    } else {
      routine_ = FindStripRoutine(op, 1, 1, kBytes);
    }
    spacing_ = x.stride / pass_stride_;
    if (op == WindowOp::kMean && call.attributes().Int("count_include_pad") != 0) {
      const Ints& pads = call.attributes().List("pads");
      counted_pads_ = {pads.size() == 4 ? pads[2] : 0, pads.back()};
    }
    CutLine();
    if (widener_)
      filter_floats_ = AlignUp(window_.y.taps * x.taps * channels_, kMaxLanes) + kMaxLanes;
    if (kBytes) {
      sum_floats_ =
          AlignUp(std::ranges::max(pieces_, {}, &Piece::pixels).pixels * channels_, kMaxLanes);
    }
    split_ =
        BestWorkSplit(pool_->threads(), window_.images * window_.y.outputs, piece_count_,
                      [&](int64_t lines, int64_t pieces, int) { return TimeOf(lines, pieces); });
  }

  void Run(const Launch& launch) const {
    pool_->Run(split_.parts(), [&](int part) {
      const auto [line_begin, line_end, piece_begin, piece_end] = split_.ShardOf(part);
      const StripJob job = StartJob(launch, part);
      for (int64_t line = line_begin; line < line_end; ++line)
        RunLine(launch, job, line, piece_begin, piece_end);
    });
  }

  double time() const { return split_.time; }
  int64_t workspace_bytes() const {
    return split_.parts() * (filter_floats_ + sum_floats_) * kFloatBytes;
  }
  std::vector<int> overwritable() const { return epilogue_.Overwritable(kBytes); }

 private:
  static constexpr bool kBytes = std::is_same_v<EpilogueType, IntegerEpilogue>;
  static constexpr int64_t kWidth = kBytes ? 1 : kFloatBytes;

  // Consecutive strips of a line that overlap the padding in the same way, and that one call of the
  // routine computes. A run of equal pieces is stored once, so that the table of pieces grows with
  // the taps and not with the length of the line.
  struct Piece {
    int64_t first = 0, pixels = 0;
    // The entry stands for the line's pieces [number, number + repeats).
    int64_t number = 0, repeats = 1;
    // RowPass::inside for each pass over one row of the window.
    absl::InlinedVector<uint32_t, 4> inside;
  };

  Piece StripAt(int64_t first) const {
    const WindowAxis& x = window_.x;
    Piece strip{first, std::min(kStripPixels, x.outputs - first)};
    for (int64_t tap = 0; tap < x.taps; tap += pass_taps_) {
      uint32_t& inside = strip.inside.emplace_back(0);
      for (int64_t at = 0; at < (strip.pixels - 1) * pass_stride_ + pass_taps_; ++at)
        inside |= uint32_t{x.IsInside(x.At(first, tap) + at * spacing_)} << at;
    }
    return strip;
  }

  // Divides a line of the output into pieces. All lines share the result.
  void CutLine() {
    const WindowAxis& x = window_.x;
    const int64_t longest = std::max<int64_t>(kPieceElements / channels_ / kStripPixels, 1);
    for (int64_t first = 0; first < x.outputs;) {
      Piece& piece = pieces_.emplace_back(StripAt(first));
      if (const int64_t strips = OutputsWithSameTaps(x, first) / kStripPixels; strips > 0) {
        const int64_t each = x.Missing(first) == 0 ? std::min(strips, longest) : 1;
        piece.pixels = each * kStripPixels;
        piece.repeats = strips / each;
      }
      piece.number = piece_count_;
      piece_count_ += piece.repeats;
      first += piece.repeats * piece.pixels;
    }
  }

  double TimeOf(int64_t lines, int64_t pieces) const {
    const double pixels = static_cast<double>(lines) * AlignUp(window_.x.outputs, kStripPixels) *
                          pieces / piece_count_;
    const int64_t taps = window_.y.taps * window_.x.taps;
    const int64_t operations = taps + 5 + epilogue_.operations();
    const bool by_lines = pieces == piece_count_;
    return (by_lines ? 0 : CrossCoreTime(pixels * channels_ * kWidth)) +
           (widener_ ? VectorTime(taps * channels_, widener_->operations()) : 0) +
           VectorTime(pixels * AlignUp(channels_, kMaxLanes), operations) + 12.0 * lines * pieces;
  }

  // Writes the divisor of the mean for each pixel of a strip. An empty window has a mean of zero.
  void FindDivisors(int64_t row, int64_t first, float* divisors) const {
    const auto count = [&](const WindowAxis& axis, int64_t output, int which) {
      if (!counted_pads_) return TapsWithin(axis, output, 0, axis.inputs);
      return TapsWithin(axis, output, axis.start, axis.inputs + (*counted_pads_)[which]);
    };
    const int64_t rows = count(window_.y, row, 0);
    for (int64_t i = 0; i < kStripPixels; ++i)
      divisors[i] = std::max<int64_t>(rows * count(window_.x, first + i, 1), 1);
  }

  // Returns the part of a job that is the same for all of a thread's pieces.
  StripJob StartJob(const Launch& launch, int part) const {
    StripJob job{.is_signed = is_signed_,
                 .x_stride = spacing_ * window_.x.input_stride,
                 .channels = channels_};
    const auto workspace = [&] {
      return AsFloats(launch.workspaces[0]) + part * (filter_floats_ + sum_floats_);
    };
    if (widener_) {
      const int64_t taps = window_.y.taps * window_.x.taps;
      widener_->Widen(launch, {.columns = channels_}, {0, taps, 0, channels_}, workspace(),
                      channels_);
      std::fill_n(workspace() + taps * channels_, kMaxLanes, 0);
    }
    if (op_ == WindowOp::kWeightedSum)
      job.weights = widener_ ? workspace() : AsFloats(launch.inputs[1]);
    if constexpr (kBytes) {
      job.sink = {workspace() + filter_floats_, channels_};
      if (op_ != WindowOp::kWeightedSum) return job;
      const auto zero_point = static_cast<uint8_t>(*launch.inputs[2]);
      job.zero_point = is_signed_ ? static_cast<int8_t>(zero_point) : zero_point;
    } else {
      job.bias = epilogue_.Bias(launch, 0);
    }
    return job;
  }

  void RunLine(const Launch& launch, StripJob job, int64_t line, int64_t begin, int64_t end) const {
    const auto& [images, image_stride, y, x] = window_;
    const int64_t row = line % y.outputs;
    RowPass passes[kMaxPasses];
    float divisors[kStripPixels];
    job.x = launch.inputs[0] + line / y.outputs * image_stride * kWidth;
    job.divisors = divisors;
    const Piece* next = pieces_.data();
    for (int64_t number = begin; number < end; ++number) {
      while (number >= next->number + next->repeats) ++next;
      const Piece& piece = *next;
      const int64_t first = piece.first + (number - piece.number) * piece.pixels;
      RowPass* pass = passes;
      for (int64_t i = 0; i < y.taps; ++i) {
        if (!y.IsInside(y.At(row, i))) continue;
        for (int64_t j = 0; j < std::ssize(piece.inside); ++j) {
          *pass++ = {y.At(row, i) * y.input_stride + x.At(first, j) * x.input_stride,
                     i * x.taps + j, piece.inside[j]};
        }
      }
      if (op_ == WindowOp::kMean) FindDivisors(row, first, divisors);
      const Epilogue::Block block{line * x.outputs + first, piece.pixels, 0, channels_};
      job.passes = {passes, pass};
      job.pixels = piece.pixels;
      if constexpr (kBytes) {
        routine_(job);
        epilogue_.FinishBlock(launch, block, job.sink.data, job.sink.stride);
      } else {
        job.sink = epilogue_.SinkFor(launch, block);
        routine_(job);
        epilogue_.FinishBlock(launch, block, job.sink);
      }
    }
  }

  WindowOp op_;
  Window window_;
  int64_t channels_;
  bool is_signed_;
  EpilogueType epilogue_;
  std::optional<WeightWidener> widener_;
  ThreadPoolPtr pool_;
  StripRoutine routine_ = nullptr;
  int64_t pass_taps_ = 1, pass_stride_ = 1;
  int64_t spacing_ = 1;  // The distance, in input pixels, between the pixels that a pass reads.
  // With count_include_pad, the padding at the end of the y and the x axis.
  std::optional<std::array<int64_t, 2>> counted_pads_;
  std::vector<Piece> pieces_;
  int64_t piece_count_ = 0;  // Pieces in a line, counting repeats.
  // A thread's workspace holds the widened filter, and then the sums of one piece of an 8-bit
  // input.
  int64_t filter_floats_ = 0, sum_floats_ = 0;
  WorkSplit split_;
};

KernelChoice ChooseChannelwise(std::string name, const Call& call, WindowOp op,
                               const std::optional<WeightWidener>& widener,
                               const ThreadPoolPtr& pool) {
  if (IsByte(call.inputs[0]->type.dtype)) {
    return ChoiceFromCostedRunner(
        std::move(name) + "_int8",
        ChannelwiseKernel(call, op, IntegerEpilogue(call, 1, Held::kFloat32), widener, pool));
  }
  const auto start =
      op == WindowOp::kWeightedSum ? Epilogue::Start::kFromBias : Epilogue::Start::kWithoutBias;
  return ChoiceFromCostedRunner(
      std::move(name), ChannelwiseKernel(call, op, Epilogue(call, 1, start), widener, pool));
}

bool HasOwnPoolingKernel(const Call& call) {
  return call.outputs.size() == 1 && Window::Supports(call);
}

}  // namespace

KernelChoice ChooseDepthwise(const Call& call, const ThreadPoolPtr& pool) {
  const int64_t channels = call.outputs[0].shape()[1];
  const int64_t taps = call.inputs[1]->type.elements() / channels;
  const Panels panels(1, 1, taps, channels, WeightWidener::FormatFor(call), channels);
  // The fourth input of a QuantizedConv is the filter's zero point.
  const std::optional<WeightWidener> widener =
      IsByte(call.inputs[0]->type.dtype)
          ? WeightWidener(panels, taps, {call, std::nullopt, 1}, {call, 3, 0})
          : WeightWidener::For(call, panels);
  KernelChoice choice =
      ChooseChannelwise("cpu/depthwise", call, WindowOp::kWeightedSum, widener, pool);
  panels.Pack(1, {.channel = 1, .column = taps}, pool, choice);
  return choice;
}

bool CanFuseIntoPooling(const Call& call) {
  return HasOwnPoolingKernel(call) && CanFuseEpilogue(call);
}

Choice ChoosePooling(Call& call, const ThreadPoolPtr& pool, WindowOp op) {
  const bool bytes = IsByte(call.inputs[0]->type.dtype);
  if (!HasOwnPoolingKernel(call)) return bytes ? std::nullopt : ChooseOneDnnPooling(call, pool, op);
  if (op == WindowOp::kMax && !bytes) {
    if (Choice choice = ChoosePlanarMaxPool(call, pool)) return choice;
  }
  WantChannelsLast(*call.inputs[0], false);
  WantChannelsLast(call.outputs[0], true);
  return ChooseChannelwise("cpu/pool", call, op, std::nullopt, pool);
}

}  // namespace memfit::cpu
