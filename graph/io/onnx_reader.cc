#include "memfit/graph/io/onnx_reader.h"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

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

constexpr int kMaxDepth = 64;

std::string FullName(std::string_view domain, std::string_view name, std::string_view overload) {
  return absl::StrCat(IsStandard(domain) ? "" : domain, IsStandard(domain) ? "" : ".", name,
                      overload.empty() ? "" : ":", overload);
}

// What the nodes of a model, or of one call of a function, are read under.
struct Scope {
  int opset = 0;
  int depth = 0;
  // The call's attributes. A graph among them is read under this scope.
  std::map<std::string, const onnx::AttributeProto*> arguments;
};

// The attribute itself, or the one of the enclosing call that it refers to. Null if that has none.
const onnx::AttributeProto* Dereference(const onnx::AttributeProto& attribute, const Scope& scope) {
  if (attribute.ref_attr_name().empty()) return &attribute;
  const auto found = scope.arguments.find(attribute.ref_attr_name());
  return found == scope.arguments.end() ? nullptr : found->second;
}

class Reader {
 public:
  explicit Reader(const std::string& path) : side_files_(path) {}

  absl::StatusOr<Graph> Read(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& function : model.functions()) {
      functions_[FullName(function.domain(), function.name(), function.overload())] = &function;
    }
    producer_ = model.producer_name();
    Scope scope;
    MEMFIT_ASSIGN_OR_RETURN(scope.opset, StandardOpset(model.opset_import()));
    MEMFIT_RETURN_IF_ERROR(CheckOps(model.graph()));
    Assembler assembler;
    MEMFIT_RETURN_IF_ERROR(ReadGraph(model.graph(), scope, assembler));
    MEMFIT_ASSIGN_OR_RETURN(Graph graph, std::move(assembler).Finish());
    MEMFIT_RETURN_IF_ERROR(Validate(graph));
    return graph;
  }

 private:
  static std::string NameOf(const onnx::NodeProto& node) {
    return FullName(node.domain(), node.op_type(), node.overload());
  }

  static const Op* OpOf(const onnx::NodeProto& node) {
    const Op* op = IsStandard(node.domain()) ? FindOp(node.op_type()) : nullptr;
    return op != nullptr && op->in_onnx ? op : nullptr;
  }

  // Goes through the graph, its subgraphs, and the functions that they call.
  absl::Status CheckOps(const onnx::GraphProto& graph) const {
    Unsupported unsupported;
    std::set<const onnx::FunctionProto*> seen;
    for (std::vector<const List<onnx::NodeProto>*> pending = {&graph.node()}; !pending.empty();) {
      const List<onnx::NodeProto>& nodes = *pending.back();
      pending.pop_back();
      for (const onnx::NodeProto& node : nodes) {
        for (const onnx::AttributeProto& attribute : node.attribute())
          pending.push_back(&attribute.g().node());
        if (OpOf(node) != nullptr) continue;
        const auto function = functions_.find(NameOf(node));
        if (function == functions_.end()) {
          unsupported.Add(NameOf(node));
        } else if (seen.insert(function->second).second) {
          pending.push_back(&function->second->node());
        }
      }
    }
    return unsupported.status();
  }

  absl::Status ReadGraph(const onnx::GraphProto& message, const Scope& scope,
                         Assembler& assembler) {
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
      graph.inputs.push_back(id);
      if (scope.depth > 0) continue;  // A subgraph's inputs have the types that they are given.
      MEMFIT_ASSIGN_OR_RETURN(graph.values[id].declared,
                              At(ReadType(input.type()), "input '", input.name(), "'"));
    }
    MEMFIT_RETURN_IF_ERROR(ReadNodes(message.node(), scope, assembler));
    for (const onnx::ValueInfoProto& output : message.output()) {
      MEMFIT_ASSIGN_OR_RETURN(const ValueId id, assembler.Require(output.name(), "an output"));
      graph.outputs.push_back({output.name(), id});
    }
    return absl::OkStatus();
  }

  absl::Status ReadNodes(const List<onnx::NodeProto>& nodes, const Scope& scope,
                         Assembler& assembler) {
    if (scope.depth > kMaxDepth)
      return Invalid("functions and subgraphs are nested more than ", kMaxDepth, " deep");
    nodes_read_ += nodes.size();
    if (nodes_read_ > kMaxNodes) return Invalid("the graph has more than ", kMaxNodes, " nodes");
    for (const onnx::NodeProto& message : nodes) {
      Node node{message.name(),
                OpOf(message),
                {},
                assembler.FindAll(message.input()),
                assembler.FindAll(message.output())};
      const absl::Status status = node.op != nullptr ? ReadOperator(message, scope, assembler, node)
                                                     : ReadCall(message, scope, node);
      if (!status.ok()) return At(status, "node '", message.name(), "' (", message.op_type(), ")");
      assembler.graph().nodes.Add(std::move(node));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOperator(const onnx::NodeProto& message, const Scope& scope,
                            Assembler& assembler, Node& node) {
    if (scope.opset == 0) return Invalid("the model does not say which opset it uses");
    if (message.attribute_size() > kMaxAttributes) return Invalid("it has too many attributes");
    // An optional output at the end may have an empty name.
    while (node.op->max_outputs != kAnyCount && !node.outputs.empty() && !node.outputs.back())
      node.outputs.pop_back();
    std::map<std::string, Assembler> subgraphs;
    for (const onnx::AttributeProto& written : message.attribute()) {
      const onnx::AttributeProto* attribute = Dereference(written, scope);
      if (attribute != nullptr && attribute->has_g()) {
        const Scope inner{scope.opset, scope.depth + 1, scope.arguments};
        MEMFIT_RETURN_IF_ERROR(
            At(ReadGraph(attribute->g(), inner, subgraphs[written.name()]), written.name()));
      } else if (attribute != nullptr) {
        MEMFIT_ASSIGN_OR_RETURN(Attribute value,
                                At(ReadAttribute(*attribute), "attribute '", written.name(), "'"));
        node.attributes.Set(written.name(), std::move(value));
      }
    }
    if (!subgraphs.empty()) MEMFIT_RETURN_IF_ERROR(Capture(std::move(subgraphs), assembler, node));
    return node.op->upgrade != nullptr
               ? node.op->upgrade({scope.opset, producer_}, node, assembler.graph())
               : absl::OkStatus();
  }

  // What the subgraphs use from outside becomes the last inputs of each, and of their node.
  static absl::Status Capture(std::map<std::string, Assembler> subgraphs, Assembler& outer,
                              Node& node) {
    std::set<std::string> captured;
    for (const auto& [name, subgraph] : subgraphs)
      std::ranges::copy(subgraph.Unassigned(), std::inserter(captured, captured.end()));
    for (auto& [name, subgraph] : subgraphs) {
      const std::vector<std::string> own = subgraph.Unassigned();
      const std::set<std::string_view> used(own.begin(), own.end());
      Graph& graph = subgraph.graph();
      for (const std::string& value : captured) {
        graph.inputs.push_back(used.contains(value) ? subgraph.Find(value)
                                                    : graph.values.Add({.name = value}));
      }
      MEMFIT_ASSIGN_OR_RETURN(Graph finished, At(std::move(subgraph).Finish(), name));
      node.attributes.Set(name, std::make_shared<const Graph>(std::move(finished)));
    }
    node.inputs.resize(std::max(node.inputs.size() + 1, node.op->inputs.size()) - 1);
    for (const std::string& value : captured) node.inputs.push_back(outer.Find(value));
    node.attributes.Set("captures", std::ssize(captured));
    return absl::OkStatus();
  }

  absl::Status ReadCall(const onnx::NodeProto& message, const Scope& outer, Node& node) {
    const auto found = functions_.find(NameOf(message));
    if (found == functions_.end()) return absl::UnimplementedError("it is not supported");
    const onnx::FunctionProto& function = *found->second;
    Scope scope{.depth = outer.depth + 1};
    MEMFIT_ASSIGN_OR_RETURN(scope.opset, StandardOpset(function.opset_import()));
    if (scope.opset == 0) scope.opset = outer.opset;
    for (const onnx::AttributeProto& fallback : function.attribute_proto())
      scope.arguments[fallback.name()] = &fallback;
    for (const onnx::AttributeProto& written : message.attribute()) {
      if (const onnx::AttributeProto* given = Dereference(written, outer))
        scope.arguments[written.name()] = given;
    }
    Assembler assembler;
    for (const std::string& input : function.input()) {
      MEMFIT_ASSIGN_OR_RETURN(const ValueId id, assembler.Require(input, "an input"));
      assembler.graph().inputs.push_back(id);
    }
    MEMFIT_RETURN_IF_ERROR(ReadNodes(function.node(), scope, assembler));
    for (const std::string& output : function.output())
      assembler.graph().outputs.push_back({output, assembler.Find(output)});
    MEMFIT_ASSIGN_OR_RETURN(Graph body, std::move(assembler).Finish());
    node.op = FindOp("Call");
    node.inputs.resize(std::max(node.inputs.size(), body.inputs.size()));
    node.attributes.Set("body", std::make_shared<const Graph>(std::move(body)));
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
  std::map<std::string, const onnx::FunctionProto*> functions_;
  std::string_view producer_;
  int64_t nodes_read_ = 0;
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
