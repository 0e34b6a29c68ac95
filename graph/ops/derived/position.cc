// Ops that mark or move elements by their positions along an axis.
#include <algorithm>
#include <cmath>
#include <utility>

#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/derived/emit.h"
#include "memfit/graph/ops/derived/families.h"

namespace memfit {
namespace {

absl::StatusOr<Values> ExpandEyeLike(Builder& builder, const Node& node) {
  const TensorType like = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(like, 2, 2));
  const std::optional<DType> dtype =
      node.attributes.Has("dtype") ? DTypeFromNumber(node.attributes.Int("dtype")) : like.dtype;
  if (!dtype)
    return Invalid("the element type ", node.attributes.Int("dtype"), " is not supported");
  if (like.elements() == 0) return Values{Zeros(builder, *dtype, like.shape)};
  const int64_t rows = like.shape[0], columns = like.shape[1];
  const int64_t k = std::clamp(node.attributes.Int("k"), -rows, columns);
  const ValueId diagonal = builder.Emit(
      "Equal", {Positions(builder, rows, 1), Iota(builder, DType::kInt64, -k, columns - k)});
  return Values{builder.Cast(diagonal, *dtype)};
}

absl::StatusOr<int64_t> DepthOf(const Node& node) {
  const Constant& constant = *node.attributes.Get<ConstantPtr>("depth");
  if (constant.type.elements() != 1) return Invalid("'depth' must be one number");
  MEMFIT_ASSIGN_OR_RETURN(const Literal literal, Load(constant));
  const double depth = literal.As<double>()[0];
  if (!(depth >= 0 && depth <= kMaxTensorBytes)) return Invalid("'depth' is out of range: ", depth);
  return static_cast<int64_t>(depth);
}

// Returns OneHot's indices as int64, counted from the start. Those out of range stay so.
ValueId ClassesOf(Builder& builder, ValueId indices, int64_t depth) {
  const DType dtype = builder.type(indices).dtype;
  if (IsFloat(dtype) && dtype != DType::kFloat16) {  // A cast would wrap the largest floats.
    indices = builder.Emit(
        "Clip", {indices, builder.Scalar(dtype, -0x1p62), builder.Scalar(dtype, 0x1p62)});
  }
  const ValueId classes = builder.Cast(indices, DType::kInt64);
  if (!IsSigned(dtype)) return classes;
  return builder.Emit("Where",
                      {builder.Emit("Less", {classes, IntegerScalar(builder, 0)}),
                       builder.Emit("Add", {classes, IntegerScalar(builder, depth)}), classes});
}

// The comparison and the Where are fused, so nothing of the output's size is stored but the output.
absl::StatusOr<Values> ExpandOneHot(Builder& builder, const Node& node) {
  const Shape shape = builder.type(node.inputs[0]).shape;
  const int rank = shape.size();
  Attributes attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attributes, rank + 1));
  MEMFIT_ASSIGN_OR_RETURN(const int64_t depth, DepthOf(node));
  const ValueId values = node.inputs[2];
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 2, {2}));
  Shape spread = ConcatShapes({Part(shape, 0, axis), {depth}, Part(shape, axis, rank)});
  if (std::ranges::count(spread, 0) > 0)
    return Values{Zeros(builder, builder.type(values).dtype, spread)};
  spread[axis] = 1;
  const ValueId classes = builder.Reshape(ClassesOf(builder, node.inputs[0], depth), spread);
  const ValueId off = SliceRange(builder, values, 0, 0, 1),
                on = SliceRange(builder, values, 0, 1, 2);
  const ValueId hot = builder.Emit("Equal", {classes, Positions(builder, depth, rank - axis)});
  return Values{builder.Emit("Where", {hot, on, off})};
}

absl::StatusOr<Values> ExpandReverseSequence(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 2));
  const int64_t batch = node.attributes.Int("batch_axis"), time = node.attributes.Int("time_axis");
  if (std::min(batch, time) != 0 || std::max(batch, time) != 1)
    return Invalid("one of 'batch_axis' and 'time_axis' must be 0, and the other 1");
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 1, {input.shape[batch]}));
  if (input.elements() == 0) return Values{node.inputs[0]};
  const ValueId lengths =
      builder.Reshape(builder.Cast(node.inputs[1], DType::kInt64), {input.shape[batch], 1, 1});
  const ValueId steps = Positions(builder, input.shape[time], 1);
  const ValueId mirrored =
      builder.Emit("Sub", {builder.Emit("Sub", {lengths, IntegerScalar(builder, 1)}), steps});
  const ValueId sources =
      builder.Emit("Where", {builder.Emit("Less", {steps, lengths}), mirrored, steps});
  Ints order = AxisRange(0, input.rank());
  std::swap(order[0], order[batch]);
  const ValueId reversed = builder.Emit(
      "GatherND", {builder.Transpose(node.inputs[0], order), sources}, {{"batch_dims", 1}});
  return Values{builder.Transpose(reversed, order)};
}

// Emits the row of the cache for each sample and each of `length` new rows, as [batch, 1, length,
// 1].
ValueId RowsToWrite(Builder& builder, const Node& node, int64_t length, int64_t capacity) {
  ValueId rows = Positions(builder, length, 1);
  if (!node.inputs[2]) return rows;
  const int64_t batch = builder.type(node.inputs[2]).elements();
  const ValueId starts = builder.Cast(node.inputs[2], DType::kInt64);
  rows = builder.Emit("Add", {builder.Reshape(starts, {batch, 1, 1, 1}), rows});
  if (node.attributes.String("mode") == "linear") return rows;
  return builder.Emit("Mod", {rows, IntegerScalar(builder, capacity)});
}

// The axes before `axis` are merged, so that a pair of indices selects a row of the cache.
absl::StatusOr<Values> ExpandTensorScatter(Builder& builder, const Node& node) {
  MEMFIT_RETURN_IF_ERROR(CheckChoice(node.attributes, "mode", {"linear", "circular"}));
  const TensorType cache = builder.type(node.inputs[0]), update = builder.type(node.inputs[1]);
  Attributes attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attributes, cache.rank()));
  if (axis == 0) return Invalid("'axis' must not be the batch's");
  MEMFIT_RETURN_IF_ERROR(CheckRank(update, cache.rank(), cache.rank()));
  const int64_t batch = cache.shape[0], capacity = cache.shape[axis], length = update.shape[axis];
  Shape expected = cache.shape;
  expected[axis] = std::min(length, capacity);
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 1, expected));
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 2, {batch}));
  if (update.elements() == 0) return Values{node.inputs[0]};
  const int64_t heads = ElementCount(Part(cache.shape, 1, axis));
  const int64_t width = ElementCount(Part(cache.shape, axis + 1, cache.rank()));
  const Shape each = {batch, heads, length, 1};
  const ValueId matrices =
      builder.Reshape(Positions(builder, batch * heads, 0), {batch, heads, 1, 1});
  const ValueId pairs =
      builder.Emit("Concat",
                   {ExpandTo(builder, matrices, each),
                    ExpandTo(builder, RowsToWrite(builder, node, length, capacity), each)},
                   {{"axis", 3}});
  const ValueId written = builder.Emit(
      "ScatterND", {builder.Reshape(node.inputs[0], {batch * heads, capacity, width}), pairs,
                    builder.Reshape(node.inputs[1], {batch, heads, length, width})});
  return Values{builder.Reshape(written, cache.shape)};
}

}  // namespace

std::vector<Op> PositionOps() {
  return {
      {.name = "EyeLike",
       .inputs = {{"X"}},
       .attributes = {Optional<int64_t>("dtype"), {"k", 0}},
       .expand = ExpandEyeLike},
      {.name = "OneHot",
       .inputs = {TypedInput("indices", kNumbers), {"depth"}, {"values"}},
       .attributes = {Optional<ConstantPtr>("depth"), {"axis", -1}},
       .expand = ExpandOneHot},
      {.name = "ReverseSequence",
       .inputs = {{"X"}, TypedInput("sequence_lens", kIndices)},
       .attributes = {{"batch_axis", 1}, {"time_axis", 0}},
       .expand = ExpandReverseSequence},
      {.name = "TensorScatter",
       .inputs = {{"past_cache"}, {"update"}, OptionalInput("write_indices", kIndices)},
       .attributes = {{"axis", -2}, {"mode", "linear"}},
       .expand = ExpandTensorScatter},
  };
}

}  // namespace memfit
