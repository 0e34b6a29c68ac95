// The C++ type that holds an element of each DType. For the types that C++ lacks it is a class,
// which is made from any number by a cast, and is read as a float or an int.
#ifndef MEMFIT_GRAPH_TENSOR_SCALAR_H_
#define MEMFIT_GRAPH_TENSOR_SCALAR_H_

#include <bit>
#include <cstdint>
#include <type_traits>

#include "memfit/graph/tensor/dtype.h"

namespace memfit {

// Returns the bits of `value` in bfloat16 or in a float type of 8 bits or fewer, by the rules of
// ONNX's Cast. It rounds once: to the nearest with ties to even, or up for float8_e8m0fnu, which
// drops the sign. With `saturate`, an 8-bit type gives its last finite value for any number beyond
// its range, instead of infinity or NaN. bfloat16 never saturates, and float4_e2m1fn always does.
uint16_t EncodeFloat(DType dtype, long double value, bool saturate = true);

template <DType kType>
class SmallFloat {
 public:
  SmallFloat() = default;
  template <typename Number>
  explicit SmallFloat(Number number) : bits_(EncodeFloat(kType, number)) {}

  operator float() const {  // NOLINT(google-explicit-constructor): it is exact.
    if constexpr (kType == DType::kBFloat16) {
      return std::bit_cast<float>(uint32_t{bits_} << 16);
    } else {
      return Float8ToFloat(kType, bits_);
    }
  }

 private:
  std::conditional_t<IsHalf(kType), uint16_t, uint8_t> bits_;
};

// An integer of fewer than 8 bits. Like C++'s own, it keeps the low bits of what it is made from.
template <DType kType>
class SmallInt {
 public:
  SmallInt() = default;
  template <typename Number>
  constexpr explicit SmallInt(Number number) : value_(Wrap(static_cast<int64_t>(number))) {}

  // NOLINTNEXTLINE(google-explicit-constructor): it is exact.
  constexpr operator int() const { return Wrap(value_); }

 private:
  static constexpr int8_t Wrap(uint64_t bits) {
    constexpr IntegerRange kRange = RangeOf(kType);
    return static_cast<int8_t>(((bits - kRange.low) & (kRange.high - kRange.low)) + kRange.low);
  }

  int8_t value_;
};

using BFloat16 = SmallFloat<DType::kBFloat16>;
using Float8E4M3FN = SmallFloat<DType::kFloat8E4M3FN>;
using Float8E4M3FNUZ = SmallFloat<DType::kFloat8E4M3FNUZ>;
using Float8E5M2 = SmallFloat<DType::kFloat8E5M2>;
using Float8E5M2FNUZ = SmallFloat<DType::kFloat8E5M2FNUZ>;
using Float8E8M0 = SmallFloat<DType::kFloat8E8M0>;
using Float4E2M1 = SmallFloat<DType::kFloat4E2M1>;
using Int4 = SmallInt<DType::kInt4>;
using Uint4 = SmallInt<DType::kUint4>;
using Int2 = SmallInt<DType::kInt2>;
using Uint2 = SmallInt<DType::kUint2>;

// Calls `visit` with a value of the C++ type that holds `dtype`. The value's bits are zeros.
template <typename Visitor>
constexpr decltype(auto) VisitDType(DType dtype, Visitor&& visit) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type.
  switch (dtype) {
    case DType::kFloat32:
      return visit(float{});
    case DType::kUint8:
      return visit(uint8_t{});
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kUint16:
      return visit(uint16_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kBool:
      return visit(bool{});
    case DType::kFloat16:
      return visit(Float16{});
    case DType::kFloat64:
      return visit(double{});
    case DType::kUint32:
      return visit(uint32_t{});
    case DType::kUint64:
      return visit(uint64_t{});
    case DType::kBFloat16:
      return visit(BFloat16{});
    case DType::kFloat8E4M3FN:
      return visit(Float8E4M3FN{});
    case DType::kFloat8E4M3FNUZ:
      return visit(Float8E4M3FNUZ{});
    case DType::kFloat8E5M2:
      return visit(Float8E5M2{});
    case DType::kFloat8E5M2FNUZ:
      return visit(Float8E5M2FNUZ{});
    case DType::kUint4:
      return visit(Uint4{});
    case DType::kInt4:
      return visit(Int4{});
    case DType::kFloat4E2M1:
      return visit(Float4E2M1{});
    case DType::kFloat8E8M0:
      return visit(Float8E8M0{});
    case DType::kUint2:
      return visit(Uint2{});
    case DType::kInt2:
      return visit(Int2{});
  }
  // NOLINTEND(bugprone-branch-clone)
  __builtin_unreachable();
}

// The DType that the C++ type T holds.
template <typename T>
consteval DType DTypeOf() {
  for (const DType dtype : kDTypes) {
    if (VisitDType(dtype, [](auto zero) { return std::is_same_v<decltype(zero), T>; }))
      return dtype;
  }
  __builtin_unreachable();
}

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_SCALAR_H_
