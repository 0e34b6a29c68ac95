#include <algorithm>

#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

absl::Status MatMul(const Job& job) {
  const Elements a = job.in(0), b = job.in(1), out = job.out();
  const int batch = out.rank() - (a.rank() > 1) - (b.rank() > 1);
  ForEachIndex(out.shape(), [&](const Index& index) {
    Index left = index, right = index;
    const int inner = a.rank() > 1 ? batch + 1 : batch;
    if (b.rank() > 1) right[batch + 1] = index[out.rank() - 1];
    Real sum = 0;
    for (int64_t k = 0; k < a.shape().back(); ++k) {
      left[inner] = right[batch] = k;
      sum += a.Broadcast(left, inner + 1) * b.Broadcast(right, batch + std::min(b.rank(), 2));
    }
    out.Set(index, sum);
  });
  return absl::OkStatus();
}

absl::Status Gemm(const Job& job) {
  const Elements a = job.in(0), b = job.in(1), out = job.out();
  const bool flip_a = job.Int("transA") != 0, flip_b = job.Int("transB") != 0;
  const float alpha = job.attributes().Float("alpha"), beta = job.attributes().Float("beta");
  ForEachIndex(out.shape(), [&](const Index& index) {
    const int64_t row = index[0], column = index[1];
    Real sum = 0;
    for (int64_t k = 0; k < a.shape()[flip_a ? 0 : 1]; ++k) {
      sum += (flip_a ? a[{k, row}] : a[{row, k}]) * (flip_b ? b[{column, k}] : b[{k, column}]);
    }
    out.Set(index,
            alpha * sum + (job.has(2) && beta != 0 ? beta * job.in(2).Broadcast(index, 2) : 0));
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Entry> ProductKernels() { return {{"Gemm", Gemm}, {"MatMul", MatMul}}; }

}  // namespace memfit::reference
