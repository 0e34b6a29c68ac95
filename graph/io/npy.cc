#include "memfit/graph/io/npy.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "memfit/base/bytes.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "memfit/graph/constant.h"
#include "memfit/graph/layout.h"

namespace memfit {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

// NumPy's code without the byte order: "f4", "b1".
std::string TypeCode(DType dtype) {
  return absl::StrCat(Name(dtype).substr(0, 1), ByteWidth(dtype));
}

// The text after a key of the header, which is a Python dictionary.
std::string_view After(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  return colon == header.npos ? "" : absl::StripLeadingAsciiWhitespace(header.substr(colon + 1));
}

struct Header {
  TensorType type;
  bool big_endian = false;
  bool fortran_order = false;
};

absl::StatusOr<Header> ParseHeader(std::string_view text) {
  std::string_view code = After(text, "descr"), shape = After(text, "shape");
  if (code.size() < 2 || !absl::ConsumePrefix(&shape, "(")) return Invalid("its header is damaged");
  code = code.substr(1, code.find(code[0], 1) - 1);
  const auto* dtype = std::ranges::find_if(
      kDTypes, [&](DType each) { return !code.empty() && code.substr(1) == TypeCode(each); });
  if (dtype == std::end(kDTypes))
    return Invalid("the element type '", code.substr(0, 40), "' is not supported");
  Header header{{*dtype}, code[0] == '>', After(text, "fortran_order").starts_with("True")};
  for (const std::string_view extent :
       absl::StrSplit(shape.substr(0, shape.find(')')), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(absl::StripSuffix(extent, "L"), &header.type.shape.emplace_back())) {
      return Invalid("its header is damaged");
    }
  }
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

absl::StatusOr<Literal> Decode(absl::Cord file) {
  const std::string_view bytes = file.Flatten();
  if (bytes.starts_with("PK"))
    return Invalid("this is an .npz archive; save the one array with numpy.save");
  if (!bytes.starts_with(kMagic) || bytes.size() < 12) return Invalid("not a .npy file");
  const size_t length_bytes = bytes[6] == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, &bytes[8], length_bytes);
  const size_t start = 8 + length_bytes + length;
  if (start > bytes.size()) return Invalid("it is cut short");
  MEMFIT_ASSIGN_OR_RETURN(const Header header, ParseHeader(bytes.substr(8 + length_bytes, length)));
  MEMFIT_ASSIGN_OR_RETURN(const ConstantPtr constant,
                          MakeConstant(header.type, file.Subcord(start, bytes.size())));
  MEMFIT_ASSIGN_OR_RETURN(Literal literal, Load(*constant));
  const int64_t width = ByteWidth(header.type.dtype), size = header.type.bytes();
  for (int64_t at = 0; header.big_endian && at < size; at += width) {
    std::reverse(literal.data() + at, literal.data() + at + width);
  }
  return header.fortran_order ? FromFortranOrder(literal) : literal;
}

}  // namespace

absl::StatusOr<Literal> ReadNpy(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(absl::Cord file, ReadFile(path));
  return At(Decode(std::move(file)), path);
}

absl::Status WriteNpy(const std::string& path, const TensorType& type, std::string_view elements) {
  std::string header =
      absl::StrCat("{'descr': '", ByteWidth(type.dtype) == 1 ? "|" : "<", TypeCode(type.dtype),
                   "', 'fortran_order': False, 'shape': (", absl::StrJoin(type.shape, ", "),
                   type.rank() == 1 ? "," : "", "), }");
  // With the ten bytes before it and a newline, it fills a multiple of 64 bytes.
  header.resize(AlignUp(10 + header.size() + 1, 64) - 10, ' ');
  header.back() = '\n';
  const char version_and_length[] = {1, 0, char(header.size() & 0xff), char(header.size() >> 8)};
  absl::Cord file(absl::StrCat(kMagic, std::string_view(version_and_length, 4), header));
  file.Append(absl::MakeCordFromExternal(elements, [] {}));
  return WriteFile(path, file);
}

}  // namespace memfit
