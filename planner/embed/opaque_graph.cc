#include "memfit/planner/embed/opaque_graph.h"

#include <algorithm>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/graph/validate.h"
#include "memfit/planner/embed/internal/lowering.h"
#include "memfit/planner/verify/verify.h"

namespace memfit {

ValueId OpaqueGraph::AddValue(Entry entry) {
  const auto& [name, bytes, alignment, space, benefit] = entry.value;
  absl::Status status = CheckLimits({DType::kUint8, {bytes}});
  status.Update(CheckAlignment(alignment));
  if (!spaces_.contains(space)) status.Update(Invalid("there is no space ", space.index()));
  if (benefit < 0) status.Update(Invalid("its benefit is negative"));
  status_.Update(At(status, "value ", values_.size(), " '", name, "'"));
  return values_.Add(std::move(entry));
}

bool OpaqueGraph::Exists(ValueId value, std::string_view user) {
  if (!values_.contains(value))
    status_.Update(Invalid(user, ": there is no value ", value.index()));
  return values_.contains(value);
}

ValueId OpaqueGraph::AddInput(OpaqueValue value) {
  return inputs_.emplace_back(AddValue({std::move(value)}));
}

void OpaqueGraph::AddOutput(ValueId value) {
  if (Exists(value, "an output")) outputs_.push_back(value);
}

OpaqueGraph::Added OpaqueGraph::Add(Operator op) {
  const std::string place = absl::StrCat("operator ", operators_.size(), " '", op.name, "'");
  for (const ValueId input : op.inputs) Exists(input, place);
  for (const OperatorId earlier : op.after) {
    if (!operators_.contains(earlier))
      status_.Update(Invalid(place, ": there is no operator ", earlier.index(), " before it"));
  }
  for (const auto [output, input] : op.aliases) {
    if (output < 0 || output >= op.outputs.size() || input < 0 || input >= op.inputs.size()) {
      status_.Update(Invalid(place, ": an alias names output ", output, " and input ", input,
                             ", and it lacks one of them"));
    }
  }
  Added added{OperatorId(operators_.size())};
  for (OpaqueValue& value : std::exchange(op.outputs, {}))
    added.outputs.push_back(AddValue({std::move(value)}));
  for (OpaqueValue& value : std::exchange(op.workspaces, {}))
    added.workspaces.push_back(AddValue({std::move(value)}));
  operators_.Add({std::move(op), added});
  return added;
}

ValueId OpaqueGraph::AddView(ValueId base, int64_t offset, int64_t bytes) {
  if (!Exists(base, "a view")) return {};
  const Entry whole = values_[base];
  if (offset < 0 || bytes < 0 || offset > whole.value.bytes || bytes > whole.value.bytes - offset) {
    status_.Update(Invalid("a view of ", bytes, " bytes at ", offset, " lies outside '",
                           whole.value.name, "', of ", whole.value.bytes));
    return {};
  }
  return AddValue({{.name = absl::StrCat(whole.value.name, "[", offset, ":", offset + bytes, "]"),
                    .bytes = bytes,
                    .space = whole.value.space},
                   whole.base ? whole.base : base,
                   whole.offset + offset});
}

absl::StatusOr<Plan> OpaqueGraph::MakePlan(const AssignOptions& options) const {
  MEMFIT_RETURN_IF_ERROR(status_);
  return Lowering(*this, options.reorder).MakePlan(options.alias);
}

absl::StatusOr<Assignment> OpaqueGraph::Assign(const AssignOptions& options) const {
  MEMFIT_RETURN_IF_ERROR(status_);
  const Lowering lowering(*this, options.reorder);
  MEMFIT_ASSIGN_OR_RETURN(const Plan plan, lowering.MakePlan(options.alias));
  return lowering.AssignmentOf(plan);
}

absl::Status OpaqueGraph::CheckShape(const Assignment& given) const {
  if (given.addresses.size() != values_.size() || given.arena_bytes.size() != spaces_.size() ||
      (!given.waits.empty() && given.waits.size() != operators_.size())) {
    return Invalid("an assignment needs an address for each of ", values_.size(),
                   " values, a size for each of ", spaces_.size(),
                   " spaces, and waits for each of ", operators_.size(), " operators or for none");
  }
  std::vector<OperatorId> order = given.order;
  std::ranges::sort(order);
  if (!std::ranges::equal(order, operators_.ids()))
    return Invalid("the order must name each operator once");
  for (const OperatorId wait : given.waits | std::views::join) {
    if (!operators_.contains(wait))
      return Invalid("a wait is for operator ", wait.index(), ", which does not exist");
  }
  for (const ValueId id : values_.ids()) {
    const auto& [value, base, offset] = values_[id];
    const SpaceId space = given.addresses[id].space;
    if (base || space == value.space || (value.benefit > 0 && spaces_.contains(space))) continue;
    return Invalid("value ", id.index(), " '", value.name, "' cannot be in space ", space.index());
  }
  return absl::OkStatus();
}

absl::Status OpaqueGraph::Verify(const Assignment& given) const {
  MEMFIT_RETURN_IF_ERROR(status_);
  MEMFIT_RETURN_IF_ERROR(CheckShape(given));
  MEMFIT_ASSIGN_OR_RETURN(const Plan plan, Lowering::PlanOf(*this, given));
  return memfit::Verify(plan);
}

}  // namespace memfit
