#include "memfit/graph/rewrites/split_products.h"

#include <algorithm>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

constexpr int64_t kPieceElements = (256 << 10) / sizeof(float);
// Pieces grow beyond kPieceElements rather than be more than this many.
constexpr int64_t kMaxPieces = 4096;
// Kernels work on whole vectors of columns or channels.
constexpr int64_t kVectorLanes = 16;

// Whether `elements` are of 4 or 2 bits, and Widened has not yet packed them.
bool NeedsPacking(const Builder& builder, ValueId elements) {
  const TensorType type = builder.type(elements);
  if (!IsSubByte(type.dtype) || type.elements() % (8 / BitWidth(type.dtype)) != 0) return false;
  const std::optional<Node> reshape = builder.Producer(elements, "Reshape");
  const auto unpack = reshape ? builder.Producer(reshape->inputs[0], "UnpackBits") : std::nullopt;
  return !unpack || !builder.Producer(unpack->inputs[0], "PackBits");
}

// Dequantises `weights`. Elements of 4 or 2 bits stay packed until the run needs them.
ValueId Widened(Builder& builder, QuantizedTensor weights) {
  if (NeedsPacking(builder, weights.elements)) {
    const TensorType type = builder.type(weights.elements);
    const ValueId bytes =
        builder.Emit("PackBits", {builder.Reshape(weights.elements, {type.elements()})});
    weights.elements = builder.Reshape(
        builder.Emit("UnpackBits", {bytes}, {{"to", static_cast<int64_t>(type.dtype)}}),
        type.shape);
  }
  return Dequantized(builder, weights);
}

// The extent of a piece along `axis`: a multiple of `unit` that cuts no block.
int64_t PieceSize(const TensorType& type, const QuantizedTensor& weights, int axis, int64_t unit) {
  const int64_t extent = type.shape[axis];
  if (type.elements() <= kPieceElements) return extent;
  int64_t size = kPieceElements / (type.elements() / extent);
  if (size > kVectorLanes) size -= size % kVectorLanes;
  if (weights.blocked() && weights.axis == axis)
    unit = Times(unit / std::gcd(unit, weights.block_size), weights.block_size);
  return std::max(size - size % unit, AlignUp(CeilDiv(extent, kMaxPieces), unit));
}

// Cuts `weights` along `axis`, at multiples of `unit`. `emit` makes the piece of the result for a
// range of that axis from its widened weights, and the pieces are concatenated on `output_axis`.
ValueId InPieces(Builder& builder, const QuantizedTensor& weights, int axis, int64_t unit,
                 int output_axis, absl::FunctionRef<ValueId(ValueId, Span)> emit) {
  const TensorType type = builder.type(weights.elements);
  const int64_t extent = type.shape[axis], size = PieceSize(type, weights, axis, unit);
  if (size >= extent) {
    const bool packs = type.elements() > 0 && NeedsPacking(builder, weights.elements);
    return packs ? emit(Widened(builder, weights), {0, extent}) : ValueId();
  }
  Values pieces;
  for (int64_t begin = 0; begin < extent; begin += size) {
    const Span span = {begin, std::min(begin + size, extent)};
    const auto slice = Sliced(builder, weights, SliceAlong(axis, span.begin, span.end));
    if (!slice) return {};
    pieces.push_back(emit(Widened(builder, *slice), span));
  }
  return builder.Emit("Concat", std::move(pieces), {{"axis", output_axis}});
}

}  // namespace

ValueId SplitMatMul(Builder& builder, const Node& node, int side, const QuantizedTensor& weights) {
  const int rank = builder.type(weights.elements).rank();
  if (rank < 2) return {};
  const bool last = side == 1 || builder.type(node.inputs[1]).rank() == 1;
  return InPieces(builder, weights, rank - 2 + side, 1, last ? -1 : -2, [&](ValueId wide, Span) {
    Values inputs = node.inputs;
    inputs[side] = wide;
    return builder.Emit("MatMul", std::move(inputs));
  });
}

ValueId SplitConvolution(Builder& builder, const Node& node, const QuantizedTensor& weights) {
  const bool transposed = node.op->name == "ConvTranspose";
  const Shape w = builder.type(weights.elements).shape;
  const int64_t groups = node.attributes.Int("group"), per_group = w[0] / groups;
  const int64_t unit = groups > 1 ? per_group : 1;
  const int axis = transposed && groups == 1 ? 1 : 0;
  return InPieces(builder, weights, axis, unit, 1, [&](ValueId wide, Span span) {
    Values inputs = {node.inputs[0], wide, node.inputs[2]};
    Attributes attributes = node.attributes;
    Span outputs = span;
    if (groups > 1) {
      // The channels of the same groups on the side that the weights' second axis counts.
      const Span across = {span.begin / unit * w[1], span.end / unit * w[1]};
      const Span channels = transposed ? span : across;
      if (transposed) outputs = across;
      inputs[0] = builder.Emit("Slice", {inputs[0]}, SliceAlong(1, channels.begin, channels.end));
      attributes.Set("group", span.count() / unit);
    }
    if (inputs[2])
      inputs[2] = builder.Emit("Slice", {inputs[2]}, SliceAlong(0, outputs.begin, outputs.end));
    return builder.Emit(node.op->name, std::move(inputs), std::move(attributes));
  });
}

}  // namespace memfit
