// The CPU kernels for depthwise convolution, MaxPool and AveragePool on channels-last tensors. They
// compute one line of the output at a time, with the inner loops of simd/depthwise.h.
#include "memfit/kernels/cpu/simd/depthwise.h"

#include <algorithm>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/window.h"
#include "memfit/kernels/cpu/elementwise/epilogue.h"
#include "memfit/kernels/cpu/gemm/panels.h"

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

class ChannelwiseKernel {
 public:
  ChannelwiseKernel(const Call& call, WindowOp op, ThreadPoolPtr pool)
      : op_(op),
        window_(call),
        channels_(call.outputs[0].shape()[1]),
        epilogue_(call, 1,
                  op == WindowOp::kWeightedSum ? Epilogue::Start::kFromBias
                                               : Epilogue::Start::kWithoutBias),
        pool_(std::move(pool)) {
    const WindowAxis& x = window_.x;
    routine_ = x.dilation == 1 ? FindStripRoutine(op, x.taps, x.stride) : nullptr;
    if (routine_ != nullptr) {
      pass_taps_ = x.taps;
      pass_stride_ = x.stride;
    } else {
      routine_ = FindStripRoutine(op, 1, 1);
    }
    spacing_ = x.stride / pass_stride_;
    if (op == WindowOp::kMean && call.attributes().Int("count_include_pad") != 0) {
      const Ints& pads = call.attributes().List("pads");
      counted_pads_ = {pads.size() == 4 ? pads[2] : 0, pads.back()};
    }
    CutLine();
    split_ =
        BestWorkSplit(pool_->threads(), window_.images * window_.y.outputs, piece_count_,
                      [&](int64_t lines, int64_t pieces, int) { return TimeOf(lines, pieces); });
  }

  void Run(const Launch& launch) const {
    pool_->Run(split_.parts(), [&](int part) {
      const auto [line_begin, line_end, piece_begin, piece_end] = split_.ShardOf(part);
      for (int64_t line = line_begin; line < line_end; ++line)
        RunLine(launch, line, piece_begin, piece_end);
    });
  }

  double time() const { return split_.time; }
  static int64_t workspace_bytes() { return 0; }
  std::vector<int> overwritable() const { return epilogue_.Overwritable(false); }

 private:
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
    const int64_t operations = window_.y.taps * window_.x.taps + 5 + epilogue_.operations();
    const bool by_lines = pieces == piece_count_;
    return (by_lines ? 0 : CrossCoreTime(pixels * channels_ * kFloatBytes)) +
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

  void RunLine(const Launch& launch, int64_t line, int64_t begin, int64_t end) const {
    const auto& [images, image_stride, y, x] = window_;
    const int64_t row = line % y.outputs;
    RowPass passes[kMaxPasses];
    float divisors[kStripPixels];
    StripJob job{.x = AsFloats(launch.inputs[0]) + line / y.outputs * image_stride,
                 .x_stride = spacing_ * x.input_stride,
                 .channels = channels_,
                 .weights = op_ == WindowOp::kWeightedSum ? AsFloats(launch.inputs[1]) : nullptr,
                 .bias = epilogue_.Bias(launch, 0),
                 .divisors = divisors};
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
      job.sink = epilogue_.SinkFor(launch, block);
      routine_(job);
      epilogue_.FinishBlock(launch, block, job.sink);
    }
  }

  WindowOp op_;
  Window window_;
  int64_t channels_;
  Epilogue epilogue_;
  ThreadPoolPtr pool_;
  StripRoutine routine_ = nullptr;
  int64_t pass_taps_ = 1, pass_stride_ = 1;
  int64_t spacing_ = 1;  // The distance, in input pixels, between the pixels that a pass reads.
  // With count_include_pad, the padding at the end of the y and the x axis.
  std::optional<std::array<int64_t, 2>> counted_pads_;
  std::vector<Piece> pieces_;
  int64_t piece_count_ = 0;  // Pieces in a line, counting repeats.
  WorkSplit split_;
};

bool HasOwnPoolingKernel(const Call& call) {
  return call.outputs.size() == 1 && Window::Supports(call);
}

}  // namespace

KernelChoice ChooseDepthwise(const Call& call, const ThreadPoolPtr& pool) {
  const int64_t channels = call.outputs[0].shape()[1];
  const int64_t taps = call.inputs[1]->type.elements() / channels;
  KernelChoice choice = ChoiceFromCostedRunner(
      "cpu/depthwise", ChannelwiseKernel(call, WindowOp::kWeightedSum, pool));
  Panels(1, 1, taps, channels, channels).Pack(1, {.channel = 1, .column = taps}, pool, choice);
  return choice;
}

bool CanFuseIntoPooling(const Call& call) {
  return HasOwnPoolingKernel(call) && CanFuseEpilogue(call);
}

Choice ChoosePooling(Call& call, const ThreadPoolPtr& pool, WindowOp op) {
  if (!HasOwnPoolingKernel(call)) return ChooseOneDnnPooling(call, pool, op);
  if (op == WindowOp::kMax) {
    if (Choice choice = ChoosePlanarMaxPool(call, pool)) return choice;
  }
  WantChannelsLast(*call.inputs[0], false);
  WantChannelsLast(call.outputs[0], true);
  return ChoiceFromCostedRunner("cpu/pool", ChannelwiseKernel(call, op, pool));
}

}  // namespace memfit::cpu
