// Requests transparent huge pages, with which large blocks take fewer page faults and TLB misses.
#ifndef MEMFIT_BASE_INTERNAL_HUGE_PAGES_H_
#define MEMFIT_BASE_INTERNAL_HUGE_PAGES_H_

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>

namespace memfit {

inline constexpr int64_t kHugePageBytes = 2 << 20;

// Requests the huge pages that lie wholly within the block. The kernel may ignore the request.
inline void AdviseHugePages(void* data, size_t bytes) {
  if (std::align(kHugePageBytes, kHugePageBytes, data, bytes) != nullptr)
    madvise(data, bytes / kHugePageBytes * kHugePageBytes, MADV_HUGEPAGE);
}

}  // namespace memfit

#endif  // MEMFIT_BASE_INTERNAL_HUGE_PAGES_H_
