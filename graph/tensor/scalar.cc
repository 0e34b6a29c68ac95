#include "memfit/graph/tensor/scalar.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace memfit {
namespace {

// A binary float format with a sign and subnormal numbers. The codes above `largest`, without the
// sign, are infinity if the format has it, and then NaNs.
struct Format {
  int mantissa_bits;
  int bias;
  uint16_t sign;
  uint16_t largest;
  uint16_t nan;  // In a format without a negative zero, NaN has that code.
  bool has_infinity = false;
};

constexpr Format FormatOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat8E4M3FN:
      return {3, 7, 0x80, 0x7e, 0x7f};
    case DType::kFloat8E4M3FNUZ:
      return {3, 8, 0x80, 0x7f, 0x80};
    case DType::kFloat8E5M2:
      return {2, 15, 0x80, 0x7b, 0x7e, true};
    case DType::kFloat8E5M2FNUZ:
      return {2, 16, 0x80, 0x7f, 0x80};
    case DType::kFloat4E2M1:
      return {1, 1, 0x8, 0x7, 0x8};  // It has no NaN. ONNX's node tests expect -0 in its place.
    default:
      return {7, 127, 0x8000, 0x7f7f, 0x7fc0, true};
  }
}

constexpr int kE8M0Bias = 127;
constexpr uint8_t kE8M0Nan = 0xff;

bool HasNegativeZero(DType dtype) {
  return dtype != DType::kFloat8E4M3FNUZ && dtype != DType::kFloat8E5M2FNUZ;
}

// Returns the bits of a magnitude as a double, rounded to odd. Rounding those to a narrower type
// gives the same result as rounding the magnitude itself.
uint64_t RoundToOddDouble(long double magnitude) {
  const auto nearest = static_cast<double>(magnitude);
  const auto bits = std::bit_cast<uint64_t>(nearest);
  return nearest == magnitude ? bits : (bits - (nearest > magnitude ? 1 : 0)) | 1;
}

// Returns the code nearest to a magnitude, as if the format's exponent had no upper limit.
uint64_t NearestCode(const Format& format, long double magnitude) {
  constexpr int kMantissaBits = 52, kBias = 1023;
  constexpr uint64_t kOne = uint64_t{1} << kMantissaBits;
  const uint64_t bits = RoundToOddDouble(magnitude);
  const int exponent = static_cast<int>(bits >> kMantissaBits) - kBias + format.bias;
  const int dropped = kMantissaBits - format.mantissa_bits + std::max(1 - exponent, 0);
  if (dropped > kMantissaBits + 1) return 0;
  const uint64_t significand = kOne | (bits & (kOne - 1));
  const uint64_t under_half = (uint64_t{1} << (dropped - 1)) - 1;
  const uint64_t rounded = (significand + under_half + (significand >> dropped & 1)) >> dropped;
  // The leading one, and any carry, add to the exponent's field.
  return (static_cast<uint64_t>(std::max(exponent - 1, 0)) << format.mantissa_bits) + rounded;
}

uint8_t EncodeE8M0(long double magnitude, bool saturate) {
  const long double held = std::clamp(magnitude, 0x1p-127L, 0x1p127L);
  if (std::isnan(magnitude) || (held != magnitude && !saturate)) return kE8M0Nan;
  const int exponent = std::ilogb(held);
  return exponent + kE8M0Bias + (held > std::ldexp(1.0L, exponent) ? 1 : 0);
}

float Decode(DType dtype, uint8_t bits) {
  using Limits = std::numeric_limits<float>;
  if (dtype == DType::kFloat8E8M0)
    return bits == kE8M0Nan ? Limits::quiet_NaN() : std::ldexp(1.0F, bits - kE8M0Bias);
  const Format format = FormatOf(dtype);
  if (bits == format.sign && !HasNegativeZero(dtype)) return Limits::quiet_NaN();
  const int code = bits & (format.sign - 1);
  const int exponent = std::max(code >> format.mantissa_bits, 1);
  const auto significand = static_cast<float>(code - ((exponent - 1) << format.mantissa_bits));
  float magnitude = std::ldexp(significand, exponent - format.bias - format.mantissa_bits);
  if (code > format.largest) {
    const bool infinite = format.has_infinity && code == format.largest + 1;
    magnitude = infinite ? Limits::infinity() : Limits::quiet_NaN();
  }
  return (bits & format.sign) != 0 ? -magnitude : magnitude;
}

}  // namespace

uint16_t EncodeFloat(DType dtype, long double value, bool saturate) {
  if (dtype == DType::kFloat8E8M0) return EncodeE8M0(std::abs(value), saturate);
  const Format format = FormatOf(dtype);
  const uint16_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isnan(value)) return sign | format.nan;
  const uint64_t code = NearestCode(format, std::abs(value));
  if (code == 0 && !HasNegativeZero(dtype)) return 0;
  if (code <= format.largest) return sign | code;
  if (IsSubByte(dtype) || (saturate && !IsHalf(dtype))) return sign | format.largest;
  return sign | (format.has_infinity ? format.largest + 1 : format.nan);
}

float Float8ToFloat(DType dtype, uint8_t bits) {
  static constexpr int kFirst = static_cast<int>(DType::kFloat8E4M3FN);
  static const auto kValues = [] {
    std::array<std::array<float, 256>, static_cast<int>(DType::kFloat8E8M0) + 1 - kFirst> all = {};
    for (const DType each : kDTypes) {
      if (!IsFloat(each) || ByteWidth(each) != 1) continue;
      for (int code = 0; code < 256; ++code)
        all[static_cast<int>(each) - kFirst][code] = Decode(each, code);
    }
    return all;
  }();
  return kValues[static_cast<int>(dtype) - kFirst][bits];
}

}  // namespace memfit
