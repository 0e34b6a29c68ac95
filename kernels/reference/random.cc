// The reference kernels for the random ops. Elements are numbered in row-major order.
#include "memfit/kernels/generator.h"
#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

absl::Status RandomNormal(const Job& job) {
  const Generator generator(job.attributes(), *job.launch.random);
  const double mean = job.attributes().Float("mean"), scale = job.attributes().Float("scale");
  uint64_t number = 0;
  ForEachIndex(job.out().shape(), [&](const Index& index) {
    job.out().Set(index, mean + scale * generator.Normals(number / 2)[number % 2]);
    ++number;
  });
  return absl::OkStatus();
}

absl::Status RandomUniform(const Job& job) {
  const Generator generator(job.attributes(), *job.launch.random);
  const double low = job.attributes().Float("low"), high = job.attributes().Float("high");
  uint64_t number = 0;
  VisitDType(job.out().dtype(), [&]<typename T>(T) {
    if constexpr ((SetOf(DTypeOf<T>()) & kFloats) != 0) {
      ForEachIndex(job.out().shape(), [&](const Index& index) {
        job.out().Set(index, ScaleUniform<T>(generator.Uniform(number++), low, high));
      });
    }
  });
  return absl::OkStatus();
}

int64_t MultinomialWorkspace(const Call& call) {
  const TensorType& logits = call.inputs[0]->type;
  return logits.elements() > 0 ? logits.shape[1] * int64_t{sizeof(double)} : 0;
}

absl::Status Multinomial(const Job& job) {
  const Generator generator(job.attributes(), *job.launch.random);
  const int64_t rows = job.in(0).shape()[0], classes = job.in(0).shape()[1];
  const int64_t samples = job.out().shape()[1];
  for (int64_t row = 0; row < rows; ++row) {
    const std::span weights(reinterpret_cast<double*>(job.launch.workspaces[0]), classes);
    for (int64_t i = 0; i < classes; ++i) weights[i] = static_cast<double>(job.in(0)[{row, i}]);
    AccumulateWeights(weights);
    for (int64_t i = 0; i < samples; ++i)
      job.out().SetInteger({row, i}, generator.Class(row * samples + i, weights));
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Entry> RandomKernels() {
  return {{"Multinomial", Multinomial, MultinomialWorkspace},
          {"RandomNormal", RandomNormal},
          {"RandomUniform", RandomUniform}};
}

}  // namespace memfit::reference
