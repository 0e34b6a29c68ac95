#include "memfit/graph/rewrites/split_products.h"

#include <algorithm>
#include <numeric>

#include "absl/functional/function_ref.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

constexpr int64_t kPieceElements = (1 << 20) / sizeof(float);
// Pieces grow beyond kPieceElements rather than be more than this many.
constexpr int64_t kMaxPieces = 4096;
// Kernels work on whole vectors of columns or channels.
constexpr int64_t kVectorLanes = 16;

// Cuts `weights` along `axis`, at multiples of `unit`. `emit` makes the piece of the result for a
// range of that axis from its widened weights, and the pieces are concatenated on `output_axis`.
ValueId InPieces(Builder& builder, const QuantizedTensor& weights, int axis, int64_t unit,
                 int output_axis, absl::FunctionRef<ValueId(ValueId, Span)> emit) {
  const TensorType type = builder.type(weights.elements);
  if (type.elements() <= kPieceElements) return {};
  const int64_t extent = type.shape[axis];
  int64_t size = kPieceElements / (type.elements() / extent);
  if (size > kVectorLanes) size -= size % kVectorLanes;
  if (weights.blocked() && weights.axis == axis)
    unit = Times(unit / std::gcd(unit, weights.block_size), weights.block_size);
  size = std::max(size - size % unit, AlignUp(CeilDiv(extent, kMaxPieces), unit));
  if (size >= extent) return {};
  Values pieces;
  for (int64_t begin = 0; begin < extent; begin += size) {
    const Span span = {begin, std::min(begin + size, extent)};
    const auto slice = Sliced(builder, weights, SliceAlong(axis, span.begin, span.end));
    if (!slice) return {};
    pieces.push_back(emit(Dequantized(builder, *slice), span));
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
