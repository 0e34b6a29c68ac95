// The reference kernels that convert between floats, quantised elements and packed bytes.
#include <algorithm>
#include <cmath>

#include "memfit/kernels/reference/job.h"

namespace memfit::reference {
namespace {

// The quotient in the precision of `dtype`. For a narrower type than double, rounding twice gives
// the same as rounding once.
double Divide(DType dtype, double x, double scale) {
  const double quotient = x / scale;
  if (dtype == DType::kFloat64) return quotient;
  return VisitDType(dtype, [&]<typename T>(T) { return static_cast<double>(T(quotient)); });
}

absl::Status Quantize(const Job& job) {
  const Elements x = job.in(0), scale = job.in(1), zero_point = job.in(2), out = job.out();
  const int rank = out.rank();
  const bool saturate = job.Int("saturate") != 0;
  ForEachIndex(out.shape(), [&](const Index& index) {
    const double steps = Divide(x.dtype(), x.Broadcast(index, rank), scale.Broadcast(index, rank));
    const double zero = zero_point.Broadcast(index, rank);
    if (!IsFloat(out.dtype())) {
      const auto [low, high] = RangeOf(out.dtype());
      out.Set(index, std::isnan(steps)
                         ? low
                         : std::clamp<double>(std::nearbyint(steps) + zero, low, high));
    } else if (saturate) {
      out.Set(index, steps + zero);
    } else {
      out.SetWithoutSaturation(index, steps + zero);
    }
  });
  return absl::OkStatus();
}

// Serves Dequantize too, as blocks of one element.
absl::Status DequantizeBlocks(const Job& job, int axis, int64_t block_size) {
  const Elements x = job.in(0), scale = job.in(1), zero_point = job.in(2), out = job.out();
  const int rank = out.rank();
  ForEachIndex(out.shape(), [&](const Index& index) {
    Index block = index;
    block[axis] /= block_size;
    out.Set(index, (x.Broadcast(index, rank) - zero_point.Broadcast(block, rank)) *
                       scale.Broadcast(block, rank));
  });
  return absl::OkStatus();
}

absl::Status UnpackBits(const Job& job) {
  const Elements bytes = job.in(0), out = job.out();
  const int bits = BitWidth(out.dtype()), per_byte = 8 / bits, last = out.rank() - 1;
  ForEachIndex(bytes.shape(), [&](const Index& index) {
    const int byte = bytes[index];
    Index element = index;
    for (int i = 0; i < per_byte; ++i) {
      element[last] = index[last] * per_byte + i;
      const int field = byte >> (i * bits) & ((1 << bits) - 1);
      out.Set(element, IsFloat(out.dtype()) ? Float8ToFloat(out.dtype(), field) : field);
    }
  });
  return absl::OkStatus();
}

absl::Status PackBits(const Job& job) {
  const Elements x = job.in(0), out = job.out();
  const int bits = BitWidth(x.dtype()), per_byte = 8 / bits, last = out.rank() - 1;
  ForEachIndex(out.shape(), [&](const Index& index) {
    int byte = 0;
    Index element = index;
    for (int i = 0; i < per_byte; ++i) {
      element[last] = index[last] * per_byte + i;
      const int field = IsFloat(x.dtype()) ? EncodeFloat(x.dtype(), x[element], /*saturate=*/true)
                                           : static_cast<int>(x[element]);
      byte |= (field & ((1 << bits) - 1)) << (i * bits);
    }
    out.Set(index, byte);
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Entry> ConversionKernels() {
  return {{"Dequantize", [](const Job& job) { return DequantizeBlocks(job, 0, 1); }},
          {"DequantizeBlocks",
           [](const Job& job) {
             return DequantizeBlocks(job, job.Int("axis"), job.Int("block_size"));
           }},
          {"PackBits", PackBits},
          {"Quantize", Quantize},
          {"UnpackBits", UnpackBits}};
}

}  // namespace memfit::reference
