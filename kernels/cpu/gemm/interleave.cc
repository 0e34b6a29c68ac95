#include "memfit/kernels/cpu/gemm/interleave.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace memfit::cpu {
namespace {

// The elements of one column in `kRows` consecutive rows, and the word that they become.
template <typename Element, typename Word, int kRows>
struct Group {
  static constexpr bool kNibbles = kRows * sizeof(Element) > sizeof(Word);

  // Adding `offset`, which is half the range or nothing, only flips each element's top bit.
  static Word Flips(int offset) {
    return offset == 0 ? 0 : static_cast<Word>(kNibbles ? 0x88888888 : 0x80808080);
  }

  Word Joined() const {
    Word halves[2] = {};
    std::memcpy(halves, elements.data(), sizeof(elements));
    if constexpr (kNibbles) return (halves[0] & 0x0F0F0F0F) | (halves[1] & 0x0F0F0F0F) << 4;
    return halves[0];
  }

  std::array<Element, kRows> elements;
};

template <typename Element, typename Word, int kRows>
void InterleaveAs(const TapMatrix& given, int offset, std::byte* packed) {
  using Rows = Group<Element, Word, kRows>;
  const auto [data, taps, channels, columns, tap_stride, channel_stride, column_stride] = given;
  const Word flips = Rows::Flips(offset);
  Word* __restrict to = reinterpret_cast<Word*>(packed);
  for (int64_t first = 0, tap = 0, channel = 0; first < taps * channels; first += kRows) {
    const int count = std::min<int64_t>(kRows, taps * channels - first);
    const bool adjacent = channel_stride == 1 && channel + kRows <= channels;
    const Element* rows[kRows];
    Rows present = {};
    for (int i = 0; i < kRows; ++i) {
      rows[i] = reinterpret_cast<const Element*>(data);
      if (i >= count) continue;
      present.elements[i] = static_cast<Element>(-1);
      rows[i] += tap * tap_stride + channel * channel_stride;
      if (++channel < channels) continue;
      channel = 0;
      ++tap;
    }
    const Word mask = present.Joined();
    const auto copy = [&](const auto& read) {
      for (int64_t column = 0; column < columns; ++column) {
        Rows group;
        read(column, group.elements);
        *to++ = (group.Joined() ^ flips) & mask;
      }
    };
    if (adjacent) {
      copy([&](int64_t column, auto& elements) {
        std::memcpy(elements.data(), rows[0] + column * column_stride, sizeof(elements));
      });
    } else {
      copy([&](int64_t column, auto& elements) {
        for (int i = 0; i < kRows; ++i) elements[i] = rows[i][column * column_stride];
      });
    }
  }
}

}  // namespace

WeightFormat WeightFormat::ForWidening(DType dtype, bool scaled) {
  if (IsFloat(dtype)) return {.dtype = dtype, .scaled = scaled};
  return {.dtype = dtype,
          .interleave = 32 / BitWidth(dtype),
          .offset = static_cast<int>(-RangeOf(dtype).low),
          .scaled = true};
}

WeightFormat WeightFormat::ForIntegerGemm(DType dtype) {
  return {.dtype = dtype,
          .interleave = 4,
          .offset = IsSigned(dtype) ? 0 : -128,
          .for_integer_gemm = true,
          .scaled = true};
}

void Interleave(const WeightFormat& format, const TapMatrix& from, std::byte* to) {
  const auto copy = IsHalf(format.dtype)     ? InterleaveAs<uint16_t, uint16_t, 1>
                    : format.interleave == 1 ? InterleaveAs<uint8_t, uint8_t, 1>
                    : format.interleave == 4 ? InterleaveAs<uint8_t, uint32_t, 4>
                                             : InterleaveAs<uint8_t, uint32_t, 8>;
  copy(from, format.offset, to);
}

}  // namespace memfit::cpu
