#include "memfit/graph/tensor/constant.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "absl/log/check.h"
#include "memfit/base/internal/input_file.h"
#include "memfit/base/split_mix.h"
#include "memfit/base/status.h"
#include "memfit/graph/tensor/packed_bits.h"

namespace memfit {
namespace {

constexpr size_t kLeastLentBytes = 64 << 10;
constexpr int64_t kComparedBytes = 64 << 10;

double Draw(const Seeded& seeded, uint64_t index) {
  const double unit = static_cast<int32_t>(SplitMix64(seeded.seed, index) >> 40) * 0x1p-24;
  return seeded.low + (seeded.high - seeded.low) * unit;
}

absl::Status CheckRange(DType dtype, const Seeded& seeded) {
  const int digits = dtype == DType::kBool ? 1 : BitWidth(dtype) - (IsSigned(dtype) ? 1 : 0);
  const double end = std::ldexp(1.0, digits), lowest = IsSigned(dtype) ? -end : 0;
  const bool fits =
      IsFloat(dtype) || (seeded.low >= lowest && seeded.low < end && seeded.high <= end);
  if (fits && seeded.low <= seeded.high && std::isfinite(seeded.high - seeded.low)) {
    return absl::OkStatus();
  }
  return Invalid("[", seeded.low, ", ", seeded.high, ") is not a range of ", Name(dtype));
}

ConstantPtr FromElements(TensorType type, std::string elements) {
  if (IsSubByte(type.dtype)) {
    PackSubByte(type.dtype, elements, elements.data());
    elements.resize(type.stored_bytes());
  }
  return std::make_shared<Constant>(std::move(type), absl::Cord(std::move(elements)));
}

template <typename Number>
ConstantPtr Convert(TensorType type, std::span<const Number> numbers) {
  CHECK_EQ(type.elements(), numbers.size());
  std::string bytes(type.bytes(), '\0');
  VisitDType(type.dtype, [&]<typename T>(T) {
    for (size_t i = 0; i < numbers.size(); ++i) {
      const T element = static_cast<T>(numbers[i]);
      std::memcpy(&bytes[i * sizeof(T)], &element, sizeof(T));
    }
  });
  return FromElements(std::move(type), std::move(bytes));
}

// Copies the elements of a constant that is not seeded.
absl::Status CopyElements(const Constant& constant, std::byte* data) {
  const std::span bytes(reinterpret_cast<char*>(data), constant.type.bytes());
  MEMFIT_RETURN_IF_ERROR(ReadBytes(constant, 0, bytes.last(constant.type.stored_bytes())));
  if (IsSubByte(constant.type.dtype)) UnpackSubByteInPlace(constant.type.dtype, bytes);
  // Files may spell true as any byte but zero.
  if (constant.type.dtype == DType::kBool)
    std::ranges::transform(bytes, bytes.begin(), [](char c) { return c != 0; });
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ConstantPtr> MakeConstant(TensorType type, Constant::Elements elements) {
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  const auto* range = std::get_if<FileRange>(&elements);
  if (const auto* seeded = std::get_if<Seeded>(&elements)) {
    MEMFIT_RETURN_IF_ERROR(CheckRange(type.dtype, *seeded));
  } else if (const int64_t size =
                 range != nullptr ? range->size : std::get<absl::Cord>(elements).size();
             size != type.stored_bytes()) {
    return Invalid(ToString(type), " takes ", type.stored_bytes(), " bytes, but ", size,
                   " are given");
  }
  if (range != nullptr && range->size <= kSmallConstantBytes) {
    MEMFIT_ASSIGN_OR_RETURN(std::string bytes, range->file->ReadString(range->offset, range->size));
    elements = absl::Cord(std::move(bytes));
  }
  return std::make_shared<Constant>(std::move(type), std::move(elements));
}

ConstantPtr CopyToConstant(TensorType type, std::string_view elements) {
  CHECK_EQ(type.bytes(), elements.size());
  return FromElements(std::move(type), std::string(elements));
}

ConstantPtr MakeFloats(TensorType type, std::span<const double> numbers) {
  return Convert(std::move(type), numbers);
}

ConstantPtr MakeInts(TensorType type, std::span<const int64_t> numbers) {
  return Convert(std::move(type), numbers);
}

std::string IdentityOf(const Constant& constant) {
  if (constant.type.bytes() > kSmallConstantBytes) return absl::StrCat("@", absl::Hex(&constant));
  alignas(8) char bytes[kSmallConstantBytes];
  LoadInto(constant, reinterpret_cast<std::byte*>(bytes));
  const auto& [dtype, shape] = constant.type;
  std::string identity = {static_cast<char>(dtype), static_cast<char>(shape.size())};
  identity.append(reinterpret_cast<const char*>(shape.data()), shape.size() * sizeof(int64_t));
  return identity.append(bytes, constant.type.bytes());
}

absl::StatusOr<Literal> Lend(const ConstantPtr& constant) {
  const auto* cord = std::get_if<absl::Cord>(&constant->elements);
  const std::string_view bytes = cord != nullptr ? cord->TryFlat().value_or("") : "";
  const DType dtype = constant->type.dtype;
  if (bytes.size() < kLeastLentBytes || dtype == DType::kBool || IsSubByte(dtype) ||
      reinterpret_cast<uintptr_t>(bytes.data()) % ByteWidth(dtype) != 0) {
    return Load(*constant);
  }
  return Literal(constant->type,
                 {constant, reinterpret_cast<std::byte*>(const_cast<char*>(bytes.data()))});
}

absl::StatusOr<Literal> Load(const Constant& constant) {
  MEMFIT_ASSIGN_OR_RETURN(Literal literal, Literal::Allocate(constant.type));
  if (std::holds_alternative<FileRange>(constant.elements)) {
    MEMFIT_RETURN_IF_ERROR(CopyElements(constant, literal.data()));
  } else {
    LoadInto(constant, literal.data());
  }
  return literal;
}

void LoadInto(const Constant& constant, std::byte* data) {
  const int64_t count = constant.type.elements();
  if (const auto* seeded = std::get_if<Seeded>(&constant.elements)) {
    VisitDType(constant.type.dtype, [&]<typename T>(T) {
      T* out = reinterpret_cast<T*>(data);
      for (int64_t i = 0; i < count; ++i) {
        const double drawn = Draw(*seeded, i);
        out[i] = static_cast<T>(IsFloat(DTypeOf<T>()) ? drawn : std::floor(drawn));
      }
    });
    return;
  }
  CHECK_OK(CopyElements(constant, data));
}

absl::Status ReadBytes(const Constant& constant, int64_t offset, std::span<char> bytes) {
  if (const auto* range = std::get_if<FileRange>(&constant.elements))
    return range->file->Read(range->offset + offset, bytes);
  const absl::Cord part = std::get<absl::Cord>(constant.elements).Subcord(offset, bytes.size());
  char* next = bytes.data();
  for (const std::string_view chunk : part.Chunks()) next = std::ranges::copy(chunk, next).out;
  return absl::OkStatus();
}

bool HaveEqualBytes(const Constant& a, const Constant& b) {
  if (a.type != b.type || std::holds_alternative<Seeded>(a.elements) ||
      std::holds_alternative<Seeded>(b.elements))
    return false;
  std::string left, right;
  for (int64_t start = 0; start < a.type.stored_bytes(); start += kComparedBytes) {
    left.resize(std::min(kComparedBytes, a.type.stored_bytes() - start));
    right.resize(left.size());
    if (!ReadBytes(a, start, left).ok() || !ReadBytes(b, start, right).ok() || left != right)
      return false;
  }
  return true;
}

}  // namespace memfit
