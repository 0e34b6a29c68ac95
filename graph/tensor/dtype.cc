#include "memfit/graph/tensor/dtype.h"

namespace memfit {

std::optional<DType> DTypeFromNumber(int64_t number) {
  for (const DType dtype : kDTypes) {
    if (static_cast<int64_t>(dtype) == number) return dtype;
  }
  return std::nullopt;
}

std::string_view Name(DType dtype) { return InfoOf(dtype).name; }

}  // namespace memfit
