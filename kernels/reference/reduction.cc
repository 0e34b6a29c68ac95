// The reference kernels for reductions, ArgMax, ArgMin, the cumulative ops and TopK.
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

// Calls `visit` for each slice of the input along `axes`, with the slice's first index and the
// index of its result in the output.
void ForEachSlice(const Job& job, AxisSet axes,
                  absl::FunctionRef<void(const Index&, const Index&)> visit) {
  const Elements x = job.in(0);
  const bool keeps_axes = job.out().rank() == x.rank();
  ForEachAlong(x.shape(), ~axes, {}, [&](const Index& first) {
    Index to = {};
    for (int axis = 0, next = 0; axis < x.rank(); ++axis) {
      if (keeps_axes || (axes >> axis & 1) == 0) to[next++] = first[axis];
    }
    visit(first, to);
  });
}

Entry Reduce(std::string_view op, Real initial, Real (*combine)(DType, Real, Real),
             bool mean = false) {
  return {op, [=](const Job& job) {
            const Elements x = job.in(0), out = job.out();
            const AxisSet axes = SetOfAxes(job.attributes().List("axes"));
            ForEachSlice(job, axes, [&](const Index& first, const Index& to) {
              Real result = initial, count = 0;
              ForEachAlong(x.shape(), axes, first, [&](const Index& index) {
                result = combine(x.dtype(), result, x[index]);
                ++count;
              });
              if (out.dtype() == DType::kBool) result = result > 0;
              out.Set(to, mean ? result / count : result);
            });
            return absl::OkStatus();
          }};
}

// Whether `a` is strictly larger, or smaller, than `b`. NaN beats every number, as in NumPy.
bool Beats(Real a, Real b, bool largest) {
  return std::isnan(a) ? !std::isnan(b) : largest ? a > b : a < b;
}

absl::Status Arg(const Job& job, bool largest) {
  const Elements x = job.in(0);
  const int64_t axis = job.Int("axis");
  const bool last = job.Int("select_last_index") != 0;
  ForEachSlice(job, AxisSet{1} << axis, [&](const Index& first, const Index& to) {
    Index best = first;
    for (Index index = first; index[axis] < x.shape()[axis]; ++index[axis]) {
      if (last ? !Beats(x[best], x[index], largest) : Beats(x[index], x[best], largest))
        best = index;
    }
    job.out().Set(to, best[axis]);
  });
  return absl::OkStatus();
}

absl::Status Accumulate(const Job& job, Real initial, Real (*combine)(DType, Real, Real)) {
  const Elements x = job.in(0);
  const int64_t axis = job.Int("axis"), extent = x.shape()[axis];
  const auto is_set = [&](std::string_view name) {
    return job.attributes().Has(name) && job.Int(name) != 0;
  };
  const bool reverse = is_set("reverse"), exclusive = is_set("exclusive");
  ForEachAlong(x.shape(), ~(AxisSet{1} << axis), {}, [&](Index index) {
    Real result = initial;
    for (int64_t i = 0; i < extent; ++i) {
      index[axis] = reverse ? extent - 1 - i : i;
      const Real next = combine(x.dtype(), result, x[index]);
      job.out().Set(index, exclusive ? result : next);
      result = next;
    }
  });
  return absl::OkStatus();
}

// Returns log(e^a + e^b).
Real LogAddExp(DType /*dtype*/, Real a, Real b) {
  if (a == b) return a + std::numbers::ln2_v<Real>;  // Two infinities have no difference.
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

struct Candidate {
  Real value;
  int64_t position;
};

int64_t TopKWorkspace(const Call& call) {
  return call.inputs[0]->shape()[call.attributes().Int("axis")] * sizeof(Candidate);
}

// Equal values keep their order in the input. NaN counts as the largest value.
absl::Status TopK(const Job& job) {
  const Elements x = job.in(0);
  const int64_t axis = job.Int("axis"), k = job.Int("k");
  const bool largest = job.Int("largest") != 0;
  const std::span candidates(reinterpret_cast<Candidate*>(job.launch.workspaces[0]),
                             x.shape()[axis]);
  ForEachAlong(x.shape(), ~(AxisSet{1} << axis), {}, [&](Index index) {
    for (; index[axis] < candidates.size(); ++index[axis])
      candidates[index[axis]] = {x[index], index[axis]};
    std::ranges::partial_sort(
        candidates, candidates.begin() + k, [&](const Candidate& a, const Candidate& b) {
          if (Beats(a.value, b.value, true)) return largest;
          return Beats(b.value, a.value, true) ? !largest : a.position < b.position;
        });
    for (index[axis] = 0; index[axis] < k; ++index[axis]) {
      job.out().Set(index, candidates[index[axis]].value);
      if (job.call.outputs.size() > 1) job.out(1).Set(index, candidates[index[axis]].position);
    }
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Entry> ReductionKernels() {
  return {
      {"ArgMax", [](const Job& job) { return Arg(job, true); }},
      {"ArgMin", [](const Job& job) { return Arg(job, false); }},
      {"CumProd", [](const Job& job) { return Accumulate(job, 1, Multiply); }},
      {"CumSum", [](const Job& job) { return Accumulate(job, 0, Add); }},
      {"LogCumSumExp", [](const Job& job) { return Accumulate(job, -INFINITY, LogAddExp); }},
      Reduce("ReduceMax", -INFINITY,
             [](DType, Real a, Real b) { return Beats(b, a, true) ? b : a; }),
      Reduce(
          "ReduceMean", 0, [](DType, Real a, Real b) { return a + b; }, true),
      Reduce("ReduceMin", INFINITY,
             [](DType, Real a, Real b) { return Beats(b, a, false) ? b : a; }),
      Reduce("ReduceProd", 1, Multiply),
      Reduce("ReduceSum", 0, Add),
      {"TopK", TopK, TopKWorkspace},
  };
}

}  // namespace memfit::reference
