#include "memfit/graph/specialize/builder.h"

#include <algorithm>
#include <utility>

#include "absl/log/check.h"
#include "memfit/base/status.h"
#include "memfit/graph/specialize/node_binder.h"
#include "memfit/graph/specialize/value_reader.h"

namespace memfit {

Values Builder::EmitMany(std::string_view op, Values inputs, Attributes attributes, int outputs) {
  if (!status().ok()) return Values(outputs);
  const Node node{partial_.current.name, FindOp(op), std::move(attributes), {}, Values(outputs)};
  CHECK(node.op != nullptr) << op;
  absl::StatusOr<Values> values = binder_.AddOrReuse(node, std::move(inputs));
  partial_.current.status.Update(values.status());
  return std::move(values).value_or(Values(outputs));
}

ValueId Builder::Emit(std::string_view op, Values inputs, Attributes attributes) {
  return EmitMany(op, std::move(inputs), std::move(attributes), 1)[0];
}

ValueId Builder::Reissue(Node node) {
  partial_.current.name = node.name;
  return Emit(node.op->name, std::move(node.inputs), std::move(node.attributes));
}

ValueId Builder::AddConstant(ConstantPtr constant) {
  TensorType type = constant->type;
  return binder_.AddConstant({absl::StrCat(partial_.current.base_name, "/Constant"),
                              {},
                              std::move(type),
                              std::move(constant)});
}

ValueId Builder::Scalar(DType dtype, double number) {
  if (IsHalf(dtype) && partial_.current.in_float32)
    return Narrow(Scalar(DType::kFloat32, number), dtype);
  return AddConstant(MakeFloats({dtype, {}}, {&number, 1}));
}

ValueId Builder::Reshape(ValueId value, Shape shape) {
  if (type(value).shape == shape) return value;
  return Emit("Reshape", {value}, {{"shape", std::move(shape)}, {"allowzero", 1}});
}

ValueId Builder::Transpose(ValueId value, Ints permutation) {
  if (std::ranges::is_sorted(permutation)) return value;
  return Emit("Transpose", {value}, {{"perm", std::move(permutation)}});
}

ValueId Builder::Cast(ValueId value, DType dtype) {
  if (type(value).dtype == dtype) return value;
  return Emit("Cast", {value}, {{"to", static_cast<int64_t>(dtype)}});
}

// This Cast is never shared with an equal one of the source graph, whose rounding must be kept.
ValueId Builder::Narrow(ValueId wide, DType half) {
  if (!status().ok()) return {};
  const Attributes to = {{"to", static_cast<int64_t>(half)}};
  const absl::StatusOr<Values> cast =
      binder_.Add({partial_.current.name, FindOp("Cast"), to, {wide}, Values(1)}, {});
  partial_.current.status.Update(cast.status());
  if (!cast.ok()) return {};
  if (partial_.current.in_float32 || half == DType::kBFloat16)
    partial_.info[cast->front()].unrounded = wide;
  return cast->front();
}

ValueId Builder::AddSequence(Values items) {
  partial_.current.status.Update(partial_.growth.Add(items.size() / 16));
  return partial_.AddValue({.name = partial_.current.base_name},
                           {.items = std::make_shared<const Values>(std::move(items))});
}

absl::StatusOr<Literal> Builder::Read(ValueId value) {
  MEMFIT_RETURN_IF_ERROR(status());
  return reader_.Read(value);
}

void Builder::SupplyShapeInputs(std::span<const ValueId> values) { reader_.Supply(values); }

ValueId Builder::AtMost(ValueId count, int64_t most) {
  if (count && !IsKnown(count)) partial_.info[count].most = most;
  return count;
}

ValueId Builder::Keep(ValueId value) { return reader_.Keep(value); }

void Builder::SupplyKept(std::span<const ValueId> values) { reader_.SupplyKept(values); }

std::optional<double> Builder::NumberIn(ValueId value) {
  if (!IsKnown(value) || partial_.graph.values[value].type.elements() != 1) return std::nullopt;
  const absl::StatusOr<Literal> literal = reader_.Read(value);
  // Running out of memory must be an error. As a mere mismatch it would change the plan.
  if (absl::IsResourceExhausted(literal.status())) partial_.current.status.Update(literal.status());
  return literal.ok() ? std::optional(literal->As<double>()[0]) : std::nullopt;
}

std::optional<Node> Builder::Producer(ValueId value) const {
  if (!value || !partial_.info[value].producer) return std::nullopt;
  return Producer(value, partial_.graph.nodes[partial_.info[value].producer].op->name);
}

std::optional<Node> Builder::Producer(ValueId value, std::string_view op) const {
  if (!value || !partial_.info[value].producer) return std::nullopt;
  const Node& node = partial_.graph.nodes[partial_.info[value].producer];
  // If a pinned node became part of a pattern, its replacement would not be pinned.
  return node.op->name == op && node.device == NodeDevice::kAny ? std::optional(node)
                                                                : std::nullopt;
}

std::optional<Node> Builder::SoleProducer(ValueId value, std::string_view op) const {
  return value && partial_.info[value].readers <= 1 ? Producer(value, op) : std::nullopt;
}

}  // namespace memfit
