#include "memfit/planner/place.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

constexpr size_t kMaxRemembered = 1024;

class Placer {
 public:
  Placer(const Folding& folding, const Target& target, bool views, Plan& plan)
      : folding_(folding), target_(target), views_(views), plan_(plan), graph_(plan.graph) {}

  absl::StatusOr<Overwritable> Run(const std::vector<Group>& groups) && {
    IdVector<NodeId, Node> nodes = std::exchange(graph_.nodes, {});
    plan_.placements.resize(graph_.values.size());
    for (const ValueId input : graph_.inputs) {
      Expose(Store(input, StorageKind::kArena), StorageKind::kInput, input);
    }
    for (Node& node : nodes) {
      if (folding_.IsFolded(node)) graph_.nodes.Add(std::move(node));
    }
    for (const Group& group : groups) {
      std::vector<Node> members;
      for (const NodeId id : group) members.push_back(std::move(nodes[id]));
      stream_ = members[0].stream;
      MEMFIT_RETURN_IF_ERROR(IsView(members[0]) ? AddView(members[0]) : AddStep(members));
    }
    for (Output& output : graph_.outputs) MEMFIT_RETURN_IF_ERROR(Deliver(output));
    return std::move(overwritable_);
  }

 private:
  const TensorType& TypeOf(ValueId value) const { return graph_.values[value].type; }

  StorageId AddStorage(StorageKind kind, SpaceId space, int64_t bytes, int64_t alignment) {
    return plan_.storages.Add(
        {kind, space, bytes, std::max(alignment, graph_.spaces[space].alignment)});
  }

  StorageId Store(ValueId value, StorageKind kind, std::optional<Strides> strides = {}) {
    const TensorType& type = TypeOf(value);
    const StorageId storage =
        AddStorage(kind, graph_.values[value].space, type.bytes(), ByteWidth(type.dtype));
    plan_.placements[value] = {storage, {strides ? *std::move(strides) : DenseStrides(type.shape)}};
    return storage;
  }

  // Makes a storage the caller's.
  void Expose(StorageId storage, StorageKind kind, ValueId value) {
    plan_.storages[storage].kind = kind;
    plan_.storages[storage].alignment = ByteWidth(TypeOf(value).dtype);
  }

  // A constant gets its storage when something first reads it as it is.
  const Placement& PlacementOf(ValueId value) {
    if (!plan_.placements[value].storage) Store(value, StorageKind::kConstant);
    return plan_.placements[value];
  }

  Node CopyNode(ValueId value, std::string_view suffix) {
    Value copy{.name = absl::StrCat(graph_.values[value].name, suffix),
               .type = TypeOf(value),
               .space = graph_.values[value].space};
    plan_.placements.Add({});
    return {.op = &CopyOp(), .inputs = {value}, .outputs = {graph_.values.Add(std::move(copy))}};
  }

  bool IsView(const Node& node) const {
    return views_ && node.op->view != nullptr &&
           std::ranges::all_of(node.outputs, [&](ValueId output) {
             return graph_.values[output].space == graph_.values[node.inputs[0]].space;
           });
  }

  absl::Status AddView(Node& node) {
    Types types;
    for (const ValueId output : node.outputs) types.push_back(TypeOf(output));
    ValueId& base = node.inputs[0];
    const auto view = [&] {
      return node.op->view({node.attributes, TypeOf(base).shape, PlacementOf(base).layout, types});
    };
    std::optional<Layouts> layouts = view();
    if (!layouts) {
      MEMFIT_ASSIGN_OR_RETURN(base, Relaid(base, DenseStrides(TypeOf(base).shape)));
      layouts = view();
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      plan_.placements[node.outputs[i]] = {PlacementOf(base).storage, std::move((*layouts)[i])};
    }
    graph_.nodes.Add(std::move(node));
    return absl::OkStatus();
  }

  // Networks repeat their layers, which so share one choice and one recipe.
  absl::StatusOr<KernelChoice> Choose(Call& call) {
    if (const auto found = chosen_.find(call); found != chosen_.end()) {
      call = found->second.first;
      return found->second.second;
    }
    Call asked = call;
    MEMFIT_ASSIGN_OR_RETURN(KernelChoice choice, target_.Choose(call));
    if (chosen_.size() < kMaxRemembered) chosen_.try_emplace(std::move(asked), call, choice);
    return choice;
  }

  absl::Status AddStep(std::span<Node> nodes) {
    std::vector<const Node*> pointers;
    for (const Node& node : nodes) pointers.push_back(&node);
    Step step;
    Call call = folding_.Describe(graph_, pointers, step.inputs);
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] && plan_.placements[step.inputs[i]].storage) {
        call.inputs[i]->strides = plan_.placements[step.inputs[i]].layout.strides;
      }
    }
    absl::StatusOr<KernelChoice> choice = Choose(call);
    if (absl::IsUnimplemented(choice.status()) && nodes.size() > 1) return AddEach(nodes);
    if (!choice.ok()) return At(choice.status(), Describe(graph_, nodes[0]));
    MEMFIT_RETURN_IF_ERROR(SupplyInputs(call, *choice, step.inputs));
    for (size_t n = 0; n < nodes.size(); ++n) {
      for (size_t i = 0; i < nodes[n].inputs.size(); ++i) {
        const Argument& argument = call.stages[n].arguments[i];
        if (argument.from == Argument::From::kInput)
          nodes[n].inputs[i] = step.inputs[argument.index];
      }
    }
    Launch(std::move(step), nodes, call, *std::move(choice));
    return absl::OkStatus();
  }

  absl::Status AddEach(std::span<Node> nodes) {
    for (Node& node : nodes) MEMFIT_RETURN_IF_ERROR(AddStep({&node, 1}));
    return absl::OkStatus();
  }

  // Replaces each input that is not in the form that the kernel wants.
  absl::Status SupplyInputs(const Call& call, const KernelChoice& choice,
                            std::vector<ValueId>& inputs) {
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]) continue;
      const Operand& wanted = *call.inputs[i];
      if (choice.packed && choice.packed->input == i) {
        inputs[i] = Packed(inputs[i], *choice.packed);
      } else if (!SameStrides(wanted.shape(), wanted.strides,
                              PlacementOf(inputs[i]).layout.strides)) {
        MEMFIT_ASSIGN_OR_RETURN(inputs[i], Relaid(inputs[i], wanted.strides));
      }
    }
    return absl::OkStatus();
  }

  void Launch(Step step, std::span<Node> nodes, const Call& call, KernelChoice choice) {
    step.outputs = nodes.back().outputs;
    for (size_t i = 0; i < step.outputs.size(); ++i) {
      Store(step.outputs[i], StorageKind::kArena, call.outputs[i].strides);
    }
    const SpaceId space = graph_.values[step.outputs[0]].space;
    for (const auto* workspaces : {&nodes[0].workspaces, &choice.workspaces}) {
      for (const auto [bytes, alignment] : *workspaces) {
        step.workspaces.push_back(AddStorage(StorageKind::kArena, space, bytes, alignment));
      }
    }
    for (Node& node : nodes) step.nodes.push_back(graph_.nodes.Add(std::move(node)));
    step.stream = stream_;
    step.kernel = std::move(choice.name);
    step.recipe = std::move(choice.recipe);
    plan_.steps.Add(std::move(step));
    overwritable_.Add(std::move(choice.may_overwrite));
  }

  absl::StatusOr<ValueId> Copy(ValueId value, const Strides& strides) {
    Node node = CopyNode(value, "/copy");
    const ValueId copy = node.outputs[0];
    const Node* const pointer = &node;
    Call call = CallFor(graph_, {&pointer, 1});
    call.inputs[0]->strides = PlacementOf(value).layout.strides;
    call.outputs[0].strides = strides;
    MEMFIT_ASSIGN_OR_RETURN(KernelChoice choice, Choose(call));
    Launch({.inputs = {value}}, {&node, 1}, call, std::move(choice));
    return copy;
  }

  // `value` with other strides. Its readers share one copy.
  absl::StatusOr<ValueId> Relaid(ValueId value, const Strides& strides) {
    ValueId& copy = relaid_[{value, strides}];
    if (!copy) {
      MEMFIT_ASSIGN_OR_RETURN(copy, Copy(value, strides));
    }
    return copy;
  }

  ValueId Packed(ValueId constant, const PackedInput& packing) {
    ValueId& copy = packed_[{constant, packing.format}];
    if (copy) return copy;
    copy = graph_.nodes[graph_.nodes.Add(CopyNode(constant, "/packed"))].outputs[0];
    Storage& storage = plan_.storages[Store(copy, StorageKind::kConstant)];
    storage.bytes = packing.bytes;
    storage.format = packing.format;
    return copy;
  }

  absl::Status Deliver(Output& output) {
    const TensorType type = TypeOf(output.value);
    const auto& [storage, layout] = PlacementOf(output.value);
    const Storage& home = plan_.storages[storage];
    if (home.kind != StorageKind::kArena || home.bytes != type.bytes() || layout.offset != 0 ||
        !IsRowMajor(type.shape, layout.strides)) {
      MEMFIT_ASSIGN_OR_RETURN(output.value, Copy(output.value, DenseStrides(type.shape)));
    }
    Expose(plan_.placements[output.value].storage, StorageKind::kOutput, output.value);
    return absl::OkStatus();
  }

  const Folding& folding_;
  const Target& target_;
  const bool views_;
  Plan& plan_;
  Graph& graph_;
  int32_t stream_ = 0;  // Of the group at hand, and so of the copies that it needs.
  Overwritable overwritable_;
  absl::flat_hash_map<Call, std::pair<Call, KernelChoice>, CallHash> chosen_;
  std::map<std::pair<ValueId, Strides>, ValueId> relaid_;
  std::map<std::pair<ValueId, std::string>, ValueId> packed_;
};

}  // namespace

absl::StatusOr<Overwritable> Place(const std::vector<Group>& groups, const Folding& folding,
                                   const Target& target, bool views, Plan& plan) {
  return Placer(folding, target, views, plan).Run(groups);
}

}  // namespace memfit
