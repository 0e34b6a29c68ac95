// Scan, a loop over the slices of some tensors. Its body maps (states..., slices..., captured...)
// to (states..., scanned...).
#include <algorithm>

#include "absl/functional/function_ref.h"
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/flow/iteration.h"
#include "memfit/graph/ops/flow/operands.h"
#include "memfit/graph/specialize/outliner.h"

namespace memfit {
namespace {

// The axis along which a tensor is read or written, and the direction.
struct Sweep {
  ValueId value;
  int axis = 0;
  bool reversed = false;
};

// Pairs `values` with the attributes scan_SIDE_axes and scan_SIDE_directions.
absl::StatusOr<std::vector<Sweep>> SweepsOf(const Builder& builder, const Node& node,
                                            std::string_view side,
                                            std::span<const ValueId> values) {
  const Ints &axes = node.attributes.List(absl::StrCat("scan_", side, "_axes")),
             &directions = node.attributes.List(absl::StrCat("scan_", side, "_directions"));
  for (const Ints* list : {&axes, &directions}) {
    if (list->empty() || list->size() == values.size()) continue;
    return Invalid("it has ", values.size(), " scan ", side, "s, but axes or directions for ",
                   list->size());
  }
  std::vector<Sweep> sweeps;
  for (size_t i = 0; i < values.size(); ++i) {
    Attributes own = {{"axis", axes.empty() ? int64_t{0} : axes[i]}};
    MEMFIT_ASSIGN_OR_RETURN(const int axis, At(NormalizeAxis(own, builder.type(values[i]).rank()),
                                               "scan ", side, " ", i));
    const int64_t direction = directions.empty() ? 0 : directions[i];
    if (direction != 0 && direction != 1) return Invalid("there is no direction ", direction);
    sweeps.push_back({values[i], axis, direction == 1});
  }
  return sweeps;
}

// Emits the slice for one trip. An empty axis has none, and zeros then stand for its type.
ValueId SliceOf(Builder& builder, const Sweep& input, ValueId trip) {
  TensorType type = builder.type(input.value);
  const int64_t length = type.shape[input.axis];
  if (length == 0) {
    type.shape.erase(type.shape.begin() + input.axis);
    return builder.Emit("Expand", {builder.Scalar(type.dtype, 0)}, {{"shape", type.shape}});
  }
  if (input.reversed)
    trip = builder.Emit("Sub", {Integer(builder, DType::kInt64, length - 1), trip});
  return builder.Emit("Gather", {input.value, trip}, {{"axis", input.axis}});
}

// Moves the first axis of a scan output to its place, and reverses it if need be.
ValueId Arrange(Builder& builder, const Sweep& output) {
  ValueId value = output.value;
  Ints order = AxisRange(0, builder.type(value).rank());
  std::rotate(order.begin(), order.begin() + 1, order.begin() + 1 + output.axis);
  if (output.reversed && builder.type(value).shape[0] > 1) {
    value = builder.Emit("Slice", {value},
                         {{"starts", Ints{-1}}, {"ends", Ints{-kHuge}}, {"steps", Ints{-1}}});
  }
  return builder.Transpose(value, std::move(order));
}

// Loops over the slices of `inputs`. `step` maps the states and the slices to as many results as
// the node's body has.
absl::StatusOr<Values> IterateOver(Builder& builder, const Node& node, const Values& states,
                                   const std::vector<Sweep>& inputs,
                                   absl::FunctionRef<absl::StatusOr<Values>(Values)> step) {
  const int64_t length = builder.type(inputs[0].value).shape[inputs[0].axis];
  for (const Sweep& input : inputs) {
    const int64_t other = builder.type(input.value).shape[input.axis];
    if (other != length) return Invalid("it scans axes of ", length, " and of ", other);
  }
  const ValueId yes = Integer(builder, DType::kBool, 1);
  const auto trip = [&](ValueId number, Values operands) -> absl::StatusOr<Values> {
    for (const Sweep& input : inputs) operands.push_back(SliceOf(builder, input, number));
    MEMFIT_RETURN_IF_ERROR(builder.status());
    MEMFIT_ASSIGN_OR_RETURN(Values results, step(std::move(operands)));
    MEMFIT_RETURN_IF_ERROR(builder.status());
    results.insert(results.begin(), yes);
    return results;
  };
  return Iterate(builder,
                 {.trip = trip,
                  .trips = Integer(builder, DType::kInt64, length),
                  .enters = yes,
                  .carried = states,
                  .scans = node.attributes.Get<GraphPtr>("body")->outputs.size() - states.size(),
                  .may_roll = CanOutline(node)});
}

// `operands` are the states and the scan inputs, of one batch entry if the node is `batched`.
absl::StatusOr<Values> EmitScan(Builder& builder, const Node& node, const Values& operands) {
  const Values states(operands.begin(), operands.end() - node.attributes.Int("num_scan_inputs"));
  MEMFIT_ASSIGN_OR_RETURN(
      const std::vector<Sweep> inputs,
      SweepsOf(builder, node, "input", std::span(operands).subspan(states.size())));
  const auto step = [&](Values values) {
    values.insert(values.end(), node.inputs.begin() + operands.size(), node.inputs.end());
    return builder.Inline(*node.attributes.Get<GraphPtr>("body"), values);
  };
  MEMFIT_ASSIGN_OR_RETURN(Values results, IterateOver(builder, node, states, inputs, step));
  MEMFIT_RETURN_IF_ERROR(builder.status());
  MEMFIT_ASSIGN_OR_RETURN(
      const std::vector<Sweep> outputs,
      SweepsOf(builder, node, "output", std::span(results).subspan(states.size())));
  results.resize(states.size());
  for (const Sweep& output : outputs) results.push_back(Arrange(builder, output));
  return results;
}

absl::StatusOr<Values> ExpandScan(Builder& builder, const Node& node) {
  const int64_t own = std::ssize(node.inputs) -
                      std::clamp<int64_t>(node.attributes.Int("captures"), 0, node.inputs.size()),
                scanned = node.attributes.Int("num_scan_inputs");
  if (scanned < 1 || scanned > own) return Invalid("it cannot scan ", scanned, " of its inputs");
  if (std::ssize(node.attributes.Get<GraphPtr>("body")->outputs) < own - scanned)
    return Invalid("its body has fewer outputs than it has states");
  const Values operands(node.inputs.begin(), node.inputs.begin() + own);
  if (std::ranges::count(operands, ValueId()) > 0) return Invalid("an input is left out");
  if (node.attributes.Int("batched") == 0) return EmitScan(builder, node, operands);

  std::vector<Sweep> batches;
  for (const ValueId operand : operands) {
    MEMFIT_RETURN_IF_ERROR(CheckRank(builder.type(operand), 1));
    batches.push_back({operand});
  }
  return IterateOver(builder, node, {}, batches,
                     [&](const Values& entry) { return EmitScan(builder, node, entry); });
}

// In opset 8 every input and output has a batch axis first, and the first input holds the length of
// each entry.
absl::Status UpgradeScan(const OnnxOrigin& origin, Node& node, Graph& /*graph*/) {
  if (origin.opset >= 9 || node.inputs.empty()) return absl::OkStatus();
  if (node.inputs[0]) return absl::UnimplementedError("'sequence_lens' is not supported");
  node.inputs.erase(node.inputs.begin());
  node.attributes.Set("batched", 1);
  if (const Attribute* directions = node.attributes.Find("directions"))
    node.attributes.Set("scan_input_directions", *directions);
  node.attributes.Erase("directions");
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> ScanOps() {
  const Ints none;
  return {{.name = "Scan",
           .inputs = {kPassedValues},
           .attributes = {Required<GraphPtr>("body"),
                          Required<int64_t>("num_scan_inputs"),
                          {"scan_input_axes", none},
                          {"scan_input_directions", none},
                          {"scan_output_axes", none},
                          {"scan_output_directions", none},
                          {"batched", 0},
                          {"captures", 0}},
           .max_outputs = kAnyCount,
           .expand = ExpandScan,
           .upgrade = UpgradeScan}};
}

}  // namespace memfit
