#include "memfit/planner/embed/internal/lowering.h"

#include <algorithm>
#include <map>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

// Returns `steps` with the order and the waits of `given`. `steps` has the operators in the order
// in which they were added, between the step for the inputs and the step for the outputs.
IdVector<StepId, Step> Scheduled(const IdVector<StepId, Step>& steps, const Assignment& given) {
  IdVector<OperatorId, StepId> places(given.order.size());
  for (size_t i = 0; i < given.order.size(); ++i) places[given.order[i]] = StepId(i + 1);
  IdVector<StepId, Step> result;
  const StepId first = result.Add(*steps.begin());
  std::map<int32_t, StepId> ends;
  for (const OperatorId id : given.order) {
    Step step = steps[StepId(id.index() + 1)];
    step.waits = {first};
    if (!given.waits.empty()) {
      for (const OperatorId wait : given.waits[id]) step.waits.push_back(places[wait]);
    }
    ends[step.stream] = places[id];
    result.Add(std::move(step));
  }
  Step& last = result[result.Add(*std::prev(steps.end()))];
  last.waits.clear();
  for (const auto& [stream, end] : ends) last.waits.push_back(end);
  return result;
}

}  // namespace

Lowering::Lowering(const OpaqueGraph& source, bool movable, const Assignment* given)
    : source_(source), movable_(movable), tokens_(source.operators_.size()) {
  graph_.spaces = source.spaces_;
  if (given != nullptr) {
    for (Space& space : graph_.spaces) space.capacity.reset();
  }
  for (const ValueId id : source.values_.ids()) {
    const auto& [value, base, offset] = source.values_[id];
    AddValue(value.name, value.bytes,
             given != nullptr ? given->addresses[base ? base : id].space : value.space);
  }
  AddNodes();
}

ValueId Lowering::AddValue(std::string name, int64_t bytes, SpaceId space) {
  if (name.empty()) name = absl::StrCat("value ", graph_.values.size());
  return graph_.values.Add(
      {.name = std::move(name), .declared = Declare({DType::kUint8, {bytes}}), .space = space});
}

ValueId Lowering::AddToken(std::string_view name) {
  return AddValue(absl::StrCat("the end of ", name), 0, SpaceId(0));
}

void Lowering::AddNodes() {
  IdVector<ValueId, bool> read(source_.values_.size());
  IdVector<OperatorId, bool> awaited(source_.operators_.size());
  for (const auto& [op, added] : source_.operators_) {
    for (const ValueId input : op.inputs) read[input] = true;
    for (const OperatorId earlier : op.after) awaited[earlier] = true;
  }
  const ValueId start = AddToken("the inputs");
  AddNode({.name = "inputs"}, {}, source_.inputs_, start);
  Operator last{.name = "outputs", .inputs = source_.outputs_};
  for (const OperatorId id : source_.operators_.ids()) {
    auto [op, added] = source_.operators_[id];
    for (const OperatorId earlier : op.after) op.inputs.push_back(tokens_[earlier]);
    if (op.inputs.empty()) op.inputs.push_back(start);
    if (op.name.empty()) op.name = absl::StrCat("operator ", id.index());
    const bool needed =
        std::ranges::any_of(added.outputs, [&](ValueId output) -> bool { return read[output]; });
    if (awaited[id] || !needed) tokens_[id] = AddToken(op.name);
    if (!awaited[id] && !needed) last.inputs.push_back(tokens_[id]);
    added.outputs.insert(added.outputs.end(), added.workspaces.begin(), added.workspaces.end());
    AddNode(std::move(op), id, std::move(added.outputs), tokens_[id]);
  }
  last.inputs.push_back(start);
  graph_.outputs.push_back({"end", AddToken("the outputs")});
  AddNode(std::move(last), {}, {}, graph_.outputs[0].value);
}

void Lowering::AddViews(const Values& inputs) {
  for (const ValueId input : inputs) {
    if (!source_.values_.contains(input) || !source_.values_[input].base ||
        !sliced_.insert(input).second)
      continue;
    const auto& [value, base, offset] = source_.values_[input];
    graph_.nodes.Add(
        {.op = &SliceOp(),
         .attributes = {{"starts", Ints{offset}}, {"ends", Ints{offset + value.bytes}}},
         .inputs = {base},
         .outputs = {input}});
  }
}

void Lowering::AddNode(Operator op, OperatorId id, Values outputs, ValueId token) {
  AddViews(op.inputs);
  while (!origins_.try_emplace(op.name, Origin{id, outputs}).second)
    absl::StrAppend(&op.name, " #", graph_.nodes.size());
  Ints alignments, benefits, aliases;
  for (const ValueId output : outputs) {
    alignments.push_back(source_.values_[output].value.alignment);
    benefits.push_back(source_.values_[output].value.benefit);
  }
  if (token) {
    outputs.push_back(token);
    alignments.push_back(1);
    benefits.push_back(0);
  }
  for (const auto [output, input] : op.aliases) aliases.insert(aliases.end(), {output, input});
  graph_.nodes.Add({.name = std::move(op.name),
                    .op = &OpaqueOp(),
                    .attributes = {{"aliases", aliases},
                                   {"alignments", alignments},
                                   {"benefits", benefits},
                                   {"movable", movable_ ? 1 : 0}},
                    .inputs = std::move(op.inputs),
                    .outputs = std::move(outputs),
                    .stream = op.stream});
}

absl::StatusOr<Plan> Lowering::RunPlanner(PlanOptions options) const {
  options.without.insert({Pass::kFusion, Pass::kTiling});
  return memfit::MakePlan(std::make_shared<Graph>(graph_), Target(), options);
}

absl::StatusOr<Plan> Lowering::MakePlan(bool aliases) const {
  return RunPlanner(aliases ? PlanOptions() : PlanOptions{.without = {Pass::kAliasing}});
}

const Lowering::Origin& Lowering::OriginOf(const Plan& plan, const Step& step) const {
  return origins_.at(plan.graph.nodes[step.nodes[0]].name);
}

IdVector<ValueId, StorageId> Lowering::StoragesIn(const Plan& plan) const {
  IdVector<ValueId, StorageId> storages(source_.values_.size());
  for (const Step& step : plan.steps) {
    const Values& outputs = OriginOf(plan, step).outputs;
    for (size_t i = 0; i < outputs.size(); ++i)
      storages[outputs[i]] = plan.placements[step.outputs[i]].storage;
  }
  return storages;
}

Assignment Lowering::AssignmentOf(const Plan& plan) const {
  Assignment result{.arena_bytes = plan.arena_bytes};
  const IdVector<ValueId, StorageId> storages = StoragesIn(plan);
  for (const ValueId id : source_.values_.ids()) {
    const auto& [value, base, offset] = source_.values_[id];
    const Storage& storage = plan.storages[storages[base ? base : id]];
    result.addresses.Add({storage.space, storage.offset + offset});
  }
  result.waits.resize(source_.operators_.size());
  for (const Step& step : plan.steps) {
    const OperatorId id = OriginOf(plan, step).op;
    if (!id) continue;
    result.order.push_back(id);
    for (const StepId wait : step.waits) {
      if (const OperatorId earlier = OriginOf(plan, plan.steps[wait]).op)
        result.waits[id].push_back(earlier);
    }
  }
  return result;
}

// Starts from a plan in which nothing is shared, and puts the given offsets and order in.
absl::StatusOr<Plan> Lowering::PlanOf(const OpaqueGraph& source, const Assignment& given) {
  const Lowering lowering(source, /*movable=*/false, &given);
  MEMFIT_ASSIGN_OR_RETURN(Plan plan, lowering.RunPlanner({.memory = MemoryMode::kNoReuse}));
  plan.graph.spaces = source.spaces_;
  plan.arena_bytes = given.arena_bytes;
  for (Storage& storage : plan.storages) storage.offset = 0;  // For the tokens.
  const IdVector<ValueId, StorageId> storages = lowering.StoragesIn(plan);
  for (const ValueId id : storages.ids()) {
    if (storages[id]) plan.storages[storages[id]].offset = given.addresses[id].offset;
  }
  plan.steps = Scheduled(plan.steps, given);
  return plan;
}

}  // namespace memfit
