// The reference kernels for DFT and STFT, which sum each bin by its definition, and for Det.
#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

using Complex = std::complex<Real>;

// Returns exp(-2 pi i `turns` / `length`).
Complex Twiddle(int64_t turns, int64_t length) {
  return std::polar(1.0, -2 * std::numbers::pi * (turns % length) / length);
}

// Reads the real or complex number whose parts are along `part_axis`, which a real signal may lack.
Complex NumberAt(const Elements& x, Index index, int part_axis) {
  const Real real = x[index];
  if (part_axis == x.rank() || x.shape()[part_axis] == 1) return real;
  index[part_axis] = 1;
  return {real, x[index]};
}

// Sets each number of the output to `number` of its index. A real output takes the real part.
void SetNumbers(const Elements& out, absl::FunctionRef<Complex(const Index&)> number) {
  const int part_axis = out.rank() - 1;
  ForEachAlong(out.shape(), ~AxesFrom(part_axis), {}, [&](Index index) {
    const Complex value = number(index);
    out.Set(index, value.real());
    index[part_axis] = 1;
    if (out.shape()[part_axis] == 2) out.Set(index, value.imag());
  });
}

absl::Status Dft(const Job& job) {
  const Elements x = job.in(0);
  const int64_t axis = job.Int("axis"), length = job.Int("dft_length");
  const bool inverse = job.Int("inverse") != 0, to_real = inverse && job.Int("onesided") != 0;
  const int64_t terms = std::min(x.shape()[axis], to_real ? length / 2 + 1 : length);
  SetNumbers(job.out(), [&](Index index) {
    const int64_t frequency = inverse ? -index[axis] : index[axis];
    Complex sum = 0;
    for (int64_t i = 0; i < terms; ++i) {
      index[axis] = i;
      // A bin of a one-sided spectrum also stands for its mirror image, unless it is its own.
      const Real weight = to_real && 2 * i % length != 0 ? 2 : 1;
      sum += weight * NumberAt(x, index, x.rank() - 1) * Twiddle(frequency * i, length);
    }
    return inverse ? sum / static_cast<Real>(length) : sum;
  });
  return absl::OkStatus();
}

absl::Status Stft(const Job& job) {
  const int64_t step = job.Int("frame_step"), length = job.Int("frame_length");
  SetNumbers(job.out(), [&](const Index& index) {
    Complex sum = 0;
    for (int64_t i = 0; i < length; ++i) {
      const Real weight = job.has(2) ? job.in(2)[{i}] : 1;
      sum += weight * NumberAt(job.in(0), {index[0], index[1] * step + i}, 2) *
             Twiddle(index[2] * i, length);
    }
    return sum;
  });
  return absl::OkStatus();
}

// Gaussian elimination with partial pivoting, which overwrites the row-major `matrix`.
Real Determinant(Real* matrix, int64_t size) {
  const auto row = [&](int64_t i) { return matrix + i * size; };
  Real product = 1;
  for (int64_t k = 0; k < size; ++k) {
    int64_t pivot = k;
    for (int64_t i = k + 1; i < size; ++i) {
      if (std::abs(row(i)[k]) > std::abs(row(pivot)[k]) || std::isnan(row(i)[k])) pivot = i;
    }
    if (pivot != k) std::swap_ranges(row(k), row(k + 1), row(pivot));
    product *= pivot != k ? -row(k)[k] : row(k)[k];
    for (int64_t i = k + 1; i < size; ++i) {
      const Real factor = row(k)[k] != 0 ? row(i)[k] / row(k)[k] : 0;
      for (int64_t j = k + 1; j < size; ++j) row(i)[j] -= factor * row(k)[j];
    }
  }
  return product;
}

int64_t DetWorkspace(const Call& call) {
  const TensorType& input = call.inputs[0]->type;
  const int64_t size = input.elements() > 0 ? input.shape.back() : 0;
  return size * size * int64_t{sizeof(Real)};
}

absl::Status Det(const Job& job) {
  const Elements x = job.in(0);
  Real* const matrix = reinterpret_cast<Real*>(job.launch.workspaces[0]);
  ForEachIndex(job.out().shape(), [&](const Index& first) {
    Real* next = matrix;
    ForEachAlong(x.shape(), AxesFrom(x.rank() - 2), first,
                 [&](const Index& index) { *next++ = x[index]; });
    job.out().Set(first, Determinant(matrix, x.shape().back()));
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Entry> SignalKernels() {
  return {{"DFT", Dft}, {"Det", Det, DetWorkspace}, {"STFT", Stft}};
}

}  // namespace memfit::reference
