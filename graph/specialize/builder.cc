#include "memfit/graph/specialize/builder.h"

#include <algorithm>
#include <utility>

#include "absl/log/check.h"
#include "memfit/base/status.h"
#include "memfit/graph/specialize/limits.h"

namespace memfit {
namespace {

constexpr int64_t kMaxReadBytes = int64_t{256} << 20;
constexpr int64_t kMaxParameterElements = 1 << 20;

absl::StatusOr<Attribute> ToAttribute(const Literal& literal, const Attribute& example) {
  if (literal.type().elements() > kMaxParameterElements) {
    return Invalid("it is ", ToString(literal.type()), ", above the limit of ",
                   kMaxParameterElements, " elements");
  }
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
    : options_(std::move(options)),
      evaluator_(graph_, WithWorkLimit(options_.evaluate), kMaxReadBytes) {
  for (const Op& op : AllOps()) {
    // What would only be expanded again is not worth finding.
    if (options_.recognize && op.recognize != nullptr &&
        (op.expand == nullptr || options_.has_kernel(op)))
      recognizers_.push_back(&op);
  }
}

absl::StatusOr<Values> Builder::AddNode(Node node, Types opaque_types) {
  MEMFIT_RETURN_IF_ERROR(
      CountWork(SizeInNodes(node) + node.outputs.size() * (stem_.size() / kBytesPerNode)));
  MEMFIT_RETURN_IF_ERROR(CheckSignature(node));
  if (node.op == &CopyOp() && facts_[node.inputs[0]].items) return node.inputs;
  MEMFIT_RETURN_IF_ERROR(CheckSequences(node));
  MEMFIT_RETURN_IF_ERROR(ReadParameters(node));
  MEMFIT_ASSIGN_OR_RETURN(Types types, InferTypes(graph_, node));
  if (node.op->add_defaults != nullptr) node.op->add_defaults(*this, node);
  MEMFIT_ASSIGN_OR_RETURN(Values rewritten, Rewrite(node, types));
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

absl::Status Builder::CountWork(int64_t nodes) {
  work_ += nodes;
  const int64_t limit = std::min<int64_t>(GrowthLimit(*source_), kMaxNodes);
  return work_ <= limit ? absl::OkStatus()
                        : Invalid("the graph grows past the limit of ", limit, " nodes");
}

absl::Status Builder::CheckSequences(const Node& node) const {
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i]) continue;
    const bool sequence = facts_[node.inputs[i]].items != nullptr;
    const TypeSet types = node.op->InputAt(i).types;
    if (sequence ? (types & kSequences) != 0 : types != kSequences) continue;
    return Invalid("the input '", graph_.values[node.inputs[i]].name, "' must ",
                   sequence ? "not " : "", "be a sequence");
  }
  return absl::OkStatus();
}

// It goes on after a failure, so that all the questions are asked at once.
absl::Status Builder::ReadParameters(Node& node) {
  const auto read = [&](ValueId& input, const AttributeSpec& spec) {
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal, Read(std::exchange(input, {})));
    MEMFIT_ASSIGN_OR_RETURN(Attribute attribute, ToAttribute(literal, spec.value));
    node.attributes.Set(spec.name, std::move(attribute));
    return CountWork(literal.type().elements() * int64_t{sizeof(int64_t)} / kBytesPerNode);
  };
  absl::Status status;
  for (size_t i = 0; i < std::min(node.inputs.size(), node.op->inputs.size()); ++i) {
    const AttributeSpec* spec = node.op->FindAttribute(node.op->inputs[i].name);
    if (spec != nullptr && node.inputs[i])
      status.Update(At(read(node.inputs[i], *spec), "the input '", spec->name, "'"));
  }
  return status;
}

// The values that replace `node`, or none if it stays.
absl::StatusOr<Values> Builder::Rewrite(const Node& node, const Types& types) {
  absl::StatusOr<Values> values = Values();
  const Op& own = *node.op;
  // A view of several results is taken apart, because tiles and patterns follow one.
  const bool parts = own.view != nullptr && options_.recognize;
  const bool expands =
      own.expand != nullptr && (own.infer == nullptr || parts || !options_.has_kernel(own));
  if (ShouldWiden(node, expands)) {
    values = Widen(node, types);
  } else if (expands) {
    values = own.expand(*this, node);
  } else if (node.outputs.size() == 1) {
    for (const Op* op : recognizers_) {
      const ValueId value = op->recognize(*this, node);
      // A number of higher rank in a pattern adds axes, which the replacement would lack.
      if (!value || type(value) != types[0]) continue;
      values->push_back(value);
      break;
    }
  }
  if (!emit_status_.ok()) return emit_status_;
  return values;
}

Values Builder::EmitMany(std::string_view op, Values inputs, Attributes attributes, int outputs) {
  if (!emit_status_.ok()) return Values(outputs);
  const Node node{node_name_, FindOp(op), std::move(attributes), {}, Values(outputs)};
  CHECK(node.op != nullptr) << op;
  absl::StatusOr<Values> values = AddOnce(node, std::move(inputs));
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
  facts_.Add(std::move(facts));
  return graph_.values.Add(std::move(value));
}

ValueId Builder::AddConstant(ConstantPtr constant) {
  TensorType type = constant->type;
  return AddKnown({absl::StrCat(stem_, "/Constant"), {}, std::move(type), std::move(constant)});
}

ValueId Builder::Scalar(DType dtype, double number) {
  if (dtype == DType::kFloat16 && in_float32_) return Narrowed(Scalar(DType::kFloat32, number));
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
  if (answers_.empty()) {
    questions_.push_back(value);
    return absl::UnavailableError(
        absl::StrCat("'", graph_.values[value].name, "' depends on the data"));
  }
  const ValueId answer = answers_.back();
  answers_.pop_back();
  return Read(answer);
}

void Builder::Answer(std::span<const ValueId> answers) {
  std::ranges::copy_if(answers | std::views::reverse, std::back_inserter(answers_),
                       [&](ValueId answer) { return IsKnown(answer); });
}

ValueId Builder::AddSequence(Values items) {
  emit_status_.Update(CountWork(items.size() / 16));
  return AddValue({.name = stem_}, {.items = std::make_shared<const Values>(std::move(items))});
}

std::optional<double> Builder::NumberIn(ValueId value) {
  if (!IsKnown(value) || graph_.values[value].type.elements() != 1) return std::nullopt;
  const absl::StatusOr<Literal> literal = evaluator_.Get(value);
  // A want of memory must not pass for a pattern that does not match, and so change the plan.
  if (absl::IsResourceExhausted(literal.status())) emit_status_.Update(literal.status());
  return literal.ok() ? std::optional(literal->As<double>()[0]) : std::nullopt;
}

std::optional<Node> Builder::Producer(ValueId value, std::string_view op) const {
  if (!value || !facts_[value].producer) return std::nullopt;
  const Node& node = graph_.nodes[facts_[value].producer];
  // A pattern that took in a pinned node would lose its pin.
  return node.op->name == op && node.device == NodeDevice::kAny ? std::optional(node)
                                                                : std::nullopt;
}

std::optional<Node> Builder::SoleProducer(ValueId value, std::string_view op) const {
  return value && facts_[value].readers <= 1 ? Producer(value, op) : std::nullopt;
}

}  // namespace memfit
