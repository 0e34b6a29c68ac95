// The reference kernels for the matrix products and Attend.
#include <algorithm>
#include <cmath>

#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

// Serves QuantizedMatMul too, whose further inputs are the two zero points.
absl::Status MatMul(const Job& job) {
  const Elements a = job.in(0), b = job.in(1), out = job.out();
  const int batch = out.rank() - (a.rank() > 1) - (b.rank() > 1);
  ForEachIndex(out.shape(), [&](const Index& index) {
    Index left = index, right = index;
    const int inner = a.rank() > 1 ? batch + 1 : batch;
    if (b.rank() > 1) right[batch + 1] = index[out.rank() - 1];
    const Real a_zero = job.has(2) ? job.in(2)[{}] : 0,
               b_zero = job.has(3) ? job.in(3).Broadcast(index, out.rank()) : 0;
    Real sum = 0;
    for (int64_t k = 0; k < a.shape().back(); ++k) {
      left[inner] = right[batch] = k;
      sum = Add(a.dtype(), sum,
                Multiply(a.dtype(), a.Broadcast(left, inner + 1) - a_zero,
                         b.Broadcast(right, batch + std::min(b.rank(), 2)) - b_zero));
    }
    out.Set(index, sum);
  });
  return absl::OkStatus();
}

// The activations are never rounded, which `int8_activations` only permits.
absl::Status MixedMatMul(const Job& job) {
  const Elements a = job.in(0), w = job.in(1), out = job.out();
  const int last = a.rank() - 1;
  const int64_t depth = w.shape()[0], block_size = job.Int("block_size");
  ForEachIndex(out.shape(), [&](const Index& index) {
    const int64_t column = index[last];
    Index left = index;
    Real sum = job.has(2) ? job.in(2)[{column}] : 0;
    for (int64_t begin = 0; begin < depth; begin += block_size) {
      const Index block = {begin / block_size, column};
      const Real scale = job.has(3) ? job.in(3)[block] : 1,
                 zero = job.has(4) ? job.in(4)[block] : 0;
      for (left[last] = begin; left[last] < std::min(begin + block_size, depth); ++left[last])
        sum += a[left] * ((w[{left[last], column}] - zero) * scale);
    }
    out.Set(index, sum);
  });
  return absl::OkStatus();
}

absl::Status Gemm(const Job& job) {
  const Elements a = job.in(0), b = job.in(1), out = job.out();
  const int last = a.rank() - 1, inner = job.Int("transA") != 0 ? last - 1 : last;
  const bool flip_b = job.Int("transB") != 0;
  const float alpha = job.attributes().Float("alpha"), beta = job.attributes().Float("beta");
  ForEachIndex(out.shape(), [&](const Index& index) {
    const int64_t column = index[last];
    Index left = index;
    left[last] = index[inner];
    Real sum = 0;
    for (int64_t k = 0; k < a.shape()[inner]; ++k) {
      left[inner] = k;
      sum += a[left] * (flip_b ? b[{column, k}] : b[{k, column}]);
    }
    out.Set(index, alpha * sum +
                       (job.has(2) && beta != 0 ? beta * job.in(2).Broadcast(index, a.rank()) : 0));
  });
  return absl::OkStatus();
}

Real Score(const Job& job, Index index, int64_t key) {
  const int rank = job.out().rank(), row = rank - 2, column = rank - 1;
  index[column] = key;
  if ((job.has(4) && job.in(4).Broadcast(index, rank) == 0) ||
      (job.attributes().Has("causal") && key > index[row] + job.Int("causal"))) {
    return -INFINITY;
  }
  Index left = index, right = index;
  Real sum = 0;
  for (int64_t i = 0; i < job.in(0).shape().back(); ++i) {
    left[column] = right[row] = i;
    sum += job.in(0)[left] * job.in(1).Broadcast(right, rank);
  }
  return sum * job.attributes().Float("scale") +
         (job.has(3) ? job.in(3).Broadcast(index, rank) : 0);
}

// The workspace holds the softmax weights of one query.
absl::Status Attend(const Job& job) {
  const Elements out = job.out();
  const int rank = out.rank();
  const std::span weights(reinterpret_cast<Real*>(job.launch.workspaces[0]),
                          job.in(1).shape().back());
  ForEachIndex(std::span(out.shape()).first(rank - 1), [&](const Index& query) {
    Real top = -INFINITY, total = 0;
    for (size_t key = 0; key < weights.size(); ++key)
      top = std::max(top, weights[key] = Score(job, query, key));
    for (Real& weight : weights) total += weight = std::exp(weight - top);
    for (Real& weight : weights)
      weight = std::isnan(total) && job.Int("zero_nan") != 0 ? 0 : weight / total;
    ForEachAlong(out.shape(), AxesFrom(rank - 1), query, [&](const Index& index) {
      Index value = index;
      Real sum = 0;
      for (size_t key = 0; key < weights.size(); ++key) {
        value[rank - 2] = key;
        sum += weights[key] * job.in(2).Broadcast(value, rank);
      }
      out.Set(index, sum);
    });
  });
  return absl::OkStatus();
}

int64_t WeightsOfOneQuery(const Call& call) {
  return call.inputs[1]->shape().back() * sizeof(Real);
}

}  // namespace

std::vector<Entry> ProductKernels() {
  return {{"Attend", Attend, WeightsOfOneQuery},
          {"Gemm", Gemm},
          {"MatMul", MatMul},
          {"MixedMatMul", MixedMatMul},
          {"QuantizedMatMul", MatMul}};
}

}  // namespace memfit::reference
