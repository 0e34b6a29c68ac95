// The CPU kernels for DFT and STFT. A line, such as one frame, is widened to complex doubles in the
// workspace, transformed there, and rounded into the output. Threads take whole lines.
#include <algorithm>
#include <bit>

#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/signal/fft.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kCacheLine = 64;
// The time for one number of the buffer in one pass of a radix-2 transform.
constexpr double kNanosecondsPerPass = 0.5;

// Where the lines of the input or the output are. Strides are in elements.
struct Lines {
  int64_t outer_stride = 0, inner_stride = 0;  // Between lines.
  int64_t stride = 0;                          // Between the numbers of a line.
  int64_t count = 0;                           // How many numbers of a line are read or written.
  bool complex = false;
};

// `outer` x `inner` transforms of `length` numbers.
struct Transforms {
  int64_t OffsetOf(const Lines& lines, int64_t line) const {
    return line / inner * lines.outer_stride + line % inner * lines.inner_stride;
  }

  int64_t outer = 0, inner = 0, length = 0;
  Lines in, out;
  bool inverse = false, windowed = false;
};

// Fills `signal` with the numbers to transform. An inverse transform is the forward one between two
// conjugations. A real result comes from a one-sided spectrum, whose other side is its mirror
// image.
template <typename T>
void LoadLine(const Transforms& job, const T* x, const T* window, Complex* signal) {
  const double sign = job.inverse ? -1 : 1;
  for (int64_t i = 0; i < job.in.count; ++i) {
    const T* const number = x + i * job.in.stride;
    signal[i] = Complex(number[0], job.in.complex ? sign * number[1] : 0);
    if (window != nullptr) signal[i] *= static_cast<double>(window[i]);
  }
  std::fill(signal + job.in.count, signal + job.length, Complex());
  if (job.out.complex) return;
  for (int64_t i = 1; 2 * i < job.length; ++i) signal[job.length - i] = std::conj(signal[i]);
}

// Writes the result. The first and the middle bin of a real signal are made exactly real, so that
// their phases do not depend on rounding.
template <typename T>
void StoreLine(const Transforms& job, Complex* spectrum, T* out) {
  if (!job.in.complex) {
    spectrum[0].imag(0);
    if (job.length % 2 == 0) spectrum[job.length / 2].imag(0);
  }
  const double scale = job.inverse ? 1.0 / job.length : 1, sign = job.inverse ? -1 : 1;
  for (int64_t i = 0; i < job.out.count; ++i) {
    T* const number = out + i * job.out.stride;
    number[0] = static_cast<T>(scale * spectrum[i].real());
    if (job.out.complex) number[1] = static_cast<T>(sign * scale * spectrum[i].imag());
  }
}

template <typename T>
void TransformLine(const Transforms& job, const Fft& fft, const Launch& launch, int64_t line,
                   Complex* buffer) {
  const auto input = [&](int i) { return reinterpret_cast<const T*>(launch.inputs[i]); };
  LoadLine(job, input(0) + job.OffsetOf(job.in, line), job.windowed ? input(2) : nullptr, buffer);
  StoreLine(job, fft.Transform(buffer),
            reinterpret_cast<T*>(launch.outputs[0]) + job.OffsetOf(job.out, line));
}

using LineRoutine = void (*)(const Transforms&, const Fft&, const Launch&, int64_t, Complex*);

LineRoutine LineRoutineFor(DType dtype) {
  return VisitDType(dtype, []<typename T>(T) -> LineRoutine {
    if constexpr ((SetOf(DTypeOf<T>()) & kFloats) != 0) return TransformLine<T>;
    return nullptr;
  });
}

KernelChoice ChooseTransforms(std::string name, Call& call, const Transforms& job,
                              const ThreadPoolPtr& pool) {
  for (std::optional<Operand>& input : call.inputs) {
    if (input) input->strides = DenseStrides(input->shape());
  }
  call.outputs[0].strides = DenseStrides(call.outputs[0].shape());
  const LineRoutine transform_line = LineRoutineFor(call.outputs[0].type.dtype);
  const int64_t lines = job.outer * job.inner, size = Fft::BufferSize(job.length);
  const int64_t bytes = AlignUp(size * int64_t{sizeof(Complex)}, kCacheLine);
  const int64_t work = lines * size * static_cast<int64_t>(std::bit_width<uint64_t>(size));
  const int parts = std::clamp<int64_t>(call.workspace_limit / bytes, 1,
                                        std::min<int64_t>(pool->PartsFor(work), lines));
  const auto build = [=]() -> absl::StatusOr<Kernel> {
    MEMFIT_ASSIGN_OR_RETURN(const Fft fft, Fft::Create(job.length));
    return Kernel([=](const Launch& launch) {
      pool->Run(parts, [&](int part) {
        auto* const buffer = reinterpret_cast<Complex*>(launch.workspaces[0] + part * bytes);
        for (int64_t line = lines * part / parts; line < lines * (part + 1) / parts; ++line)
          transform_line(job, fft, launch, line, buffer);
      });
      return absl::OkStatus();
    });
  };
  return {.name = std::move(name),
          .workspaces = {{parts * bytes, alignof(Complex)}},
          .recipe = std::make_shared<KernelRecipe>(build),
          .nanoseconds = LaunchTime(kNanosecondsPerPass * work / parts, parts)};
}

// The lines along `axis` of a row-major tensor, of which the first `count` numbers are used.
Lines LinesAlong(const Shape& shape, int64_t axis, int64_t count) {
  const int64_t stride = ElementCount(std::span(shape).subspan(axis + 1));
  return {.outer_stride = shape[axis] * stride,
          .inner_stride = shape.back(),
          .stride = stride,
          .count = std::min(shape[axis], count),
          .complex = shape.back() == 2};
}

}  // namespace

Choice ChooseDft(Call& call, const ThreadPoolPtr& pool) {
  const Shape &from = call.inputs[0]->shape(), &to = call.outputs[0].shape();
  const int64_t axis = call.attributes().Int("axis"), length = call.attributes().Int("dft_length");
  const Transforms job = {.outer = ElementCount(std::span(to).first(axis)),
                          .inner = ElementCount(std::span(to).subspan(axis + 1)) / to.back(),
                          .length = length,
                          .in = LinesAlong(from, axis, length),
                          .out = LinesAlong(to, axis, length),
                          .inverse = call.attributes().Int("inverse") != 0};
  return ChooseTransforms("cpu/dft", call, job, pool);
}

Choice ChooseStft(Call& call, const ThreadPoolPtr& pool) {
  const Shape &from = call.inputs[0]->shape(), &to = call.outputs[0].shape();
  const int64_t samples = from[1], width = from.size() == 3 ? from[2] : 1;
  const int64_t frames = to[1], bins = to[2], length = call.attributes().Int("frame_length");
  const int64_t step = std::min(call.attributes().Int("frame_step"), samples);
  const Transforms job = {.outer = to[0],
                          .inner = frames,
                          .length = length,
                          .in = {samples * width, step * width, width, length, width == 2},
                          .out = {frames * bins * 2, bins * 2, 2, bins, true},
                          .windowed = call.inputs[2].has_value()};
  return ChooseTransforms("cpu/stft", call, job, pool);
}

}  // namespace memfit::cpu
