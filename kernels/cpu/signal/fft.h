// The forward discrete Fourier transform of complex doubles, in O(n log n) time for any length.
#ifndef MEMFIT_KERNELS_CPU_SIGNAL_FFT_H_
#define MEMFIT_KERNELS_CPU_SIGNAL_FFT_H_

#include <complex>
#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"

namespace memfit::cpu {

using Complex = std::complex<double>;

// The plan for one length. Eigen transforms the lengths whose prime factors are 2, 3 and 5. Any
// other is turned into a convolution of such a length, by Bluestein's algorithm. Thread-safe.
class Fft {
 public:
  // `length` is from 1 to 2^27. Fails if there is no memory for the tables.
  static absl::StatusOr<Fft> Create(int64_t length);

  // How many numbers the buffer of a transform of `length` must have room for.
  static int64_t BufferSize(int64_t length);

  // Transforms the signal at the start of `buffer`, and returns where in `buffer` its spectrum is.
  // Allocates nothing.
  Complex* Transform(Complex* buffer) const;

 private:
  struct Tables;

  explicit Fft(std::shared_ptr<const Tables> tables) : tables_(std::move(tables)) {}

  std::shared_ptr<const Tables> tables_;  // Copies of the plan share them.
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_SIGNAL_FFT_H_
