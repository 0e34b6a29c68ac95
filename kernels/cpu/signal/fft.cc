#include "memfit/kernels/cpu/signal/fft.h"

#include <algorithm>
#include <bit>
#include <new>
#include <numbers>
#include <vector>

#include "absl/strings/str_cat.h"
#include "eigen3/unsupported/Eigen/FFT"
#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

// Whether Eigen has a butterfly for each prime factor. It has none for a length of 1.
bool IsSmooth(int64_t length) {
  if (length == 1) return false;
  for (const int64_t factor : {2, 3, 5}) {
    while (length % factor == 0) length /= factor;
  }
  return length == 1;
}

// The length of the transforms that Eigen computes for one of `length`.
int64_t SmoothLength(int64_t length) {
  if (IsSmooth(length)) return length;
  const auto with_factor = [&](int64_t odd) -> int64_t {
    return odd * std::bit_ceil<uint64_t>(CeilDiv(2 * length, odd));
  };
  return std::min({with_factor(1), with_factor(3), with_factor(5)});
}

// Returns exp(-i pi k^2 / length) for each k below `length`.
std::vector<Complex> Chirp(int64_t length) {
  std::vector<Complex> chirp(length);
  for (int64_t k = 0; k < length; ++k)
    chirp[k] = std::polar(1.0, -std::numbers::pi * (k * k % (2 * length)) / length);
  return chirp;
}

}  // namespace

struct Fft::Tables {
  explicit Tables(int64_t length) : size(SmoothLength(length)) {
    if (size != length) chirp = Chirp(length);
    std::vector<Complex> taps(size), spectrum(size);
    for (int64_t k = 0; k < std::ssize(chirp); ++k)
      taps[k] = taps[(size - k) % size] = std::conj(chirp[k]) / static_cast<double>(size);
    // Even without a chirp, this has Eigen make its twiddles.
    Forward(taps.data(), spectrum.data());
    if (!chirp.empty()) filter = std::move(spectrum);
  }

  void Forward(const Complex* from, Complex* to) const { eigen.fwd(to, from, size); }

  int64_t size;  // The length of Eigen's transforms.
  // After its first complex transform of a smooth length, further ones only read this object.
  mutable Eigen::FFT<double> eigen;
  // For Bluestein's algorithm: the chirp, and the spectrum of its conjugate, divided by `size`.
  std::vector<Complex> chirp, filter;
};

absl::StatusOr<Fft> Fft::Create(int64_t length) {
  try {
    return Fft(std::make_shared<const Tables>(length));
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory for the tables of an FFT of length ", length));
  }
}

int64_t Fft::BufferSize(int64_t length) { return 2 * SmoothLength(length); }

Complex* Fft::Transform(Complex* buffer) const {
  const Tables& tables = *tables_;
  Complex* const spectrum = buffer + tables.size;
  const int64_t chirped = std::ssize(tables.chirp);
  if (chirped == 0) {
    tables.Forward(buffer, spectrum);
    return spectrum;
  }
  for (int64_t k = 0; k < chirped; ++k) buffer[k] *= tables.chirp[k];
  std::fill(buffer + chirped, spectrum, Complex());
  tables.Forward(buffer, spectrum);
  // The inverse transform is the forward one between two conjugations.
  for (int64_t k = 0; k < tables.size; ++k) spectrum[k] = std::conj(spectrum[k] * tables.filter[k]);
  tables.Forward(spectrum, buffer);
  for (int64_t k = 0; k < chirped; ++k) buffer[k] = std::conj(buffer[k]) * tables.chirp[k];
  return buffer;
}

}  // namespace memfit::cpu
