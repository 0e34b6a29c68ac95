#include "memfit/kernels/cpu/simd/quantized/bytes.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/quantized/bytes.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integers-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

using Bytes = hn::Vec<decltype(kUnsignedBytes)>;
constexpr int64_t kByteLanes = hn::MaxLanes(kUnsignedBytes);
constexpr int kSquare = 16;

HWY_INLINE Bytes LookUpVector(const uint8_t* table, Bytes x) {
  constexpr auto kTag = kUnsignedBytes;
  if constexpr (kHasBytePermutes) {
    const auto index = hn::IndicesFromVec(kTag, hn::And(x, hn::Set(kTag, 127)));
    const auto half = [&](const uint8_t* from) MEMFIT_LAMBDA {
      return hn::TwoTablesLookupLanes(kTag, hn::LoadU(kTag, from), hn::LoadU(kTag, from + 64),
                                      index);
    };
    return hn::IfThenElse(hn::Gt(x, hn::Set(kTag, 127)), half(table + 128), half(table));
  }
  // A shuffle looks up 16 entries. An index that is not below 16 gets its top bit set, and so zero.
  Bytes result = hn::Zero(kTag);
  MEMFIT_UNROLL for (int first = 0; first < kByteValues; first += 16) {
    result = hn::Or(result, hn::TableLookupBytesOr0(hn::LoadDup128(kTag, table + first),
                                                    hn::SaturatedAdd(x, hn::Set(kTag, 0x70))));
    x = hn::Sub(x, hn::Set(kTag, 16));
  }
  return result;
}

void LookUp(const uint8_t* table, const uint8_t* from, int64_t count, uint8_t* to) {
  int64_t i = 0;
  for (; kHasByteShuffles && i + kByteLanes <= count; i += kByteLanes)
    hn::StoreU(LookUpVector(table, hn::LoadU(kUnsignedBytes, from + i)), kUnsignedBytes, to + i);
  for (; i < count; ++i) to[i] = table[from[i]];
}

// Transposes a square by interleaving its two halves log2(kSquare) times.
HWY_INLINE void TransposeSquare(const uint8_t* from, int64_t from_stride, uint8_t* to,
                                int64_t to_stride) {
  constexpr hn::FixedTag<uint8_t, kSquare> kTag;
  hn::Vec<decltype(kTag)> now[kSquare], next[kSquare];
  MEMFIT_UNROLL for (int i = 0; i < kSquare; ++i) now[i] = hn::LoadU(kTag, from + i * from_stride);
  MEMFIT_UNROLL for (int round = 1; round < kSquare; round *= 2) {
    MEMFIT_UNROLL for (int i = 0; i < kSquare / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(kTag, now[i], now[i + kSquare / 2]);
      next[2 * i + 1] = hn::InterleaveUpper(kTag, now[i], now[i + kSquare / 2]);
    }
    MEMFIT_UNROLL for (int i = 0; i < kSquare; ++i) now[i] = next[i];
  }
  MEMFIT_UNROLL for (int i = 0; i < kSquare; ++i) hn::StoreU(now[i], kTag, to + i * to_stride);
}

void Transpose(const uint8_t* from, int64_t from_stride, int64_t rows, int64_t columns, uint8_t* to,
               int64_t to_stride) {
  const auto copy_one_by_one = [&](int64_t row, int64_t row_end, int64_t first_column) {
    for (int64_t column = first_column; column < columns; ++column) {
      for (int64_t i = row; i < row_end; ++i)
        to[i * to_stride + column] = from[column * from_stride + i];
    }
  };
  int64_t row = 0;
  // The three colours of an image.
  for (; columns == 3 && to_stride == 3 && row + kByteLanes <= rows; row += kByteLanes) {
    const auto plane = [&](int index) MEMFIT_LAMBDA {
      return hn::LoadU(kUnsignedBytes, from + index * from_stride + row);
    };
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), kUnsignedBytes, to + 3 * row);
  }
  for (; columns >= kSquare && row + kSquare <= rows; row += kSquare) {
    int64_t column = 0;
    for (; column + kSquare <= columns; column += kSquare) {
      TransposeSquare(from + column * from_stride + row, from_stride, to + row * to_stride + column,
                      to_stride);
    }
    copy_one_by_one(row, row + kSquare, column);
  }
  copy_one_by_one(row, rows, 0);
}

void Fill(ByteRoutines* routines) { *routines = {LookUp, Transpose}; }

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Fill);

ByteRoutines FindByteRoutines() {
  ByteRoutines routines = {};
  HWY_DYNAMIC_DISPATCH(Fill)(&routines);
  return routines;
}

}  // namespace memfit::cpu
#endif
