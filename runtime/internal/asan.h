// Tells AddressSanitizer which bytes of an arena are dead. In other builds this does nothing.
#ifndef MEMFIT_RUNTIME_INTERNAL_ASAN_H_
#define MEMFIT_RUNTIME_INTERNAL_ASAN_H_

#include <cstddef>
#include <span>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace memfit {

#ifdef __SANITIZE_ADDRESS__
inline constexpr bool kHasAsan = true;
inline void MarkForAsan(std::span<std::byte> bytes, bool live) {
  (live ? __asan_unpoison_memory_region : __asan_poison_memory_region)(bytes.data(), bytes.size());
}
#else
inline constexpr bool kHasAsan = false;
inline void MarkForAsan(std::span<std::byte> /*bytes*/, bool /*live*/) {}
#endif

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_ASAN_H_
