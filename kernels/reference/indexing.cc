// The reference kernels for the ops that read or produce indices: gathers, scatters, Resample and
// FindTrue.
#include <algorithm>
#include <cmath>

#include "memfit/kernels/bounds.h"
#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

// Maps an index of a gather's output, or of a scatter's updates, to an index of the data, by
// reading the indices tensor. An index that is out of range gives nullopt, and status() keeps the
// error.
class Selector {
 public:
  explicit Selector(const Job& job) : data_(job.in(0)), indices_(job.in(1)) {}

  // For Gather, in whose output the axes of the indices take the place of the data's `axis`.
  std::optional<Index> Slices(const Index& index, int axis) {
    Index where = {}, result = index;
    std::copy_n(index.begin() + axis, indices_.rank(), where.begin());
    std::copy_n(index.begin() + axis + indices_.rank(), data_.rank() - axis - 1,
                result.begin() + axis + 1);
    return Choose(where, axis, result) ? std::optional(result) : std::nullopt;
  }

  // For GatherElements and ScatterElements, whose indices replace the coordinate on `axis`.
  std::optional<Index> Single(const Index& index, int axis) {
    Index result = index;
    return Choose(index, axis, result) ? std::optional(result) : std::nullopt;
  }

  // For GatherND and ScatterND. The last axis of the indices holds a tuple of coordinates, for the
  // data's axes from `batch` on.
  std::optional<Index> Tuples(const Index& index, int batch) {
    const int last = indices_.rank() - 1, depth = indices_.shape()[last];
    Index where = index, result = index;
    std::copy_n(index.begin() + last, data_.rank() - batch - depth, result.begin() + batch + depth);
    for (where[last] = 0; where[last] < depth; ++where[last]) {
      if (!Choose(where, batch + where[last], result)) return std::nullopt;
    }
    return result;
  }

  const absl::Status& status() const { return status_; }

 private:
  bool Choose(const Index& where, int axis, Index& result) {
    if (!status_.ok()) return false;
    result[axis] = static_cast<int64_t>(indices_[where]);
    status_ = NormalizeIndex(result[axis], data_.shape()[axis]);
    return status_.ok();
  }

  Elements data_, indices_;
  absl::Status status_;
};

using Selection = std::optional<Index> (Selector::*)(const Index&, int);

absl::Status Gather(const Job& job, Selection select, int64_t setting) {
  Selector selector(job);
  ForEachIndex(job.out().shape(), [&](const Index& index) {
    if (const std::optional<Index> from = (selector.*select)(index, setting))
      job.out().Copy(index, job.in(0), *from);
  });
  return selector.status();
}

Real Combine(std::string_view reduction, DType dtype, Real old, Real update) {
  if (reduction == "add") return Add(dtype, old, update);
  if (reduction == "mul") return Multiply(dtype, old, update);
  if (reduction == "none" || std::isnan(update)) return update;
  return reduction == "max" ? std::max(old, update) : std::min(old, update);
}

// The mean of one element and its updates. Neither sum can overflow, and that of integers is exact.
struct Mean {
  void Add(DType dtype, Real number) {
    if (IsFloat(dtype)) {
      floats += number;
    } else {
      integers += static_cast<__int128>(number);
    }
    ++count;
  }

  // The mean of integers is rounded down.
  Real Result(DType dtype) const {
    if (IsFloat(dtype)) return floats / count;
    const __int128 rounded = integers / count - (integers % count < 0);
    return static_cast<Real>(rounded);
  }

  Real floats = -0.0L;
  __int128 integers = 0;
  int64_t count = 0;
};

int64_t ScatterWorkspace(const Call& call) {
  const bool averages = call.attributes().String("reduction") == "mean";
  return averages ? call.outputs[0].type.elements() * sizeof(Mean) : 0;
}

absl::Status ScatterMean(const Job& job, Selection select, int64_t setting) {
  const Elements out = job.out(), updates = job.in(2);
  const auto mean_at = [&](const Index& index) -> Mean& {
    int64_t position = 0;
    for (int axis = 0; axis < out.rank(); ++axis)
      position = position * out.shape()[axis] + index[axis];
    return reinterpret_cast<Mean*>(job.launch.workspaces[0])[position];
  };
  ForEachIndex(out.shape(), [&](const Index& index) {
    mean_at(index) = {};
    mean_at(index).Add(out.dtype(), job.in(0)[index]);
  });
  Selector selector(job);
  ForEachIndex(updates.shape(), [&](const Index& index) {
    if (const std::optional<Index> to = (selector.*select)(index, setting))
      mean_at(*to).Add(out.dtype(), updates[index]);
  });
  ForEachIndex(out.shape(),
               [&](const Index& index) { out.Set(index, mean_at(index).Result(out.dtype())); });
  return selector.status();
}

absl::Status Scatter(const Job& job, Selection select, int64_t setting) {
  const std::string& reduction = job.attributes().String("reduction");
  if (reduction == "mean") return ScatterMean(job, select, setting);
  const Elements out = job.out(), updates = job.in(2);
  ForEachIndex(out.shape(), [&](const Index& index) { out.Copy(index, job.in(0), index); });
  Selector selector(job);
  ForEachIndex(updates.shape(), [&](const Index& index) {
    const std::optional<Index> to = (selector.*select)(index, setting);
    if (to) out.Set(*to, Combine(reduction, out.dtype(), out[*to], updates[index]));
  });
  return selector.status();
}

// Writes the indices of the first true elements, one in each column of the output, as NonZero does.
absl::Status FindTrue(const Job& job) {
  const Elements x = job.in(0), out = job.out();
  int64_t found = 0;
  ForEachIndex(x.shape(), [&](const Index& index) {
    if (x[index] == 0 || found == out.shape()[1]) return;
    for (int axis = 0; axis < x.rank(); ++axis) out.Set({axis, found}, index[axis]);
    ++found;
  });
  return found == out.shape()[1] ? absl::OkStatus() : Invalid("only ", found, " elements are true");
}

absl::Status Resample(const Job& job) {
  const Elements x = job.in(0), indices = job.in(1), weights = job.in(2);
  const int64_t axis = job.Int("axis");
  absl::Status status;
  ForEachIndex(job.out().shape(), [&](const Index& index) {
    Real sum = 0;
    Index from = index;
    for (Index tap = {index[axis]}; tap[1] < indices.shape()[1] && status.ok(); ++tap[1]) {
      from[axis] = static_cast<int64_t>(indices[tap]);
      status = NormalizeIndex(from[axis], x.shape()[axis]);
      if (status.ok() && weights[tap] != 0) sum += weights[tap] * x[from];
    }
    job.out().Set(index, sum);
  });
  return status;
}

}  // namespace

std::vector<Entry> IndexingKernels() {
  return {
      {"FindTrue", FindTrue},
      {"Resample", Resample},
      {"Gather", [](const Job& job) { return Gather(job, &Selector::Slices, job.Int("axis")); }},
      {"GatherElements",
       [](const Job& job) { return Gather(job, &Selector::Single, job.Int("axis")); }},
      {"GatherND",
       [](const Job& job) { return Gather(job, &Selector::Tuples, job.Int("batch_dims")); }},
      {"ScatterElements",
       [](const Job& job) { return Scatter(job, &Selector::Single, job.Int("axis")); },
       ScatterWorkspace},
      {"ScatterND", [](const Job& job) { return Scatter(job, &Selector::Tuples, 0); },
       ScatterWorkspace},
  };
}

}  // namespace memfit::reference
