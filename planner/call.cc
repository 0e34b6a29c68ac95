#include "memfit/planner/call.h"

#include <algorithm>

#include "absl/hash/hash.h"

namespace memfit {

size_t CallHash::operator()(const Call& call) const {
  size_t hash = 0;
  const auto mix = [&](const auto&... parts) { hash = absl::HashOf(hash, parts...); };
  for (const Stage& stage : call.stages) mix(stage.op, stage.attributes);
  for (const std::optional<Operand>& input : call.inputs) {
    if (input) mix(input->shape(), input->strides, input->scalar);
  }
  for (const Operand& output : call.outputs) mix(output.strides);
  mix(call.workspace_limit);
  return hash;
}

Call CallFor(const Graph& graph, std::span<const Node* const> nodes, std::vector<ValueId>* inputs) {
  const auto operand = [&](ValueId value) {
    const TensorType& type = graph.values[value].type;
    return Operand{.type = type,
                   .strides = DenseStrides(type.shape),
                   .on_device = graph.space_kind(value) == SpaceKind::kDevice};
  };
  size_t arguments = 0;
  for (const Node* node : nodes) arguments += node->inputs.size();
  Call call;
  call.stages.reserve(nodes.size());
  call.inputs.reserve(arguments);
  if (inputs != nullptr) inputs->reserve(arguments);
  for (const Node* node : nodes) {
    Stage stage{node->op, node->attributes, {}, graph.values[node->outputs[0]].type.dtype};
    stage.arguments.reserve(node->inputs.size());
    for (const ValueId input : node->inputs) {
      const auto producer =
          std::ranges::find(nodes, input, [](const Node* each) { return each->outputs[0]; });
      if (producer != nodes.end()) {
        stage.arguments.push_back(
            {Argument::From::kStage, static_cast<int>(producer - nodes.begin())});
        continue;
      }
      stage.arguments.push_back({input ? Argument::From::kInput : Argument::From::kNowhere,
                                 static_cast<int>(call.inputs.size())});
      call.inputs.push_back(input ? std::optional(operand(input)) : std::nullopt);
      if (inputs != nullptr) inputs->push_back(input);
    }
    call.stages.push_back(std::move(stage));
  }
  for (const ValueId output : nodes.back()->outputs) call.outputs.push_back(operand(output));
  return call;
}

Call WithFixedStrides(Call call) {
  for (std::optional<Operand>& input : call.inputs) {
    if (input) input->fixed_strides = !input->constant;
  }
  for (Operand& output : call.outputs) output.fixed_strides = true;
  return call;
}

}  // namespace memfit
