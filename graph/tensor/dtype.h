// The types of a tensor's elements. scalar.h has the C++ types that hold them.
#ifndef MEMFIT_GRAPH_TENSOR_DTYPE_H_
#define MEMFIT_GRAPH_TENSOR_DTYPE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace memfit {

// Numbered as in ONNX, so that Cast's `to` means the same in both formats.
//
// An element of fewer than 8 bits takes a whole byte in a tensor: a signed integer is
// sign-extended, and any other has zeros in its high bits. Only files and constants pack them.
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
  kBFloat16 = 16,
  kFloat8E4M3FN = 17,
  kFloat8E4M3FNUZ = 18,
  kFloat8E5M2 = 19,
  kFloat8E5M2FNUZ = 20,
  kUint4 = 21,
  kInt4 = 22,
  kFloat4E2M1 = 23,
  kFloat8E8M0 = 24,
  kUint2 = 25,
  kInt2 = 26,
};

using Float16 = _Float16;

enum class DTypeKind : uint8_t { kBool, kInt, kUint, kFloat };

struct DTypeInfo {
  DType dtype;
  std::string_view name;  // As in NumPy, or in its extension ml_dtypes.
  int bits;
  DTypeKind kind;
  std::string_view numpy_code;  // Empty for a type that NumPy itself lacks.
  uint8_t dlpack_code;          // A DLDataTypeCode.
};

inline constexpr auto kDTypeTable = std::to_array<DTypeInfo>({
    {DType::kFloat32, "float32", 32, DTypeKind::kFloat, "f4", 2},
    {DType::kFloat64, "float64", 64, DTypeKind::kFloat, "f8", 2},
    {DType::kFloat16, "float16", 16, DTypeKind::kFloat, "f2", 2},
    {DType::kBool, "bool", 8, DTypeKind::kBool, "b1", 6},
    {DType::kInt8, "int8", 8, DTypeKind::kInt, "i1", 0},
    {DType::kInt16, "int16", 16, DTypeKind::kInt, "i2", 0},
    {DType::kInt32, "int32", 32, DTypeKind::kInt, "i4", 0},
    {DType::kInt64, "int64", 64, DTypeKind::kInt, "i8", 0},
    {DType::kUint8, "uint8", 8, DTypeKind::kUint, "u1", 1},
    {DType::kUint16, "uint16", 16, DTypeKind::kUint, "u2", 1},
    {DType::kUint32, "uint32", 32, DTypeKind::kUint, "u4", 1},
    {DType::kUint64, "uint64", 64, DTypeKind::kUint, "u8", 1},
    {DType::kBFloat16, "bfloat16", 16, DTypeKind::kFloat, "", 4},
    {DType::kFloat8E4M3FN, "float8_e4m3fn", 8, DTypeKind::kFloat, "", 10},
    {DType::kFloat8E4M3FNUZ, "float8_e4m3fnuz", 8, DTypeKind::kFloat, "", 11},
    {DType::kFloat8E5M2, "float8_e5m2", 8, DTypeKind::kFloat, "", 12},
    {DType::kFloat8E5M2FNUZ, "float8_e5m2fnuz", 8, DTypeKind::kFloat, "", 13},
    {DType::kFloat8E8M0, "float8_e8m0fnu", 8, DTypeKind::kFloat, "", 14},
    {DType::kFloat4E2M1, "float4_e2m1fn", 4, DTypeKind::kFloat, "", 17},
    {DType::kInt4, "int4", 4, DTypeKind::kInt, "", 0},
    {DType::kUint4, "uint4", 4, DTypeKind::kUint, "", 1},
    {DType::kInt2, "int2", 2, DTypeKind::kInt, "", 0},
    {DType::kUint2, "uint2", 2, DTypeKind::kUint, "", 1},
});

inline constexpr auto kDTypes = [] {
  std::array<DType, kDTypeTable.size()> dtypes = {};
  for (size_t row = 0; row < dtypes.size(); ++row) dtypes[row] = kDTypeTable[row].dtype;
  return dtypes;
}();

// The row of kDTypeTable for each DType's number.
inline constexpr auto kDTypeRows = [] {
  std::array<uint8_t, 32> rows = {};
  for (size_t row = 0; row < kDTypes.size(); ++row)
    rows[static_cast<size_t>(kDTypes[row])] = static_cast<uint8_t>(row);
  return rows;
}();

constexpr const DTypeInfo& InfoOf(DType dtype) {
  return kDTypeTable[kDTypeRows[static_cast<size_t>(dtype)]];
}

std::optional<DType> DTypeFromNumber(int64_t number);

// Returns NumPy's name for the type, such as "float32" or "bool".
std::string_view Name(DType dtype);

constexpr int BitWidth(DType dtype) { return InfoOf(dtype).bits; }
constexpr int64_t ByteWidth(DType dtype) { return (BitWidth(dtype) + 7) / 8; }

constexpr bool IsSubByte(DType dtype) { return BitWidth(dtype) < 8; }
constexpr bool IsFloat(DType dtype) { return InfoOf(dtype).kind == DTypeKind::kFloat; }
constexpr bool IsHalf(DType dtype) { return IsFloat(dtype) && BitWidth(dtype) == 16; }

// Whether the type holds negative numbers.
constexpr bool IsSigned(DType dtype) {
  return InfoOf(dtype).kind == DTypeKind::kInt || (IsFloat(dtype) && dtype != DType::kFloat8E8M0);
}

struct IntegerRange {
  int64_t low, high;  // Both are included.
};

// The values of bool, or of an integer type of up to 32 bits.
constexpr IntegerRange RangeOf(DType dtype) {
  const int64_t count = dtype == DType::kBool ? 2 : int64_t{1} << BitWidth(dtype);
  return IsSigned(dtype) ? IntegerRange{-count / 2, count / 2 - 1} : IntegerRange{0, count - 1};
}

// Decodes an element of a float type of 8 bits or fewer.
float Float8ToFloat(DType dtype, uint8_t bits);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_DTYPE_H_
