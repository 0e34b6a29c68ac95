// Named traits of the instruction set that is being compiled. The SIMD code asks these and never
// compares Highway targets, so a new architecture is described here alone. Each trait comes from
// Highway's own capability macro where it has one. Highway includes this file once for each
// instruction set.
//
//   Trait                     SSE2   AVX2   AVX-512
//   MEMFIT_VECTOR_REGISTERS   16     16     32
//   MEMFIT_VECTOR_BYTES       16     32     64
//   MEMFIT_HAS_FMA            no     yes    yes
//   kHasMaskedTails           no     yes    yes
//   kHasMaskRegisters         no     no     yes
//   kHasFloat16Conversions    no     yes    yes
//   kHasScaleByPowerOfTwo     no     no     yes
//   kHasByteProducts          no     yes    yes
//   kHasByteShuffles          no     yes    yes
//   kHasBytePermutes          no     no     only with VBMI
//   kHasIntegerDotProducts    no     no     only with VNNI
#if defined(MEMFIT_KERNELS_CPU_SIMD_TRAITS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef MEMFIT_KERNELS_CPU_SIMD_TRAITS_INL_H_
#undef MEMFIT_KERNELS_CPU_SIMD_TRAITS_INL_H_
#else
#define MEMFIT_KERNELS_CPU_SIMD_TRAITS_INL_H_
#endif

#include "hwy/highway.h"

// These traits are macros, so that `#if` can leave out whole kernels.
#define MEMFIT_VECTOR_REGISTERS HWY_REGISTERS
#define MEMFIT_VECTOR_BYTES HWY_MAX_BYTES
#define MEMFIT_HAS_FMA HWY_NATIVE_FMA  // A multiply-add is one instruction.
#define MEMFIT_HAS_X86_ASSEMBLY HWY_ARCH_X86

namespace memfit::cpu::HWY_NAMESPACE {

// A masked load or store does not touch the lanes that it leaves out, so it is safe on the tail of
// a row. Highway does not promise that for AVX2, but its vmaskmov does so for 32-bit lanes.
constexpr bool kHasMaskedTails = !HWY_MEM_OPS_MIGHT_FAULT || (HWY_ARCH_X86 && HWY_MAX_BYTES >= 32);

// Masks have registers of their own, so a masked load or store costs no more than a whole one.
constexpr bool kHasMaskRegisters = HWY_NATIVE_MASK;

// Instructions convert between float16 and float32. On x86 that is F16C, which comes with AVX2.
constexpr bool kHasFloat16Conversions = HWY_HAVE_FLOAT16 || (HWY_ARCH_X86 && HWY_MAX_BYTES >= 32);

// One instruction computes x * 2^n, and handles overflow and underflow: AVX-512's vscalef.
constexpr bool kHasScaleByPowerOfTwo = HWY_ARCH_X86 && HWY_MAX_BYTES >= 64;

// One instruction sums two products of 8-bit integers in each 16-bit lane: x86's vpmaddubsw.
constexpr bool kHasByteProducts = HWY_ARCH_X86 && HWY_MAX_BYTES >= 32;

// One instruction looks each byte up in a table of 16 bytes, or of two vectors of 64.
constexpr bool kHasByteShuffles = HWY_ARCH_X86 && HWY_MAX_BYTES >= 32;
constexpr bool kHasBytePermutes = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL;

// One instruction adds four products of 8-bit integers to each 32-bit lane: x86's VNNI. Highway has
// no capability macro for it.
constexpr bool kHasIntegerDotProducts = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL;

}  // namespace memfit::cpu::HWY_NAMESPACE

#endif  // MEMFIT_KERNELS_CPU_SIMD_TRAITS_INL_H_
