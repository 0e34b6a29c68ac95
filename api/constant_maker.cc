#include "memfit/api/constant_maker.h"

#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

// For each constant storage, a recipe that can pack it.
IdVector<StorageId, const KernelRecipe*> Packers(const Plan& plan) {
  IdVector<StorageId, const KernelRecipe*> packers(plan.storages.size());
  for (const Step& step : plan.steps) {
    for (const ValueId input : step.inputs) {
      if (input) packers[plan.placements[input].storage] = step.recipe.get();
    }
  }
  return packers;
}

// The value that `value` is the transpose of, if it is a matrix and there is one.
ValueId Untransposed(const Graph& graph, ValueId value, NodeId producer) {
  const TensorType& type = graph.values[value].type;
  if (!producer || type.rank() != 2) return {};
  const Node& node = graph.nodes[producer];
  if (node.op->view == nullptr || node.outputs.size() != 1) return {};
  const Shape& shape = graph.values[node.inputs[0]].type.shape;
  const std::optional<Layouts> viewed =
      node.op->view({node.attributes, shape, {DenseStrides(shape)}, {&type, 1}});
  const bool flips = viewed && viewed->front().offset == 0 &&
                     SameStrides(type.shape, viewed->front().strides, {1, type.shape[0]});
  return flips ? node.inputs[0] : ValueId();
}

}  // namespace

ConstantMaker::ConstantMaker(const Plan& plan, const Target& target)
    : plan_(plan),
      packers_(Packers(plan)),
      producers_(Producers(plan.graph)),
      evaluator_(plan.graph, target.evaluator()) {}

absl::Status ConstantMaker::Pack(ValueId value, std::byte* room) {
  const KernelRecipe& packer = *packers_[plan_.placements[value].storage];
  // A packed value is a copy of the plain one, which is all that may need computing.
  const ValueId plain = plan_.graph.nodes[producers_[value]].inputs[0];
  if (PackFromFile(packer, plain, room)) return absl::OkStatus();
  MEMFIT_ASSIGN_OR_RETURN(const Literal literal, Plain(plain));
  return packer.pack(literal, room);
}

bool ConstantMaker::PackFromFile(const KernelRecipe& packer, ValueId plain, std::byte* room) const {
  const ValueId flipped = Untransposed(plan_.graph, plain, producers_[plain]);
  const ConstantPtr& constant = plan_.graph.values[flipped ? flipped : plain].constant;
  const auto* cord = constant ? std::get_if<absl::Cord>(&constant->elements) : nullptr;
  const std::optional<std::string_view> bytes = cord != nullptr ? cord->TryFlat() : std::nullopt;
  if (!bytes || !packer.pack_from_file) return false;
  packer.pack_from_file(reinterpret_cast<const std::byte*>(bytes->data()), bool{flipped}, room);
  DropPages(*cord);
  return true;
}

}  // namespace memfit
