#include "memfit/kernels/cpu/simd/quantized/requantize.h"

#include <type_traits>

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/quantized/requantize.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/integers-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// Sums, addends and outputs of either 4-byte type are loaded and stored as floats.
template <Held kHeld>
using Stored = std::conditional_t<kHeld == Held::kBytes, uint8_t, float>;

HWY_INLINE V LoadColumns(const Rows& row, int64_t column, int64_t count) {
  return row.splat ? Splat(*row.data) : Load(row.data + column, count);
}

template <Held kSums, Held kAddend, Held kOutput>
void Requantize(const Requantization& how, const RequantizeJob& given) {
  const RequantizeJob job = given;  // A copy, which stores cannot change.
  const bool rounds = how.rounding.has_value();
  const auto [early_low, early_high, early_factor] =
      how.rounding.value_or(Requantization::Rounding{});
  const V factor = Splat(how.factor), addend_factor = Splat(how.addend_factor);
  const V low = Splat(how.low), high = Splat(how.high);
  const VI zero_point = Integers(how.zero_point);
  const ByteLoader load_bytes(how.addend_is_signed, how.addend_zero_point);
  ForVectors(job.columns, [&](int64_t column, int64_t count) MEMFIT_LAMBDA {
    const V scale = hn::Mul(LoadColumns(job.scale, column, count), factor);
    const V bias = hn::Mul(LoadColumns(job.bias, column, count), factor);
    const float* const sums = static_cast<const float*>(job.sums) + column;
    auto* const output = static_cast<Stored<kOutput>*>(job.output) + column;
#pragma GCC unroll 2
    for (int64_t row = 0; row < job.rows; ++row) {
      V x = Load(sums + row * job.sums_stride, count);
      if constexpr (kOutput == Held::kInt32) {
        if (kSums == Held::kFloat32) x = hn::BitCast(d, hn::ConvertInRangeTo(di, x));
        Store(x, output + row * job.output_stride, count);
        continue;
      }
      if (kSums == Held::kInt32) x = hn::ConvertTo(d, hn::BitCast(di, x));
      x = hn::MulAdd(x, scale, bias);
      if constexpr (kAddend != Held::kNot) {
        if (rounds)
          x = hn::Mul(hn::Round(Saturate(x, Splat(early_low), Splat(early_high))),
                      Splat(early_factor));
        const auto* const addend =
            static_cast<const Stored<kAddend>*>(job.addend) + row * job.addend_stride + column;
        if constexpr (kAddend == Held::kBytes) {
          x = hn::MulAdd(load_bytes(addend, count), addend_factor, x);
        } else {
          x = hn::MulAdd(Load(addend, count), addend_factor, x);
        }
      }
      if constexpr (kOutput == Held::kBytes) {
        StoreLowBits(hn::Add(RoundToLowBits(Saturate(x, low, high)), zero_point),
                     output + row * job.output_stride, count);
      } else {
        Store(Clip(x, low, high), output + row * job.output_stride, count);
      }
    }
  });
}

template <Held kSums, Held kAddend>
RequantizeRoutine ForOutput(Held output) {
  return output == Held::kBytes ? Requantize<kSums, kAddend, Held::kBytes>
                                : Requantize<kSums, kAddend, Held::kFloat32>;
}

template <Held kSums>
RequantizeRoutine ForAddend(Held addend, Held output) {
  if (output == Held::kInt32) return Requantize<kSums, Held::kNot, Held::kInt32>;
  if (addend == Held::kNot) return ForOutput<kSums, Held::kNot>(output);
  return addend == Held::kBytes ? ForOutput<kSums, Held::kBytes>(output)
                                : ForOutput<kSums, Held::kFloat32>(output);
}

RequantizeRoutine Find(Held sums, Held addend, Held output) {
  return sums == Held::kInt32 ? ForAddend<Held::kInt32>(addend, output)
                              : ForAddend<Held::kFloat32>(addend, output);
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Find);

RequantizeRoutine FindRequantizeRoutine(Held sums, Held addend, Held output) {
  return HWY_DYNAMIC_DISPATCH(Find)(sums, addend, output);
}

}  // namespace memfit::cpu
#endif
