#include "memfit/graph/io/onnx_reader.h"

#include <algorithm>
#include <limits>
#include <map>

#include "absl/strings/str_cat.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "memfit/graph/builder.h"
#include "memfit/graph/io/assembler.h"
#include "memfit/graph/io/onnx.pb.h"
#include "memfit/graph/io/onnx_tensor.h"
#include "memfit/graph/op.h"
#include "memfit/graph/validate.h"

namespace memfit {
namespace {

template <typename T>
using List = google::protobuf::RepeatedPtrField<T>;

bool IsStandard(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

// Zero for a model that uses no standard operator.
absl::StatusOr<int> StandardOpset(const List<onnx::OperatorSetIdProto>& imports) {
  for (const onnx::OperatorSetIdProto& import : imports) {
    if (!IsStandard(import.domain())) continue;
    if (import.version() >= 1 && import.version() <= kNewestOpset) return import.version();
    return Invalid("opset ", import.version(), " is not supported; the newest is ", kNewestOpset);
  }
  return 0;
}

absl::StatusOr<std::optional<DeclaredType>> ReadType(const onnx::TypeProto& message) {
  if (!message.has_tensor_type()) return absl::UnimplementedError("only tensors are supported");
  DeclaredType type;
  MEMFIT_ASSIGN_OR_RETURN(type.dtype, ReadOnnxDType(message.tensor_type().elem_type()));
  if (!message.tensor_type().has_shape()) return std::nullopt;
  // Exporters also write an open dimension as -1 or "?".
  for (const onnx::TensorShapeProto::Dimension& given : message.tensor_type().shape().dim()) {
    Dimension& dimension = type.shape.emplace_back();
    if (given.has_dim_value() && given.dim_value() != -1) dimension.extent = given.dim_value();
    if (given.dim_param() != "?") dimension.symbol = given.dim_param();
  }
  return type;
}

class Reader {
 public:
  explicit Reader(const std::string& path) : side_files_(path) {}

  absl::StatusOr<Graph> Read(const onnx::ModelProto& model) {
    MEMFIT_ASSIGN_OR_RETURN(opset_, StandardOpset(model.opset_import()));
    NoteUnsupported(model.graph().node());
    MEMFIT_RETURN_IF_ERROR(unsupported_.status());
    Assembler assembler;
    MEMFIT_RETURN_IF_ERROR(ReadGraph(model.graph(), assembler));
    MEMFIT_ASSIGN_OR_RETURN(Graph graph, std::move(assembler).Finish());
    MEMFIT_RETURN_IF_ERROR(Validate(graph));
    return graph;
  }

 private:
  static const Op* OpOf(const onnx::NodeProto& node) {
    const Op* op = IsStandard(node.domain()) ? FindOp(node.op_type()) : nullptr;
    return op == &OpaqueOp() ? nullptr : op;
  }

  void NoteUnsupported(const List<onnx::NodeProto>& nodes) {
    for (const onnx::NodeProto& node : nodes) {
      if (OpOf(node) != nullptr) continue;
      unsupported_.Add(IsStandard(node.domain())
                           ? node.op_type()
                           : absl::StrCat(node.domain(), ".", node.op_type()));
    }
  }

  absl::Status ReadGraph(const onnx::GraphProto& message, Assembler& assembler) {
    Graph& graph = assembler.graph();
    graph.name = message.name();
    if (message.sparse_initializer_size() > 0)
      return absl::UnimplementedError("sparse constants are not supported");
    for (const onnx::TensorProto& tensor : message.initializer()) {
      MEMFIT_RETURN_IF_ERROR(
          assembler.AddConstant(tensor.name(), ReadOnnxTensor(tensor, side_files_)));
    }
    for (const onnx::ValueInfoProto& input : message.input()) {
      MEMFIT_ASSIGN_OR_RETURN(const ValueId id, assembler.Require(input.name(), "an input"));
      if (graph.values[id].constant) continue;  // Old files list their weights as inputs too.
      MEMFIT_ASSIGN_OR_RETURN(graph.values[id].declared,
                              At(ReadType(input.type()), "input '", input.name(), "'"));
      graph.inputs.push_back(id);
    }
    for (const onnx::NodeProto& node : message.node()) {
      const absl::Status status = ReadNode(node, assembler);
      if (!status.ok()) return At(status, "node '", node.name(), "' (", node.op_type(), ")");
    }
    for (const onnx::ValueInfoProto& output : message.output()) {
      MEMFIT_ASSIGN_OR_RETURN(const ValueId id, assembler.Require(output.name(), "an output"));
      graph.outputs.push_back({output.name(), id});
    }
    return absl::OkStatus();
  }

  absl::Status ReadNode(const onnx::NodeProto& message, Assembler& assembler) {
    if (opset_ == 0) return Invalid("the model does not say which opset it uses");
    if (message.attribute_size() > kMaxAttributes) return Invalid("it has too many attributes");
    Node node{message.name(),
              OpOf(message),
              {},
              assembler.FindAll(message.input()),
              assembler.FindAll(message.output())};
    // An optional output at the end may have an empty name.
    while (node.op->max_outputs != kAnyCount && !node.outputs.empty() && !node.outputs.back()) {
      node.outputs.pop_back();
    }
    for (const onnx::AttributeProto& attribute : message.attribute()) {
      MEMFIT_ASSIGN_OR_RETURN(Attribute value,
                              At(ReadAttribute(attribute), "attribute '", attribute.name(), "'"));
      node.attributes.Set(attribute.name(), std::move(value));
    }
    if (node.op->upgrade != nullptr)
      MEMFIT_RETURN_IF_ERROR(node.op->upgrade(opset_, node, assembler.graph()));
    assembler.graph().nodes.Add(std::move(node));
    return absl::OkStatus();
  }

  absl::StatusOr<Attribute> ReadAttribute(const onnx::AttributeProto& message) {
    switch (message.type()) {
      case onnx::AttributeProto::INT:
        return message.i();
      case onnx::AttributeProto::FLOAT:
        return message.f();
      case onnx::AttributeProto::STRING:
        return message.s();
      case onnx::AttributeProto::INTS:
        return Ints(message.ints().begin(), message.ints().end());
      case onnx::AttributeProto::FLOATS:
        return Floats(message.floats().begin(), message.floats().end());
      case onnx::AttributeProto::TENSOR:
        return ReadOnnxTensor(message.t(), side_files_);
      default:
        return absl::UnimplementedError(
            absl::StrCat("its kind ", onnx::AttributeProto::AttributeType_Name(message.type()),
                         " is not supported"));
    }
  }

  SideFiles side_files_;
  Unsupported unsupported_;
  int opset_ = 0;
};

}  // namespace

absl::StatusOr<Graph> ReadOnnx(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(const absl::Cord bytes, ReadFile(path));
  if (bytes.empty()) return Invalid(path, ": the file is empty");
  if (bytes.StartsWith("version https://git-lfs")) {
    return Invalid(path, ": this is a Git LFS pointer, and the model itself was not fetched");
  }
  if (bytes.size() > std::numeric_limits<int>::max()) {
    return Invalid(path, ": the file is above the limit of 2 GiB; save it with external data");
  }
  onnx::ModelProto model;
  if (!model.ParseFromString(bytes) || !model.has_graph()) {
    return Invalid(path, ": not an ONNX model, or cut short");
  }
  return At(Reader(path).Read(model), path);
}

}  // namespace memfit
