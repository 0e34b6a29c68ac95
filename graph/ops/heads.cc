#include "memfit/graph/ops/heads.h"

#include <cmath>

#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/attend_patterns.h"

namespace memfit {
namespace {

ValueId ApplyMasks(Builder& builder, ValueId scores, const Masks& masks) {
  const TensorType type = builder.type(scores);
  const auto keep_where = [&](ValueId visible) {
    scores = builder.Emit("Where", {visible, scores, builder.Scalar(type.dtype, -INFINITY)});
  };
  if (masks.bias) scores = builder.Emit("Add", {scores, masks.bias});
  if (masks.visible) keep_where(masks.visible);
  if (masks.causal && scores)
    keep_where(CausalMask(builder, type.shape[2], type.shape[3], *masks.causal));
  return scores;
}

// Zeroes the rows of the queries that see no key. It finds them from the first key that the masks
// leave visible, so it needs no tensor larger than the masks, and it keeps a NaN that has another
// cause.
ValueId ZeroFullyMaskedRows(Builder& builder, ValueId rows, const Masks& masks,
                            const Shape& shape) {
  if ((!masks.bias && !masks.visible) || shape[3] == 0) return rows;
  const DType position = PositionType(shape[2] + shape[3]);
  const ValueId never = builder.Scalar(position, INFINITY);
  ValueId keys = Iota(builder, position, 0, shape[3]);
  if (masks.visible) keys = builder.Emit("Where", {masks.visible, keys, never});
  if (masks.bias) {
    const ValueId hidden = builder.Emit("IsInf", {masks.bias}, {{"detect_positive", 0}});
    keys = builder.Emit("Where", {hidden, never, keys});
  }
  const ValueId first = builder.Emit("ReduceMin", {keys}, {{"axes", Ints{-1}}});
  const ValueId last =
      masks.causal
          ? builder.Reshape(Iota(builder, position, *masks.causal, *masks.causal + shape[2]),
                            {shape[2], 1})
          : builder.Scalar(position, shape[3]);
  return builder.Emit("Where", {builder.Emit("LessOrEqual", {first, last}), rows,
                                builder.Scalar(builder.type(rows).dtype, 0)});
}

}  // namespace

absl::StatusOr<ValueId> SplitHeads(Builder& builder, ValueId value, const Attributes& attributes,
                                   std::string_view count) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  const TensorType type = builder.type(value);
  MEMFIT_RETURN_IF_ERROR(CheckRank(type, 3, 4));
  if (type.rank() == 4) return value;
  const int64_t heads = attributes.Has(count) ? attributes.Int(count) : 0;
  if (heads < 1 || type.shape[2] % heads != 0)
    return Invalid("'", count, "' must divide the last axis of ", ToString(type));
  const Shape split = {type.shape[0], type.shape[1], heads, type.shape[2] / heads};
  const ValueId result = builder.Transpose(builder.Reshape(value, split), {0, 2, 1, 3});
  MEMFIT_RETURN_IF_ERROR(builder.status());
  return result;
}

ValueId MergeHeads(Builder& builder, ValueId value) {
  if (!builder.status().ok()) return {};
  const Shape shape = builder.type(value).shape;
  return builder.Reshape(builder.Transpose(value, {0, 2, 1, 3}),
                         {shape[0], shape[2], Times(shape[1], shape[3])});
}

absl::StatusOr<Shape> ShapeOfScores(const Builder& builder, const Heads& heads) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  const Shape q = builder.type(heads.query).shape, k = builder.type(heads.key).shape,
              v = builder.type(heads.value).shape;
  if (k[0] != q[0] || k[3] != q[3] || k[1] == 0 || q[1] % k[1] != 0 ||
      Part(k, 0, 3) != Part(v, 0, 3)) {
    return Invalid("the queries ", ToString(q), ", keys ", ToString(k), " and values ", ToString(v),
                   " do not fit together");
  }
  return Shape{q[0], q[1], q[2], k[2]};
}

void KeepKeys(Builder& builder, ValueId positions, std::string_view comparison, ValueId bound,
              Masks& masks) {
  const ValueId kept = builder.Emit(comparison, {positions, bound});
  masks.visible = masks.visible ? builder.Emit("And", {masks.visible, kept}) : kept;
}

Attended AttendByHead(Builder& builder, const Heads& heads, const Masks& masks,
                      const Scoring& scoring) {
  const DType dtype = builder.type(heads.query).dtype;
  const ValueId flipped = builder.Transpose(heads.key, {0, 1, 3, 2}),
                value = builder.Cast(heads.value, dtype);
  if (!builder.status().ok()) return {};
  const Shape q = builder.type(heads.query).shape, v = builder.type(value).shape,
              shape = {q[0], q[1], q[2], v[2]};
  const double scale = scoring.scale.value_or(1 / std::sqrt(q[3]));
  const bool capped = scoring.cap > 0;
  const auto finished = [&](ValueId rows) {
    return scoring.zeroes_masked_rows ? ZeroFullyMaskedRows(builder, rows, masks, shape) : rows;
  };
  if (!scoring.keeps_scores && !capped && !scoring.in_float64 && dtype != DType::kFloat64) {
    Attributes settings = {{"scale", static_cast<float>(scale)}};
    if (masks.causal) settings.Set("causal", *masks.causal);
    return {finished(AttendInGroups(
        builder, {heads.query, flipped, value, masks.bias, masks.visible}, settings))};
  }

  // The query heads that share a key head are taken as one head with more rows.
  const auto grouped = [&](ValueId rows, int64_t columns) {
    return builder.Reshape(rows, {q[0], v[1], q[1] / v[1] * q[2], columns});
  };
  const auto times = [&](ValueId x, double factor) {
    return builder.Emit("Mul", {x, builder.Scalar(dtype, factor)});
  };
  std::array<ValueId, 4> scores;
  scores[0] = builder.Reshape(
      builder.Emit("MatMul", {grouped(times(heads.query, scale), q[3]), flipped}), shape);
  scores[1] = capped
                  ? times(builder.Emit("Tanh", {times(scores[0], 1.0 / scoring.cap)}), scoring.cap)
                  : scores[0];
  scores[2] = ApplyMasks(builder, scores[1], masks);
  const ValueId wide = builder.Cast(scores[2], scoring.in_float64 ? DType::kFloat64 : dtype);
  scores[3] = finished(builder.Cast(builder.Emit("Softmax", {wide}), dtype));
  const ValueId mixed = builder.Emit("MatMul", {grouped(scores[3], v[2]), value});
  return {builder.Reshape(mixed, {q[0], q[1], q[2], v[3]}), scores};
}

}  // namespace memfit
