#include "memfit/graph/io/npy.h"

#include <algorithm>
#include <cstring>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "memfit/base/bytes.h"
#include "memfit/base/internal/input_file.h"
#include "memfit/base/status.h"
#include "memfit/graph/tensor/constant.h"
#include "memfit/graph/tensor/layout.h"

namespace memfit {
namespace {

constexpr int64_t kPrefixBytes = 12;  // The magic, the version, and the length of the header.

bool NumPyLacks(DType dtype) { return InfoOf(dtype).numpy_code.empty(); }

// The type of NumPy's that stands in for `dtype` in a file. It holds all of its values.
DType StandIn(DType dtype) {
  if (!NumPyLacks(dtype)) return dtype;
  if (IsFloat(dtype)) return DType::kFloat32;
  return IsSigned(dtype) ? DType::kInt8 : DType::kUint8;
}

// Converts `count` elements between `dtype` and its stand-in. Returns whether every integer fits.
template <bool kToStandIn>
bool Convert(DType dtype, int64_t count, const void* from, void* to) {
  return VisitDType(dtype, [&]<typename T>(T) {
    bool fit = true;
    if constexpr (std::is_class_v<T>) {
      using Wide = std::conditional_t<IsFloat(DTypeOf<T>()), float, int8_t>;
      using From = std::conditional_t<kToStandIn, T, Wide>;
      using To = std::conditional_t<kToStandIn, Wide, T>;
      for (int64_t i = 0; i < count; ++i) {
        From given;
        std::memcpy(&given, static_cast<const char*>(from) + i * sizeof(From), sizeof(From));
        const auto converted = static_cast<To>(given);
        std::memcpy(static_cast<char*>(to) + i * sizeof(To), &converted, sizeof(To));
        fit &= IsFloat(dtype) || converted == given;
      }
    }
    return fit;
  });
}

// Moves past `token`, and the spaces before it.
bool Consume(std::string_view& text, std::string_view token) {
  text = absl::StripLeadingAsciiWhitespace(text);
  return absl::ConsumePrefix(&text, token);
}

// Consumes a Python string or tuple and returns it without its delimiters, or else consumes True or
// False.
std::optional<std::string_view> TakeLiteral(std::string_view& text) {
  for (const std::string_view ends : {"''", "\"\"", "()"}) {
    if (!Consume(text, ends.substr(0, 1))) continue;
    const std::string_view inside = text.substr(0, text.find(ends[1]));
    text.remove_prefix(inside.size());
    return Consume(text, ends.substr(1)) ? std::optional(inside) : std::nullopt;
  }
  for (const std::string_view word : {"True", "False"}) {
    if (Consume(text, word)) return word;
  }
  return std::nullopt;
}

// The header is a Python dictionary of three keys, in any order.
absl::StatusOr<std::map<std::string_view, std::string_view>> ParseDictionary(
    std::string_view text) {
  const auto damaged = [&] {
    return Invalid("its header is damaged at '", absl::CHexEscape(text.substr(0, 20)), "'");
  };
  if (!Consume(text, "{")) return damaged();
  std::map<std::string_view, std::string_view> entries;
  for (bool more = true; !Consume(text, "}"); more = Consume(text, ",")) {
    const std::optional<std::string_view> key = more ? TakeLiteral(text) : std::nullopt;
    if (!key || !Consume(text, ":")) return damaged();
    if (Consume(text, "[")) return Invalid("arrays of records are not supported");
    const std::optional<std::string_view> value = TakeLiteral(text);
    if (!value || !entries.emplace(*key, *value).second || entries.size() > 3) return damaged();
  }
  for (const char* key : {"descr", "fortran_order", "shape"}) {
    if (!entries.contains(key)) return Invalid("its header has no '", key, "'");
  }
  return entries;
}

std::string_view WithoutByteOrder(std::string_view descr) {
  return descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
}

// Whether `code` is what numpy.save writes for `dtype` of ml_dtypes: only the width is stated.
bool IsRawFormOf(std::string_view code, DType dtype) {
  if (code == "f1") return dtype == DType::kFloat8E5M2;
  return NumPyLacks(dtype) && code == absl::StrCat("V", ByteWidth(dtype));
}

absl::StatusOr<DType> ParseType(std::string_view descr) {
  const std::string_view code = WithoutByteOrder(descr);
  for (const DType dtype : kDTypes) {
    if (!NumPyLacks(dtype) && InfoOf(dtype).numpy_code == (code == "?" ? "b1" : code)) return dtype;
  }
  const bool raw =
      std::ranges::any_of(kDTypes, [&](DType each) { return IsRawFormOf(code, each); });
  return Invalid("the element type '", descr.substr(0, 40), "' is not supported",
                 raw ? ", except for an input that is declared with such a type of ml_dtypes" : "");
}

absl::StatusOr<Shape> ParseShape(std::string_view tuple) {
  Shape shape;
  const std::string_view extents = absl::StripSuffix(absl::StripAsciiWhitespace(tuple), ",");
  if (extents.empty()) return absl::StatusOr<Shape>(std::in_place);
  for (const std::string_view extent : absl::StrSplit(extents, ',')) {
    // Python 2 wrote 3L.
    if (!absl::SimpleAtoi(absl::StripSuffix(extent, "L"), &shape.emplace_back()))
      return Invalid("its shape (", tuple.substr(0, 80), ") is not of 64-bit whole numbers");
  }
  return shape;
}

struct Header {
  TensorType type;
  bool big_endian = false;
  bool fortran_order = false;
  bool raw = false;  // Whether the elements are the bits of the declared type.
};

absl::StatusOr<Header> ParseHeader(std::string_view text, std::optional<DType> declared) {
  MEMFIT_ASSIGN_OR_RETURN(auto entries, ParseDictionary(text));
  const std::string_view order = entries["fortran_order"];
  if (order != "True" && order != "False")
    return Invalid("its 'fortran_order' is neither True nor False");
  Header header{.big_endian = entries["descr"].starts_with('>'), .fortran_order = order == "True"};
  header.raw = declared && IsRawFormOf(WithoutByteOrder(entries["descr"]), *declared);
  if (header.raw) {
    header.type.dtype = ByteWidth(*declared) == 1 ? DType::kUint8 : DType::kUint16;
  } else {
    MEMFIT_ASSIGN_OR_RETURN(header.type.dtype, ParseType(entries["descr"]));
  }
  MEMFIT_ASSIGN_OR_RETURN(header.type.shape, ParseShape(entries["shape"]));
  return header;
}

absl::StatusOr<Literal> FromFortranOrder(const Literal& stored) {
  const TensorType& type = stored.type();
  MEMFIT_ASSIGN_OR_RETURN(Literal result, Literal::Allocate(type));
  const Strides strides = DenseStrides(type.shape);
  const int64_t width = ByteWidth(type.dtype), count = type.elements();
  for (int64_t from = 0; from < count; ++from) {
    int64_t to = 0;
    for (int64_t axis = 0, rest = from; axis < type.rank(); rest /= type.shape[axis++]) {
      to += rest % type.shape[axis] * strides[axis];
    }
    std::memcpy(result.data() + to * width, stored.data() + from * width, width);
  }
  return result;
}

// Converts the stand-in for `dtype`, or its raw bits, to that type.
absl::StatusOr<Literal> ToDeclared(const Literal& stored, DType dtype, bool raw) {
  MEMFIT_ASSIGN_OR_RETURN(Literal result, Literal::Allocate({dtype, stored.type().shape}));
  if (raw && IsFloat(dtype)) {
    std::ranges::copy(stored.bytes(), reinterpret_cast<char*>(result.data()));
    return result;
  }
  // A raw integer lacks only the extension of its sign.
  if (Convert<false>(dtype, stored.type().elements(), stored.data(), result.data()) || raw)
    return result;
  return Invalid("it has an element that does not fit in ", Name(dtype));
}

absl::StatusOr<Literal> Decode(const std::shared_ptr<const InputFile>& file,
                               std::optional<DType> declared) {
  MEMFIT_ASSIGN_OR_RETURN(const std::string bytes,
                          file->ReadString(0, std::min(kPrefixBytes, file->size())));
  if (bytes.starts_with("PK"))
    return Invalid("this is an .npz archive; save the one array with numpy.save");
  if (bytes.empty()) return Invalid("the file is empty");
  if (!bytes.starts_with(kNpyMagic))
    return Invalid("not a .npy file; an ONNX TensorProto needs a name that ends in .pb");
  if (file->size() < kPrefixBytes) return Invalid("it is cut short");
  if (const int major = uint8_t(bytes[6]), minor = uint8_t(bytes[7]);
      major < 1 || major > 3 || minor != 0)
    return Invalid("its version is ", major, ".", minor, ", and memfit reads 1.0, 2.0 and 3.0");
  const int64_t length_bytes = bytes[6] == 1 ? 2 : 4;
  int64_t length = 0;
  std::memcpy(&length, &bytes[8], length_bytes);
  const int64_t start = 8 + length_bytes + length;
  if (start > file->size()) return Invalid("it is cut short");
  MEMFIT_ASSIGN_OR_RETURN(const std::string text, file->ReadString(start - length, length));
  MEMFIT_ASSIGN_OR_RETURN(const Header header, ParseHeader(text, declared));
  MEMFIT_ASSIGN_OR_RETURN(const ConstantPtr constant,
                          MakeConstant(header.type, FileRange{file, start, file->size() - start}));
  MEMFIT_ASSIGN_OR_RETURN(Literal literal, Load(*constant));
  const int64_t width = ByteWidth(header.type.dtype), size = header.type.bytes();
  for (int64_t at = 0; header.big_endian && at < size; at += width) {
    std::reverse(literal.data() + at, literal.data() + at + width);
  }
  if (header.fortran_order) {
    MEMFIT_ASSIGN_OR_RETURN(literal, FromFortranOrder(literal));
  }
  const bool stands_in =
      declared && NumPyLacks(*declared) && header.type.dtype == StandIn(*declared);
  return header.raw || stands_in ? ToDeclared(literal, *declared, header.raw) : literal;
}

}  // namespace

absl::StatusOr<Literal> ReadNpy(const std::string& path, std::optional<DType> declared) {
  MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<const InputFile> file, InputFile::Open(path));
  return At(Decode(file, declared), path);
}

absl::Cord EncodeNpy(const TensorType& type, std::string_view elements) {
  const TensorType written{StandIn(type.dtype), type.shape};
  std::string header =
      absl::StrCat("{'descr': '", ByteWidth(written.dtype) == 1 ? "|" : "<",
                   InfoOf(written.dtype).numpy_code, "', 'fortran_order': False, 'shape': (",
                   absl::StrJoin(type.shape, ", "), type.rank() == 1 ? "," : "", "), }");
  // The header is padded so that, with the ten bytes before it and a newline, it fills a multiple
  // of 64 bytes.
  header.resize(AlignUp(10 + header.size() + 1, 64) - 10, ' ');
  header.back() = '\n';
  const char version_and_length[] = {1, 0, char(header.size() & 0xff), char(header.size() >> 8)};
  absl::Cord file(absl::StrCat(kNpyMagic, std::string_view(version_and_length, 4), header));
  if (written.dtype == type.dtype) {
    file.Append(absl::MakeCordFromExternal(elements, [] {}));
  } else {
    std::string converted(written.bytes(), '\0');
    Convert<true>(type.dtype, type.elements(), elements.data(), converted.data());
    file.Append(std::move(converted));
  }
  return file;
}

}  // namespace memfit
