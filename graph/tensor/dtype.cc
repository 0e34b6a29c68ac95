#include "memfit/graph/tensor/dtype.h"

namespace memfit {

std::optional<DType> DTypeFromNumber(int64_t number) {
  for (const DType dtype : kDTypes) {
    if (static_cast<int64_t>(dtype) == number) return dtype;
  }
  return std::nullopt;
}

std::string_view Name(DType dtype) {
  static constexpr std::string_view kNames[] = {"",        "float32", "uint8",  "int8",  "uint16",
                                                "int16",   "int32",   "int64",  "",      "bool",
                                                "float16", "float64", "uint32", "uint64"};
  return kNames[static_cast<int>(dtype)];
}

}  // namespace memfit
