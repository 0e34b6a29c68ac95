// Vectors of 32-bit integers, with loads and stores of narrower elements in the same lanes. Highway
// includes this file once for each instruction set.
#if defined(MEMFIT_KERNELS_CPU_SIMD_INTEGERS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MEMFIT_KERNELS_CPU_SIMD_INTEGERS_INL_H_
#undef MEMFIT_KERNELS_CPU_SIMD_INTEGERS_INL_H_
#else
#define MEMFIT_KERNELS_CPU_SIMD_INTEGERS_INL_H_
#endif

#include <cstdint>

#include "hwy/highway.h"
#include "memfit/graph/tensor/dtype.h"
#include "memfit/kernels/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {

using IntegerTag = hn::RebindToSigned<Tag>;
using VI = hn::Vec<IntegerTag>;
constexpr IntegerTag di;

// A whole vector seen as bytes, or as 16-bit integers.
constexpr hn::Repartition<uint8_t, Tag> kUnsignedBytes;
constexpr hn::Repartition<int8_t, Tag> kSignedBytes;
constexpr hn::Repartition<int16_t, Tag> kShorts;

HWY_INLINE VI Integers(int32_t x) { return hn::Set(di, x); }

// Returns the four bytes at `from` in every lane.
HWY_INLINE VI BroadcastWord(const std::byte* from) {
  int32_t word = 0;
  hwy::CopyBytes<sizeof(word)>(from, &word);
  return Integers(word);
}

HWY_INLINE VI LoadWords(const std::byte* from) {
  return hn::BitCast(di, hn::LoadU(kUnsignedBytes, reinterpret_cast<const uint8_t*>(from)));
}

// Rounds to the nearest integer, ties to even, for a magnitude below 2^22. Only the low 22 bits of
// the result are those of the integer.
HWY_INLINE VI RoundToLowBits(V x) { return hn::BitCast(di, hn::Add(x, Splat(0x1.8p23f))); }

// Loads `count` elements, at most one for each float lane, and zeros after them.
template <typename T>
HWY_INLINE auto LoadNarrow(const T* from, int64_t count) {
  constexpr hn::Rebind<T, Tag> kTag;
  if (IsWhole(count)) return hn::LoadU(kTag, from);
  if (kHasMaskRegisters) return hn::MaskedLoad(hn::FirstN(kTag, count), kTag, from);
  return hn::LoadN(kTag, from, count);
}

template <typename T>
HWY_INLINE void StoreNarrow(hn::Vec<hn::Rebind<T, Tag>> x, T* to, int64_t count) {
  constexpr hn::Rebind<T, Tag> kTag;
  if (IsWhole(count)) return hn::StoreU(x, kTag, to);
  if (kHasMaskRegisters) return hn::BlendedStore(x, hn::FirstN(kTag, count), kTag, to);
  hn::StoreN(x, kTag, to, count);
}

template <typename T>
HWY_INLINE VI LoadIntegers(const T* from, int64_t count) {
  return hn::PromoteTo(di, LoadNarrow(from, count));
}

// Loads 16-bit floats of the type kType. Float16 needs kHasFloat16Conversions.
template <DType kType>
HWY_INLINE V LoadHalves(const uint16_t* from, int64_t count) {
  if constexpr (kType == DType::kBFloat16)
    return hn::BitCast(d, hn::ShiftLeft<16>(LoadIntegers(from, count)));
  return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, Tag>(), LoadNarrow(from, count)));
}

// Stores each lane's low bits, as the unsigned type T.
template <typename T>
HWY_INLINE void StoreLowBits(VI x, T* to, int64_t count) {
  StoreNarrow(hn::TruncateTo(hn::Rebind<T, Tag>(), hn::BitCast(hn::RebindToUnsigned<Tag>(), x)), to,
              count);
}

// Loads 8-bit integers as floats, less their zero point. Signed and unsigned ones take the same
// instructions: an XOR makes the byte the low bits of the float 2^23 + its offset-binary value.
class ByteLoader {
 public:
  HWY_INLINE ByteLoader(bool is_signed, int32_t zero_point)
      : bits_(Integers(0x4B000000 | (is_signed ? 128 : 0))),
        origin_(Splat(0x1p23f + zero_point + (is_signed ? 128 : 0))) {}

  HWY_INLINE V operator()(const uint8_t* from, int64_t count) const {
    return hn::Sub(hn::BitCast(d, hn::Xor(LoadIntegers(from, count), bits_)), origin_);
  }

 private:
  VI bits_;
  V origin_;
};

}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif  // MEMFIT_KERNELS_CPU_SIMD_INTEGERS_INL_H_
