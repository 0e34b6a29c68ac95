// The reference kernels for softmax and for batch, layer and RMS normalization.
#include <algorithm>
#include <cmath>

#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

absl::Status Softmax(const Job& job, bool logarithm) {
  const Elements x = job.in(0);
  const AxisSet axes =
      job.Int("trailing") != 0 ? AxesFrom(job.Int("axis")) : AxisSet{1} << job.Int("axis");
  ForEachAlong(x.shape(), ~axes, {}, [&](const Index& first) {
    // The sum leaves out the 1 of the largest element, so that a logarithm near 0 keeps its digits.
    double top = -INFINITY, rest = 0, ones = -1;
    const auto shifted = [&](const Index& index) { return static_cast<double>(x[index]) - top; };
    ForEachAlong(x.shape(), axes, first,
                 [&](const Index& index) { top = std::max<double>(top, x[index]); });
    ForEachAlong(x.shape(), axes, first, [&](const Index& index) {
      (shifted(index) == 0 ? ones : rest) += std::exp(shifted(index));
    });
    rest += ones;
    ForEachAlong(x.shape(), axes, first, [&](const Index& index) {
      job.out().Set(index, logarithm ? shifted(index) - std::log1p(rest)
                                     : std::exp(shifted(index)) / (1 + rest));
    });
  });
  return absl::OkStatus();
}

absl::Status BatchNorm(const Job& job) {
  const float epsilon = job.attributes().Float("epsilon");
  ForEachIndex(job.out().shape(), [&](const Index& index) {
    const auto of_channel = [&](int input) {
      const Elements numbers = job.in(input);
      return numbers.rank() == 1 ? numbers[{index[1]}] : numbers.Broadcast(index, job.out().rank());
    };
    const Real normal = (job.in(0)[index] - of_channel(3)) / std::sqrt(of_channel(4) + epsilon);
    job.out().Set(index, normal * of_channel(1) + of_channel(2));
  });
  return absl::OkStatus();
}

absl::Status RowNorm(const Job& job, bool centred) {
  const Elements x = job.in(0);
  const AxisSet axes = AxesFrom(job.Int("axis"));
  const Real count = ElementCount(std::span(x.shape()).subspan(job.Int("axis")));
  ForEachAlong(x.shape(), ~axes, {}, [&](const Index& first) {
    Real sum = 0, squares = 0;
    ForEachAlong(x.shape(), axes, first, [&](const Index& index) { sum += x[index]; });
    const Real mean = centred ? sum / count : 0;
    ForEachAlong(x.shape(), axes, first,
                 [&](const Index& index) { squares += (x[index] - mean) * (x[index] - mean); });
    const Real inverse = 1 / std::sqrt(squares / count + job.attributes().Float("epsilon"));
    ForEachAlong(x.shape(), axes, first, [&](const Index& index) {
      const Real shift = job.has(2) ? job.in(2).Broadcast(index, x.rank()) : 0;
      job.out().Set(index,
                    (x[index] - mean) * inverse * job.in(1).Broadcast(index, x.rank()) + shift);
    });
    if (job.call.outputs.size() > 1) job.out(1).Set(first, mean);
    if (job.call.outputs.size() > 2) job.out(2).Set(first, inverse);
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Entry> NormalizationKernels() {
  return {{"BatchNormalization", BatchNorm},
          {"LayerNormalization", [](const Job& job) { return RowNorm(job, true); }},
          {"LogSoftmax", [](const Job& job) { return Softmax(job, true); }},
          {"RMSNormalization", [](const Job& job) { return RowNorm(job, false); }},
          {"Softmax", [](const Job& job) { return Softmax(job, false); }}};
}

}  // namespace memfit::reference
