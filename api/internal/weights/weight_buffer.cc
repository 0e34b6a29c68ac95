#include "memfit/api/internal/weights/weight_buffer.h"

#include <malloc.h>

#include <bit>

#include "absl/log/check.h"
#include "memfit/base/bytes.h"
#include "memfit/base/internal/huge_pages.h"
#include "memfit/base/internal/pages.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

constexpr int64_t kPartAlignment = 64, kTrimBytes = 16 << 20;

}  // namespace

void WeightBuffer::Expect(int64_t bytes) { size_ += AlignUp(bytes, kPartAlignment); }

absl::StatusOr<Literal> WeightBuffer::Take(int64_t bytes) {
  if (size_ < kHugePageBytes) return Literal::Allocate({DType::kUint8, {bytes}});
  // The mapping cannot reuse the free heap pages that planning and packing leave behind, so those
  // are returned to the system. Each temporary reuses the pages of the one before, so the heap is
  // trimmed only when the bytes still to be taken have halved.
  const auto halvings = [&](int64_t used) {
    return std::bit_width(uint64_t((size_ - used) / kTrimBytes));
  };
  if (size_ >= kTrimBytes && (!pages_ || halvings(used_) != halvings(used_ + bytes)))
    malloc_trim(0);
  if (!pages_) {
    MEMFIT_ASSIGN_OR_RETURN(std::byte* const start,
                            At(MapPages(size_, kHugePageBytes, kNoFile), "the weights"));
    AdviseHugePages(start, size_);
    pages_.reset(start, [size = size_](std::byte* data) { UnmapPages(data, size); });
  }
  std::byte* const part = pages_.get() + used_;
  used_ += AlignUp(bytes, kPartAlignment);
  CHECK_LE(used_, size_);
  return Literal({DType::kUint8, {bytes}}, {pages_, part});
}

}  // namespace memfit
