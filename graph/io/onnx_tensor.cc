#include "memfit/graph/io/onnx_tensor.h"

#include <limits>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "memfit/base/bytes.h"
#include "memfit/base/internal/input_file.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/graph_format.h"
#include "memfit/graph/io/onnx.pb.h"

namespace memfit {
namespace {

// Checks that each listed integer fits in `dtype`, read either as signed or as unsigned: writers
// give a byte of ones as 255 or as -1. ONNX's readers would silently drop the high bits of any
// other number.
absl::Status CheckBits(const auto& numbers, DType dtype) {
  const int bits = 8 * ByteWidth(dtype);
  if (IsFloat(dtype) || bits == 64) return absl::OkStatus();
  for (const auto number : numbers) {
    const auto value = static_cast<int64_t>(number);
    if (value >> bits != 0 && value >> (bits - 1) != -1)
      return Invalid(number, " does not fit in ", Name(dtype));
  }
  return absl::OkStatus();
}

// Packs a repeated field, in which ONNX stores narrow elements in a wider type. On a little-endian
// machine the first bytes of each entry are the element, or one byte of packed elements.
template <typename List>
absl::StatusOr<absl::Cord> Narrow(const List& list, DType dtype) {
  MEMFIT_RETURN_IF_ERROR(CheckBits(list, dtype));
  const size_t width = ByteWidth(dtype);
  std::string bytes;
  bytes.reserve(list.size() * width);
  for (const auto& number : list) bytes.append(reinterpret_cast<const char*>(&number), width);
  return absl::Cord(std::move(bytes));
}

absl::StatusOr<absl::Cord> ListedBytes(const onnx::TensorProto& message, DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return Narrow(message.float_data(), dtype);
    case DType::kFloat64:
      return Narrow(message.double_data(), dtype);
    case DType::kInt64:
      return Narrow(message.int64_data(), dtype);
    case DType::kUint32:
    case DType::kUint64:
      return Narrow(message.uint64_data(), dtype);
    default:
      return Narrow(message.int32_data(), dtype);
  }
}

absl::StatusOr<FileRange> ExternalBytes(const onnx::TensorProto& message, const TensorType& type,
                                        SideFiles& side_files) {
  std::string location;
  int64_t offset = 0, length = 0;  // ONNX's own loader takes a length of 0 as none.
  for (const onnx::StringStringEntryProto& entry : message.external_data()) {
    if (entry.key() == "location") location = entry.value();
    int64_t* number = entry.key() == "offset"   ? &offset
                      : entry.key() == "length" ? &length
                                                : nullptr;
    if (number != nullptr && (!absl::SimpleAtoi(entry.value(), number) || *number < 0)) {
      return Invalid("its external ", entry.key(), " '", entry.value(),
                     "' is not a count of bytes");
    }
  }
  return side_files.Find(location, offset, length == 0 ? type.stored_bytes() : length);
}

// The size of a sparse tensor is not bounded by its file's. This is the most that a dense one can
// have inside a model's file.
constexpr int64_t kMaxSparseBytes = int64_t{2} << 30;

void AppendZeros(absl::Cord& bytes, int64_t size) {
  static const absl::NoDestructor<absl::Cord> zeros(std::string(1 << 20, '\0'));
  while (std::cmp_less(bytes.size(), size)) bytes.Append(zeros->Subcord(0, size - bytes.size()));
}

// Returns the row-major position of each of a sparse tensor's `count` values. `indices` has those
// positions, or a row of coordinates for each.
absl::StatusOr<std::vector<int64_t>> SparsePositions(const Constant& indices, int64_t count,
                                                     const TensorType& dense) {
  const Shape extents = indices.type.rank() == 1 ? Shape{dense.elements()} : dense.shape;
  if (indices.type.dtype != DType::kInt64 ||
      (indices.type.shape != Shape{count} && indices.type.shape != Shape{count, dense.rank()}))
    return Invalid("its ", count, " values have indices of ", ToString(indices.type));
  MEMFIT_ASSIGN_OR_RETURN(const Literal loaded, Load(indices));
  const std::vector<int64_t> coordinates = loaded.As<int64_t>();
  auto next = coordinates.begin();
  std::vector<int64_t> positions(count);
  for (int64_t i = 0; i < count; ++i) {
    for (const int64_t extent : extents) {
      if (*next < 0 || *next >= extent)
        return Invalid("the index of its value ", i, " is outside ", ToString(dense.shape));
      positions[i] = positions[i] * extent + *next++;
    }
    if (i > 0 && positions[i] <= positions[i - 1])
      return Invalid("its indices do not ascend at value ", i);
  }
  return positions;
}

}  // namespace

absl::StatusOr<bool> ParseOnnxFile(const std::shared_ptr<const InputFile>& file,
                                   google::protobuf::Message& message, SideFiles& side_files) {
  MEMFIT_RETURN_IF_ERROR(CheckHasContents(*file));
  if (file->size() > std::numeric_limits<int>::max())
    return Invalid(file->path(),
                   ": the file is above the limit of 2 GiB; save it with external data");
  // Functions are read whole, because the reader compares and measures them by their bytes.
  return ParseWithoutTensors(
      file, message, side_files.unread(),
      onnx::ModelProto::descriptor()->FindFieldByNumber(onnx::ModelProto::kFunctionsFieldNumber));
}

absl::StatusOr<DType> ReadOnnxDType(int64_t number) {
  if (const std::optional<DType> dtype = DTypeFromNumber(number)) return *dtype;
  const bool named =
      number == static_cast<int>(number) && onnx::TensorProto::DataType_IsValid(number);
  return absl::UnimplementedError(
      absl::StrCat("the element type ",
                   named ? absl::AsciiStrToLower(onnx::TensorProto::DataType_Name(number))
                         : absl::StrCat(number),
                   " is not supported"));
}

absl::StatusOr<ConstantPtr> ReadOnnxTensor(const onnx::TensorProto& message,
                                           SideFiles& side_files) {
  TensorType type{.shape = Shape(message.dims().begin(), message.dims().end())};
  MEMFIT_ASSIGN_OR_RETURN(type.dtype, ReadOnnxDType(message.data_type()));
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  if (message.has_segment())
    return absl::UnimplementedError("tensors in segments are not supported");
  Constant::Elements bytes = side_files.Inline(message, message.raw_data());
  if (message.data_location() == onnx::TensorProto::EXTERNAL) {
    MEMFIT_ASSIGN_OR_RETURN(bytes, ExternalBytes(message, type, side_files));
  } else if (!message.has_raw_data()) {
    MEMFIT_ASSIGN_OR_RETURN(bytes, ListedBytes(message, type.dtype));
  }
  return MakeConstant(type, std::move(bytes));
}

absl::StatusOr<ConstantPtr> ReadOnnxTensor(const onnx::SparseTensorProto& message,
                                           SideFiles& side_files) {
  MEMFIT_ASSIGN_OR_RETURN(const ConstantPtr values, ReadOnnxTensor(message.values(), side_files));
  const TensorType type{values->type.dtype, Shape(message.dims().begin(), message.dims().end())};
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  if (IsSubByte(type.dtype) || type.bytes() > kMaxSparseBytes) {
    return absl::UnimplementedError(
        absl::StrCat("a sparse tensor must have elements of whole bytes and at most ",
                     FormatBytes(kMaxSparseBytes), ", but this is ", ToString(type)));
  }
  absl::Cord bytes;
  if (const int64_t count = values->type.elements(); count > 0) {
    MEMFIT_ASSIGN_OR_RETURN(const ConstantPtr indices,
                            ReadOnnxTensor(message.indices(), side_files));
    MEMFIT_ASSIGN_OR_RETURN(const std::vector<int64_t> positions,
                            SparsePositions(*indices, count, type));
    MEMFIT_ASSIGN_OR_RETURN(const Literal elements, Load(*values));
    const int64_t width = ByteWidth(type.dtype);
    for (int64_t i = 0; i < count; ++i) {
      AppendZeros(bytes, positions[i] * width);
      bytes.Append(elements.bytes().substr(i * width, width));
    }
  }
  AppendZeros(bytes, type.bytes());
  return MakeConstant(type, std::move(bytes));
}

absl::StatusOr<ConstantPtr> ReadOnnxTensorFile(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<const InputFile> file, InputFile::Open(path));
  onnx::TensorProto message;
  SideFiles side_files(path);
  MEMFIT_ASSIGN_OR_RETURN(const bool parsed, ParseOnnxFile(file, message, side_files));
  if (!parsed || !message.has_data_type())
    return Invalid(path, ": not an ONNX TensorProto, or cut short");
  return At(ReadOnnxTensor(message, side_files), path);
}

}  // namespace memfit
