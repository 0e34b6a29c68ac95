#include "memfit/kernels/cpu/simd/convert.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/convert.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integers-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// Calls `convert(from, to, count)` for each vector of each row.
template <typename From, typename To, typename Convert>
HWY_INLINE void ForEachVector(const Conversion& given, const Convert& convert) {
  const Conversion job = given;  // A copy, which stores cannot change.
  for (int64_t row = 0; row < job.rows; ++row) {
    const From* const from = static_cast<const From*>(job.from) + row * job.from_stride;
    To* const to = static_cast<To*>(job.to) + row * job.to_stride;
    ForVectors(job.columns,
               [&](int64_t i, int64_t count) MEMFIT_LAMBDA { convert(from + i, to + i, count); });
  }
}

void CopyFloats(const Conversion& job) {
  ForEachVector<float, float>(job, [](const float* from, float* to, int64_t count)
                                       MEMFIT_LAMBDA { Store(Load(from, count), to, count); });
}

template <typename T>
void WidenIntegers(const Conversion& job) {
  ForEachVector<T, float>(job, [](const T* from, float* to, int64_t count) MEMFIT_LAMBDA {
    Store(hn::ConvertTo(d, LoadIntegers(from, count)), to, count);
  });
}

void NarrowToBytes(const Conversion& job) {
  ForEachVector<float, uint8_t>(
      job, [](const float* from, uint8_t* to, int64_t count) MEMFIT_LAMBDA {
        StoreLowBits(hn::ConvertInRangeTo(di, Load(from, count)), to, count);
      });
}

// Highway's emulation of the float16 conversions does not handle infinities, so an instruction set
// that lacks them converts one element at a time.
constexpr hn::Rebind<hwy::float16_t, Tag> kHalves;
constexpr hn::Rebind<uint16_t, Tag> kHalfBits;

void WidenFloat16(const Conversion& job) {
  ForEachVector<Float16, float>(job, [](const Float16* from, float* to,
                                        int64_t count) MEMFIT_LAMBDA {
    if constexpr (kHasFloat16Conversions) {
      Store(LoadHalves<DType::kFloat16>(reinterpret_cast<const uint16_t*>(from), count), to, count);
    } else {
      for (int64_t i = 0; i < count; ++i) to[i] = from[i];
    }
  });
}

void NarrowToFloat16(const Conversion& job) {
  ForEachVector<float, Float16>(
      job, [](const float* from, Float16* to, int64_t count) MEMFIT_LAMBDA {
        if constexpr (kHasFloat16Conversions) {
          StoreNarrow(hn::BitCast(kHalfBits, hn::DemoteTo(kHalves, Load(from, count))),
                      reinterpret_cast<uint16_t*>(to), count);
        } else {
          for (int64_t i = 0; i < count; ++i) to[i] = static_cast<Float16>(from[i]);
        }
      });
}

void WidenBFloat16(const Conversion& job) {
  ForEachVector<uint16_t, float>(
      job, [](const uint16_t* from, float* to, int64_t count)
               MEMFIT_LAMBDA { Store(LoadHalves<DType::kBFloat16>(from, count), to, count); });
}

void NarrowToBFloat16(const Conversion& job) {
  ForEachVector<float, uint16_t>(
      job, [](const float* from, uint16_t* to, int64_t count) MEMFIT_LAMBDA {
        const V x = Load(from, count);
        const VI bits = hn::BitCast(di, x);
        const VI odd = hn::And(hn::ShiftRight<16>(bits), Integers(1));
        const VI rounded =
            hn::IfThenElse(hn::RebindMask(di, hn::IsNaN(x)), hn::Or(bits, Integers(1 << 22)),
                           hn::Add(bits, hn::Add(odd, Integers(0x7FFF))));
        StoreLowBits(hn::ShiftRight<16>(rounded), to, count);
      });
}

// An 8-bit float has a sign, an exponent with `kBias`, and `kMantissa` more bits. Those whose bits
// under `kSpecialMask` equal `kSpecial` are NaN, unless their magnitude is `kInfinity`.
template <int kMantissa, int kBias, int kSpecialMask, int kSpecial, int kInfinity = -1>
void WidenFloat8(const Conversion& job) {
  ForEachVector<uint8_t, float>(
      job, [](const uint8_t* from, float* to, int64_t count) MEMFIT_LAMBDA {
        const auto where = [](auto mask, V yes, V no) MEMFIT_LAMBDA {
          return hn::IfThenElse(hn::RebindMask(d, mask), yes, no);
        };
        const VI bits = LoadIntegers(from, count), magnitude = hn::And(bits, Integers(0x7F));
        const VI normal =
            hn::Add(hn::ShiftLeft<23 - kMantissa>(magnitude), Integers((127 - kBias) << 23));
        const V subnormal =
            hn::Mul(hn::ConvertTo(d, magnitude), Splat(1.0f / (1 << (kBias + kMantissa - 1))));
        V x = where(hn::Lt(magnitude, Integers(1 << kMantissa)), subnormal, hn::BitCast(d, normal));
        x = where(hn::Eq(hn::And(bits, Integers(kSpecialMask)), Integers(kSpecial)), Splat(NAN), x);
        if (kInfinity > 0) x = where(hn::Eq(magnitude, Integers(kInfinity)), Splat(INFINITY), x);
        Store(hn::CopySignToAbs(x, hn::BitCast(d, hn::ShiftLeft<24>(bits))), to, count);
      });
}

ConvertRoutine FindWiden(DType from) {
  switch (from) {
    case DType::kFloat32:
      return CopyFloats;
    case DType::kFloat16:
      return WidenFloat16;
    case DType::kBFloat16:
      return WidenBFloat16;
    case DType::kFloat8E4M3FN:
      return WidenFloat8<3, 7, 0x7F, 0x7F>;
    case DType::kFloat8E4M3FNUZ:
      return WidenFloat8<3, 8, 0xFF, 0x80>;
    case DType::kFloat8E5M2:
      return WidenFloat8<2, 15, 0x7C, 0x7C, 0x7C>;
    case DType::kFloat8E5M2FNUZ:
      return WidenFloat8<2, 16, 0xFF, 0x80>;
    default:
      if (IsFloat(from) || from == DType::kBool || ByteWidth(from) > 1) return nullptr;
      return IsSigned(from) ? WidenIntegers<int8_t> : WidenIntegers<uint8_t>;
  }
}

ConvertRoutine FindNarrow(DType to) {
  if (to == DType::kFloat16) return NarrowToFloat16;
  if (to == DType::kBFloat16) return NarrowToBFloat16;
  return !IsFloat(to) && ByteWidth(to) == 1 ? NarrowToBytes : nullptr;
}

bool Truncate(const float* from, int64_t length, int32_t* to) {
  Mask in_range = hn::FirstN(d, kLanes);
  ForVectors(length, [&](int64_t i, int64_t count) MEMFIT_LAMBDA {
    const V x = Load(from + i, count);
    in_range = hn::And(in_range, hn::Lt(hn::Abs(x), Splat(0x1p31f)));
    hn::StoreU(hn::ConvertInRangeTo(di, x), di, to + i);
  });
  return hn::AllTrue(d, in_range);
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(FindWiden);
HWY_EXPORT(FindNarrow);
HWY_EXPORT(Truncate);

ConvertRoutine FindWidenRoutine(DType from) { return HWY_DYNAMIC_DISPATCH(FindWiden)(from); }
ConvertRoutine FindNarrowRoutine(DType to) { return HWY_DYNAMIC_DISPATCH(FindNarrow)(to); }

bool TruncateToInt32(const float* from, int64_t count, int32_t* to) {
  return HWY_DYNAMIC_DISPATCH(Truncate)(from, count, to);
}

}  // namespace memfit::cpu
#endif
