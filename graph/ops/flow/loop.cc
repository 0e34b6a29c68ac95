// Loop, and Repeat, the bound form of a loop that is not unrolled.
//
// Loop's body maps (iteration, condition, carried..., captured...) to (condition, carried...,
// scanned...).
//
// Repeat maps (trips, condition, carried..., captured...) to (trips made, carried..., scanned...).
// Its body is Loop's without the condition input. Each scan output has `rows` rows, and a Repeat
// that has such outputs makes exactly that many trips.
#include "memfit/graph/bodies.h"
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/flow/iteration.h"
#include "memfit/graph/ops/flow/operands.h"
#include "memfit/graph/specialize/outliner.h"

namespace memfit {
namespace {

// Gives the body's iteration number or condition the rank that the body declares for that input.
ValueId BodyInput(Builder& builder, const Graph& body, int input, ValueId scalar) {
  const std::optional<DeclaredType>& declared = body.values[body.inputs[input]].declared;
  return builder.Reshape(scalar, Shape(declared ? declared->shape.size() : 0, 1));
}

// Returns the trip count or the first condition, which is an input, an attribute or `omitted`.
absl::StatusOr<ValueId> Control(Builder& builder, const Node& node, int input, DType dtype,
                                int64_t omitted) {
  const std::string_view name = node.op->inputs[input].name;
  if (node.inputs[input])
    return AsNumber(builder, node.inputs[input], dtype, absl::StrCat("the input '", name, "'"));
  const int64_t number = node.attributes.Has(name) ? node.attributes.Int(name) : omitted;
  return Integer(builder, dtype, dtype == DType::kBool ? number != 0 : number);
}

absl::StatusOr<Values> ExpandLoop(Builder& builder, const Node& node) {
  const Graph& body = *node.attributes.Get<GraphPtr>("body");
  const int64_t carried =
      std::ssize(node.inputs) - 2 - std::max<int64_t>(node.attributes.Int("captures"), 0);
  if (!node.inputs[0] && !node.inputs[1] && !node.attributes.Has("M") &&
      !node.attributes.Has("cond"))
    return Invalid("it has neither a trip count nor a condition, so it never ends");
  if (carried < 0 || body.inputs.size() < 2 || std::ssize(body.outputs) < 1 + carried)
    return Invalid("its body does not fit its inputs");

  const auto trip = [&](ValueId number, const Values& values) -> absl::StatusOr<Values> {
    Values inputs = node.inputs;
    inputs[0] = BodyInput(builder, body, 0, number);
    inputs[1] = BodyInput(builder, body, 1, Integer(builder, DType::kBool, 1));
    std::ranges::copy(values, inputs.begin() + 2);
    MEMFIT_RETURN_IF_ERROR(builder.status());
    return builder.Inline(body, inputs);
  };
  Iteration loop{.trip = trip,
                 .carried = Values(node.inputs.begin() + 2, node.inputs.begin() + 2 + carried),
                 .scans = body.outputs.size() - 1 - carried,
                 .may_roll = CanOutline(node)};
  MEMFIT_ASSIGN_OR_RETURN(loop.trips, Control(builder, node, 0, DType::kInt64, kHuge));
  MEMFIT_ASSIGN_OR_RETURN(loop.enters, Control(builder, node, 1, DType::kBool, 1));
  return Iterate(builder, std::move(loop));
}

absl::StatusOr<Types> InferRepeat(Operands& operands) {
  const TensorType counter = {DType::kInt64, {}};
  MEMFIT_ASSIGN_OR_RETURN(Types inputs, BodyInputTypes(operands, 2));
  inputs.insert(inputs.begin(), counter);
  MEMFIT_ASSIGN_OR_RETURN(Signature body, SignatureOf(*operands.attributes.Get<GraphPtr>("body")));
  Types& outputs = body.outputs;
  const int64_t carried = operands.attributes.Int("carried"),
                rows = operands.attributes.Int("rows");
  if (body.inputs != inputs || std::ssize(outputs) != operands.output_count || carried < 0 ||
      carried >= std::min(std::ssize(inputs), std::ssize(outputs)) ||
      !std::equal(inputs.begin() + 1, inputs.begin() + 1 + carried, outputs.begin() + 1) ||
      outputs[0].dtype != DType::kBool || outputs[0].elements() != 1) {
    return Invalid("its body does not fit its inputs and outputs");
  }
  if (rows < 0) return Invalid("it cannot make ", rows, " rows");
  outputs[0] = counter;
  for (TensorType& scan : std::span(outputs).subspan(1 + carried))
    scan.shape = ConcatShapes({Shape{rows}, scan.shape});
  return std::move(outputs);
}

}  // namespace

std::vector<Op> LoopOps() {
  return {
      {.name = "Loop",
       .inputs = {ControlInput("M", Arity::kOptional), ControlInput("cond", Arity::kOptional),
                  kPassedValues},
       .attributes = {Optional<int64_t>("M"),
                      Optional<int64_t>("cond"),
                      Required<GraphPtr>("body"),
                      {"captures", 0}},
       .max_outputs = kAnyCount,
       .expand = ExpandLoop},
      {.name = "Repeat",
       .inputs = {TypedInput("trips", SetOf(DType::kInt64)), TypedInput("condition", kBools),
                  kBodyInputs},
       .attributes = {Required<GraphPtr>("body"), {"carried", 0}, {"rows", 0}},
       .max_outputs = kAnyCount,
       .infer = InferRepeat,
       .has_bodies = true,
       .in_onnx = false},
  };
}

}  // namespace memfit
