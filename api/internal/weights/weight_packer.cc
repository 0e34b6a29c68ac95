#include "memfit/api/internal/weights/weight_packer.h"

#include "memfit/base/internal/huge_pages.h"
#include "memfit/base/internal/pages.h"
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

// Returns the matrix of which `value` is the transpose, or a null id if there is none.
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

WeightPacker::WeightPacker(const Plan& plan, const Target& target)
    : plan_(plan),
      packers_(Packers(plan)),
      producers_(Producers(plan.graph)),
      evaluator_(plan.graph, target.evaluator()) {}

absl::Status WeightPacker::Pack(ValueId value, std::byte* destination) {
  const KernelRecipe& packer = *packers_[plan_.placements[value].storage];
  // In the graph, a packed value is a copy of the plain value, so only that one has to be computed.
  const ValueId plain = plan_.graph.nodes[producers_[value]].inputs[0];
  const ValueId transpose = StoredTranspose(packer, plain);
  MEMFIT_ASSIGN_OR_RETURN(const Literal literal, Borrow(transpose ? transpose : plain));
  if (!transpose) return packer.pack(literal, destination);
  packer.pack_from_file(literal.data(), /*transposed=*/true, destination);
  return absl::OkStatus();
}

absl::StatusOr<Literal> WeightPacker::Borrow(ValueId value) {
  const ConstantPtr& constant = plan_.graph.values[value].constant;
  if (!constant || !std::holds_alternative<FileRange>(constant->elements) ||
      constant->type.dtype == DType::kBool || IsSubByte(constant->type.dtype))
    return Plain(value);
  // Weights are packed largest first, so the buffer shrinks as the model grows, and adds little to
  // the peak.
  const int64_t bytes = constant->type.bytes();
  if (bytes > buffer_bytes_ || 2 * bytes + kHugePageBytes <= buffer_bytes_) {
    buffer_.reset();
    buffer_bytes_ = 0;
    MEMFIT_ASSIGN_OR_RETURN(std::byte* const start,
                            At(MapPages(bytes, kHugePageBytes, kNoFile), "the weights"));
    AdviseHugePages(start, bytes);
    buffer_.reset(start, [bytes](std::byte* data) { UnmapPages(data, bytes); });
    buffer_bytes_ = bytes;
  }
  MEMFIT_RETURN_IF_ERROR(
      ReadBytes(*constant, 0, std::span(reinterpret_cast<char*>(buffer_.get()), bytes)));
  return Literal(constant->type, buffer_);
}

ValueId WeightPacker::StoredTranspose(const KernelRecipe& packer, ValueId plain) const {
  return packer.pack_from_file ? Untransposed(plan_.graph, plain, producers_[plain]) : ValueId();
}

}  // namespace memfit
