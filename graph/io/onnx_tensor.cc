#include "memfit/graph/io/onnx_tensor.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/onnx.pb.h"

namespace memfit {
namespace {

// ONNX widens narrow elements to those of a list. On a little-endian machine the first bytes of
// each are the element.
template <typename List>
absl::Cord Narrow(const List& list, size_t width) {
  std::string bytes;
  bytes.reserve(list.size() * width);
  for (const auto& number : list) bytes.append(reinterpret_cast<const char*>(&number), width);
  return absl::Cord(std::move(bytes));
}

absl::Cord ListedBytes(const onnx::TensorProto& message, DType dtype) {
  const size_t width = ByteWidth(dtype);
  switch (dtype) {
    case DType::kFloat32:
      return Narrow(message.float_data(), width);
    case DType::kFloat64:
      return Narrow(message.double_data(), width);
    case DType::kInt64:
      return Narrow(message.int64_data(), width);
    case DType::kUint32:
    case DType::kUint64:
      return Narrow(message.uint64_data(), width);
    default:
      return Narrow(message.int32_data(), width);
  }
}

absl::StatusOr<absl::Cord> ExternalBytes(const onnx::TensorProto& message, const TensorType& type,
                                         SideFiles& side_files) {
  std::string location;
  int64_t offset = 0, length = type.bytes();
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
  return side_files.Read(location, offset, length);
}

}  // namespace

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
  if (message.data_location() == onnx::TensorProto::EXTERNAL) {
    MEMFIT_ASSIGN_OR_RETURN(absl::Cord bytes, ExternalBytes(message, type, side_files));
    return MakeConstant(type, std::move(bytes));
  }
  return MakeConstant(
      type, message.has_raw_data() ? message.raw_data() : ListedBytes(message, type.dtype));
}

absl::StatusOr<ConstantPtr> ReadOnnxTensorFile(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(const absl::Cord bytes, ReadFile(path));
  onnx::TensorProto message;
  if (!message.ParseFromString(bytes) || !message.has_data_type()) {
    return Invalid(path, ": not an ONNX TensorProto, or cut short");
  }
  SideFiles side_files(path);
  return At(ReadOnnxTensor(message, side_files), path);
}

}  // namespace memfit
