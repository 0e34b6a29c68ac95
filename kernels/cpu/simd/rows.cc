// The SIMD routines for reductions, softmax and norms, which routines.h declares as RowRoutines.
#include <algorithm>

#include "memfit/kernels/cpu/simd/routines.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/simd/rows.cc"
#include "hwy/foreach_target.h"  // Must precede highway.h.
#include "hwy/highway.h"
#include "memfit/kernels/cpu/simd/math-inl.h"
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace memfit::cpu::HWY_NAMESPACE {
namespace {

// A long sum is built from partial sums of this many vectors, so that rounding errors stay small.
constexpr int64_t kRun = 256;

template <Reduction kKind>
struct Combiner {
  static HWY_INLINE V Initial() {
    return Splat(kKind == Reduction::kSum       ? 0
                 : kKind == Reduction::kProduct ? 1
                 : kKind == Reduction::kMax     ? -INFINITY
                                                : INFINITY);
  }

  static HWY_INLINE V Combine(V a, V b) {
    if constexpr (kKind == Reduction::kSum) return hn::Add(a, b);
    if constexpr (kKind == Reduction::kProduct) return hn::Mul(a, b);
    return kKind == Reduction::kMax ? MaxOrNan(a, b) : MinOrNan(a, b);
  }

  static HWY_INLINE float OfLanes(V x) {
    if constexpr (kKind == Reduction::kSum) return hn::ReduceSum(d, x);
    if constexpr (kKind != Reduction::kProduct) {
      if (!hn::AllFalse(d, hn::IsNaN(x))) return NAN;
      return kKind == Reduction::kMax ? hn::ReduceMax(d, x) : hn::ReduceMin(d, x);
    }
    float lanes[kLanes], product = 1;
    hn::StoreU(x, d, lanes);
    for (const float lane : lanes) product *= lane;
    return product;
  }

  // Combines term(0) to term(count - 1), four at a time to hide the latency.
  template <typename Term>
  static HWY_INLINE V OfTerms(int64_t count, const Term& term) {
    V total = Initial();
    for (int64_t i = 0; i < count;) {
      const int64_t end = std::min(i + kRun, count);
      V run = Initial();
      for (; i + 4 <= end; i += 4) {
        run =
            Combine(run, Combine(Combine(term(i), term(i + 1)), Combine(term(i + 2), term(i + 3))));
      }
      for (; i < end; ++i) run = Combine(run, term(i));
      total = Combine(total, run);
    }
    return total;
  }

  // Combines `term(position, count)` over the vectors of a row.
  template <typename Term>
  static HWY_INLINE float OfRow(int64_t length, const Term& term) {
    V total =
        OfTerms(length / kLanes, [&](int64_t i) HWY_ATTR { return term(i * kLanes, kLanes); });
    if (const int64_t rest = length % kLanes) {
      total =
          Combine(total, hn::IfThenElse(hn::FirstN(d, rest), term(length - rest, rest), Initial()));
    }
    return OfLanes(total);
  }

  // Returns the maximum or minimum of a short row. Its time is the latency of one dependency chain,
  // so NaN is tracked outside that chain.
  static HWY_INLINE float ExtremeOf(const float* x, int64_t length) {
    V best = Initial();
    Mask nans = hn::IsNaN(best);
    ForVectors(length, [&](int64_t i, int64_t count) MEMFIT_LAMBDA {
      const V each = Load(x + i, count, Initial());
      best = kKind == Reduction::kMax ? hn::Max(best, each) : hn::Min(best, each);
      nans = hn::Or(nans, hn::IsNaN(each));
    });
    if (!hn::AllFalse(d, nans)) return NAN;
    return kKind == Reduction::kMax ? hn::ReduceMax(d, best) : hn::ReduceMin(d, best);
  }

  static HWY_INLINE float OfRow(const float* x, int64_t length) {
    if ((kKind == Reduction::kMax || kKind == Reduction::kMin) && length <= 8 * kLanes)
      return ExtremeOf(x, length);
    return OfRow(length, [&](int64_t i, int64_t count) HWY_ATTR { return Load(x + i, count); });
  }
};

using Sum = Combiner<Reduction::kSum>;

template <typename Body>
HWY_INLINE void WithCombiner(Reduction kind, const Body& body) {
  switch (kind) {
    case Reduction::kSum:
      return body(Sum());
    case Reduction::kProduct:
      return body(Combiner<Reduction::kProduct>());
    case Reduction::kMax:
      return body(Combiner<Reduction::kMax>());
    case Reduction::kMin:
      return body(Combiner<Reduction::kMin>());
  }
}

void ReduceRows(Reduction kind, const float* x, int64_t rows, int64_t length, float divisor,
                float* out) {
  WithCombiner(kind, [&](auto combiner) HWY_ATTR {
    for (int64_t row = 0; row < rows; ++row)
      out[row] = combiner.OfRow(x + row * length, length) / divisor;
  });
}

// Works on one band of rows at a time, which stays in cache while its columns are visited.
void ReduceColumns(Reduction kind, const float* x, int64_t rows, int64_t length, int64_t columns,
                   float divisor, float* out) {
  const int64_t band = std::max<int64_t>(32, std::sqrt(rows));
  WithCombiner(kind, [&](auto combiner) HWY_ATTR {
    for (int64_t first = 0; first < rows; first += band) {
      ForVectors(columns, [&](int64_t i, int64_t count) HWY_ATTR {
        V total = combiner.OfTerms(std::min(band, rows - first), [&](int64_t row) HWY_ATTR {
          return Load(x + (first + row) * length + i, count);
        });
        if (first > 0) total = combiner.Combine(Load(out + i, count), total);
        Store(first + band >= rows ? hn::Div(total, Splat(divisor)) : total, out + i, count);
      });
    }
  });
}

void FindLargest(const float* x, int64_t rows, int64_t step, int64_t columns, float sign,
                 int64_t* out) {
  constexpr hn::RebindToSigned<Tag> kIntegers;
  ForVectors(columns, [&](int64_t i, int64_t count) MEMFIT_LAMBDA {
    V best = Splat(-INFINITY);
    auto where = hn::Zero(kIntegers);
    for (int64_t row = 0; row < rows; ++row) {
      const V value = hn::Mul(Load(x + row * step + i, count), Splat(sign));
      const Mask stays = hn::Or(hn::Le(value, best), hn::IsNaN(best));
      best = hn::IfThenElse(stays, best, value);
      where = hn::IfThenElse(hn::RebindMask(kIntegers, stays), where, hn::Set(kIntegers, row));
    }
    int32_t lanes[kLanes];
    hn::StoreU(where, kIntegers, lanes);
    std::copy_n(lanes, count, out + i);
  });
}

int64_t FindFirst(const float* x, int64_t length, float wanted) {
  for (int64_t i = 0;; i += kLanes) {
    const V some = Load(x + i, std::min(kLanes, length - i));
    const intptr_t lane =
        hn::FindFirstTrue(d, hn::Or(hn::Eq(some, Splat(wanted)), hn::IsNaN(some)));
    if (lane >= 0) return i + lane;
  }
}

// The logarithm of `sum`, the sum of the exponentials of a row whose maximum is zero. Near 1 that
// sum has lost its small terms, so they are summed again on their own.
HWY_INLINE float LogOfSum(float sum, const float* shifted, int64_t length) {
  if (!(sum < 1.01f)) return std::log(sum);
  return std::log1p(Sum::OfRow(length, [&](int64_t i, int64_t count) HWY_ATTR {
    const V x = Load(shifted + i, count);
    return hn::IfThenElseZero(hn::Lt(x, hn::Zero(d)), Exp(x));
  }));
}

void Softmax(bool logarithm, const float* x, int64_t rows, int64_t length, float* out) {
  for (int64_t row = 0; row < rows; ++row, x += length, out += length) {
    const V top = Splat(Combiner<Reduction::kMax>::OfRow(x, length));
    const float sum = Sum::OfRow(length, [&](int64_t i, int64_t count) HWY_ATTR {
      const V shifted = hn::Sub(Load(x + i, count), top), power = Exp(shifted);
      Store(logarithm ? shifted : power, out + i, count);
      return power;
    });
    const V scale = Splat(logarithm ? 1 : 1 / sum);
    const V shift = Splat(logarithm ? -LogOfSum(sum, out, length) : 0);
    ForVectors(length, [&](int64_t i, int64_t count) HWY_ATTR {
      Store(hn::MulAdd(Load(out + i, count), scale, shift), out + i, count);
    });
  }
}

void Normalize(bool centred, float epsilon, Rows input, Rows scale, Rows shift, int64_t rows,
               int64_t length, float* output, int64_t output_stride) {
  for (int64_t row = 0; row < rows; ++row) {
    const float* const x = input.data + row * input.stride;
    float* const out = output + row * output_stride;
    const V mean = Splat(centred ? Sum::OfRow(x, length) / length : 0);
    const auto offset = [&](int64_t i, int64_t count)
                            HWY_ATTR { return hn::Sub(Load(x + i, count), mean); };
    const float squares = Sum::OfRow(length, [&](int64_t i, int64_t count) HWY_ATTR {
      return hn::Mul(offset(i, count), offset(i, count));
    });
    const V inverse = Splat(1 / std::sqrt(squares / length + epsilon));
    ForVectors(length, [&](int64_t i, int64_t count) HWY_ATTR {
      const auto of = [&](const Rows& one) HWY_ATTR {
        return one.splat ? Splat(*one.data) : Load(one.data + i, count);
      };
      Store(hn::MulAdd(hn::Mul(offset(i, count), inverse), of(scale), of(shift)), out + i, count);
    });
  }
}

void Fill(RowRoutines* routines) {
  *routines = {ReduceRows, ReduceColumns, FindLargest, FindFirst, Softmax, Normalize};
}

}  // namespace
}  // namespace memfit::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace memfit::cpu {

HWY_EXPORT(Fill);

RowRoutines FindRowRoutines() {
  RowRoutines routines = {};
  HWY_DYNAMIC_DISPATCH(Fill)(&routines);
  return routines;
}

}  // namespace memfit::cpu
#endif
