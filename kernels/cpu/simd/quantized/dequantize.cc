#include "memfit/kernels/cpu/simd/quantized/dequantize.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/quantized/dequantize.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integers-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

template <int kBits>
void DequantizeRows(const DequantizeJob& given) {
  constexpr int64_t kPerWord = 32 / kBits;
  const DequantizeJob job = given;  // A copy, which stores cannot change.
  const int64_t end = job.first_row + job.rows;
  ForVectors(job.columns, [&](int64_t column, int64_t count) MEMFIT_LAMBDA {
    const V zero_point = hn::Add(Load(job.zero_points + column, count), Splat(job.offset));
    const V scale = Load(job.scales + column, count);
    for (int64_t first = job.first_row / kPerWord * kPerWord; first < end; first += kPerWord) {
      const VI word = LoadWords(job.words + (first / kPerWord * job.words_stride + column) * 4);
      const auto write = [&](int i) MEMFIT_LAMBDA {
        const VI weight =
            hn::And(hn::ShiftRightSame(word, i % 4 * 8 + i / 4 * 4), Integers((1 << kBits) - 1));
        Store(hn::Mul(hn::Sub(hn::ConvertTo(d, weight), zero_point), scale),
              job.to + (first + i - job.first_row) * job.to_stride + column, count);
      };
      if (first >= job.first_row && first + kPerWord <= end) {
        MEMFIT_UNROLL for (int i = 0; i < kPerWord; ++i) write(i);
        continue;
      }
      for (int i = 0; i < kPerWord; ++i) {
        if (first + i >= job.first_row && first + i < end) write(i);
      }
    }
  });
}

void Dequantize(const DequantizeJob& job) {
  job.bits == 4 ? DequantizeRows<4>(job) : DequantizeRows<8>(job);
}

DequantizeRoutine Find() { return Dequantize; }

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Find);

DequantizeRoutine FindDequantizeRoutine() { return HWY_DYNAMIC_DISPATCH(Find)(); }

}  // namespace memfit::cpu
#endif
