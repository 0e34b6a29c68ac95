// The CPU kernels for the random ops. They draw the same numbers as the reference kernels, however
// the elements are divided among threads.
#include <algorithm>

#include "memfit/base/bytes.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/generator.h"

namespace memfit::cpu {
namespace {

// The time to draw one number, and its work as a number of an element-wise kernel's elements.
constexpr double kNanosecondsPerNumber = 4;
constexpr int64_t kWorkPerNumber = 16;

// Writes the elements from `begin`, which is even, up to `end`.
using FillRoutine = void (*)(const Generator&, const Attributes&, int64_t begin, int64_t end,
                             std::byte* out);

template <typename T>
void FillNormal(const Generator& generator, const Attributes& attributes, int64_t begin,
                int64_t end, std::byte* out) {
  const double mean = attributes.Float("mean"), scale = attributes.Float("scale");
  T* const elements = reinterpret_cast<T*>(out);
  for (int64_t i = begin; i < end; i += 2) {
    const auto [first, second] = generator.Normals(i / 2);
    elements[i] = static_cast<T>(mean + scale * first);
    if (i + 1 < end) elements[i + 1] = static_cast<T>(mean + scale * second);
  }
}

template <typename T>
void FillUniform(const Generator& generator, const Attributes& attributes, int64_t begin,
                 int64_t end, std::byte* out) {
  const double low = attributes.Float("low"), high = attributes.Float("high");
  T* const elements = reinterpret_cast<T*>(out);
  for (int64_t i = begin; i < end; ++i)
    elements[i] = ScaleUniform<T>(generator.Uniform(i), low, high);
}

FillRoutine FillRoutineFor(DType dtype, bool normal) {
  return VisitDType(dtype, [&]<typename T>(T) -> FillRoutine {
    if constexpr ((SetOf(DTypeOf<T>()) & kFloats) != 0)
      return normal ? FillNormal<T> : FillUniform<T>;
    return nullptr;
  });
}

template <typename Index>
KernelChoice MultinomialKernel(const Call& call) {
  const int64_t rows = call.inputs[0]->shape()[0], classes = call.inputs[0]->shape()[1];
  const int64_t samples = call.outputs[0].shape()[1];
  KernelChoice choice =
      Ready("cpu/multinomial", [=, attributes = call.attributes()](const Launch& launch) {
        const Generator generator(attributes, *launch.random);
        const std::span weights(reinterpret_cast<double*>(launch.workspaces[0]), classes);
        for (int64_t row = 0; row < rows; ++row) {
          std::copy_n(AsFloats(launch.inputs[0]) + row * classes, classes, weights.begin());
          AccumulateWeights(weights);
          for (int64_t i = row * samples; i < (row + 1) * samples; ++i)
            reinterpret_cast<Index*>(launch.outputs[0])[i] = generator.Class(i, weights);
        }
        return absl::OkStatus();
      });
  choice.workspaces = {{classes * int64_t{sizeof(double)}, alignof(double)}};
  return choice;
}

}  // namespace

Choice ChooseNoise(Call& call, const ThreadPoolPtr& pool, bool normal) {
  Operand& output = call.outputs[0];
  output.strides = DenseStrides(output.shape());
  const FillRoutine fill = FillRoutineFor(output.type.dtype, normal);
  const int64_t count = output.type.elements(), work = count * kWorkPerNumber;
  const auto kernel = [=, attributes = call.attributes()](const Launch& launch) {
    const Generator generator(attributes, *launch.random);
    pool->Split(CeilDiv(count, 2), work, [&](int64_t begin, int64_t end) {
      fill(generator, attributes, 2 * begin, std::min(2 * end, count), launch.outputs[0]);
    });
    return absl::OkStatus();
  };
  KernelChoice choice = Ready(normal ? "cpu/random_normal" : "cpu/random_uniform", kernel);
  const int parts = pool->PartsFor(work);
  choice.nanoseconds = LaunchTime(kNanosecondsPerNumber * count / parts, parts);
  return choice;
}

Choice ChooseMultinomial(Call& call, const ThreadPoolPtr& /*pool*/) {
  call.inputs[0]->strides = DenseStrides(call.inputs[0]->shape());
  call.outputs[0].strides = DenseStrides(call.outputs[0].shape());
  return call.outputs[0].type.dtype == DType::kInt32 ? MultinomialKernel<int32_t>(call)
                                                     : MultinomialKernel<int64_t>(call);
}

}  // namespace memfit::cpu
