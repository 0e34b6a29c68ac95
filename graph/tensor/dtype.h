// The types of a tensor's elements.
#ifndef MEMFIT_GRAPH_TENSOR_DTYPE_H_
#define MEMFIT_GRAPH_TENSOR_DTYPE_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace memfit {

// Numbered as in ONNX, so that Cast's `to` means the same in both formats.
enum class DType : uint8_t {
  kFloat32 = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kBool = 9,  // One byte: 0 or 1.
  kFloat16 = 10,
  kFloat64 = 11,
  kUint32 = 12,
  kUint64 = 13,
};

using Float16 = _Float16;

std::optional<DType> DTypeFromNumber(int64_t number);

// Returns NumPy's name for the type, such as "float32" or "bool".
std::string_view Name(DType dtype);

// Calls `visit` with a zero of the C++ type that holds `dtype`.
template <typename Visitor>
constexpr decltype(auto) VisitDType(DType dtype, Visitor&& visit) {
  // NOLINTBEGIN(bugprone-branch-clone): the branches differ in type.
  switch (dtype) {
    case DType::kFloat32:
      return visit(float{});
    case DType::kUint8:
      return visit(uint8_t{});
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kUint16:
      return visit(uint16_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kBool:
      return visit(bool{});
    case DType::kFloat16:
      return visit(Float16{});
    case DType::kFloat64:
      return visit(double{});
    case DType::kUint32:
      return visit(uint32_t{});
    case DType::kUint64:
      return visit(uint64_t{});
  }
  // NOLINTEND(bugprone-branch-clone)
  __builtin_unreachable();
}

inline constexpr DType kDTypes[] = {
    DType::kFloat32, DType::kFloat64, DType::kFloat16, DType::kBool,
    DType::kInt8,    DType::kInt16,   DType::kInt32,   DType::kInt64,
    DType::kUint8,   DType::kUint16,  DType::kUint32,  DType::kUint64,
};

// The DType that the C++ type T holds.
template <typename T>
consteval DType DTypeOf() {
  for (const DType dtype : kDTypes) {
    if (VisitDType(dtype, [](auto zero) { return std::is_same_v<decltype(zero), T>; }))
      return dtype;
  }
  __builtin_unreachable();
}

constexpr int64_t ByteWidth(DType dtype) {
  return VisitDType(dtype, [](auto zero) -> int64_t { return sizeof(zero); });
}

constexpr bool IsFloat(DType dtype) {
  return dtype == DType::kFloat32 || dtype == DType::kFloat64 || dtype == DType::kFloat16;
}

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_DTYPE_H_
