#include "memfit/graph/tensor/tensor_type.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"

namespace memfit {

int64_t ElementCount(std::span<const int64_t> extents) {
  int64_t count = 1;
  for (const int64_t extent : extents) count *= extent;
  return count;
}

std::string ToString(std::span<const int64_t> extents) {
  return absl::StrCat("[", absl::StrJoin(extents, ","), "]");
}

std::string ToString(const TensorType& type) {
  return absl::StrCat(Name(type.dtype), ToString(type.shape));
}

absl::Status CheckLimits(const TensorType& type) {
  if (type.rank() > kMaxRank) {
    return Invalid("the rank ", type.rank(), " is above the limit of ", kMaxRank);
  }
  int64_t bytes = ByteWidth(type.dtype);
  for (const int64_t extent : type.shape) {
    if (extent < 0) return Invalid(ToString(type), " has a negative extent");
    // An empty tensor still has strides, so its other extents count.
    bytes = CheckedMul(bytes, std::max<int64_t>(extent, 1)).value_or(kMaxTensorBytes + 1);
    if (bytes > kMaxTensorBytes) {
      return Invalid(ToString(type), " is above the limit of ", FormatBytes(kMaxTensorBytes),
                     " for one tensor");
    }
  }
  return absl::OkStatus();
}

}  // namespace memfit
