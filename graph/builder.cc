#include "memfit/graph/builder.h"

#include <algorithm>
#include <utility>

#include "absl/log/check.h"
#include "memfit/base/status.h"
#include "memfit/graph/prune.h"

namespace memfit {
namespace {

constexpr int64_t kMaxReadBytes = int64_t{256} << 20;

absl::StatusOr<Attribute> ToAttribute(const Literal& literal, const Attribute& example) {
  if (std::holds_alternative<Floats>(example)) return literal.As<float>();
  if (std::holds_alternative<ConstantPtr>(example)) {
    return MakeConstant(literal.type(), absl::Cord(literal.bytes()));
  }
  if (IsFloat(literal.type().dtype)) return Invalid("it must hold integers");
  const std::vector<int64_t> numbers = literal.As<int64_t>();
  if (std::holds_alternative<Ints>(example)) return Ints(numbers.begin(), numbers.end());
  if (numbers.size() != 1) return Invalid("it must be one number, not ", ToString(literal.type()));
  return numbers[0];
}

}  // namespace

Builder::Builder(Options options)
    : options_(std::move(options)), evaluator_(graph_, options_.evaluate, kMaxReadBytes) {
  for (const Op& op : AllOps()) {
    if (options_.recognize && op.recognize != nullptr) recognizers_.push_back(&op);
  }
}

absl::StatusOr<Graph> Builder::Bind(const Graph& source, std::span<const TensorType> inputs) && {
  graph_.name = source.name;
  graph_.spaces = source.spaces;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = source.values[source.inputs[i]];
    graph_.inputs.push_back(
        AddValue({.name = input.name, .type = inputs[i], .space = input.space}, {}));
  }
  MEMFIT_ASSIGN_OR_RETURN(const Values outputs, Inline(source, graph_.inputs));
  for (size_t i = 0; i < outputs.size(); ++i) {
    graph_.outputs.push_back({source.outputs[i].name, outputs[i]});
  }
  Prune(graph_);
  return std::move(graph_);
}

absl::StatusOr<Values> Builder::Inline(const Graph& body, std::span<const ValueId> inputs) {
  if (inputs.size() != body.inputs.size()) {
    return Invalid("its graph takes ", body.inputs.size(), " inputs, but gets ", inputs.size());
  }
  const IdVector<ValueId, int> readers = ReaderCounts(body);
  IdVector<ValueId, ValueId> map(body.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) map[body.inputs[i]] = inputs[i];
  for (const ValueId id : body.values.ids()) {
    const Value& value = body.values[id];
    if (!value.constant) continue;
    map[id] = AddValue({value.name, {}, value.constant->type, value.constant, value.space},
                       {.known = true});
  }
  for (const Node& node : body.nodes) {
    const absl::Status status = InlineNode(body, node, map);
    if (!status.ok()) return At(status, Describe(body, node));
    for (const ValueId output : node.outputs) {
      if (output) facts_[map[output]].readers += readers[output];
    }
  }
  Values outputs;
  for (const Output& output : body.outputs) outputs.push_back(map[output.value]);
  return outputs;
}

absl::Status Builder::InlineNode(const Graph& body, const Node& source,
                                 IdVector<ValueId, ValueId>& map) {
  Node node = source;
  for (ValueId& input : node.inputs) {
    if (input) input = map[input];
  }
  Types opaque_types;
  for (const ValueId output : source.outputs) {
    if (output) stem_ = body.values[output].name;
    if (source.op != &OpaqueOp()) continue;
    MEMFIT_ASSIGN_OR_RETURN(opaque_types.emplace_back(),
                            Resolve(*body.values[output].declared, options_.bindings));
  }
  node_name_ = source.name;
  const ValueId first_new(graph_.values.size());
  const size_t old_nodes = graph_.nodes.size();
  MEMFIT_ASSIGN_OR_RETURN(const Values results, AddNode(std::move(node), std::move(opaque_types)));
  for (Node& added : graph_.nodes | std::views::drop(old_nodes)) {
    if (source.stream != 0) added.stream = source.stream;
  }
  if (results.size() < source.outputs.size()) {
    return Invalid("it has ", source.outputs.size(), " outputs, but makes ", results.size());
  }
  for (size_t i = 0; i < source.outputs.size(); ++i) {
    if (!source.outputs[i]) continue;
    map[source.outputs[i]] = results[i];
    MEMFIT_RETURN_IF_ERROR(Adopt(body.values[source.outputs[i]], results[i], first_new));
  }
  return absl::OkStatus();
}

// Gives a node's result what the source graph says about it.
absl::Status Builder::Adopt(const Value& source, ValueId value, ValueId first_new) {
  Value& bound = graph_.values[value];
  if (value >= first_new) {
    bound.name = source.name;
    bound.space = source.space;
  }
  if (!source.declared) return absl::OkStatus();
  return At(Match(*source.declared, bound.type, options_.bindings), "value '", source.name, "'");
}

absl::StatusOr<Values> Builder::AddNode(Node node, Types opaque_types) {
  if (++nodes_seen_ > kMaxNodes) return Invalid("the graph grows past ", kMaxNodes, " nodes");
  MEMFIT_RETURN_IF_ERROR(CheckSignature(node));
  MEMFIT_RETURN_IF_ERROR(ReadParameters(node));
  MEMFIT_ASSIGN_OR_RETURN(Types types, InferTypes(graph_, node));
  MEMFIT_ASSIGN_OR_RETURN(const Values rewritten, Rewrite(node));
  if (!rewritten.empty()) return rewritten;

  const bool opaque = node.op == &OpaqueOp();
  if (opaque) types = std::move(opaque_types);
  const bool known = !opaque && std::ranges::all_of(node.inputs, [&](ValueId input) {
    return !input || IsKnown(input);
  });
  for (size_t i = 0; i < types.size(); ++i) {
    Value value{.name = absl::StrCat(stem_, "/", node.op->name), .type = std::move(types[i])};
    if (opaque) value.declared = Declare(value.type);
    node.outputs[i] = AddValue(std::move(value), {known, NodeId(graph_.nodes.size())});
  }
  return graph_.nodes[graph_.nodes.Add(std::move(node))].outputs;
}

absl::Status Builder::ReadParameters(Node& node) {
  for (size_t i = 0; i < std::min(node.inputs.size(), node.op->inputs.size()); ++i) {
    const AttributeSpec* spec = node.op->FindAttribute(node.op->inputs[i].name);
    if (spec == nullptr || !node.inputs[i]) continue;
    const auto read = [&]() -> absl::StatusOr<Attribute> {
      MEMFIT_ASSIGN_OR_RETURN(const Literal literal, Read(std::exchange(node.inputs[i], {})));
      return ToAttribute(literal, spec->value);
    };
    MEMFIT_ASSIGN_OR_RETURN(Attribute attribute, At(read(), "the input '", spec->name, "'"));
    node.attributes.Set(spec->name, std::move(attribute));
  }
  return absl::OkStatus();
}

// The values that replace `node`, or none if it stays.
absl::StatusOr<Values> Builder::Rewrite(const Node& node) {
  absl::StatusOr<Values> values = Values();
  if (node.op->expand != nullptr && (node.op->infer == nullptr || !options_.has_kernel(*node.op))) {
    values = node.op->expand(*this, node);
  } else if (node.outputs.size() == 1) {
    for (const Op* op : recognizers_) {
      const ValueId value = op->recognize(*this, node);
      if (!value) continue;
      values->push_back(value);
      break;
    }
  }
  if (!emit_status_.ok()) return emit_status_;
  return values;
}

Values Builder::EmitMany(std::string_view op, Values inputs, Attributes attributes, int outputs) {
  if (!emit_status_.ok()) return Values(outputs);
  Node node{node_name_, FindOp(op), std::move(attributes), std::move(inputs), Values(outputs)};
  CHECK(node.op != nullptr) << op;
  absl::StatusOr<Values> values = AddNode(std::move(node));
  emit_status_.Update(values.status());
  return std::move(values).value_or(Values(outputs));
}

ValueId Builder::Emit(std::string_view op, Values inputs, Attributes attributes) {
  return EmitMany(op, std::move(inputs), std::move(attributes), 1)[0];
}

ValueId Builder::Reissue(Node node) {
  node_name_ = node.name;
  return Emit(node.op->name, std::move(node.inputs), std::move(node.attributes));
}

ValueId Builder::AddValue(Value value, Facts facts) {
  facts_.Add(facts);
  return graph_.values.Add(std::move(value));
}

ValueId Builder::AddConstant(ConstantPtr constant) {
  TensorType type = constant->type;
  return AddValue({absl::StrCat(stem_, "/Constant"), {}, std::move(type), std::move(constant)},
                  {.known = true});
}

ValueId Builder::Scalar(DType dtype, double number) {
  return AddConstant(MakeFloats({dtype, {}}, {&number, 1}));
}

ValueId Builder::Reshape(ValueId value, Shape shape) {
  if (type(value).shape == shape) return value;
  return Emit("Reshape", {value}, {{"shape", std::move(shape)}, {"allowzero", 1}});
}

ValueId Builder::Transpose(ValueId value, Ints permutation) {
  if (std::ranges::is_sorted(permutation)) return value;
  return Emit("Transpose", {value}, {{"perm", std::move(permutation)}});
}

ValueId Builder::Cast(ValueId value, DType dtype) {
  if (type(value).dtype == dtype) return value;
  return Emit("Cast", {value}, {{"to", static_cast<int64_t>(dtype)}});
}

absl::StatusOr<Literal> Builder::Read(ValueId value) {
  MEMFIT_RETURN_IF_ERROR(emit_status_);
  if (IsKnown(value)) return evaluator_.Get(value);
  return Invalid("'", graph_.values[value].name, "' depends on the data that is fed, ",
                 "but must be known before the run");
}

std::optional<Node> Builder::SoleProducer(ValueId value, std::string_view op) const {
  if (!value || facts_[value].readers > 1 || !facts_[value].producer) return std::nullopt;
  const Node& node = graph_.nodes[facts_[value].producer];
  return node.op->name == op ? std::optional(node) : std::nullopt;
}

absl::StatusOr<TensorType> Resolve(const DeclaredType& declared, const Bindings& bindings) {
  TensorType type{.dtype = declared.dtype};
  for (const auto& [extent, symbol] : declared.shape) {
    const auto bound = bindings.find(symbol);
    if (!extent && bound == bindings.end()) {
      return Invalid("the dimension '", symbol.empty() ? "?" : symbol, "' of ", ToString(declared),
                     " is not bound; give its extent, as with --dim ",
                     symbol.empty() ? "NAME" : symbol, "=N");
    }
    type.shape.push_back(extent ? *extent : bound->second);
  }
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  return type;
}

absl::Status Match(const DeclaredType& declared, const TensorType& type, Bindings& bindings) {
  const auto mismatch = [&](const auto&... why) {
    return Invalid("it is ", ToString(type), ", but is declared as ", ToString(declared), why...);
  };
  if (declared.dtype != type.dtype || declared.shape.size() != type.rank()) return mismatch();
  for (int axis = 0; axis < type.rank(); ++axis) {
    const auto& [extent, symbol] = declared.shape[axis];
    if (extent && *extent != type.shape[axis]) return mismatch();
    if (extent || symbol.empty()) continue;
    const int64_t bound = bindings.try_emplace(symbol, type.shape[axis]).first->second;
    if (bound != type.shape[axis]) return mismatch(" and '", symbol, "' is ", bound);
  }
  return absl::OkStatus();
}

}  // namespace memfit
