#include "memfit/runtime/host/host_allocator.h"

#include <malloc.h>

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "memfit/base/internal/pages.h"
#include "memfit/base/scavenger.h"

namespace memfit {
namespace {

constexpr int64_t kMmapThreshold = int64_t{128} << 10;

}  // namespace

absl::StatusOr<std::byte*> HostAllocator::Allocate(int64_t bytes, int64_t alignment) {
  if (bytes >= kMmapThreshold) return MapPages(bytes, alignment, kNoFile);
  void* data = nullptr;
  if (posix_memalign(&data, std::max<size_t>(alignment, sizeof(void*)), bytes) != 0) {
    return absl::ResourceExhaustedError(absl::StrCat("the system refused ", DescribeBytes(bytes)));
  }
  int64_t below = below_peak_;
  while (below > 0 && !below_peak_.compare_exchange_weak(below, std::max(below, bytes) - bytes)) {
  }
  return static_cast<std::byte*>(data);
}

void HostAllocator::Free(std::byte* data, int64_t bytes, int64_t /*alignment*/) {
  if (bytes >= kMmapThreshold) return UnmapPages(data, bytes);
  std::free(data);
  const int64_t below_peak = below_peak_ += bytes;
  if (below_peak <= kRetainedBytes) return;
  below_peak_ = 0;
  malloc_trim(0);
}

}  // namespace memfit
