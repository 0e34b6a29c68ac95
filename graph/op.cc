#include "memfit/graph/op.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "memfit/base/status.h"
#include "memfit/graph/ops/families.h"

namespace memfit {
namespace {

// Converts `given` to the kind of `example`, where that is allowed: an integer to a float, a
// list of integers to a list of floats, or an empty one to a list of strings.
std::optional<Attribute> AsKindOf(const Attribute& given, const Attribute& example) {
  const auto* integer = std::get_if<int64_t>(&given);
  if (integer && std::holds_alternative<float>(example)) return static_cast<float>(*integer);
  const auto* list = std::get_if<Ints>(&given);
  if (list && std::holds_alternative<Floats>(example)) return Floats(list->begin(), list->end());
  if (list && list->empty() && std::holds_alternative<Strings>(example)) return Strings();
  return std::nullopt;
}

bool IsOpenEnded(const Op& op) {
  return !op.inputs.empty() && op.inputs.back().arity >= Arity::kMany;
}

absl::Status CheckInputCount(const Node& node) {
  const std::vector<InputSpec>& specs = node.op->inputs;
  if (node.inputs.size() > specs.size() && !IsOpenEnded(*node.op)) {
    return Invalid("it has ", node.inputs.size(), " inputs, but takes at most ", specs.size());
  }
  for (size_t i = 0; i < std::max(specs.size(), node.inputs.size()); ++i) {
    const InputSpec& spec = node.op->InputAt(i);
    const bool given = i < node.inputs.size() && node.inputs[i];
    const bool as_attribute = node.attributes.Has(spec.name);
    if (given && as_attribute)
      return Invalid("'", spec.name, "' is both an input and an attribute");
    if (!given && !as_attribute && (spec.arity == Arity::kOne || spec.arity == Arity::kMany)) {
      return Invalid("the input '", spec.name, "' is missing");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckAttributes(const Node& node) {
  for (const auto& [name, value] : node.attributes) {
    const AttributeSpec* spec = node.op->FindAttribute(name);
    if (spec == nullptr) return Invalid("there is no attribute '", name, "'");
    if (value.index() != spec->value.index() && !AsKindOf(value, spec->value)) {
      return Invalid("the attribute '", name, "' must be ", KindName(spec->value), ", not ",
                     KindName(value));
    }
  }
  for (const AttributeSpec& spec : node.op->attributes) {
    if (spec.presence == Presence::kRequired && !node.attributes.Has(spec.name)) {
      return Invalid("the attribute '", spec.name, "' is missing");
    }
  }
  return absl::OkStatus();
}

void CompleteAttributes(Node& node) {
  for (const AttributeSpec& spec : node.op->attributes) {
    if (const Attribute* given = node.attributes.Find(spec.name)) {
      if (given->index() != spec.value.index()) {
        node.attributes.Set(spec.name, *AsKindOf(*given, spec.value));
      }
    } else if (spec.presence == Presence::kDefault) {
      node.attributes.Set(spec.name, spec.value);
    }
  }
}

std::string ListTypes(TypeSet types) {
  std::vector<std::string_view> names;
  for (const DType dtype : kDTypes) {
    if (types & SetOf(dtype)) names.push_back(Name(dtype));
  }
  return absl::StrJoin(names, ", ");
}

absl::Status CheckInputTypes(const Graph& graph, const Node& node) {
  const Value* first_shared = nullptr;
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i]) continue;
    const Value& value = graph.values[node.inputs[i]];
    const TypeSet own = node.op->InputAt(i).types;
    const TypeSet allowed = own != 0 ? own : node.op->types;
    if (allowed & kSequences) continue;
    if (!(allowed & SetOf(value.type.dtype))) {
      return Invalid("the input '", value.name, "' is ", Name(value.type.dtype),
                     ", but must be one of ", ListTypes(allowed));
    }
    if (own != 0) continue;
    if (first_shared == nullptr) first_shared = &value;
    if (first_shared->type.dtype != value.type.dtype) {
      return Invalid("the input '", first_shared->name, "' is ", Name(first_shared->type.dtype),
                     ", but '", value.name, "' is ", Name(value.type.dtype));
    }
  }
  return absl::OkStatus();
}

}  // namespace

bool Op::IsFoldable() const { return this != &OpaqueOp() && !random && !has_bodies; }

const AttributeSpec* Op::FindAttribute(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &AttributeSpec::name);
  return found == attributes.end() ? nullptr : &*found;
}

std::span<const Op> AllOps() {
  static const std::vector<Op>* const kOps = [] {
    auto* ops = new std::vector<Op>;
    for (const auto family : kOpFamilies) std::ranges::move(family(), std::back_inserter(*ops));
    std::ranges::sort(*ops, {}, &Op::name);
    return ops;
  }();
  return *kOps;
}

const Op* FindOp(std::string_view name) {
  const std::span<const Op> ops = AllOps();
  const auto found = std::ranges::lower_bound(ops, name, {}, &Op::name);
  return found != ops.end() && found->name == name ? &*found : nullptr;
}

const Op& OpaqueOp() {
  static const Op* const kOp = FindOp("Opaque");
  return *kOp;
}

const Op& CopyOp() {
  static const Op* const kOp = FindOp("Identity");
  return *kOp;
}

const Op& SliceOp() {
  static const Op* const kOp = FindOp("Slice");
  return *kOp;
}

const Op& ConcatOp() {
  static const Op* const kOp = FindOp("Concat");
  return *kOp;
}

absl::Status CheckSignature(const Node& node) {
  if (node.outputs.empty()) return Invalid("it has no output");
  if (node.outputs.size() > node.op->max_outputs) {
    return Invalid("it has ", node.outputs.size(), " outputs, but at most ", node.op->max_outputs,
                   " are supported");
  }
  MEMFIT_RETURN_IF_ERROR(CheckInputCount(node));
  return CheckAttributes(node);
}

absl::StatusOr<Types> InferTypes(const Graph& graph, Node& node) {
  const std::vector<InputSpec>& specs = node.op->inputs;
  node.inputs.resize(std::max(node.inputs.size(), specs.size() - IsOpenEnded(*node.op)));
  MEMFIT_RETURN_IF_ERROR(CheckInputTypes(graph, node));
  CompleteAttributes(node);
  if (node.op->infer == nullptr) return Types();
  Operands operands{.attributes = node.attributes, .output_count = int(node.outputs.size())};
  operands.inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) {
    operands.inputs.push_back(input ? &graph.values[input].type : nullptr);
  }
  MEMFIT_ASSIGN_OR_RETURN(Types types, node.op->infer(operands));
  types.resize(node.outputs.size());
  for (const TensorType& type : types) MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  return types;
}

double FlopsOf(const Graph& graph, const Node& node) {
  const double results = graph.values[node.outputs[0]].type.elements();
  if (results == 0) return 0;
  if (node.op->flops != nullptr) return node.op->flops(graph, node);
  return node.op->elementwise ? results : 0;
}

bool HasRandomOps(const Graph& graph) {
  absl::flat_hash_set<const Graph*> seen;  // Many calls may share a function's body.
  for (std::vector<const Graph*> pending = {&graph}; !pending.empty();) {
    const Graph& next = *pending.back();
    pending.pop_back();
    for (const Node& node : next.nodes) {
      if (node.op->random) return true;
      for (const auto& [name, value] : node.attributes) {
        const auto* body = std::get_if<GraphPtr>(&value);
        if (body != nullptr && seen.insert(body->get()).second) pending.push_back(body->get());
      }
    }
  }
  return false;
}

std::string Describe(const Graph& graph, const Node& node) {
  if (!node.name.empty()) return absl::StrCat("node '", node.name, "' (", node.op->name, ")");
  for (const ValueId output : node.outputs) {
    if (graph.values.contains(output)) {
      return absl::StrCat("the ", node.op->name, " node that makes '", graph.values[output].name,
                          "'");
    }
  }
  return absl::StrCat("a ", node.op->name, " node");
}

}  // namespace memfit
