// If, and Branch, its bound form for a condition that depends on data.
//
// Branch takes a condition, and then the inputs of its bodies. One of its two bodies may be absent,
// because it is wrong for these shapes. A run that takes that one fails with the text `failure`.
#include <optional>

#include "memfit/graph/bodies.h"
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/flow/operands.h"
#include "memfit/graph/specialize/outliner.h"

namespace memfit {
namespace {

constexpr std::string_view kThen = "then_branch", kElse = "else_branch";

absl::StatusOr<Values> InlineBranch(Builder& builder, const Node& node, std::string_view name) {
  MEMFIT_ASSIGN_OR_RETURN(Values results, At(builder.Inline(*node.attributes.Get<GraphPtr>(name),
                                                            std::span(node.inputs).subspan(1)),
                                             name));
  if (results.size() < node.outputs.size())
    return Invalid("it has ", node.outputs.size(), " outputs, but makes ", results.size());
  results.resize(node.outputs.size());
  return results;
}

// Whether all the branches give tensors, of the same types.
bool Agree(const Builder& builder, const std::vector<Values>& results) {
  const auto match = [&](ValueId a, ValueId b) {
    return !builder.IsSequence(a) && !builder.IsSequence(b) && builder.type(a) == builder.type(b);
  };
  return std::ranges::equal(results.front(), results.back(), match);
}

// Widens each result that some branch has computed in float32.
void WidenUnrounded(Builder& builder, std::vector<Values>& results) {
  for (size_t i = 0; i < results[0].size(); ++i) {
    if (!builder.Unrounded(results.front()[i]) && !builder.Unrounded(results.back()[i])) continue;
    for (Values& branch : results) branch[i] = Widen(builder, branch[i]);
  }
}

// Emits a Branch, or returns nothing if the shapes of its results depend on data.
absl::StatusOr<std::optional<Values>> EmitBranch(Builder& builder, const Node& node,
                                                 ValueId condition) {
  Outliner outliner(builder);
  std::vector<std::string_view> names;
  std::vector<Values> results;
  absl::Status failure;
  for (const std::string_view name : {kThen, kElse}) {
    absl::StatusOr<Values> bound = outliner.Bind([&] { return InlineBranch(builder, node, name); });
    if (NeedsData(bound.status())) return std::nullopt;
    if (!bound.ok() && !IsIllFormed(bound.status())) return bound.status();
    failure.Update(bound.status());
    if (!bound.ok()) continue;
    names.push_back(name);
    results.push_back(*std::move(bound));
  }
  if (results.empty()) return failure;
  if (!Agree(builder, results)) return std::nullopt;
  const Values narrow = results[0];
  WidenUnrounded(builder, results);
  MEMFIT_RETURN_IF_ERROR(builder.status());

  Outliner::Bodies bodies = outliner.Extract(results);
  Attributes attributes = {{"failure", std::string(failure.message())}};
  for (size_t i = 0; i < names.size(); ++i) attributes.Set(names[i], bodies.graphs[i]);
  Values inputs = std::move(bodies.captures);
  inputs.insert(inputs.begin(), condition);
  Values outputs =
      builder.EmitMany(BranchOp().name, std::move(inputs), std::move(attributes), narrow.size());
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = Restore(builder, outputs[i], builder.type(narrow[i]).dtype);
  return outputs;
}

absl::StatusOr<Values> ExpandIf(Builder& builder, const Node& node) {
  if (!node.inputs[0])
    return InlineBranch(builder, node, node.attributes.Int("cond") != 0 ? kThen : kElse);
  MEMFIT_ASSIGN_OR_RETURN(const ValueId condition,
                          AsNumber(builder, node.inputs[0], DType::kBool, "its condition"));
  if (CanOutline(node)) {
    MEMFIT_ASSIGN_OR_RETURN(std::optional<Values> outputs, EmitBranch(builder, node, condition));
    if (outputs) return *std::move(outputs);
  }
  MEMFIT_ASSIGN_OR_RETURN(const int64_t taken, ReadNumber(builder, condition));
  return InlineBranch(builder, node, taken != 0 ? kThen : kElse);
}

absl::StatusOr<Types> InferBranch(Operands& operands) {
  MEMFIT_ASSIGN_OR_RETURN(const Types inputs, BodyInputTypes(operands, 1));
  const std::vector<GraphPtr> bodies = BodiesOf(operands.attributes);
  if (bodies.empty()) return Invalid("it has no branch");
  MEMFIT_ASSIGN_OR_RETURN(const Signature first, SignatureOf(*bodies.front()));
  MEMFIT_ASSIGN_OR_RETURN(const Signature last, SignatureOf(*bodies.back()));
  if (first != last || first.inputs != inputs || std::ssize(first.outputs) != operands.output_count)
    return Invalid("its branches do not fit its inputs and outputs");
  return first.outputs;
}

}  // namespace

std::vector<Op> BranchOps() {
  return {
      {.name = "If",
       .inputs = {ControlInput("cond", Arity::kOne), kPassedValues},
       .attributes = {Optional<int64_t>("cond"),
                      Required<GraphPtr>(kThen),
                      Required<GraphPtr>(kElse),
                      {"captures", 0}},
       .max_outputs = kAnyCount,
       .expand = ExpandIf},
      {.name = "Branch",
       .inputs = {TypedInput("condition", kBools), kBodyInputs},
       .attributes = {Optional<GraphPtr>(kThen),
                      Optional<GraphPtr>(kElse),
                      {"failure", std::string()}},
       .max_outputs = kAnyCount,
       .infer = InferBranch,
       .has_bodies = true,
       .in_onnx = false},
  };
}

}  // namespace memfit
