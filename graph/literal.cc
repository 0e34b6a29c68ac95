#include "memfit/graph/literal.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#include "memfit/base/bytes.h"
#include "memfit/base/status.h"

namespace memfit {

constexpr int64_t kAlignment = 64, kOwnMappingBytes = 32 << 20, kHugePageBytes = 2 << 20;

absl::StatusOr<Literal> Literal::Allocate(TensorType type) {
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  // Aligning by hand is several times quicker than aligned_alloc, and planning makes thousands.
  void* const block = std::malloc(AlignUp(type.bytes(), kAlignment) + kAlignment);
  if (block == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory for ", ToString(type), ", ", FormatBytes(type.bytes())));
  }
  std::byte* const data =
      static_cast<std::byte*>(block) + -reinterpret_cast<uintptr_t>(block) % kAlignment;
  // So large a block is a mapping of its own, and fills much sooner in huge pages.
  if (type.bytes() >= kOwnMappingBytes) {
    const int64_t padding = -reinterpret_cast<uintptr_t>(data) % kHugePageBytes;
    madvise(data + padding, (type.bytes() - padding) / kHugePageBytes * kHugePageBytes,
            MADV_HUGEPAGE);
  }
  return Literal(std::move(type), {data, [block](std::byte*) { std::free(block); }});
}

}  // namespace memfit
