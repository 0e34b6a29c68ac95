#include "memfit/graph/io/from_proto.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/graph/io/assembler.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/graph/validate.h"

namespace memfit {
namespace {

// Whether T holds `number`. A float may round, but must neither become infinite nor saturate.
template <typename T>
bool Fits(auto number) {
  constexpr DType kType = DTypeOf<T>();
  const auto held = static_cast<long double>(static_cast<T>(number));
  if constexpr (!IsFloat(kType)) {
    return held == number;
  } else if constexpr (ByteWidth(kType) > 1) {
    return !std::isinf(held) || std::isinf(number);
  } else {
    const double largest = static_cast<T>(INFINITY), lowest = IsSigned(kType) ? -largest : T();
    return std::isnan(number) ? std::isnan(held) : number >= lowest && number <= largest;
  }
}

// Files list elements in a wider type than their own.
template <typename Numbers>
absl::Status CheckFit(const Numbers& numbers, DType dtype) {
  return VisitDType(dtype, [&]<typename T>(T) {
    for (const auto number : numbers) {
      if (!Fits<T>(number)) return Invalid(number, " does not fit in ", Name(dtype));
    }
    return absl::OkStatus();
  });
}

constexpr int kMaxSpaces = 256;

absl::StatusOr<DType> ReadDType(proto::DType number) {
  if (const std::optional<DType> dtype = DTypeFromNumber(number)) return *dtype;
  return number == 0 ? Invalid("it has no dtype") : Invalid("there is no dtype ", int{number});
}

absl::StatusOr<DeclaredType> ReadType(const proto::Type& message) {
  DeclaredType type;
  MEMFIT_ASSIGN_OR_RETURN(type.dtype, ReadDType(message.dtype()));
  for (const proto::Dimension& dimension : message.shape()) {
    type.shape.push_back({.symbol = dimension.symbol()});
    if (dimension.has_extent()) type.shape.back().extent = dimension.extent();
  }
  return type;
}

absl::StatusOr<SpaceId> FindSpace(const Graph& graph, std::string_view name) {
  for (const SpaceId id : graph.spaces.ids()) {
    if (name.empty() || graph.spaces[id].name == name) return id;
  }
  return Invalid("there is no space '", name, "'");
}

absl::StatusOr<ConstantPtr> ReadNumbers(const proto::Tensor& message, const TensorType& type) {
  const int count = message.reals_size() + message.integers_size();
  if (count != type.elements()) {
    return Invalid(ToString(type), " has ", type.elements(), " elements, but ", count,
                   " are given");
  }
  if (!message.reals().empty()) {
    if (!IsFloat(type.dtype))
      return Invalid("the elements of ", Name(type.dtype), " go in 'integers'");
    MEMFIT_RETURN_IF_ERROR(CheckFit(message.reals(), type.dtype));
    return MakeFloats(type, {message.reals().data(), size_t(count)});
  }
  MEMFIT_RETURN_IF_ERROR(CheckFit(message.integers(), type.dtype));
  return MakeInts(type, {message.integers().data(), size_t(count)});
}

// Checks that each entry of the message's `values` is about a value that exists, and that it agrees
// with a constant's own type.
absl::Status CheckDeclarations(const proto::Graph& message, Assembler& assembler) {
  const std::vector<std::string> unassigned = assembler.Unassigned();
  const std::set<std::string_view> dangling(unassigned.begin(), unassigned.end());
  for (const proto::Value& declaration : message.values()) {
    const Value& value = assembler.graph().values[assembler.Find(declaration.name())];
    if (dangling.contains(value.name))
      return Invalid("the value '", value.name, "' is declared, but nothing makes it");
    if (!value.constant || !value.declared) continue;
    Bindings bindings;
    MEMFIT_RETURN_IF_ERROR(
        At(Match(*value.declared, value.constant->type, bindings), "constant '", value.name, "'"));
  }
  return absl::OkStatus();
}

class Reader {
 public:
  Reader(SideFiles& side_files, const Graph* source) : side_files_(side_files) {
    if (source == nullptr) return;
    for (const Value& value : source->values) {
      if (value.constant) source_constants_.emplace(value.name, value.constant);
    }
  }

  absl::StatusOr<Graph> Read(const proto::Graph& message) {
    absl::StatusOr<Graph> graph = ReadGraph(message);
    MEMFIT_RETURN_IF_ERROR(unsupported_.status());
    if (graph.ok()) MEMFIT_RETURN_IF_ERROR(Validate(*graph));
    return graph;
  }

 private:
  absl::StatusOr<Graph> ReadGraph(const proto::Graph& message) {
    Assembler assembler;
    Graph& graph = assembler.graph();
    graph.name = message.name();
    if (message.spaces_size() > kMaxSpaces)
      return Invalid("it has ", message.spaces_size(), " spaces, above the limit of ", kMaxSpaces);
    if (!message.spaces().empty()) graph.spaces = {};
    for (const proto::Space& space : message.spaces()) {
      if (FindSpace(graph, space.name()).ok())
        return Invalid("the space '", space.name(), "' needs a name of its own");
      graph.spaces.Add({space.name(),
                        space.alignment() == 0 ? Space().alignment : space.alignment(),
                        space.has_capacity() ? std::optional(space.capacity()) : std::nullopt});
    }
    for (const proto::Value& value : message.values())
      MEMFIT_RETURN_IF_ERROR(ReadValue(value, assembler).status());
    for (const proto::Value& input : message.inputs()) {
      MEMFIT_ASSIGN_OR_RETURN(graph.inputs.emplace_back(), ReadValue(input, assembler));
    }
    for (const proto::Tensor& tensor : message.constants()) {
      MEMFIT_RETURN_IF_ERROR(assembler.AddConstant(tensor.name(), ReadTensor(tensor)));
      MEMFIT_ASSIGN_OR_RETURN(
          graph.values[assembler.Find(tensor.name())].space,
          At(FindSpace(graph, tensor.space()), "constant '", tensor.name(), "'"));
    }
    for (int i = 0; i < message.nodes_size(); ++i) {
      const proto::Node& node = message.nodes(i);
      MEMFIT_RETURN_IF_ERROR(At(ReadNode(node, assembler), "node ", i, " (", node.op(), ")"));
    }
    for (const proto::Output& output : message.outputs()) {
      if (output.name().empty()) return Invalid("an output has no name");
      graph.outputs.push_back(
          {output.name(), assembler.Find(output.value().empty() ? output.name() : output.value())});
    }
    for (const proto::State& state : message.states()) {
      MEMFIT_RETURN_IF_ERROR(
          At(ReadState(state, assembler), "state '", state.initial().name(), "'"));
    }
    MEMFIT_RETURN_IF_ERROR(CheckDeclarations(message, assembler));
    return std::move(assembler).Finish();
  }

  absl::Status ReadState(const proto::State& message, Assembler& assembler) {
    Graph& graph = assembler.graph();
    const proto::Tensor& initial = message.initial();
    MEMFIT_ASSIGN_OR_RETURN(const ValueId id, assembler.Require(initial.name(), "it"));
    MEMFIT_ASSIGN_OR_RETURN(const ValueId next,
                            assembler.Require(message.next(), "its next value"));
    MEMFIT_ASSIGN_OR_RETURN(graph.states.emplace_back(), ReadTensor(initial));
    MEMFIT_ASSIGN_OR_RETURN(graph.values[id].space, FindSpace(graph, initial.space()));
    graph.values[id].declared = Declare(graph.states.back()->type);
    graph.inputs.push_back(id);
    graph.outputs.push_back({initial.name() + "/next", next});
    return absl::OkStatus();
  }

  static absl::StatusOr<ValueId> ReadValue(const proto::Value& message, Assembler& assembler) {
    MEMFIT_ASSIGN_OR_RETURN(const ValueId id, assembler.Require(message.name(), "a value"));
    Value& value = assembler.graph().values[id];
    const std::string place = absl::StrCat("value '", value.name, "'");
    MEMFIT_ASSIGN_OR_RETURN(value.space, At(FindSpace(assembler.graph(), message.space()), place));
    if (!message.has_type()) return id;
    MEMFIT_ASSIGN_OR_RETURN(DeclaredType type, At(ReadType(message.type()), place));
    if (value.declared && ToString(*value.declared) != ToString(type)) {
      return Invalid(place, " is declared as both ", ToString(*value.declared), " and ",
                     ToString(type));
    }
    value.declared = std::move(type);
    return id;
  }

  absl::Status ReadNode(const proto::Node& message, Assembler& assembler) {
    if (message.op().empty()) return Invalid("it has no op");
    MEMFIT_RETURN_IF_ERROR(CheckAttributeNames(message.attributes()));
    Node node{message.name(),
              FindOp(message.op()),
              {},
              assembler.FindAll(message.inputs()),
              assembler.FindAll(message.outputs())};
    for (const proto::Attribute& attribute : message.attributes()) {
      const std::string place = absl::StrCat("attribute '", attribute.name(), "'");
      MEMFIT_ASSIGN_OR_RETURN(Attribute value, At(ReadAttribute(attribute), place));
      node.attributes.Set(attribute.name(), std::move(value));
    }
    for (const proto::Workspace& workspace : message.workspaces()) {
      node.workspaces.push_back(
          {workspace.bytes(), workspace.alignment() == 0 ? 1 : workspace.alignment()});
    }
    node.stream = message.stream();
    if (!proto::Device_IsValid(message.device())) {
      return Invalid("there is no device ", message.device());
    }
    node.device = static_cast<NodeDevice>(message.device());
    if (node.op == nullptr) {
      unsupported_.Add(message.op());
    } else {
      assembler.graph().nodes.Add(std::move(node));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Attribute> ReadAttribute(const proto::Attribute& message) {
    const bool single = message.single_case() != proto::Attribute::SINGLE_NOT_SET;
    const int lists =
        !message.integers().empty() + !message.reals().empty() + !message.texts().empty();
    if (single + lists > 1) {
      return Invalid("it has more than one value");
    }
    if (message.has_integer()) return message.integer();
    if (message.has_real()) return message.real();
    if (message.has_text()) return message.text();
    if (message.has_tensor()) return ReadTensor(message.tensor());
    if (message.has_graph()) {
      MEMFIT_ASSIGN_OR_RETURN(Graph body, ReadGraph(message.graph()));
      return std::make_shared<const Graph>(std::move(body));
    }
    if (!message.reals().empty()) return Floats(message.reals().begin(), message.reals().end());
    if (!message.texts().empty()) return Strings(message.texts().begin(), message.texts().end());
    return Ints(message.integers().begin(), message.integers().end());
  }

  absl::StatusOr<ConstantPtr> ReadTensor(const proto::Tensor& message) {
    TensorType type{.shape = Shape(message.shape().begin(), message.shape().end())};
    MEMFIT_ASSIGN_OR_RETURN(type.dtype, ReadDType(message.dtype()));
    MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
    const bool other = message.elements_case() != proto::Tensor::ELEMENTS_NOT_SET;
    if (other + !message.integers().empty() + !message.reals().empty() > 1) {
      return Invalid("its elements are given in more than one way");
    }
    if (message.has_data()) return MakeConstant(type, side_files_.Inline(message, message.data()));
    if (message.has_seeded()) {
      const proto::Seeded& seeded = message.seeded();
      return MakeConstant(type, Seeded{seeded.seed(), seeded.low(), seeded.high()});
    }
    if (message.has_side_file()) {
      const proto::SideFile& file = message.side_file();
      MEMFIT_ASSIGN_OR_RETURN(FileRange bytes,
                              side_files_.Find(file.path(), file.offset(), type.stored_bytes()));
      return MakeConstant(type, std::move(bytes));
    }
    if (message.has_source_constant()) {
      const auto found = source_constants_.find(message.source_constant());
      if (found != source_constants_.end() && found->second->type == type) return found->second;
      return Invalid("the source graph has no ", ToString(type), " '", message.source_constant(),
                     "'");
    }
    return ReadNumbers(message, type);
  }

  SideFiles& side_files_;
  absl::flat_hash_map<std::string, ConstantPtr> source_constants_;
  Unsupported unsupported_;
};

}  // namespace

absl::StatusOr<Graph> FromProto(const proto::Graph& message, SideFiles& side_files,
                                const Graph* source) {
  absl::StatusOr<Graph> graph = Reader(side_files, source).Read(message);
  // The outputs of a plan's bound graph are identified by position, so their names are not checked.
  if (graph.ok() && source == nullptr) MEMFIT_RETURN_IF_ERROR(CheckOutputNames(*graph));
  return graph;
}

absl::Status CheckOutputNames(const Graph& graph) {
  absl::flat_hash_map<std::string_view, ValueId> values;
  for (const auto& [name, value] : std::span(graph.outputs).first(graph.result_count())) {
    if (name.empty()) return Invalid("an output has no name");
    if (values.emplace(name, value).first->second != value)
      return Invalid("two different outputs are called '", name, "'");
  }
  return absl::OkStatus();
}

}  // namespace memfit
