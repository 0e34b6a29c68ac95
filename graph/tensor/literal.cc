#include "memfit/graph/tensor/literal.h"

#include <algorithm>
#include <cstdlib>

#include "memfit/base/bytes.h"
#include "memfit/base/internal/huge_pages.h"
#include "memfit/base/status.h"

namespace memfit {

constexpr int64_t kOwnMappingBytes = 32 << 20;

absl::StatusOr<Literal> Literal::Allocate(TensorType type) {
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  void* data = std::aligned_alloc(64, AlignUp(std::max<int64_t>(type.bytes(), 1), 64));
  if (data == nullptr) {
    return absl::ResourceExhaustedError(
        absl::StrCat("out of memory for ", ToString(type), ", ", FormatBytes(type.bytes())));
  }
  // A block this large gets a mapping of its own, and is filled much faster in huge pages.
  if (type.bytes() >= kOwnMappingBytes) AdviseHugePages(data, type.bytes());
  return Literal(std::move(type), {static_cast<std::byte*>(data), std::free});
}

}  // namespace memfit
