#include "memfit/runtime/internal/operands.h"

#include <algorithm>
#include <string>
#include <tuple>

#include "memfit/base/status.h"

namespace memfit {
namespace {

std::string NameOfOperand(const Graph& graph, size_t operand) {
  if (operand < graph.inputs.size()) {
    return absl::StrCat("input '", graph.values[graph.inputs[operand]].name, "'");
  }
  operand -= graph.inputs.size();
  if (operand >= graph.outputs.size()) return "the arena";
  return absl::StrCat("output '", graph.outputs[operand].name, "'");
}

// Pinned memory is the host's memory too.
Place AddressSpaceOf(Place place) { return place.on_host() ? Place{} : place; }

// Elements of 4 or 2 bits take a byte each, so a tensor of bytes can receive them.
TensorType AsBytes(TensorType type) {
  if (IsSubByte(type.dtype))
    type.dtype = IsSigned(type.dtype) && !IsFloat(type.dtype) ? DType::kInt8 : DType::kUint8;
  return type;
}

absl::Status CheckTensor(const Program& program, ValueId value, const Tensor& tensor,
                         bool written) {
  const Value& expected = program.plan->graph.values[value];
  if (!tensor) return Invalid("no tensor was given");
  if (tensor.type() != expected.type && !(written && tensor.type() == AsBytes(expected.type))) {
    return Invalid("expected ", ToString(expected.type), ", but got ", ToString(tensor.type()));
  }
  const StorageId storage = program.plan->placements[value].storage;
  const Place place =
      program.memories[storage ? program.plan->storages[storage].space : expected.space].place;
  if (AddressSpaceOf(tensor.place()) != AddressSpaceOf(place)) {
    return Invalid("expected a tensor on ", ToString(place), ", but got one on ",
                   ToString(tensor.place()));
  }
  if (written && tensor.block().read_only()) return Invalid("the tensor is read-only");
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckOperands(const Program& program, std::span<const Tensor> inputs,
                           std::span<const Tensor> outputs) {
  const Graph& graph = program.plan->graph;
  if (inputs.size() != graph.inputs.size()) {
    return Invalid("expected ", graph.inputs.size(), " inputs, but got ", inputs.size());
  }
  if (outputs.size() != graph.outputs.size()) {
    return Invalid("expected ", graph.outputs.size(), " outputs, but got ", outputs.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const absl::Status status = CheckTensor(program, graph.inputs[i], inputs[i], false);
    if (!status.ok()) return At(status, NameOfOperand(graph, i));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!outputs[i]) continue;
    const absl::Status status = CheckTensor(program, graph.outputs[i].value, outputs[i], true);
    if (!status.ok()) return At(status, NameOfOperand(graph, inputs.size() + i));
  }
  return absl::OkStatus();
}

absl::Status OverlapCheck::operator()(const Program& program, std::span<const Tensor> inputs,
                                      std::span<const Tensor> outputs,
                                      const IdVector<SpaceId, std::span<std::byte>>& planes) {
  extents_.clear();
  extents_.reserve(inputs.size() + outputs.size() + planes.size());
  size_t operand = 0;
  const auto add = [&](Place place, std::span<const std::byte> bytes) {
    const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
    if (!bytes.empty()) {
      extents_.push_back({AddressSpaceOf(place), begin, begin + bytes.size(), operand});
    }
    ++operand;
  };
  for (const Tensor& tensor : inputs) add(tensor.place(), tensor.bytes());
  for (const Tensor& tensor : outputs) add(tensor.place(), tensor.bytes());
  for (const SpaceId space : planes.ids()) add(program.memories[space].place, planes[space]);
  std::ranges::sort(extents_, {}, [](const Extent& e) { return std::tie(e.place, e.begin); });

  // Sweep by address, comparing each extent only with the earlier one that ends last. That is
  // enough because only inputs may overlap: if the extent illegally overlaps another earlier one,
  // then either it illegally overlaps this one too, or those two have already been refused.
  const Extent* furthest = nullptr;
  for (const Extent& extent : extents_) {
    if (furthest != nullptr && furthest->place != extent.place) furthest = nullptr;
    if (furthest != nullptr && extent.begin < furthest->end) {
      const auto [first, second] = std::minmax(furthest->operand, extent.operand);
      if (second >= inputs.size()) {
        const Graph& graph = program.plan->graph;
        return Invalid(NameOfOperand(graph, second), " overlaps ", NameOfOperand(graph, first));
      }
    }
    if (furthest == nullptr || extent.end > furthest->end) furthest = &extent;
  }
  return absl::OkStatus();
}

}  // namespace memfit
