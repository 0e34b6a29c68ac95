#include "memfit/planner/buffers/lower.h"

#include <algorithm>
#include <map>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/graph/opaque.h"

namespace memfit {
namespace {

// With more inputs than this, one Concat kernel is faster than a copy step for each.
constexpr size_t kMaxInPlaceConcatInputs = 32;

class StepBuilder {
 public:
  StepBuilder(const Schedule& schedule, const Folding& folding, KernelCache& kernel_cache,
              bool views)
      : schedule_(schedule), folding_(folding), kernel_cache_(kernel_cache), views_(views) {}

  absl::StatusOr<BufferAssignment> Run() && {
    graph_ = schedule_.graph;
    IdVector<NodeId, Node> nodes = std::exchange(graph_.nodes, {});
    plan_.placements.resize(graph_.values.size());
    for (const ValueId input : graph_.inputs) {
      MarkAsCallers(Store(input, StorageKind::kArena), StorageKind::kInput, input);
    }
    for (Node& node : nodes) {
      if (const auto order = schedule_.tile_concats.find(node.outputs[0]);
          order != schedule_.tile_concats.end()) {
        LayOutConcat(node, order->second);
      }
      if (folding_.IsFolded(node)) graph_.nodes.Add(std::move(node));
    }
    for (const Group& group : schedule_.groups) {
      std::vector<Node> members;
      for (const NodeId id : group) members.push_back(std::move(nodes[id]));
      stream_ = members[0].stream;
      MEMFIT_RETURN_IF_ERROR(AddGroup(members));
      if (&group != &schedule_.groups.back()) ++group_;
    }
    for (Output& output : graph_.outputs) MEMFIT_RETURN_IF_ERROR(PlaceOutput(output));
    return std::move(assignment_);
  }

 private:
  const TensorType& TypeOf(ValueId value) const { return graph_.values[value].type; }

  StorageId Store(ValueId value, StorageKind kind, std::optional<Strides> strides = {}) {
    const TensorType& type = TypeOf(value);
    const StorageId storage = assignment_.AddStorage(kind, graph_.values[value].space, type.bytes(),
                                                     ByteWidth(type.dtype));
    plan_.placements[value] = {storage, {strides ? *std::move(strides) : DenseStrides(type.shape)}};
    return storage;
  }

  // Makes `storage` a graph input or output, which the caller aligns only to its element size.
  void MarkAsCallers(StorageId storage, StorageKind kind, ValueId value) {
    plan_.storages[storage].kind = kind;
    plan_.storages[storage].alignment = ByteWidth(TypeOf(value).dtype);
  }

  // Returns the placement of `value`. A constant gets its storage here, when it is first read
  // unpacked.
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

  absl::Status AddGroup(std::span<Node> nodes) {
    Node& node = nodes[0];
    if (schedule_.tile_concats.contains(node.outputs[0])) {
      graph_.nodes.Add(std::move(node));
      return absl::OkStatus();
    }
    if (plan_.placements[node.outputs[0]].storage) return AddCopy(std::move(node));
    if (views_ && node.op->view != nullptr && StaysInItsSpace(node)) return AddView(node);
    return concats_in_place_ && nodes.size() == 1 && IsWorthConcatInPlace(node)
               ? AddInPlaceConcat(node)
               : AddStep(nodes);
  }

  bool StaysInItsSpace(const Node& node) const {
    const auto is_there = [&](ValueId value) {
      return !value || graph_.values[value].space == graph_.values[node.inputs[0]].space;
    };
    return std::ranges::all_of(node.inputs, is_there) &&
           std::ranges::all_of(node.outputs, is_there);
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
      MEMFIT_ASSIGN_OR_RETURN(base, WithStrides(base, DenseStrides(TypeOf(base).shape)));
      layouts = view();
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      plan_.placements[node.outputs[i]] = {PlacementOf(base).storage, std::move((*layouts)[i])};
    }
    graph_.nodes.Add(std::move(node));
    return absl::OkStatus();
  }

  // Whether `node` is a Concat for which some input could be produced directly in its slice.
  bool IsWorthConcatInPlace(const Node& node) const {
    const auto is_movable = [&](ValueId part) {
      const StorageId id = plan_.placements[part].storage;
      return id && plan_.storages[id].kind == StorageKind::kArena &&
             plan_.storages[id].bytes == TypeOf(part).bytes();
    };
    return node.op == &ConcatOp() && node.inputs.size() <= kMaxInPlaceConcatInputs &&
           StaysInItsSpace(node) &&
           std::ranges::none_of(node.inputs,
                                [&](ValueId part) { return TypeOf(part).elements() == 0; }) &&
           std::ranges::any_of(node.inputs, is_movable);
  }

  // Gives the Concat's result a storage, and places each input in its slice of that storage.
  void LayOutConcat(const Node& concat, const AxisOrder& order) {
    const ValueId result = concat.outputs[0];
    Store(result, StorageKind::kArena, DenseStrides(TypeOf(result).shape, order));
    const int64_t axis = concat.attributes.Int("axis");
    Placement slice = plan_.placements[result];
    for (const ValueId part : concat.inputs) {
      plan_.placements[part] = slice;
      slice.layout.offset += TypeOf(part).shape[axis] * slice.layout.strides[axis];
    }
  }

  absl::Status AddInPlaceConcat(Node& concat) {
    const ValueId largest = std::ranges::max(concat.inputs, {}, [&](ValueId part) {
      return folding_.IsConstant(part) ? 0 : TypeOf(part).elements();
    });
    const AxisOrder order = OrderOf(TypeOf(largest).shape, PlacementOf(largest).layout.strides);
    std::vector<Node> copies;
    for (ValueId& part : concat.inputs)
      part = copies.emplace_back(CopyNode(part, "/part")).outputs[0];
    LayOutConcat(concat, order);
    for (Node& copy : copies) MEMFIT_RETURN_IF_ERROR(AddCopy(std::move(copy)));
    graph_.nodes.Add(std::move(concat));
    return absl::OkStatus();
  }

  absl::Status AddStep(std::span<Node> nodes) {
    std::vector<const Node*> pointers;
    for (const Node& node : nodes) pointers.push_back(&node);
    Values inputs;
    Call call = folding_.Describe(graph_, pointers, inputs);
    TakeStrides(plan_, inputs, call);
    const absl::StatusOr<SelectedKernelPtr> kernel = kernel_cache_.Choose(call);
    if (absl::IsUnimplemented(kernel.status()) && nodes.size() > 1) return AddEach(nodes);
    if (!kernel.ok()) return At(kernel.status(), Describe(graph_, nodes[0]));
    MEMFIT_RETURN_IF_ERROR(SupplyInputs(**kernel, inputs));
    for (size_t n = 0; n < nodes.size(); ++n) {
      for (size_t i = 0; i < nodes[n].inputs.size(); ++i) {
        const Argument& argument = call.stages[n].arguments[i];
        if (argument.from == Argument::From::kInput) nodes[n].inputs[i] = inputs[argument.index];
      }
    }
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const StorageId id =
          Store(nodes.back().outputs[i], StorageKind::kArena, (*kernel)->call.outputs[i].strides);
      if (const int64_t alignment = DeclaredAlignment(nodes[0], i);
          alignment > ByteWidth(call.outputs[i].type.dtype)) {
        plan_.storages[id].alignment = std::max(plan_.storages[id].alignment, alignment);
        assignment_.aligned.insert(id);
      }
    }
    AppendStep(nodes, std::move(inputs), *kernel);
    return absl::OkStatus();
  }

  absl::Status AddEach(std::span<Node> nodes) {
    for (Node& node : nodes) MEMFIT_RETURN_IF_ERROR(AddStep({&node, 1}));
    return absl::OkStatus();
  }

  // Replaces each input that the kernel wants packed, or with other strides, by such a copy.
  absl::Status SupplyInputs(const SelectedKernel& kernel, Values& inputs) {
    const std::optional<PackedInput>& packed = kernel.choice.packed;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i]) continue;
      const Operand& wanted = *kernel.call.inputs[i];
      if (packed && packed->input == i) {
        inputs[i] = Packed(inputs[i], *packed);
      } else if (!SameStrides(wanted.shape(), wanted.strides,
                              PlacementOf(inputs[i]).layout.strides)) {
        MEMFIT_ASSIGN_OR_RETURN(inputs[i], WithStrides(inputs[i], wanted.strides));
      }
    }
    return absl::OkStatus();
  }

  void AppendStep(std::span<Node> nodes, Values inputs, SelectedKernelPtr kernel) {
    Step step{.inputs = std::move(inputs), .outputs = nodes.back().outputs, .stream = stream_};
    for (Node& node : nodes) step.nodes.push_back(graph_.nodes.Add(std::move(node)));
    assignment_.step_info.Add({.group = group_});
    assignment_.SetKernel(plan_.steps.Add(std::move(step)), std::move(kernel));
  }

  // Adds the step for a copy node whose result is already placed.
  absl::Status AddCopy(Node node) {
    const Node* const pointer = &node;
    Call call = CallFor(graph_, {&pointer, 1});
    call.inputs[0]->strides = PlacementOf(node.inputs[0]).layout.strides;
    call.outputs[0].strides = plan_.placements[node.outputs[0]].layout.strides;
    call.outputs[0].fixed_strides = true;
    MEMFIT_ASSIGN_OR_RETURN(SelectedKernelPtr kernel, kernel_cache_.Choose(call));
    AppendStep({&node, 1}, node.inputs, std::move(kernel));
    return absl::OkStatus();
  }

  absl::StatusOr<ValueId> Copy(ValueId value, const Strides& strides) {
    Node node = CopyNode(value, "/copy");
    const ValueId copy = node.outputs[0];
    Store(copy, StorageKind::kArena, strides);
    MEMFIT_RETURN_IF_ERROR(AddCopy(std::move(node)));
    return copy;
  }

  // Returns a copy of `value` with `strides`. All readers that want those strides share it.
  absl::StatusOr<ValueId> WithStrides(ValueId value, const Strides& strides) {
    ValueId& copy = layout_copies_[{value, strides}];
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

  // Hands the storage of a graph output to the caller. The value is copied first unless it fills an
  // arena storage in row-major order and needs no extra alignment.
  absl::Status PlaceOutput(Output& output) {
    const TensorType type = TypeOf(output.value);
    const auto& [storage, layout] = PlacementOf(output.value);
    const Storage& home = plan_.storages[storage];
    if (home.kind != StorageKind::kArena || assignment_.aligned.contains(storage) ||
        home.bytes != type.bytes() || layout.offset != 0 ||
        !IsRowMajor(type.shape, layout.strides)) {
      MEMFIT_ASSIGN_OR_RETURN(output.value, Copy(output.value, DenseStrides(type.shape)));
    }
    MarkAsCallers(plan_.placements[output.value].storage, StorageKind::kOutput, output.value);
    return absl::OkStatus();
  }

  const Schedule& schedule_;
  const Folding& folding_;
  KernelCache& kernel_cache_;
  const bool views_;
  // On several streams, the writers of one Concat's storage would have to wait for each other.
  const bool concats_in_place_ = views_ && schedule_.HasOneStream();
  BufferAssignment assignment_;
  Plan& plan_ = assignment_.plan;
  Graph& graph_ = plan_.graph;
  int group_ = 0;       // The index of the group being lowered.
  int32_t stream_ = 0;  // That group's stream, which the copies inserted for it use too.
  std::map<std::pair<ValueId, Strides>, ValueId> layout_copies_;
  std::map<std::pair<ValueId, std::string>, ValueId> packed_;
};

}  // namespace

absl::StatusOr<BufferAssignment> LowerToSteps(const Schedule& schedule, const Folding& folding,
                                              KernelCache& kernel_cache, bool views) {
  return StepBuilder(schedule, folding, kernel_cache, views).Run();
}

}  // namespace memfit
