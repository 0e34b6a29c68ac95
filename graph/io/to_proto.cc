#include "memfit/graph/io/to_proto.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "memfit/base/internal/input_file.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

using Names = IdVector<ValueId, std::string>;

std::string SpaceName(const Graph& graph, const Value& value) {
  return value.space.index() == 0 ? "" : graph.spaces[value.space].name;
}

void WriteType(const DeclaredType& type, proto::Type& message) {
  message.set_dtype(static_cast<proto::DType>(type.dtype));
  for (const auto& [extent, symbol] : type.shape) {
    proto::Dimension& dimension = *message.add_shape();
    if (extent) {
      dimension.set_extent(*extent);
    } else if (!symbol.empty()) {
      dimension.set_symbol(symbol);
    }
  }
}

void WriteTensorType(const TensorType& type, proto::Tensor& message) {
  message.set_dtype(static_cast<proto::DType>(type.dtype));
  message.mutable_shape()->Assign(type.shape.begin(), type.shape.end());
}

absl::Status WriteTensor(const Constant& constant, proto::Tensor& message) {
  WriteTensorType(constant.type, message);
  if (const auto* seeded = std::get_if<Seeded>(&constant.elements)) {
    message.mutable_seeded()->set_seed(seeded->seed);
    message.mutable_seeded()->set_low(seeded->low);
    message.mutable_seeded()->set_high(seeded->high);
  } else if (const auto* range = std::get_if<FileRange>(&constant.elements)) {
    MEMFIT_ASSIGN_OR_RETURN(std::string bytes, range->file->ReadString(range->offset, range->size));
    message.set_data(absl::Cord(std::move(bytes)));
  } else {
    message.set_data(std::get<absl::Cord>(constant.elements));
  }
  return absl::OkStatus();
}

// With `bound`, every value is written with its type. Constants that `source` has are borrowed.
absl::StatusOr<proto::Graph> WriteGraph(const Graph& graph, const Graph* source, bool bound);

absl::Status WriteAttribute(const Attribute& value, const Graph* source,
                            proto::Attribute& message) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    message.set_integer(*integer);
  } else if (const auto* real = std::get_if<float>(&value)) {
    message.set_real(*real);
  } else if (const auto* text = std::get_if<std::string>(&value)) {
    message.set_text(*text);
  } else if (const auto* integers = std::get_if<Ints>(&value)) {
    message.mutable_integers()->Assign(integers->begin(), integers->end());
  } else if (const auto* reals = std::get_if<Floats>(&value)) {
    message.mutable_reals()->Assign(reals->begin(), reals->end());
  } else if (const auto* texts = std::get_if<Strings>(&value)) {
    message.mutable_texts()->Assign(texts->begin(), texts->end());
  } else if (const auto* tensor = std::get_if<ConstantPtr>(&value)) {
    return WriteTensor(**tensor, *message.mutable_tensor());
  } else {
    MEMFIT_ASSIGN_OR_RETURN(*message.mutable_graph(),
                            WriteGraph(*std::get<GraphPtr>(value), source, /*bound=*/false));
  }
  return absl::OkStatus();
}

absl::Status WriteNode(const Node& node, const Names& names, const Graph* source,
                       proto::Node& message) {
  message.set_name(node.name);
  message.set_op(node.op->name);
  message.set_stream(node.stream);
  message.set_device(static_cast<proto::Device>(node.device));
  for (const ValueId input : node.inputs) message.add_inputs(input ? names[input] : "");
  for (const ValueId output : node.outputs) message.add_outputs(output ? names[output] : "");
  for (const auto& [name, value] : node.attributes) {
    proto::Attribute& attribute = *message.add_attributes();
    attribute.set_name(name);
    MEMFIT_RETURN_IF_ERROR(WriteAttribute(value, source, attribute));
  }
  for (const Workspace& workspace : node.workspaces) {
    proto::Workspace& written = *message.add_workspaces();
    written.set_bytes(workspace.bytes);
    written.set_alignment(workspace.alignment);
  }
  return absl::OkStatus();
}

absl::Status WriteConstants(const Graph& graph, const Names& names, const Graph* source,
                            proto::Graph& message) {
  absl::flat_hash_map<const Constant*, std::string> borrowed;
  if (source != nullptr) {
    const Names source_names = UniqueNames(*source);
    for (const ValueId id : source->values.ids()) {
      borrowed.emplace(source->values[id].constant.get(), source_names[id]);
    }
  }
  for (const ValueId id : graph.values.ids()) {
    const Value& value = graph.values[id];
    if (!value.constant) continue;
    proto::Tensor& tensor = *message.add_constants();
    tensor.set_name(names[id]);
    tensor.set_space(SpaceName(graph, value));
    if (const auto found = borrowed.find(value.constant.get()); found != borrowed.end()) {
      WriteTensorType(value.constant->type, tensor);
      tensor.set_source_constant(found->second);
    } else {
      MEMFIT_RETURN_IF_ERROR(WriteTensor(*value.constant, tensor));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteStates(const Graph& graph, const Names& names, proto::Graph& message) {
  for (size_t i = 0; i < graph.states.size(); ++i) {
    const ValueId id = graph.inputs[graph.fed_count() + i];
    proto::State& state = *message.add_states();
    MEMFIT_RETURN_IF_ERROR(WriteTensor(*graph.states[i], *state.mutable_initial()));
    state.mutable_initial()->set_name(names[id]);
    state.mutable_initial()->set_space(SpaceName(graph, graph.values[id]));
    state.set_next(names[graph.outputs[graph.result_count() + i].value]);
  }
  return absl::OkStatus();
}

absl::StatusOr<proto::Graph> WriteGraph(const Graph& graph, const Graph* source, bool bound) {
  const Names names = UniqueNames(graph);
  const auto write_value = [&](ValueId id, proto::Value& written) {
    const Value& value = graph.values[id];
    written.set_name(names[id]);
    written.set_space(SpaceName(graph, value));
    if (bound || value.declared) {
      WriteType(bound ? Declare(value.type) : *value.declared, *written.mutable_type());
    }
  };
  proto::Graph message;
  message.set_name(graph.name);
  for (const Space& space : graph.spaces) {
    proto::Space& written = *message.add_spaces();
    written.set_name(space.name);
    written.set_alignment(space.alignment);
    if (space.capacity) written.set_capacity(*space.capacity);
  }
  for (size_t i = 0; i < graph.fed_count(); ++i)
    write_value(graph.inputs[i], *message.add_inputs());
  MEMFIT_RETURN_IF_ERROR(WriteStates(graph, names, message));
  MEMFIT_RETURN_IF_ERROR(WriteConstants(graph, names, source, message));
  for (const Node& node : graph.nodes)
    MEMFIT_RETURN_IF_ERROR(WriteNode(node, names, source, *message.add_nodes()));
  for (const Output& output : std::span(graph.outputs).first(graph.result_count())) {
    proto::Output& written = *message.add_outputs();
    written.set_name(output.name);
    if (names[output.value] != output.name) written.set_value(names[output.value]);
  }
  const IdVector<ValueId, NodeId> producers = Producers(graph);
  for (const ValueId id : graph.values.ids()) {
    const bool says_more = graph.values[id].declared || graph.values[id].space.index() != 0;
    if (bound || (producers[id] && says_more)) write_value(id, *message.add_values());
  }
  return message;
}

}  // namespace

IdVector<ValueId, std::string> UniqueNames(const Graph& graph) {
  Names names(graph.values.size());
  absl::flat_hash_map<std::string, int> uses = {{"", 1}};
  const auto assign = [&](ValueId id) {
    const std::string& own = graph.values[id].name;
    for (std::string name = own; names[id].empty();) {
      if (uses.try_emplace(name, 1).second) {
        names[id] = name;
      } else {
        name = absl::StrCat(own, "~", ++uses[own]);
      }
    }
  };
  for (const ValueId id : graph.inputs) assign(id);
  for (const ValueId id : graph.values.ids()) assign(id);
  return names;
}

absl::StatusOr<proto::Graph> ToProto(const Graph& graph, const Graph* source) {
  return WriteGraph(graph, source, /*bound=*/source != nullptr);
}

}  // namespace memfit
