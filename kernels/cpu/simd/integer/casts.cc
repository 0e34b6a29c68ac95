// The routines for casts and copies that arrays.h declares.
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#include "memfit/graph/tensor/scalar.h"
#include "memfit/kernels/cpu/simd/convert.h"
#include "memfit/kernels/cpu/simd/integer/arrays.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/integer/casts.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integer/map-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// A shorter row is copied element by element.
constexpr int64_t kColumnsWorthAVector = 8;

template <typename To>
struct Convert {
  template <typename From>
  HWY_INLINE To operator()(From x, From /*same*/) const {
    return static_cast<To>(x);
  }
};

template <typename To>
struct Truncate {
  HWY_INLINE To operator()(double x, double /*same*/) const { return ToInteger<To>(x); }
};

// Only the conversion to int32 has a vector instruction, so that is used if it holds every number.
template <typename From, typename To>
bool FloatsToIntegers(const ArrayJob& job) {
  const auto* const x = static_cast<const From*>(job.inputs[0]);
  int large = 0;
  for (int64_t i = 0; i < job.count; ++i) large |= !(std::abs(x[i]) < From{0x1p31});
  return large != 0 ? MapArrays<1, From, To, Truncate<To>>(job)
                    : MapArrays<1, From, std::make_unsigned_t<To>, Convert<int32_t>>(job);
}

// Whether C++ itself converts the type quickly.
template <typename T>
constexpr bool kIsPlain =
    std::is_integral_v<T> || std::is_same_v<T, float> || std::is_same_v<T, double>;

// Pairs of types that give the same bits share one loop.
template <typename From, typename To>
ArrayRoutine CastRoutine() {
  if constexpr (!kIsPlain<From> || !kIsPlain<To>) {
    return nullptr;
  } else if constexpr (std::is_same_v<From, bool>) {
    return CastRoutine<uint8_t, To>();
  } else if constexpr (std::is_floating_point_v<To>) {
    return MapArrays<1, From, To, Convert<To>>;
  } else if constexpr (std::is_integral_v<From> && std::is_signed_v<From> &&
                       sizeof(To) <= sizeof(From)) {
    return CastRoutine<std::make_unsigned_t<From>, To>();
  } else if constexpr (std::is_same_v<To, bool>) {
    return MapArrays<1, From, uint8_t, Convert<bool>>;
  } else if constexpr (std::is_floating_point_v<From>) {
    return FloatsToIntegers<From, To>;
  } else {
    return MapArrays<1, From, std::make_unsigned_t<To>, Convert<std::make_unsigned_t<To>>>;
  }
}

template <typename From>
struct CastFrom {
  template <typename To>
  ArrayRoutine operator()(To /*type*/) const {
    return CastRoutine<From, To>();
  }
};

ArrayRoutine FindCast(DType from, DType to) {
  return VisitDType(from, [to]<typename From>(From) -> ArrayRoutine {
    if constexpr (kIsPlain<From>) return VisitDType(to, CastFrom<From>());
    return nullptr;
  });
}

template <typename T>
void CopyMatrix(const MatrixCopy& given) {
  const MatrixCopy job = given;  // A copy, which stores cannot change.
  const bool wide = job.columns >= kColumnsWorthAVector;
  for (int64_t row = 0; row < job.rows; ++row) {
    const T* const from = static_cast<const T*>(job.from) + row * job.row_stride;
    T* const to = static_cast<T*>(job.to) + row * job.to_stride;
    if (wide && job.column_stride == 1) {
      std::memmove(to, from, job.columns * sizeof(T));
    } else if (wide && job.column_stride == 0) {
      const T fill = *from;
      for (int64_t i = 0; i < job.columns; ++i) to[i] = fill;
    } else {
      for (int64_t i = 0; i < job.columns; ++i) to[i] = from[i * job.column_stride];
    }
  }
}

CopyRoutine FindCopy(int64_t width) {
  constexpr CopyRoutine kByWidth[] = {CopyMatrix<uint8_t>, CopyMatrix<uint16_t>,
                                      CopyMatrix<uint32_t>, CopyMatrix<uint64_t>};
  return kByWidth[std::countr_zero(static_cast<uint64_t>(width))];
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {
namespace {

template <ConvertRoutine (*kFind)(DType), DType kHalf>
bool ConvertHalves(const ArrayJob& job) {
  kFind(kHalf)({.from = job.inputs[0], .to = job.output, .rows = 1, .columns = job.count});
  return true;
}

template <ConvertRoutine (*kFind)(DType)>
ArrayRoutine HalfRoutine(DType half) {
  return half == DType::kFloat16 ? &ConvertHalves<kFind, DType::kFloat16>
                                 : &ConvertHalves<kFind, DType::kBFloat16>;
}

// An inexact result is whichever neighbour has its last bit set.
template <typename From>
bool RoundToOdd(const ArrayJob& job) {
  for (int64_t i = 0; i < job.count; ++i) {
    const long double x = static_cast<const From*>(job.inputs[0])[i];
    const auto nearest = static_cast<float>(x);
    auto bits = std::bit_cast<uint32_t>(nearest);
    if (std::abs(nearest) > std::abs(x)) --bits;
    if (std::islessgreater(nearest, x)) bits |= 1;
    static_cast<float*>(job.output)[i] = std::bit_cast<float>(bits);
  }
  return true;
}

}  // namespace

HWY_EXPORT(FindCast);
HWY_EXPORT(FindCopy);

ArrayRoutine FindCastRoutine(DType from, DType to) {
  if (IsHalf(from) && to == DType::kFloat32) return HalfRoutine<FindWidenRoutine>(from);
  if (from == DType::kFloat32 && IsHalf(to)) return HalfRoutine<FindNarrowRoutine>(to);
  return HWY_DYNAMIC_DISPATCH(FindCast)(from, to);
}

ArrayRoutine FindOddCastRoutine(DType from) {
  return VisitDType(from, []<typename From>(From) -> ArrayRoutine {
    if constexpr (sizeof(From) >= sizeof(float) && !std::is_same_v<From, float>)
      return RoundToOdd<From>;
    return nullptr;
  });
}

CopyRoutine FindCopyRoutine(DType dtype) {
  return HWY_DYNAMIC_DISPATCH(FindCopy)(ByteWidth(dtype));
}

}  // namespace memfit::cpu
#endif
