#include "memfit/graph/io/onnx_reader.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "memfit/base/bytes.h"
#include "memfit/base/internal/input_file.h"
#include "memfit/base/status.h"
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

// Returns the version of the standard opset, or zero if it is not imported. Of several imports the
// highest counts.
absl::StatusOr<int> StandardOpset(const List<onnx::OperatorSetIdProto>& imports) {
  int opset = 0;
  for (const onnx::OperatorSetIdProto& import : imports) {
    if (!IsStandard(import.domain())) continue;
    if (import.version() < 1 || import.version() > kNewestOpset)
      return Invalid("opset ", import.version(), " is not supported; the newest is ", kNewestOpset);
    opset = std::max<int>(opset, import.version());
  }
  return opset;
}

// The opset of each domain but the standard one, as a model or a function imports it.
using OtherOpsets = std::map<std::string_view, int64_t>;

// Every op that memfit has of another domain is defined as in this opset of that domain. It is also
// assumed for a domain that is not imported, as ONNX Runtime does.
constexpr int kOtherOpset = 1;

OtherOpsets ReadOtherOpsets(const List<onnx::OperatorSetIdProto>& imports) {
  OtherOpsets opsets;
  for (const onnx::OperatorSetIdProto& import : imports) {
    if (!IsStandard(import.domain())) opsets[import.domain()] = import.version();
  }
  return opsets;
}

absl::StatusOr<std::optional<DeclaredType>> ReadType(const onnx::TypeProto& message) {
  if (message.value_case() == onnx::TypeProto::VALUE_NOT_SET) return Invalid("it has no type");
  if (!message.has_tensor_type()) return absl::UnimplementedError("only tensors are supported");
  DeclaredType type;
  MEMFIT_ASSIGN_OR_RETURN(type.dtype, ReadOnnxDType(message.tensor_type().elem_type()));
  if (!message.tensor_type().has_shape()) return std::nullopt;
  // Exporters also write an open dimension as a negative number or "?".
  for (const onnx::TensorShapeProto::Dimension& given : message.tensor_type().shape().dim()) {
    Dimension& dimension = type.shape.emplace_back();
    if (given.has_dim_value() && given.dim_value() >= 0) dimension.extent = given.dim_value();
    if (given.dim_param() != "?") dimension.symbol = given.dim_param();
  }
  return type;
}

constexpr int kMaxDepth = 64;

// A function's body is read again for each call. The total is limited to a fixed size plus a
// multiple of the file's size.
constexpr int64_t kInlinedBytes = 128 << 20, kInlinedPerFileByte = 8;
// The size that a node or a value counts as, besides its text.
constexpr int64_t kBytesPerName = 64;

std::string PlaceOf(const onnx::NodeProto& node) {
  if (node.name().empty() && node.output_size() > 0)
    return absl::StrCat("the ", node.op_type(), " node that makes '", node.output(0), "'");
  return absl::StrCat("node '", node.name(), "' (", node.op_type(), ")");
}

// A writer may leave out a value of zero, but may not put one in the field of another kind.
absl::Status CheckKind(const onnx::AttributeProto& message) {
  using Proto = onnx::AttributeProto;
  if (message.type() == Proto::UNDEFINED) return Invalid("it does not say of which kind it is");
  const std::pair<Proto::AttributeType, bool> fields[] = {
      {Proto::INT, message.i() != 0},
      {Proto::FLOAT, message.f() != 0},
      {Proto::STRING, !message.s().empty()},
      {Proto::INTS, message.ints_size() > 0},
      {Proto::FLOATS, message.floats_size() > 0},
      {Proto::STRINGS, message.strings_size() > 0}};
  for (const auto& [kind, set] : fields) {
    if (!set || kind == message.type()) continue;
    return Invalid("its kind is ", Proto::AttributeType_Name(message.type()),
                   ", but it has a value of the kind ", Proto::AttributeType_Name(kind));
  }
  return absl::OkStatus();
}

std::string FullName(std::string_view domain, std::string_view name, std::string_view overload) {
  return absl::StrCat(IsStandard(domain) ? "" : domain, IsStandard(domain) ? "" : ".", name,
                      overload.empty() ? "" : ":", overload);
}

// The context in which the nodes of a model, or of one call of a function, are read.
struct Scope {
  int opset = 0;
  int depth = 0;
  bool in_function = false;
  // The call's attributes. A graph among them is read under this scope.
  std::map<std::string_view, const onnx::AttributeProto*> arguments;
  const OtherOpsets* other_opsets = nullptr;
};

// Returns the opset in which an op of `domain` is read.
absl::StatusOr<int> OpsetOf(std::string_view domain, const Scope& scope) {
  if (IsStandard(domain)) {
    if (scope.opset == 0) return Invalid("the model does not say which opset it uses");
    return scope.opset;
  }
  const auto found = scope.other_opsets->find(domain);
  if (found == scope.other_opsets->end() || found->second == kOtherOpset) return kOtherOpset;
  return Invalid("opset ", found->second, " of the domain '", domain,
                 "' is not supported; the only one is ", kOtherOpset);
}

// Returns the attribute itself, or, if it is a reference, the attribute of the enclosing call that
// it refers to. Returns null if the call has none.
const onnx::AttributeProto* Dereference(const onnx::AttributeProto& attribute, const Scope& scope) {
  if (attribute.ref_attr_name().empty()) return &attribute;
  const auto found = scope.arguments.find(attribute.ref_attr_name());
  return found == scope.arguments.end() ? nullptr : found->second;
}

// The error for each initializer of a kind that memfit lacks. It is reported only if the
// initializer is used.
using UnsupportedInitializers = std::map<std::string_view, absl::Status>;

bool Repeats(const Constant& constant, const Value& known) {
  return known.constant && HaveEqualBytes(*known.constant, constant);
}

class Reader {
 public:
  Reader(SideFiles side_files, int64_t file_bytes)
      : side_files_(std::move(side_files)),
        inline_limit_(kInlinedBytes + kInlinedPerFileByte * file_bytes) {}

  absl::StatusOr<Graph> Read(const onnx::ModelProto& model) {
    for (const onnx::FunctionProto& function : model.functions()) {
      const std::string name = FullName(function.domain(), function.name(), function.overload());
      const onnx::FunctionProto& first = *functions_.emplace(name, &function).first->second;
      // Merging two models repeats the functions that they share.
      if (&first != &function && first.SerializeAsString() != function.SerializeAsString())
        return Invalid("the function '", name, "' is defined twice, in different ways");
    }
    producer_ = model.producer_name();
    const OtherOpsets other_opsets = ReadOtherOpsets(model.opset_import());
    Scope scope{.other_opsets = &other_opsets};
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

  // Outside the standard domain, a model's own function takes the place of an op of the same name.
  const Op* OpOf(const onnx::NodeProto& node) const {
    const std::string name = IsStandard(node.domain()) ? node.op_type() : NameOf(node);
    if (node.op_type().find('.') != std::string::npos) return nullptr;
    if (!IsStandard(node.domain()) && functions_.contains(name)) return nullptr;
    const Op* op = FindOp(name);
    return op != nullptr && op->in_onnx ? op : nullptr;
  }

  // Reports all the unsupported ops in the graph, its subgraphs, and the functions that they call.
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
    MEMFIT_ASSIGN_OR_RETURN(const UnsupportedInitializers unsupported,
                            ReadInitializers(message, assembler));
    for (const onnx::ValueInfoProto& input : message.input()) {
      if (unsupported.contains(input.name())) continue;
      MEMFIT_ASSIGN_OR_RETURN(const ValueId id, assembler.Require(input.name(), "an input"));
      if (graph.values[id].constant) continue;  // Old files list their weights as inputs too.
      graph.inputs.push_back(id);
      const absl::StatusOr<std::optional<DeclaredType>> type = ReadType(input.type());
      // A subgraph's input may be a sequence, or have no type: it takes the type that it is given.
      if (!type.ok() && scope.depth == 0) return At(type.status(), "input '", input.name(), "'");
      if (type.ok()) graph.values[id].declared = *type;
    }
    MEMFIT_RETURN_IF_ERROR(ReadNodes(message.node(), scope, assembler));
    for (const onnx::ValueInfoProto& output : message.output()) {
      MEMFIT_ASSIGN_OR_RETURN(const ValueId id, assembler.Require(output.name(), "an output"));
      graph.outputs.push_back({output.name(), id});
    }
    for (const Value& value : graph.values) {
      if (const auto found = unsupported.find(value.name); found != unsupported.end())
        return At(found->second, "constant '", value.name, "'");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<UnsupportedInitializers> ReadInitializers(const onnx::GraphProto& message,
                                                           Assembler& assembler) {
    UnsupportedInitializers unsupported;
    const auto add = [&](const std::string& name, const absl::StatusOr<ConstantPtr>& constant) {
      if (absl::IsUnimplemented(constant.status())) {
        unsupported[name] = constant.status();
        return absl::OkStatus();
      }
      // Merging two models repeats the weights that they share.
      const ValueId id = assembler.Find(name);
      if (id && constant.ok() && Repeats(**constant, assembler.graph().values[id]))
        return absl::OkStatus();
      return assembler.AddConstant(name, constant);
    };
    for (const onnx::SparseTensorProto& tensor : message.sparse_initializer())
      MEMFIT_RETURN_IF_ERROR(add(tensor.values().name(), ReadOnnxTensor(tensor, side_files_)));
    for (const onnx::TensorProto& tensor : message.initializer())
      MEMFIT_RETURN_IF_ERROR(add(tensor.name(), ReadOnnxTensor(tensor, side_files_)));
    return unsupported;
  }

  absl::Status ReadNodes(const List<onnx::NodeProto>& nodes, const Scope& scope,
                         Assembler& assembler) {
    if (scope.depth > kMaxDepth)
      return Invalid("functions and subgraphs are nested more than ", kMaxDepth, " deep");
    for (const onnx::NodeProto& message : nodes) {
      if (scope.in_function) {
        MEMFIT_RETURN_IF_ERROR(
            CountInlined(kBytesPerName * (1 + message.input_size() + message.output_size())));
      }
      Node node{message.name(),
                OpOf(message),
                {},
                assembler.FindAll(message.input()),
                assembler.FindAll(message.output())};
      absl::Status status = CheckAttributes(message, scope);
      if (status.ok()) {
        status = node.op != nullptr ? ReadOperator(message, scope, assembler, node)
                                    : ReadCall(message, scope, node);
      }
      if (!status.ok()) return At(status, PlaceOf(message));
      assembler.graph().nodes.Add(std::move(node));
    }
    return absl::OkStatus();
  }

  absl::Status CountInlined(int64_t bytes) {
    inlined_ += bytes;
    if (inlined_ <= inline_limit_) return absl::OkStatus();
    return Invalid("with its functions inlined, the model grows past the limit of ",
                   FormatBytes(inline_limit_));
  }

  absl::Status CheckAttributes(const onnx::NodeProto& message, const Scope& scope) {
    MEMFIT_RETURN_IF_ERROR(CheckAttributeNames(message.attribute()));
    for (const onnx::AttributeProto& written : message.attribute()) {
      if (written.ref_attr_name().empty()) continue;
      if (!scope.in_function) {
        return Invalid("attribute '", written.name(), "' refers to '", written.ref_attr_name(),
                       "', outside any function");
      }
      if (const onnx::AttributeProto* given = Dereference(written, scope))
        MEMFIT_RETURN_IF_ERROR(CountInlined(given->ByteSizeLong()));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOperator(const onnx::NodeProto& message, const Scope& scope,
                            Assembler& assembler, Node& node) {
    MEMFIT_ASSIGN_OR_RETURN(const int opset, OpsetOf(message.domain(), scope));
    // An optional output at the end may have an empty name.
    while (node.op->max_outputs != kAnyCount && !node.outputs.empty() && !node.outputs.back())
      node.outputs.pop_back();
    std::map<std::string, Assembler> subgraphs;
    for (const onnx::AttributeProto& written : message.attribute()) {
      const onnx::AttributeProto* attribute = Dereference(written, scope);
      if (attribute != nullptr && attribute->has_g()) {
        Scope inner = scope;
        ++inner.depth;
        MEMFIT_RETURN_IF_ERROR(
            At(ReadGraph(attribute->g(), inner, subgraphs[written.name()]), written.name()));
      } else if (attribute != nullptr) {
        MEMFIT_ASSIGN_OR_RETURN(Attribute value,
                                At(ReadAttribute(*attribute), "attribute '", written.name(), "'"));
        node.attributes.Set(written.name(), std::move(value));
      }
    }
    node.attributes.Erase("consumed_inputs");  // Opset 1's hint that an input may be overwritten.
    if (!subgraphs.empty()) MEMFIT_RETURN_IF_ERROR(Capture(std::move(subgraphs), assembler, node));
    return node.op->upgrade != nullptr
               ? node.op->upgrade({opset, producer_}, node, assembler.graph())
               : absl::OkStatus();
  }

  // Makes captures explicit: the outer values that the subgraphs use become the last inputs of each
  // subgraph, and of their node.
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
    MEMFIT_RETURN_IF_ERROR(CheckAttributeNames(function.attribute_proto()));
    MEMFIT_RETURN_IF_ERROR(
        CountInlined(function.ByteSizeLong() +
                     kBytesPerName * (1 + function.input_size() + function.output_size())));
    const OtherOpsets other_opsets = ReadOtherOpsets(function.opset_import());
    Scope scope{.depth = outer.depth + 1, .in_function = true, .other_opsets = &other_opsets};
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
    MEMFIT_RETURN_IF_ERROR(CheckKind(message));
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
      case onnx::AttributeProto::STRINGS:
        return Strings(message.strings().begin(), message.strings().end());
      case onnx::AttributeProto::TENSOR:
        return ReadOnnxTensor(message.t(), side_files_);
      case onnx::AttributeProto::SPARSE_TENSOR:
        return ReadOnnxTensor(message.sparse_tensor(), side_files_);
      default:
        return absl::UnimplementedError(
            absl::StrCat("its kind ", onnx::AttributeProto::AttributeType_Name(message.type()),
                         " is not supported"));
    }
  }

  SideFiles side_files_;
  std::map<std::string, const onnx::FunctionProto*> functions_;
  std::string_view producer_;
  int64_t inline_limit_, inlined_ = 0;
};

}  // namespace

absl::StatusOr<Graph> ReadOnnx(const std::shared_ptr<const InputFile>& file,
                               std::vector<std::string>* side_files) {
  SideFiles files(file->path(), side_files);
  onnx::ModelProto model;
  MEMFIT_ASSIGN_OR_RETURN(const bool parsed, ParseOnnxFile(file, model, files));
  if (!parsed || !model.has_graph())
    return Invalid(file->path(), ": not an ONNX model, or cut short");
  return At(Reader(std::move(files), file->size()).Read(model), file->path());
}

}  // namespace memfit
