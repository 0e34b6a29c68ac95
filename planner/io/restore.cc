#include "memfit/planner/io/restore.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <ranges>
#include <tuple>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/planner/buffers/buffer_assignment.h"
#include "memfit/planner/io/digest.h"
#include "memfit/planner/io/plan_file.h"

namespace memfit {
namespace {

const Storage& StorageOf(const Plan& plan, ValueId value) {
  return plan.storages[plan.placements[value].storage];
}

// Returns which values are copies of constants, packed or with other strides. The planner inserts
// these after it has chosen a kernel for the constant itself.
IdVector<ValueId, bool> CopiesOfConstants(const Graph& graph, const Folding& folding) {
  IdVector<ValueId, bool> copies(graph.values.size());
  for (const Node& node : graph.nodes)
    copies[node.outputs[0]] = node.op == &CopyOp() && folding.IsConstant(node.inputs[0]);
  return copies;
}

// Rebuilds the call for which the planner chose the step's kernel. Returns nothing if the step's
// request does not fit its inputs.
std::optional<Call> CallOf(const Plan& plan, const Step& step, const Folding& folding,
                           const IdVector<ValueId, bool>& copies_of_constants) {
  std::vector<const Node*> nodes;
  nodes.reserve(step.nodes.size());
  for (const NodeId id : step.nodes) nodes.push_back(&plan.graph.nodes[id]);
  Values inputs;
  Call call = folding.Describe(plan.graph, nodes, inputs);
  const std::vector<Strides>& offered = step.request.input_strides;
  if (inputs != step.inputs || (!offered.empty() && offered.size() != inputs.size()))
    return std::nullopt;
  TakeStrides(plan, inputs, call);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    Operand& input = *call.inputs[i];
    input.constant |= copies_of_constants[inputs[i]];
    if (!offered.empty()) input.strides = offered[i];
    if (!BytesSpanned(input.type, {input.strides})) return std::nullopt;
  }
  call.workspace_limit = step.request.workspace_limit;
  if (!step.request.fixed_strides) return call;
  for (size_t i = 0; i < step.outputs.size(); ++i)
    call.outputs[i].strides = plan.placements[step.outputs[i]].layout.strides;
  return WithFixedStrides(std::move(call));
}

// Whether `value` is stored unpacked, with the strides that a kernel wants for it.
bool HasLayout(const Plan& plan, ValueId value, const Operand& wanted) {
  return StorageOf(plan, value).format.empty() &&
         SameStrides(wanted.shape(), wanted.strides, plan.placements[value].layout.strides);
}

// Whether the first elements of two values have the same address.
bool StartTogether(const Plan& plan, ValueId a, ValueId b) {
  const auto start = [&](ValueId value) {
    const Storage& storage = StorageOf(plan, value);
    const bool in_arena = storage.kind == StorageKind::kArena;
    const int64_t bytes =
        plan.placements[value].layout.offset * ByteWidth(plan.graph.values[value].type.dtype);
    return std::tuple(storage.space, in_arena ? StorageId() : plan.placements[value].storage,
                      bytes + (in_arena ? storage.offset : 0));
  };
  return plan.graph.values[a].type.elements() > 0 && plan.graph.values[b].type.elements() > 0 &&
         start(a) == start(b);
}

bool SuitsInput(const Plan& plan, const Step& step, const SelectedKernel& kernel, int index) {
  const ValueId input = step.inputs[index];
  if (!input) return true;
  if (const std::optional<PackedInput>& packed = kernel.choice.packed;
      packed && packed->input == index) {
    const Storage& storage = StorageOf(plan, input);
    return storage.format == packed->format && storage.bytes == packed->bytes;
  }
  // In a verified plan, an input that the step overwrites starts where the output does. An Opaque
  // node declares which inputs that may be, and the verifier has checked it.
  const bool overwritten =
      &kernel.call.op() != &OpaqueOp() && StartTogether(plan, input, step.outputs[0]);
  return HasLayout(plan, input, *kernel.call.inputs[index]) &&
         (!overwritten || std::ranges::count(kernel.choice.may_overwrite, index) > 0);
}

// Whether the step has the workspaces and the operands that `kernel` needs.
bool Suits(const Plan& plan, const Step& step, const SelectedKernel& kernel) {
  for (int i = 0; i < step.inputs.size(); ++i) {
    if (!SuitsInput(plan, step, kernel, i)) return false;
  }
  const auto holds = [&](StorageId id, const Workspace& wanted) {
    return plan.storages[id].bytes == wanted.bytes &&
           plan.storages[id].alignment >= wanted.alignment;
  };
  // The kernel's workspaces follow those that the node declares.
  const size_t declared = plan.graph.nodes[step.nodes[0]].workspaces.size();
  return std::ranges::equal(step.workspaces | std::views::drop(declared), kernel.choice.workspaces,
                            holds) &&
         std::ranges::equal(step.outputs, kernel.call.outputs,
                            std::bind_front(HasLayout, std::cref(plan)));
}

// Serialises a plan's graph, steps and storages, without its offsets or the record of how it was
// made.
absl::StatusOr<std::string> Fingerprint(const Plan& plan) {
  MEMFIT_ASSIGN_OR_RETURN(proto::Plan message, ToProto(plan));
  message.clear_threads();
  message.clear_goal();
  message.clear_budget();
  message.clear_without();
  message.clear_arena_bytes();
  message.clear_peak_as_written();
  message.clear_peak_after_pass();
  message.clear_digest();
  for (proto::Step& step : *message.mutable_steps()) step.clear_request();
  for (proto::Storage& storage : *message.mutable_storages()) storage.clear_offset();
  return message.SerializeAsString();
}

bool HaveSameSteps(const Plan& a, const Plan& b) {
  const absl::StatusOr<std::string> fingerprint = Fingerprint(a);
  return fingerprint.ok() && fingerprint == Fingerprint(b);
}

}  // namespace

bool RestoreConstants(const Graph& bound, Plan& saved) {
  if (saved.graph.values.size() < bound.values.size()) return false;
  for (const ValueId id : bound.values.ids()) {
    const ConstantPtr& constant = bound.values[id].constant;
    ConstantPtr& copy = saved.graph.values[id].constant;
    if (copy == constant) continue;
    if (!copy || !constant || copy->type != constant->type ||
        !(Digest::CoversElements(copy->type) || HaveEqualBytes(*copy, *constant))) {
      return false;
    }
    copy = constant;
  }
  return true;
}

bool RestoreBodies(const Graph& bound, Plan& saved) {
  const IdVector<ValueId, NodeId> producers = Producers(bound);
  for (Node& node : saved.graph.nodes) {
    if (!node.op->has_bodies) continue;
    const NodeId fresh =
        producers.contains(node.outputs[0]) ? producers[node.outputs[0]] : NodeId();
    if (!fresh || bound.nodes[fresh].op != node.op) return false;
    Node restored = node;
    restored.attributes = bound.nodes[fresh].attributes;
    if (!InferTypes(saved.graph, restored).ok()) return false;
    node = std::move(restored);
  }
  return true;
}

bool RestoreKernels(const Folding& folding, KernelCache& kernel_cache, Plan& saved) {
  const IdVector<ValueId, bool> copies_of_constants = CopiesOfConstants(saved.graph, folding);
  for (Step& step : saved.steps) {
    const std::optional<Call> call = CallOf(saved, step, folding, copies_of_constants);
    const SelectedKernelPtr kernel = call ? kernel_cache.Choose(*call).value_or(nullptr) : nullptr;
    if (!kernel || kernel->choice.name != step.kernel || !Suits(saved, step, *kernel)) return false;
    step.recipe = kernel->choice.recipe;
    step.bodies = kernel->choice.bodies;
  }
  return true;
}

bool RestoreOffsets(const Plan& saved, Plan& fresh) {
  if (fresh.storages.size() != saved.storages.size() || !HaveSameSteps(fresh, saved)) return false;
  for (const StorageId id : fresh.storages.ids())
    fresh.storages[id].offset = saved.storages[id].offset;
  fresh.arena_bytes = saved.arena_bytes;
  return true;
}

}  // namespace memfit
