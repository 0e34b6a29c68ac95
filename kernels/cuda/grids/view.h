// Indexing and element access for all of memfit's CUDA kernels (see grid.h): the mapping from a
// linear position to an offset in a strided operand, and loads and stores by element type.
//
// MEMFIT_DEVICE marks a function that nvcc compiles for the GPU, and the host's compiler for the
// simulated GPU of the tests. So nothing in this folder may need Abseil, or the CUDA Toolkit
// outside of nvcc. MEMFIT_DEVICE_NOINLINE is the same, for a function that is rarely called.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_VIEW_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_VIEW_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "memfit/graph/tensor/dtype.h"

#ifdef __CUDACC__
#include "cuda_fp16.h"
#define MEMFIT_DEVICE __device__ __forceinline__
#define MEMFIT_DEVICE_NOINLINE __device__ __noinline__
#define MEMFIT_UNROLL _Pragma("unroll")
#define MEMFIT_NO_UNROLL _Pragma("unroll 1")
#else
#define MEMFIT_DEVICE inline
#define MEMFIT_DEVICE_NOINLINE inline
#define MEMFIT_UNROLL
#define MEMFIT_NO_UNROLL
#endif

namespace memfit::cuda {

#ifdef __CUDACC__
using Half = __half;
#else
using Half = Float16;
#endif

// Whether `dtype` is one of the float types that the GPU's kernels read and write.
constexpr bool IsReal(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kFloat16; }

inline constexpr int kMaxAxes = 16;
inline constexpr int kWarp = 32;

// The addresses of a launch's operands, in the order that its grid states. Each points to element
// zero.
using Addresses = std::byte* const*;

// Fast division by a fixed divisor. A GPU has no instruction that divides integers, so below 2^31
// this multiplies and shifts instead, after Granlund and Montgomery, "Division by invariant
// integers using multiplication" (1994).
struct Divisor {
  static constexpr int64_t kQuickBelow = int64_t{1} << 31;

  static constexpr Divisor Of(int64_t value) {
    Divisor divisor{.value = value};
    if (value >= kQuickBelow) return {.value = value, .shift = 31};
    while (int64_t{1} << divisor.shift < value) ++divisor.shift;
    divisor.multiplier = (((uint64_t{1} << divisor.shift) - value) << 32) / value + 1;
    return divisor;
  }

  // Replaces `number`, which must not be negative, with the quotient, and returns the remainder.
  MEMFIT_DEVICE int64_t DivMod(int64_t& number) const {
    if (number < kQuickBelow) [[likely]] {
      int low = number;
      const int remainder = DivMod(low);
      number = low;
      return remainder;
    }
    const int64_t whole = number;
    number = Quotient(whole, value);
    return whole - number * value;
  }

  MEMFIT_DEVICE int DivMod(int& number) const {
    const uint32_t whole = number;
    number = (static_cast<uint32_t>(uint64_t{whole} * multiplier >> 32) + whole) >> shift;
    return whole - number * static_cast<uint32_t>(value);
  }

  static MEMFIT_DEVICE_NOINLINE int64_t Quotient(int64_t a, int64_t b) { return a / b; }

  int64_t value = 1;
  uint32_t multiplier = 0;
  uint32_t shift = 0;
};

// Maps the positions 0, 1, 2... of a "walk", an iteration over a shape in some order of its axes,
// to element offsets in one operand. Adjacent axes are merged where the operand's strides allow, so
// an operand that is contiguous in the walk's order costs no division.
struct View {
  struct Axis {
    Divisor extent;
    int64_t stride = 0;
  };

  // The elements from one position to the end of the innermost axis.
  struct Run {
    int64_t offset, stride, length;
  };

  MEMFIT_DEVICE Run RunAt(int64_t position) const {
    const int64_t inner = outermost == 0 ? position : axes[0].extent.DivMod(position);
    Run run{inner * axes[0].stride, axes[0].stride, axes[0].extent.value - inner};
    if (outermost == 0) return run;
    MEMFIT_NO_UNROLL
    for (int i = 1; i < outermost; ++i)
      run.offset += axes[i].extent.DivMod(position) * axes[i].stride;
    run.offset += position * axes[outermost].stride;
    return run;
  }

  MEMFIT_DEVICE int64_t operator()(int64_t position) const { return RunAt(position).offset; }

  int outermost = 0;
  Axis axes[kMaxAxes];  // The innermost comes first.
};

template <typename T>
MEMFIT_DEVICE T& ElementAt(std::byte* base, int64_t offset) {
  return reinterpret_cast<T*>(base)[offset];
}

// Calls `visit` with `base` as a pointer to float32 or float16, according to `dtype`. Testing the
// type outside `visit` lets all the loads of a loop in it be in flight at once.
template <typename Visit>
MEMFIT_DEVICE void WithReals(DType dtype, std::byte* base, Visit visit) {
  dtype == DType::kFloat16 ? visit(reinterpret_cast<Half*>(base))
                           : visit(reinterpret_cast<float*>(base));
}

// Loads a float32 or a float16. Both are computed in float32.
MEMFIT_DEVICE float LoadReal(DType dtype, std::byte* base, int64_t offset) {
  return dtype == DType::kFloat16 ? static_cast<float>(ElementAt<Half>(base, offset))
                                  : ElementAt<float>(base, offset);
}

MEMFIT_DEVICE void StoreReal(DType dtype, std::byte* base, int64_t offset, float value) {
  if (dtype == DType::kFloat16) {
    ElementAt<Half>(base, offset) = static_cast<Half>(value);
  } else {
    ElementAt<float>(base, offset) = value;
  }
}

// Loads a bool, or any integer type but uint64.
MEMFIT_DEVICE int64_t LoadInteger(DType dtype, std::byte* base, int64_t offset) {
  switch (dtype) {
    case DType::kBool:
      return ElementAt<uint8_t>(base, offset) != 0;
    case DType::kUint8:
      return ElementAt<uint8_t>(base, offset);
    case DType::kInt8:
      return ElementAt<int8_t>(base, offset);
    case DType::kUint16:
      return ElementAt<uint16_t>(base, offset);
    case DType::kInt16:
      return ElementAt<int16_t>(base, offset);
    case DType::kUint32:
      return ElementAt<uint32_t>(base, offset);
    case DType::kInt32:
      return ElementAt<int32_t>(base, offset);
    default:
      return ElementAt<int64_t>(base, offset);
  }
}

template <typename T>
MEMFIT_DEVICE T LoadAs(DType dtype, std::byte* base, int64_t offset) {
  return IsReal(dtype) ? static_cast<T>(LoadReal(dtype, base, offset))
                       : static_cast<T>(LoadInteger(dtype, base, offset));
}

// Stores `value` as `dtype`, which must be bool, int32, int64, float32 or float16.
template <typename T>
MEMFIT_DEVICE void StoreAs(DType dtype, std::byte* base, int64_t offset, T value) {
  if (dtype == DType::kBool) {
    ElementAt<uint8_t>(base, offset) = value != 0;
  } else if (dtype == DType::kInt32) {
    ElementAt<int32_t>(base, offset) = static_cast<int32_t>(value);
  } else if (dtype == DType::kInt64) {
    ElementAt<int64_t>(base, offset) = static_cast<int64_t>(value);
  } else {
    StoreReal(dtype, base, offset, static_cast<float>(value));
  }
}

// The element type and the indexing of an operand that a kernel reads or writes.
struct Elements {
  DType dtype = DType::kFloat32;
  View view;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_VIEW_H_
