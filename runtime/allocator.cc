#include "memfit/runtime/allocator.h"

#include "absl/strings/str_cat.h"
#include "memfit/base/bytes.h"

namespace memfit {

std::string DescribeBytes(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " bytes");
  return absl::StrCat(bytes, " bytes (", FormatBytes(bytes), ")");
}

absl::Status OutOfMemory(int64_t needed, int64_t available) {
  return absl::ResourceExhaustedError(absl::StrCat("out of memory: ", DescribeBytes(needed),
                                                   " are needed and ", DescribeBytes(available),
                                                   " are available"));
}

}  // namespace memfit
