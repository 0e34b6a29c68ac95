#include "memfit/graph/tensor/packed_bits.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace memfit {
namespace {

// The elements that each packed byte stands for.
template <int kBits, bool kSigned>
constexpr auto kElementsOfByte = [] {
  constexpr int kMask = (1 << kBits) - 1, kSign = kSigned ? 1 << (kBits - 1) : 0;
  std::array<std::array<char, 8 / kBits>, 256> table = {};
  for (int byte = 0; byte < 256; ++byte) {
    for (int i = 0; i < 8 / kBits; ++i)
      table[byte][i] = static_cast<char>(((byte >> (i * kBits) & kMask) ^ kSign) - kSign);
  }
  return table;
}();

// The elements that are written never overtake the packed bytes that are still to be read.
template <int kBits>
void Unpack(bool is_signed, std::span<char> elements) {
  constexpr size_t kEach = 8 / kBits;
  const auto& table = is_signed ? kElementsOfByte<kBits, true> : kElementsOfByte<kBits, false>;
  const size_t whole = elements.size() / kEach, rest = elements.size() % kEach;
  char* const to = elements.data();
  const auto* from = reinterpret_cast<uint8_t*>(to + elements.size() - whole - (rest > 0 ? 1 : 0));
  for (size_t i = 0; i < whole; ++i) std::memcpy(to + i * kEach, table[from[i]].data(), kEach);
  if (rest > 0) std::memcpy(to + whole * kEach, table[from[whole]].data(), rest);
}

}  // namespace

void PackSubByte(DType dtype, std::string_view elements, char* packed) {
  const size_t bits = BitWidth(dtype), each = 8 / bits;
  for (size_t first = 0; first < elements.size(); first += each) {
    unsigned byte = 0;
    for (size_t i = 0; i < std::min(each, elements.size() - first); ++i)
      byte |= (elements[first + i] & ((1u << bits) - 1)) << (i * bits);
    *packed++ = static_cast<char>(byte);
  }
}

void UnpackSubByteInPlace(DType dtype, std::span<char> elements) {
  const bool is_signed = InfoOf(dtype).kind == DTypeKind::kInt;
  (BitWidth(dtype) == 4 ? Unpack<4> : Unpack<2>)(is_signed, elements);
}

}  // namespace memfit
