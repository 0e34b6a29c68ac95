// Reads ONNX's TensorProto, in a model or as a file of its own.
#ifndef MEMFIT_GRAPH_IO_ONNX_TENSOR_H_
#define MEMFIT_GRAPH_IO_ONNX_TENSOR_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "memfit/graph/io/side_files.h"
#include "memfit/graph/tensor/constant.h"

namespace memfit {

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

// Parses a model's or a tensor's file, as ParseWithoutTensors does. Errors start with the path.
absl::StatusOr<bool> ParseOnnxFile(const std::shared_ptr<const InputFile>& file,
                                   google::protobuf::Message& message, SideFiles& side_files);

// Refuses, by name, the element types that memfit lacks.
absl::StatusOr<DType> ReadOnnxDType(int64_t number);

absl::StatusOr<ConstantPtr> ReadOnnxTensor(const onnx::TensorProto& message, SideFiles& side_files);

// Returns the dense tensor. Its runs of zeros share their bytes until it is loaded.
absl::StatusOr<ConstantPtr> ReadOnnxTensor(const onnx::SparseTensorProto& message,
                                           SideFiles& side_files);

// Reads a .pb file. Errors start with the path.
absl::StatusOr<ConstantPtr> ReadOnnxTensorFile(const std::string& path);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_ONNX_TENSOR_H_
