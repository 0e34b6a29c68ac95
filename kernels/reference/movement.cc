// The reference kernels for views, Concat, Pad, Range and Trilu. The kernels for views compute from
// indices and do not use Op::view, so that the tests can check that function against them.
#include <algorithm>

#include "memfit/base/status.h"
#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

// Fills an output from the first input. `source` changes an output index into the input's index.
absl::Status Fill(const Job& job, absl::FunctionRef<void(Index&)> source, int output = 0) {
  ForEachIndex(job.out(output).shape(), [&](const Index& index) {
    Index from = index;
    source(from);
    job.out(output).Copy(index, job.in(0), from);
  });
  return absl::OkStatus();
}

absl::Status Reshape(const Job& job) {
  int64_t position = 0;
  const Shape& shape = job.in(0).shape();
  return Fill(job, [&](Index& index) {
    int64_t rest = position++;
    for (int axis = job.in(0).rank() - 1; axis >= 0; rest /= shape[axis--])
      index[axis] = rest % shape[axis];
  });
}

absl::Status Transpose(const Job& job) {
  const Ints& perm = job.attributes().List("perm");
  return Fill(job, [&](Index& index) {
    const Index to = index;
    for (size_t axis = 0; axis < perm.size(); ++axis) index[perm[axis]] = to[axis];
  });
}

absl::Status Expand(const Job& job) {
  const Shape& shape = job.in(0).shape();
  const int added = job.out().rank() - job.in(0).rank();
  return Fill(job, [&](Index& index) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      index[axis] = shape[axis] == 1 ? 0 : index[added + axis];
  });
}

absl::Status Slice(const Job& job) {
  const Ints &axes = job.attributes().List("axes"), &starts = job.attributes().List("starts"),
             &steps = job.attributes().List("steps");
  return Fill(job, [&](Index& index) {
    for (size_t i = 0; i < axes.size(); ++i) index[axes[i]] = starts[i] + index[axes[i]] * steps[i];
  });
}

absl::Status Split(const Job& job) {
  const int64_t axis = job.Int("axis");
  int64_t start = 0;
  for (size_t i = 0; i < job.call.outputs.size(); start += job.out(i++).shape()[axis]) {
    MEMFIT_RETURN_IF_ERROR(Fill(job, [&](Index& index) { index[axis] += start; }, i));
  }
  return absl::OkStatus();
}

absl::Status Concat(const Job& job) {
  const int64_t axis = job.Int("axis");
  int64_t start = 0;
  for (size_t i = 0; job.has(i); start += job.in(i++).shape()[axis]) {
    ForEachIndex(job.in(i).shape(), [&](const Index& index) {
      Index to = index;
      to[axis] += start;
      job.out().Copy(to, job.in(i), index);
    });
  }
  return absl::OkStatus();
}

// Returns the position that the pad mode (edge, wrap or reflect) reads for one outside [0, extent).
int64_t PaddingSource(std::string_view mode, int64_t position, int64_t extent) {
  if (mode == "edge" || extent == 1) return std::clamp<int64_t>(position, 0, extent - 1);
  const int64_t period = mode == "wrap" ? extent : 2 * extent - 2;
  const int64_t phase = (position % period + period) % period;
  return phase < extent ? phase : period - phase;
}

// Negative pads crop the input first. Positive pads then extend what is left of it.
absl::Status Pad(const Job& job) {
  const Elements x = job.in(0), out = job.out();
  const Ints& pads = job.attributes().List("pads");
  const std::string& mode = job.attributes().String("mode");
  ForEachIndex(out.shape(), [&](const Index& index) {
    Index from;
    for (int axis = 0; axis < x.rank(); ++axis) {
      const int64_t first = std::max<int64_t>(-pads[axis], 0);
      const int64_t kept = x.shape()[axis] + std::min<int64_t>(pads[x.rank() + axis], 0) - first;
      int64_t position = index[axis] - pads[axis] - first;
      if (position < 0 || position >= kept) {
        if (mode == "constant") return out.Set(index, job.has(2) ? job.in(2)[{}] : 0);
        position = PaddingSource(mode, position, kept);
      }
      from[axis] = first + position;
    }
    out.Copy(index, x, from);
  });
  return absl::OkStatus();
}

absl::Status Trilu(const Job& job) {
  const Elements out = job.out();
  const Real k = job.has(1) ? job.in(1)[{}] : 0;
  const bool upper = job.Int("upper") != 0;
  ForEachIndex(out.shape(), [&](const Index& index) {
    const int64_t diagonal = index[out.rank() - 1] - index[out.rank() - 2];
    out.Set(index, (upper ? diagonal >= k : diagonal <= k) ? job.in(0)[index] : 0);
  });
  return absl::OkStatus();
}

absl::Status Range(const Job& job) {
  const auto number = [&](std::string_view name) {
    const Constant& constant = *job.attributes().Get<ConstantPtr>(name);
    alignas(8) std::array<std::byte, 8> bytes = {};
    LoadInto(constant, bytes.data());
    return Elements({{constant.type.dtype}}, bytes.data())[{}];
  };
  const Real start = number("start"), delta = number("delta");
  ForEachIndex(job.out().shape(),
               [&](const Index& index) { job.out().Set(index, start + index[0] * delta); });
  return absl::OkStatus();
}

}  // namespace

std::vector<Entry> MovementKernels() {
  return {{"Concat", Concat},    {"Expand", Expand}, {"Flatten", Reshape},
          {"Identity", Expand},  {"Pad", Pad},       {"Range", Range},
          {"Reshape", Reshape},  {"Slice", Slice},   {"Split", Split},
          {"Squeeze", Reshape},  {"Trilu", Trilu},   {"Transpose", Transpose},
          {"Unsqueeze", Reshape}};
}

}  // namespace memfit::reference
