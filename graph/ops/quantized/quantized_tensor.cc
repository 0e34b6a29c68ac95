#include "memfit/graph/ops/quantized/quantized_tensor.h"

#include <algorithm>
#include <array>
#include <utility>

#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/quantized/parameters.h"

namespace memfit {
namespace {

// How many nodes lie between narrow weights and their reader, at most.
constexpr int kMaxDepth = 8;

// The scale and the zero point, less those that are omitted or scalars, which no movement changes.
std::vector<ValueId*> VaryingParameters(const Builder& builder, QuantizedTensor& tensor) {
  std::vector<ValueId*> varying;
  for (ValueId* parameter : {&tensor.scale, &tensor.zero_point}) {
    if (builder.type(*parameter).rank() > 0) varying.push_back(parameter);
  }
  return varying;
}

// The shape of `parameter`, with leading axes of extent 1 up to `rank`.
Shape PaddedShape(const Builder& builder, ValueId parameter, int rank) {
  const Shape shape = builder.type(parameter).shape;
  return ConcatShapes({Shape(rank - shape.size(), 1), shape});
}

// The axis of `to` that a reshape makes of `axis` of `from`, if it neither splits nor merges it.
std::optional<int> AxisAfterReshape(const Shape& from, int axis, const Shape& to) {
  const int64_t outer = ElementCount(Part(from, 0, axis));
  for (int other = 0; other < to.size(); ++other) {
    if (to[other] == from[axis] && ElementCount(Part(to, 0, other)) == outer) return other;
  }
  return std::nullopt;
}

// Reshapes the parameters, if the reshape keeps every axis that they vary along.
bool ReshapeByAxes(Builder& builder, QuantizedTensor& tensor, const Shape& from, const Shape& to) {
  QuantizedTensor result = tensor;
  for (ValueId* parameter : VaryingParameters(builder, result)) {
    const Shape shape = PaddedShape(builder, *parameter, from.size());
    Shape reshaped(to.size(), 1);
    for (int axis = 0; axis < from.size(); ++axis) {
      const bool has_blocks = tensor.blocked() && axis == tensor.axis;
      if (shape[axis] == 1 && !has_blocks) continue;
      const std::optional<int> kept = AxisAfterReshape(from, axis, to);
      if (!kept) return false;
      reshaped[*kept] = shape[axis];
      if (has_blocks) result.axis = *kept;
    }
    *parameter = builder.Reshape(*parameter, reshaped);
  }
  tensor = result;
  return true;
}

// Reshapes the parameters, if each belongs to one run of consecutive elements, and such runs divide
// the last axis of `to`. They become its blocks.
bool ReshapeByRuns(Builder& builder, QuantizedTensor& tensor, const Shape& from, const Shape& to) {
  if (!tensor.zero_point || to.empty()) return false;
  const int rank = from.size();
  const Shape shape = PaddedShape(builder, tensor.scale, rank);
  const int64_t run = ElementCount(from) / ElementCount(shape);
  const int first = std::ranges::mismatch(shape, from).in1 - shape.begin();
  const bool runs = tensor.blocked() ? tensor.axis == rank - 1 && run == tensor.block_size &&
                                           from.back() % run == 0
                                     : ElementCount(Part(shape, first, rank)) == 1;
  const bool paired = builder.type(tensor.zero_point).rank() == 0 ||
                      PaddedShape(builder, tensor.zero_point, rank) == shape;
  if (!runs || !paired || to.back() % run != 0 || builder.type(tensor.scale).rank() == 0)
    return false;
  Shape blocks = to;
  blocks.back() /= run;
  for (ValueId* parameter : VaryingParameters(builder, tensor))
    *parameter = builder.Reshape(*parameter, blocks);
  tensor.axis = to.size() - 1;
  tensor.block_size = run;
  return true;
}

// A Gather that reads the stored table itself where it can, rather than a reshaped or unpacked
// copy.
ValueId GatherStored(Builder& builder, ValueId table, ValueId indices, int axis) {
  const TensorType type = builder.type(table);
  if (IsSubByte(type.dtype) && axis < type.rank() - 1) {
    const std::optional<Node> unpack = builder.Producer(table, "UnpackBits");
    if (unpack || (builder.IsKnown(table) && type.shape.back() * BitWidth(type.dtype) % 8 == 0)) {
      const ValueId bytes = unpack ? unpack->inputs[0] : builder.Emit("PackBits", {table});
      return builder.Emit("UnpackBits", {GatherStored(builder, bytes, indices, axis)},
                          {{"to", static_cast<int64_t>(type.dtype)}});
    }
  }
  const std::optional<Node> reshape = builder.Producer(table, "Reshape");
  const Shape stored = reshape ? builder.type(reshape->inputs[0]).shape : Shape();
  if (axis != 0 || stored.empty() || stored[0] != type.shape[0])
    return builder.Emit("Gather", {table, indices}, {{"axis", axis}});
  return builder.Reshape(
      builder.Emit("Gather", {reshape->inputs[0], indices}),
      ConcatShapes({builder.type(indices).shape, Part(type.shape, 1, type.rank())}));
}

// Reads Cast(elements) - Cast(zero_point), which is how exporters write a dequantisation out.
std::optional<QuantizedTensor> LessZeroPoint(Builder& builder, const Node& sub) {
  const std::optional<Node> cast = builder.Producer(sub.inputs[0], "Cast");
  if (!cast || builder.type(sub.inputs[0]) != builder.type(sub.outputs[0])) return std::nullopt;
  const DType dtype = builder.type(cast->inputs[0]).dtype;
  const std::optional<Node> zero = builder.Producer(sub.inputs[1], "Cast");
  if (!IsOneOf(dtype, kBytes | kNibbles) || !zero || builder.type(zero->inputs[0]).dtype != dtype)
    return std::nullopt;
  return QuantizedTensor{cast->inputs[0], builder.Scalar(DType::kFloat32, 1), zero->inputs[0]};
}

std::optional<QuantizedTensor> ReadWeights(Builder& builder, ValueId value, int depth) {
  if (std::optional<QuantizedTensor> tensor = BeforeDequantizing(builder, value)) return tensor;
  const std::optional<Node> node = depth < kMaxDepth ? builder.Producer(value) : std::nullopt;
  if (!node) return std::nullopt;
  if (node->op->name == "Cast") {
    const DType from = builder.type(node->inputs[0]).dtype;
    if (!IsOneOf(from, kHalves | kFloat8s | kBytes | kNibbles)) return std::nullopt;
    return QuantizedTensor{node->inputs[0]};
  }
  if (node->op->view != nullptr) {
    const std::optional<QuantizedTensor> tensor = ReadWeights(builder, node->inputs[0], depth + 1);
    return tensor && node->op != &CopyOp() ? Viewed(builder, *tensor, *node) : tensor;
  }
  if (node->op->name == "Sub") return LessZeroPoint(builder, *node);
  if (node->op->name != "Mul") return std::nullopt;
  const int side = builder.type(node->inputs[0]) == builder.type(value) ? 0 : 1;
  if (builder.type(node->inputs[side]) != builder.type(value)) return std::nullopt;
  std::optional<QuantizedTensor> tensor = ReadWeights(builder, node->inputs[side], depth + 1);
  const ValueId factor = node->inputs[1 - side];
  if (!tensor || (builder.type(tensor->scale).rank() > 0 && builder.type(factor).rank() > 0))
    return std::nullopt;
  tensor->scale = tensor->scale ? builder.Emit("Mul", {tensor->scale, factor}) : factor;
  return tensor;
}

}  // namespace

ValueId Dequantized(Builder& builder, QuantizedTensor tensor, DType dtype) {
  if (tensor.scale) tensor.scale = builder.Cast(tensor.scale, dtype);
  if (!tensor.zero_point) {
    const ValueId wide = builder.Cast(tensor.elements, dtype);
    return tensor.scale ? builder.Emit("Mul", {wide, tensor.scale}) : wide;
  }
  if (!builder.status().ok()) return {};
  const Values inputs = {tensor.elements, tensor.scale, tensor.zero_point};
  const TensorType type = builder.type(tensor.elements);
  // The parameters of a single block broadcast.
  if (!tensor.blocked() || (builder.type(tensor.scale).shape[tensor.axis] == 1 &&
                            builder.type(tensor.zero_point).dtype == type.dtype)) {
    return builder.Emit("Dequantize", inputs);
  }
  return builder.Emit("DequantizeBlocks", inputs,
                      {{"axis", tensor.axis}, {"block_size", tensor.block_size}});
}

std::optional<QuantizedTensor> BeforeDequantizing(const Builder& builder, ValueId value) {
  const std::optional<Node> node = builder.Producer(value);
  if (!node || !node->op->dequantizes ||
      builder.type(node->inputs[0]).shape != builder.type(value).shape) {
    return std::nullopt;
  }
  QuantizedTensor tensor = {node->inputs[0], node->inputs[1], node->inputs[2]};
  if (node->attributes.Has("block_size")) {
    tensor.axis = node->attributes.Int("axis");
    tensor.block_size = node->attributes.Int("block_size");
  }
  return tensor;
}

std::optional<QuantizedTensor> NarrowWeights(Builder& builder, ValueId value) {
  if (!builder.IsKnown(value) || builder.type(value).dtype != DType::kFloat32) return std::nullopt;
  const std::optional<QuantizedTensor> weights = ReadWeights(builder, value, 0);
  return builder.status().ok() ? weights : std::nullopt;
}

ValueId BeforeWidening(Builder& builder, ValueId value) {
  const std::optional<QuantizedTensor> narrow = NarrowWeights(builder, value);
  const bool half = narrow && !narrow->scale && IsHalf(builder.type(narrow->elements).dtype);
  return half ? narrow->elements : value;
}

QuantizedTensor Transposed(Builder& builder, QuantizedTensor tensor, const Ints& permutation) {
  for (ValueId* parameter : VaryingParameters(builder, tensor)) {
    if (!builder.status().ok()) break;
    *parameter = builder.Transpose(
        builder.Reshape(*parameter, PaddedShape(builder, *parameter, permutation.size())),
        permutation);
  }
  tensor.elements = builder.Transpose(tensor.elements, permutation);
  tensor.axis = std::ranges::find(permutation, tensor.axis) - permutation.begin();
  return tensor;
}

std::optional<QuantizedTensor> Viewed(Builder& builder, const QuantizedTensor& tensor,
                                      const Node& view) {
  constexpr std::array<std::string_view, 4> kReshapes = {"Reshape", "Flatten", "Squeeze",
                                                         "Unsqueeze"};
  if (!builder.status().ok()) return std::nullopt;
  if (view.op->name == "Transpose")
    return Transposed(builder, tensor, view.attributes.List("perm"));
  if (view.op == &SliceOp()) return Sliced(builder, tensor, view.attributes);
  if (std::ranges::count(kReshapes, view.op->name) == 0) return std::nullopt;
  return Reshaped(builder, tensor, ReshapedTo(builder, view));
}

std::optional<QuantizedTensor> Reshaped(Builder& builder, QuantizedTensor tensor,
                                        const Shape& shape) {
  const Shape from = builder.type(tensor.elements).shape;
  if (!builder.status().ok() || ElementCount(from) == 0 ||
      !(ReshapeByAxes(builder, tensor, from, shape) ||
        ReshapeByRuns(builder, tensor, from, shape))) {
    return std::nullopt;
  }
  tensor.elements = builder.Reshape(tensor.elements, shape);
  return tensor;
}

std::optional<QuantizedTensor> Sliced(Builder& builder, QuantizedTensor tensor,
                                      const Attributes& slice) {
  const int rank = builder.type(tensor.elements).rank();
  tensor.elements = builder.Emit("Slice", {tensor.elements}, slice);
  const Shape shape = builder.type(tensor.elements).shape;
  for (ValueId* parameter : VaryingParameters(builder, tensor)) {
    for (size_t i = 0; i < slice.List("axes").size(); ++i) {
      if (!builder.status().ok()) return std::nullopt;
      const int64_t axis = slice.List("axes")[i], step = slice.List("steps")[i];
      const int64_t own_axis = axis - rank + builder.type(*parameter).rank();
      int64_t start = slice.List("starts")[i], end = slice.List("ends")[i];
      if (tensor.blocked() && axis == tensor.axis) {
        if (step != 1 || start % tensor.block_size != 0) return std::nullopt;
        start /= tensor.block_size;
        end = start + CeilDiv(shape[axis], tensor.block_size);
      } else if (!tensor.blocked() &&
                 (own_axis < 0 || builder.type(*parameter).shape[own_axis] == 1)) {
        continue;
      }
      Attributes part = SliceAlong(own_axis, start, end);
      part.Set("steps", Ints{step});
      *parameter = builder.Emit("Slice", {*parameter}, std::move(part));
    }
  }
  return tensor;
}

QuantizedTensor Gathered(Builder& builder, QuantizedTensor tensor, ValueId indices, int axis) {
  const Shape shape = builder.type(tensor.elements).shape;
  const int rank = shape.size(), added = builder.type(indices).rank();
  const bool across_blocks = tensor.blocked() && axis == tensor.axis;
  ValueId positions = indices;
  if (across_blocks) {  // Each gathered position gets the parameters of its block.
    const auto number = [&](int64_t n) { return builder.Scalar(DType::kInt64, n); };
    const ValueId from_start = builder.Emit(
        "Mod", {builder.Cast(indices, DType::kInt64), number(std::max<int64_t>(shape[axis], 1))});
    positions = builder.Emit("Div", {from_start, number(tensor.block_size)});
  }
  if (tensor.scale) tensor.scale = BeforeWidening(builder, tensor.scale);
  for (ValueId* parameter : VaryingParameters(builder, tensor)) {
    if (!builder.status().ok()) break;
    const Shape own = PaddedShape(builder, *parameter, rank);
    if (own[axis] == 1 && !tensor.blocked()) {
      *parameter = builder.Reshape(*parameter, ConcatShapes({Part(own, 0, axis), Shape(added, 1),
                                                             Part(own, axis + 1, rank)}));
    } else if (const ValueId table = builder.Reshape(*parameter, own)) {
      *parameter = GatherStored(builder, table, positions, axis);
    }
  }
  if (!builder.status().ok()) return tensor;
  tensor.elements = GatherStored(builder, tensor.elements, indices, axis);
  if (across_blocks) tensor.block_size = 0;
  if (tensor.axis > axis) tensor.axis += added - 1;
  return tensor;
}

ValueId RepeatedOverBlocks(Builder& builder, ValueId parameter, int axis, int64_t block_size,
                           int64_t extent) {
  const ValueId blocks = builder.Emit(
      "Div", {Iota(builder, DType::kInt64, 0, extent), builder.Scalar(DType::kInt64, block_size)});
  return builder.Emit("Gather", {parameter, blocks}, {{"axis", axis}});
}

Attributes SliceAlong(int axis, int64_t begin, int64_t end) {
  return {{"starts", Ints{begin}}, {"ends", Ints{end}}, {"axes", Ints{axis}}, {"steps", Ints{1}}};
}

}  // namespace memfit
