#include "memfit/kernels/reference/job.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace memfit::reference {
namespace {

uint64_t LowBits(Real integer) { return static_cast<uint64_t>(static_cast<__int128>(integer)); }

// Rounds toward zero. An infinity, such as the maximum of nothing, becomes the end of the range.
__int128 Truncate(DType dtype, Real value) {
  if (std::isnan(value)) return 0;
  if (!std::isinf(value)) return static_cast<__int128>(std::clamp(value, -0x1p100L, 0x1p100L));
  const __int128 count = __int128{1} << BitWidth(dtype);
  const __int128 lowest = IsSigned(dtype) ? -count / 2 : 0;
  return value < 0 ? lowest : lowest + count - 1;
}

}  // namespace

Real Add(DType dtype, Real a, Real b) {
  return IsFloat(dtype) ? a + b : static_cast<Real>(LowBits(a) + LowBits(b));
}

Real Multiply(DType dtype, Real a, Real b) {
  return IsFloat(dtype) ? a * b : static_cast<Real>(LowBits(a) * LowBits(b));
}

void ForEachIndex(std::span<const int64_t> shape, Visitor visit) {
  ForEachAlong(shape, AxesFrom(0), {}, visit);
}

AxisSet SetOfAxes(std::span<const int64_t> axes) {
  AxisSet set = 0;
  for (const int64_t axis : axes) set |= AxisSet{1} << axis;
  return set;
}

void ForEachAlong(std::span<const int64_t> shape, AxisSet axes, const Index& start, Visitor visit) {
  const int rank = shape.size();
  const auto moves = [&](int axis) { return (axes >> axis & 1) != 0; };
  for (int axis = 0; axis < rank; ++axis) {
    if (moves(axis) && shape[axis] == 0) return;
  }
  Index index = start;
  for (int axis = 0; axis >= 0;) {
    visit(index);
    for (axis = rank - 1; axis >= 0; --axis) {
      if (!moves(axis)) continue;
      if (++index[axis] < shape[axis]) break;
      index[axis] = 0;
    }
  }
}

std::byte* Elements::Address(const Index& index) const {
  int64_t offset = 0;
  for (int axis = 0; axis < rank(); ++axis) offset += index[axis] * operand_.strides[axis];
  return data_ + offset * ByteWidth(dtype());
}

Real Elements::Get(const std::byte* address) const {
  if (dtype() == DType::kBool) return *address != std::byte{0};
  return VisitDType(dtype(),
                    [&]<typename T>(T) -> Real { return *reinterpret_cast<const T*>(address); });
}

Real Elements::Broadcast(const Index& index, int rank) const {
  const int added = rank - this->rank();
  int64_t offset = 0;
  for (int axis = 0; axis < this->rank(); ++axis) {
    if (shape()[axis] != 1) offset += index[added + axis] * operand_.strides[axis];
  }
  return Get(data_ + offset * ByteWidth(dtype()));
}

void Elements::Set(const Index& index, Real value) const {
  VisitDType(dtype(), [&]<typename T>(T) {
    T& element = *reinterpret_cast<T*>(Address(index));
    if constexpr (IsFloat(DTypeOf<T>()) || std::is_same_v<T, bool>) {
      element = static_cast<T>(value);
    } else {
      element = static_cast<T>(Truncate(dtype(), value));
    }
  });
}

void Elements::SetWithoutSaturation(const Index& index, Real value) const {
  if (IsFloat(dtype()) && BitWidth(dtype()) == 8) {
    *Address(index) = static_cast<std::byte>(EncodeFloat(dtype(), value, /*saturate=*/false));
  } else {
    Set(index, value);
  }
}

void Elements::SetInteger(const Index& index, __int128 value) const {
  if (IsSubByte(dtype())) return Set(index, static_cast<uint8_t>(value));
  std::memcpy(Address(index), &value, ByteWidth(dtype()));  // The low bytes come first.
}

void Elements::Copy(const Index& index, const Elements& from, const Index& from_index) const {
  std::memcpy(Address(index), from.Address(from_index), ByteWidth(dtype()));
}

}  // namespace memfit::reference
