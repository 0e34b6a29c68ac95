#include "memfit/planner/verify/internal/structure.h"

#include <algorithm>
#include <bit>

#include "absl/numeric/int128.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/graph/opaque.h"
#include "memfit/graph/validate.h"

namespace memfit {
namespace {

absl::Status CheckTypes(const Graph& graph) {
  for (const Value& value : graph.values) {
    MEMFIT_RETURN_IF_ERROR(At(CheckLimits(value.type), "value '", value.name, "'"));
    if (value.constant && value.constant->type != value.type) {
      return Invalid("the constant '", value.name, "' is not ", ToString(value.type));
    }
  }
  for (const Node& node : graph.nodes) {
    const auto wrong = [&](const auto&... why) {
      return Invalid(Describe(graph, node), ": ", why...);
    };
    if (std::ranges::count(node.outputs, ValueId()) > 0) return wrong("an output is left out");
    if (node.op == &OpaqueOp()) continue;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] && node.op->FindAttribute(node.op->InputAt(i).name))
        return wrong("it is not bound");
    }
    Node inferred = node;
    const absl::StatusOr<Types> types = InferTypes(graph, inferred);
    if (!types.ok()) return wrong(types.status().message());
    if (types->empty() || inferred.inputs != node.inputs ||
        inferred.attributes != node.attributes) {
      return wrong("it is not bound");
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const TensorType& type = graph.values[node.outputs[i]].type;
      if (type != (*types)[i])
        return wrong("it makes ", ToString((*types)[i]), ", not ", ToString(type));
    }
  }
  return absl::OkStatus();
}

absl::Status CheckStorage(const Plan& plan, const Storage& storage) {
  if (!plan.graph.spaces.contains(storage.space)) return Invalid("its space does not exist");
  if (storage.bytes < 0) return Invalid("it has ", storage.bytes, " bytes");
  if (storage.alignment > kMaxAlignment || storage.alignment < 1 ||
      !std::has_single_bit(uint64_t(storage.alignment))) {
    return Invalid("its alignment is ", storage.alignment);
  }
  if (!storage.format.empty() && storage.kind != StorageKind::kConstant)
    return Invalid("only a constant can be packed");
  if (storage.kind != StorageKind::kArena) return absl::OkStatus();
  const int64_t alignment = std::max(storage.alignment, plan.graph.spaces[storage.space].alignment);
  if (storage.offset % alignment != 0) {
    return Invalid("its offset ", storage.offset, " is not a multiple of ", alignment);
  }
  const int64_t arena = plan.arena_bytes[storage.space];
  if (storage.offset < 0 || storage.offset > arena - storage.bytes) {
    return Invalid("its ", storage.bytes, " bytes at ", storage.offset,
                   " lie outside the arena of ", arena);
  }
  return absl::OkStatus();
}

absl::Status CheckStorages(const Plan& plan) {
  if (plan.arena_bytes.size() != plan.graph.spaces.size())
    return Invalid("each space needs one arena size");
  absl::int128 total = 0;
  for (const SpaceId id : plan.arena_bytes.ids()) {
    const Space& space = plan.graph.spaces[id];
    const int64_t bytes = plan.arena_bytes[id];
    if (bytes < 0 || bytes > space.capacity.value_or(bytes))
      return Invalid("the arena of '", space.name, "' cannot have ", bytes, " bytes");
    total += bytes;
  }
  for (const StorageId id : plan.storages.ids()) {
    if (const absl::Status status = CheckStorage(plan, plan.storages[id]); !status.ok()) {
      const auto held = std::ranges::find(plan.placements, id, &Placement::storage);
      const ValueId value(held != plan.placements.end() ? held - plan.placements.begin() : -1);
      return At(status, "storage ", id.index(),
                plan.graph.values.contains(value)
                    ? absl::StrCat(", of '", plan.graph.values[value].name, "'")
                    : "");
    }
    total += plan.storages[id].bytes;
  }
  return total <= 16 * kMaxPlanBytes ? absl::OkStatus() : Invalid("the storages are too large");
}

absl::Status CheckPlacement(const Plan& plan, const Value& value, const Placement& placement) {
  if (!placement.storage) return absl::OkStatus();
  if (!plan.storages.contains(placement.storage)) return Invalid("its storage does not exist");
  const Storage& storage = plan.storages[placement.storage];
  if (storage.space != value.space) return Invalid("its storage is in another space");
  if (storage.alignment < ByteWidth(value.type.dtype))
    return Invalid("its storage is not aligned for it");
  const std::optional<ByteRange> range = BytesSpanned(value.type, placement.layout);
  const auto is_far = [](int64_t number) {
    return number < -kMaxTensorBytes || number > kMaxTensorBytes;
  };
  if (!range || range->begin < 0 || (range->end > storage.bytes && storage.format.empty()) ||
      is_far(placement.layout.offset) || std::ranges::any_of(placement.layout.strides, is_far)) {
    return Invalid("it does not lie inside its storage of ", storage.bytes, " bytes");
  }
  return absl::OkStatus();
}

bool LiesPlainly(const Plan& plan, ValueId value) {
  const Shape& shape = plan.graph.values[value].type.shape;
  const Layout& layout = plan.placements[value].layout;
  return layout.offset == 0 && IsRowMajor(shape, layout.strides);
}

// Checks that the graph's inputs or outputs match the storages of that kind one to one.
absl::Status CheckBoundary(const Plan& plan, const Values& values, StorageKind kind) {
  IdVector<StorageId, bool> taken(plan.storages.size());
  for (const ValueId id : values) {
    const Value& value = plan.graph.values[id];
    const StorageId storage = plan.placements[id].storage;
    if (!storage || plan.storages[storage].kind != kind || taken[storage] ||
        plan.storages[storage].bytes != value.type.bytes() || !LiesPlainly(plan, id)) {
      return Invalid("'", value.name,
                     "' does not fill a storage of the caller's, row-major and alone");
    }
    taken[storage] = true;
  }
  if (std::ranges::count(plan.storages, kind, &Storage::kind) == values.size())
    return absl::OkStatus();
  return Invalid("a storage of the caller's belongs to no input or output");
}

bool IsWritable(const Storage& storage) {
  return storage.kind != StorageKind::kInput && storage.kind != StorageKind::kConstant;
}

absl::Status CheckOperands(const Plan& plan, const Step& step) {
  Values inputs, made;
  for (const NodeId id : step.nodes) {
    const Node& node = plan.graph.nodes[id];
    if (!made.empty() && (!node.op->elementwise || made.size() > 256))
      return Invalid("its nodes cannot be fused");
    for (const ValueId input : node.inputs) {
      if (made.empty() || std::ranges::count(made, input) == 0) inputs.push_back(input);
    }
    made.insert(made.end(), node.outputs.begin(), node.outputs.end());
  }
  if (inputs != step.inputs || step.outputs != plan.graph.nodes[step.nodes.back()].outputs) {
    return Invalid("its operands are not those of its nodes");
  }
  for (const ValueId input : inputs) {
    if (input && !plan.placements[input].storage) {
      return Invalid("it reads '", plan.graph.values[input].name, "', which has no storage");
    }
  }
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const Value& value = plan.graph.values[step.outputs[i]];
    const auto& [storage, layout] = plan.placements[step.outputs[i]];
    const int64_t alignment = DeclaredAlignment(plan.graph.nodes[step.nodes.back()], i);
    if (!storage || !IsWritable(plan.storages[storage]) ||
        !IsNested(value.type.shape, layout.strides) ||
        plan.storages[storage].alignment < alignment ||
        layout.offset * ByteWidth(value.type.dtype) % alignment != 0) {
      return Invalid("it cannot write '", value.name, "' where that is placed");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckWorkspaces(const Plan& plan, const Step& step) {
  const std::vector<Workspace>& declared = plan.graph.nodes[step.nodes[0]].workspaces;
  if (step.workspaces.size() < declared.size()) return Invalid("it lacks a workspace");
  for (size_t i = 0; i < step.workspaces.size(); ++i) {
    if (!plan.storages.contains(step.workspaces[i]))
      return Invalid("workspace ", i, " does not exist");
    const Storage& storage = plan.storages[step.workspaces[i]];
    const Workspace needed = i < declared.size() ? declared[i] : Workspace();
    if (!IsWritable(storage) || storage.bytes < needed.bytes ||
        storage.alignment < needed.alignment) {
      return Invalid("workspace ", i, " is not what its node needs");
    }
  }
  return absl::OkStatus();
}

// Returns which nodes are in a step.
absl::StatusOr<IdVector<NodeId, bool>> CheckSteps(const Plan& plan) {
  IdVector<NodeId, bool> launched(plan.graph.nodes.size());
  for (const StepId id : plan.steps.ids()) {
    const Step& step = plan.steps[id];
    if (step.nodes.empty()) return Invalid("step ", id.index(), " has no node");
    for (const NodeId node : step.nodes) {
      if (!launched.contains(node) || launched[node]) {
        return Invalid("step ", id.index(), ": node ", node.index(),
                       " does not exist, or is in two steps");
      }
      launched[node] = true;
    }
    absl::Status status = CheckOperands(plan, step);
    if (status.ok()) status = CheckWorkspaces(plan, step);
    if (!status.ok()) return At(status, Describe(plan, id));
  }
  return launched;
}

absl::Status CheckReferences(const Plan& plan) {
  IdVector<StorageId, int32_t> counts(plan.storages.size());
  IdVector<StorageId, StepId> last(plan.storages.size());
  for (const StepId id : plan.steps.ids()) {
    const Step& step = plan.steps[id];
    const auto touch = [&](StorageId storage) {
      counts[storage] += std::exchange(last[storage], id) != id;
    };
    std::ranges::for_each(step.workspaces, touch);
    for (const ValueId output : step.outputs) touch(plan.placements[output].storage);
    for (const ValueId input : step.inputs) {
      if (input) touch(plan.placements[input].storage);
    }
  }
  for (const StorageId id : plan.storages.ids()) {
    if (counts[id] == plan.storages[id].references) continue;
    return Invalid("storage ", id.index(), " has ", plan.storages[id].references,
                   " references, but ", counts[id], " steps touch it");
  }
  return absl::OkStatus();
}

bool LiesAt(const Plan& plan, ValueId value, const Layout& expected) {
  const TensorType& type = plan.graph.values[value].type;
  const Layout& layout = plan.placements[value].layout;
  return type.elements() == 0 || (layout.offset == expected.offset &&
                                  SameStrides(type.shape, layout.strides, expected.strides));
}

bool IsConcatInPlace(const Plan& plan, const Node& node) {
  if (node.op != &ConcatOp()) return false;
  auto [storage, slice] = plan.placements[node.outputs[0]];
  const int64_t axis = node.attributes.Int("axis");
  if (!storage || !IsWritable(plan.storages[storage]) ||
      !IsNested(plan.graph.values[node.outputs[0]].type.shape, slice.strides))
    return false;
  for (const ValueId part : node.inputs) {
    if (plan.placements[part].storage != storage || !LiesAt(plan, part, slice)) return false;
    slice.offset += plan.graph.values[part].type.shape[axis] * slice.strides[axis];
  }
  return true;
}

bool IsView(const Plan& plan, const Node& node) {
  if (node.op->view == nullptr) return false;
  const auto& [storage, layout] = plan.placements[node.inputs[0]];
  if (!storage || !plan.storages[storage].format.empty()) return false;
  Types types;
  for (const ValueId output : node.outputs) {
    if (plan.placements[output].storage != storage) return false;
    types.push_back(plan.graph.values[output].type);
  }
  const std::optional<Layouts> layouts =
      node.op->view({node.attributes, plan.graph.values[node.inputs[0]].type.shape, layout, types});
  return layouts &&
         std::ranges::equal(node.outputs, *layouts, std::bind_front(LiesAt, std::cref(plan)));
}

// Checks that each node in no step is a view, an in-place Concat, or computed from constants.
absl::StatusOr<Origins> FindOrigins(const Plan& plan, const IdVector<NodeId, bool>& launched) {
  const Graph& graph = plan.graph;
  IdVector<ValueId, ValueId> roots(graph.values.size());
  IdVector<ValueId, NodeId> concats(graph.values.size());
  IdVector<ValueId, bool> constant(graph.values.size());
  for (const ValueId id : graph.values.ids()) {
    roots[id] = id;
    constant[id] = graph.values[id].constant != nullptr;
  }
  for (const NodeId id : graph.nodes.ids()) {
    const Node& node = graph.nodes[id];
    if (launched[id]) continue;
    if (node.op->has_bodies) return Invalid(Describe(graph, node), " is in no step");
    if (IsConcatInPlace(plan, node)) {
      concats[node.outputs[0]] = id;
      continue;
    }
    const bool view = IsView(plan, node);
    const bool folded = node.op != &OpaqueOp() && !node.op->random &&
                        std::ranges::all_of(node.inputs, [&](ValueId input) -> bool {
                          return !input || constant[input];
                        });
    if (!view && !folded)
      return Invalid(Describe(graph, node), " is in no step, and is not placed as a view");
    for (const ValueId output : node.outputs) {
      constant[output] = folded;
      if (view) roots[output] = roots[node.inputs[0]];
    }
  }
  IdVector<StorageId, bool> filled(plan.storages.size());
  for (const ValueId id : graph.values.ids()) {
    const StorageId storage = plan.placements[id].storage;
    if (!storage || roots[id] != id) continue;
    const bool in_constant = plan.storages[storage].kind == StorageKind::kConstant;
    if (constant[id] != in_constant ||
        (in_constant && (filled[storage] || !LiesPlainly(plan, id)))) {
      return Invalid("'", graph.values[id].name,
                     "': each constant, and nothing else, fills a constant storage");
    }
    filled[storage] = true;
  }
  return Origins{std::move(roots), std::move(concats)};
}

}  // namespace

absl::StatusOr<Origins> CheckStructure(const Plan& plan) {
  const Graph& graph = plan.graph;
  MEMFIT_RETURN_IF_ERROR(Validate(graph));
  MEMFIT_RETURN_IF_ERROR(CheckTypes(graph));
  MEMFIT_RETURN_IF_ERROR(CheckStorages(plan));
  if (plan.placements.size() != graph.values.size())
    return Invalid("each value needs one placement");
  for (const ValueId id : graph.values.ids()) {
    MEMFIT_RETURN_IF_ERROR(At(CheckPlacement(plan, graph.values[id], plan.placements[id]),
                              "value '", graph.values[id].name, "'"));
  }
  Values outputs;
  for (const Output& output : graph.outputs) outputs.push_back(output.value);
  MEMFIT_RETURN_IF_ERROR(CheckBoundary(plan, graph.inputs, StorageKind::kInput));
  MEMFIT_RETURN_IF_ERROR(CheckBoundary(plan, outputs, StorageKind::kOutput));
  MEMFIT_ASSIGN_OR_RETURN(const auto launched, CheckSteps(plan));
  MEMFIT_RETURN_IF_ERROR(CheckReferences(plan));
  return FindOrigins(plan, launched);
}

std::string Describe(const Plan& plan, StepId step) {
  return absl::StrCat("step ", step.index(), ", ",
                      Describe(plan.graph, plan.graph.nodes[plan.steps[step].nodes[0]]));
}

}  // namespace memfit
