#include "memfit/c/plan.h"

#include <algorithm>
#include <memory>
#include <span>
#include <vector>

#include "absl/strings/string_view.h"
#include "memfit/c/internal/boundary.h"
#include "memfit/planner/embed/opaque_graph.h"

struct memfit_graph : memfit::OpaqueGraph {
  using OpaqueGraph::OpaqueGraph;
};

namespace memfit::c {
namespace {

std::string NameOf(const char* name) { return std::string(absl::NullSafeStringView(name)); }

OpaqueValue ValueOf(const memfit_value& value) {
  return {.name = NameOf(value.name),
          .bytes = value.bytes,
          .alignment = value.alignment == 0 ? 1 : value.alignment,
          .space = SpaceId(value.space),
          .benefit = value.benefit};
}

absl::StatusOr<Operator> OperatorOf(const memfit_operator& op) {
  MEMFIT_RETURN_IF_ERROR(CheckPointers({{"inputs", op.inputs, op.input_count},
                                        {"outputs", op.outputs, op.output_count},
                                        {"workspaces", op.workspaces, op.workspace_count},
                                        {"aliases", op.aliases, op.alias_count},
                                        {"after", op.after, op.after_count}}));
  Operator made{.name = NameOf(op.name),
                .inputs = std::vector<ValueId>(op.inputs, op.inputs + op.input_count),
                .stream = op.stream,
                .after = std::vector<OperatorId>(op.after, op.after + op.after_count)};
  for (const memfit_value& output : std::span(op.outputs, op.output_count))
    made.outputs.push_back(ValueOf(output));
  for (const memfit_value& workspace : std::span(op.workspaces, op.workspace_count))
    made.workspaces.push_back(ValueOf(workspace));
  for (const memfit_alias& alias : std::span(op.aliases, op.alias_count))
    made.aliases.push_back({alias.output, alias.input});
  return made;
}

// An assignment with the arrays that it points to.
class OwnedAssignment : public memfit_assignment {
 public:
  explicit OwnedAssignment(const Assignment& found)
      : memfit_assignment{}, arenas_(found.arena_bytes.begin(), found.arena_bytes.end()) {
    for (const OperatorId id : found.order) order_.push_back(id.index());
    for (const auto [space, offset] : found.addresses)
      addresses_.push_back({space.index(), offset});
    for (const OperatorId id : found.waits.ids()) {
      for (const OperatorId awaited : found.waits[id])
        waits_.push_back({id.index(), awaited.index()});
    }
    static_cast<memfit_assignment&>(*this) = {order_.data(),     order_.size(),  addresses_.data(),
                                              addresses_.size(), arenas_.data(), arenas_.size(),
                                              waits_.data(),     waits_.size()};
  }

 private:
  std::vector<int32_t> order_;
  std::vector<memfit_address> addresses_;
  std::vector<int64_t> arenas_;
  std::vector<memfit_wait> waits_;
};

absl::StatusOr<Assignment> AssignmentOf(const memfit_assignment& given) {
  MEMFIT_RETURN_IF_ERROR(CheckPointers({{"order", given.order, given.operator_count},
                                        {"addresses", given.addresses, given.value_count},
                                        {"arena_bytes", given.arena_bytes, given.space_count},
                                        {"waits", given.waits, given.wait_count}}));
  Assignment made{.order = std::vector<OperatorId>(given.order, given.order + given.operator_count),
                  .arena_bytes = {given.arena_bytes, given.arena_bytes + given.space_count}};
  for (const auto [space, offset] : std::span(given.addresses, given.value_count))
    made.addresses.Add({SpaceId(space), offset});
  made.waits.resize(given.operator_count);
  for (const auto [waiter, awaited] : std::span(given.waits, given.wait_count)) {
    if (!made.waits.contains(OperatorId(waiter)))
      return Invalid("waits: there is no operator ", waiter);
    made.waits[OperatorId(waiter)].emplace_back(awaited);
  }
  return made;
}

}  // namespace

extern "C" {

memfit_error* memfit_graph_create(const memfit_space* spaces, size_t count, memfit_graph** graph) {
  return Guard({{"spaces", spaces, count}, {"graph", graph}}, [&] {
    std::vector<Space> made(std::max<size_t>(count, 1));
    for (size_t i = 0; i < count; ++i) {
      made[i].name = spaces[i].name != nullptr ? spaces[i].name : absl::StrCat("space ", i);
      if (spaces[i].alignment != 0) made[i].alignment = spaces[i].alignment;
      if (spaces[i].capacity != 0) made[i].capacity = spaces[i].capacity;
    }
    *graph = new memfit_graph(made);
    return absl::OkStatus();
  });
}

void memfit_graph_free(memfit_graph* graph) { delete graph; }

memfit_error* memfit_graph_add_input(memfit_graph* graph, const memfit_value* value, int32_t* id) {
  return Guard({{"graph", graph}, {"value", value}, {"id", id}}, [&] {
    *id = graph->AddInput(ValueOf(*value)).index();
    return absl::OkStatus();
  });
}

memfit_error* memfit_graph_add_output(memfit_graph* graph, int32_t value) {
  return Guard({{"graph", graph}}, [&] {
    graph->AddOutput(ValueId(value));
    return absl::OkStatus();
  });
}

memfit_error* memfit_graph_add_view(memfit_graph* graph, int32_t base, int64_t offset,
                                    int64_t bytes, int32_t* id) {
  return Guard({{"graph", graph}, {"id", id}}, [&] {
    *id = graph->AddView(ValueId(base), offset, bytes).index();
    return absl::OkStatus();
  });
}

memfit_error* memfit_graph_add_operator(memfit_graph* graph, const memfit_operator* op,
                                        int32_t* values) {
  return Guard({{"graph", graph}, {"op", op}}, [&] {
    MEMFIT_RETURN_IF_ERROR(
        CheckPointers({{"values", values, op->output_count + op->workspace_count}}));
    MEMFIT_ASSIGN_OR_RETURN(Operator made, OperatorOf(*op));
    const OpaqueGraph::Added added = graph->Add(std::move(made));
    for (const ValueId id : added.outputs) *values++ = id.index();
    for (const ValueId id : added.workspaces) *values++ = id.index();
    return absl::OkStatus();
  });
}

memfit_error* memfit_graph_assign(const memfit_graph* graph, const char* const* options,
                                  memfit_assignment** assignment) {
  return Guard({{"graph", graph}, {"assignment", assignment}}, [&] {
    AssignOptions chosen;
    MEMFIT_RETURN_IF_ERROR(
        ReadOptions(options, {{"reorder", Into(chosen.reorder)}, {"alias", Into(chosen.alias)}}));
    MEMFIT_ASSIGN_OR_RETURN(const Assignment found, graph->Assign(chosen));
    *assignment = new OwnedAssignment(found);
    return absl::OkStatus();
  });
}

void memfit_assignment_free(memfit_assignment* assignment) {
  delete static_cast<OwnedAssignment*>(assignment);
}

memfit_error* memfit_graph_verify(const memfit_graph* graph, const memfit_assignment* assignment) {
  return Guard({{"graph", graph}, {"assignment", assignment}}, [&] {
    MEMFIT_ASSIGN_OR_RETURN(const Assignment given, AssignmentOf(*assignment));
    return graph->Verify(given);
  });
}

}  // extern "C"
}  // namespace memfit::c
