// An mmap that supports alignments larger than a page, for the host allocators.
#ifndef MEMFIT_BASE_INTERNAL_PAGES_H_
#define MEMFIT_BASE_INTERNAL_PAGES_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"

namespace memfit {

inline constexpr int kNoFile = -1, kSharedZeros = -2;

// Maps readable and writable pages: the start of the descriptor `file`, private zeros for
// kNoFile, or zeros that forked processes share for kSharedZeros.
absl::StatusOr<std::byte*> MapPages(int64_t bytes, int64_t alignment, int file);

void UnmapPages(std::byte* data, int64_t bytes);

}  // namespace memfit

#endif  // MEMFIT_BASE_INTERNAL_PAGES_H_
