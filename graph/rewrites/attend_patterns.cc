#include "memfit/graph/rewrites/attend_patterns.h"

#include <cmath>

#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/narrow_product_patterns.h"
#include "memfit/graph/rewrites/patterns.h"

namespace memfit {
namespace {

constexpr int kMaxMasks = 4;
// A score that is added to a number this negative is lost in rounding, so adding the number is the
// same as replacing the score by it.
constexpr double kAbsorbing = -1e30;

// The scores of an attention: the first MatMul, and the scale, biases and fills between it and the
// softmax. A fill is a Where that replaces some scores by a negative number.
struct Scores {
  Node product;
  double scale = 1;
  Values biases;
  struct Fill {
    ValueId condition;
    double number;
    bool where_true, first;
  };
  std::vector<Fill> fills;

  bool ends_with_fill = false;

  // Whether Attend's mask and `fill` say exactly what the fills do.
  bool FillsOnceAtTheEnd() const { return ends_with_fill && fills.size() == 1; }

  // Whether an Attend can express the fills. Unless it is the only fill and comes last, a finite
  // fill must become a bias. That is right only if nothing was added or filled before it, and if it
  // is large enough to absorb the product.
  bool IsExpressible() const {
    return FillsOnceAtTheEnd() || std::ranges::all_of(fills, [](const Fill& fill) {
             return std::isinf(fill.number) || (fill.first && fill.number <= kAbsorbing);
           });
  }
};

std::optional<Scores> ReadScores(Builder& builder, ValueId value, int depth = 0) {
  const Product scaled = WithoutScale(builder, value);
  if (std::optional<Node> product = SoleFloatMatMul(builder, scaled.terms[0])) {
    return Scores{*std::move(product), scaled.factor};
  }
  const std::optional<Node> sum = builder.SoleProducer(value, "Add");
  const std::optional<Node> choice = builder.SoleProducer(value, "Where");
  if (depth == kMaxMasks || (!sum && !choice)) return std::nullopt;
  for (const int side : {0, 1}) {
    const ValueId inner = sum ? sum->inputs[side] : choice->inputs[1 + side];
    const ValueId other = sum ? sum->inputs[1 - side] : choice->inputs[2 - side];
    if (builder.type(inner) != builder.type(value)) continue;
    if (choice && !(builder.NumberIn(other).value_or(0) < 0)) continue;
    std::optional<Scores> scores = ReadScores(builder, inner, depth + 1);
    if (!scores) continue;
    scores->ends_with_fill = !sum;
    if (sum) {
      scores->biases.push_back(other);
    } else {
      scores->fills.push_back({choice->inputs[0], *builder.NumberIn(other), side == 1,
                               scores->biases.empty() && scores->fills.empty()});
    }
    return scores->IsExpressible() ? scores : std::nullopt;
  }
  return std::nullopt;
}

// If `mask` is a Trilu of ones with the scores' last two extents, returns the `causal` offset of an
// Attend that sees the keys where the mask equals `visible`.
std::optional<int64_t> CausalOffset(Builder& builder, ValueId mask, bool visible,
                                    const Shape& scores) {
  for (int depth = 0; depth < kMaxMasks; ++depth) {
    const std::optional<Node> test = builder.Producer(mask, "Equal");
    std::optional<Node> step =
        test && builder.NumberIn(test->inputs[1]) == 0 ? test : builder.Producer(mask, "Not");
    visible ^= step.has_value();
    if (!step) step = builder.Producer(mask, "Cast");
    if (!step) break;
    mask = step->inputs[0];
  }
  const std::optional<Node> triangle = builder.Producer(mask, "Trilu");
  const std::optional<Node> ones =
      triangle ? builder.Producer(triangle->inputs[0], "Expand") : std::nullopt;
  if (!ones || builder.NumberIn(ones->inputs[0]) != 1 ||
      (triangle->attributes.Int("upper") == 0) != visible)
    return std::nullopt;
  const Shape shape = builder.type(mask).shape;
  const std::optional<double> diagonal =
      triangle->inputs[1] ? builder.NumberIn(triangle->inputs[1]) : 0;
  if (!diagonal || std::abs(*diagonal) > kHuge ||
      Part(shape, shape.size() - 2, shape.size()) !=
          Part(scores, scores.size() - 2, scores.size())) {
    return std::nullopt;
  }
  return static_cast<int64_t>(*diagonal) - !visible;
}

// Takes a causal mask out of the fills or the biases, so that it need never be made.
std::optional<int64_t> TakeCausal(Builder& builder, Scores& scores) {
  const Shape shape = builder.type(scores.product.outputs[0]).shape;
  for (auto fill = scores.fills.begin(); fill != scores.fills.end(); ++fill) {
    const auto offset = std::isinf(fill->number)
                            ? CausalOffset(builder, fill->condition, !fill->where_true, shape)
                            : std::nullopt;
    if (!offset) continue;
    scores.fills.erase(fill);
    return offset;
  }
  for (auto bias = scores.biases.begin(); bias != scores.biases.end(); ++bias) {
    const std::optional<Node> choice = builder.Producer(*bias, "Where");
    for (const int kept : {1, 2}) {
      if (!choice || builder.NumberIn(choice->inputs[kept]) != 0 ||
          builder.NumberIn(choice->inputs[3 - kept]) != -INFINITY)
        continue;
      const std::optional<int64_t> offset =
          CausalOffset(builder, choice->inputs[0], kept == 1, shape);
      if (!offset) continue;
      scores.biases.erase(bias);
      return offset;
    }
  }
  return std::nullopt;
}

// Emits Attend's bias and mask inputs. A finite `fill` is set in `attributes`.
std::pair<ValueId, ValueId> EmitMasks(Builder& builder, Scores scores, Attributes& attributes) {
  const DType dtype = builder.type(scores.product.inputs[0]).dtype;
  ValueId bias, mask;
  for (const auto& [condition, number, where_true, first] : scores.fills) {
    const ValueId visible = where_true ? builder.Emit("Not", {condition}) : condition;
    if (std::isinf(number)) {
      mask = mask ? builder.Emit("And", {mask, visible}) : visible;
    } else if (scores.FillsOnceAtTheEnd()) {
      mask = visible;
      attributes.Set("fill", static_cast<float>(number));
    } else {
      scores.biases.push_back(builder.Emit(
          "Where", {visible, builder.Scalar(dtype, 0), builder.Scalar(dtype, number)}));
    }
  }
  for (const ValueId term : scores.biases) bias = bias ? builder.Emit("Add", {bias, term}) : term;
  return {bias, mask};
}

// If `value` is Where(IsNaN(s), 0, s), returns s.
ValueId BeforeZeroingNans(Builder& builder, ValueId value) {
  const std::optional<Node> choice = builder.SoleProducer(value, "Where");
  const std::optional<Node> test =
      choice ? builder.Producer(choice->inputs[0], "IsNaN") : std::nullopt;
  const bool fits =
      test && test->inputs[0] == choice->inputs[2] && builder.NumberIn(choice->inputs[1]) == 0;
  return fits ? choice->inputs[2] : ValueId();
}

// If `value` repeats each head of a tensor of [batch, heads, 1, length, size], returns that tensor.
ValueId BeforeRepeating(const Builder& builder, ValueId value) {
  const std::optional<Node> merge = builder.Producer(value, "Reshape");
  const std::optional<Node> repeat =
      merge ? builder.Producer(merge->inputs[0], "Expand") : std::nullopt;
  if (!repeat) return {};
  const Shape from = builder.type(repeat->inputs[0]).shape, to = builder.type(value).shape;
  const bool fits =
      from.size() == 5 && to.size() == 4 && from == Shape{to[0], from[1], 1, to[2], to[3]} &&
      builder.type(merge->inputs[0]).shape == Shape{to[0], from[1], to[1] / from[1], to[2], to[3]};
  return fits ? repeat->inputs[0] : ValueId();
}

// If `k` and `v` both repeat their heads the same number of times, replaces them by the tensors
// before the repetition, and returns true.
bool UnrepeatHeads(Builder& builder, ValueId q, ValueId& k, ValueId& v) {
  const std::optional<Node> flip = builder.Producer(k, "Transpose");
  if (!flip || flip->attributes.List("perm") != Ints{0, 1, 3, 2} || builder.type(q).rank() != 4)
    return false;
  const ValueId keys = BeforeRepeating(builder, flip->inputs[0]),
                values = BeforeRepeating(builder, v);
  if (!keys || !values || builder.type(keys).shape[1] != builder.type(values).shape[1])
    return false;
  const auto squeezed = [&](ValueId x) {
    return builder.Emit("Squeeze", {x}, {{"axes", Ints{2}}});
  };
  k = builder.Transpose(squeezed(keys), {0, 1, 3, 2});
  v = squeezed(values);
  return true;
}

bool CanAttend(const Builder& builder, ValueId q, ValueId other) {
  const TensorType a = builder.type(q), b = builder.type(other);
  return a.rank() >= 2 && b.rank() >= 2 && a.elements() > 0 && b.elements() > 0 &&
         a.dtype != DType::kFloat64 &&
         CheckBroadcastsTo("", Part(b.shape, 0, b.rank() - 2), Part(a.shape, 0, a.rank() - 2)).ok();
}

}  // namespace

ValueId RecognizeAttend(Builder& builder, const Node& node) {
  if (node.op->name != "MatMul") return {};
  const ValueId raw = BeforeZeroingNans(builder, node.inputs[0]);
  const std::optional<Node> softmax =
      raw ? builder.Producer(raw, "Softmax") : builder.SoleProducer(node.inputs[0], "Softmax");
  if (!softmax || softmax->attributes.Int("axis") != builder.type(softmax->inputs[0]).rank() - 1)
    return {};
  std::optional<Scores> scores = ReadScores(builder, softmax->inputs[0]);
  if (!scores) return {};
  const Product queries = WithoutScale(builder, scores->product.inputs[0]);
  const Product keys = WithoutScale(builder, scores->product.inputs[1]);
  const auto scale = static_cast<float>(scores->scale * queries.factor * keys.factor);
  ValueId q = queries.terms[0], k = keys.terms[0], v = node.inputs[1];
  if (!CanAttend(builder, q, k) || !CanAttend(builder, q, v) || !std::isnormal(scale)) return {};
  Attributes attributes = {{"scale", scale}, {"zero_nan", raw ? 1 : 0}};
  // Attend applies `causal` last, where it would hide keys that a finite fill has brought back.
  const bool finite = std::ranges::any_of(
      scores->fills, [](const Scores::Fill& fill) { return std::isfinite(fill.number); });
  if (const auto causal = finite ? std::nullopt : TakeCausal(builder, *scores))
    attributes.Set("causal", *causal);
  const auto [bias, mask] = EmitMasks(builder, *std::move(scores), attributes);
  if (UnrepeatHeads(builder, q, k, v))
    return AttendInGroups(builder, {q, k, v, bias, mask}, attributes);
  return builder.Emit("Attend", {q, k, v, bias, mask}, attributes);
}

ValueId AttendInGroups(Builder& builder, Values inputs, Attributes attributes) {
  Shape shape = builder.type(inputs[0]).shape;
  const int64_t groups = builder.type(inputs[1]).shape[1];
  shape[3] = builder.type(inputs[2]).shape[3];
  for (ValueId& input : inputs) {
    if (!input || groups == shape[1]) continue;
    Shape split = builder.type(input).shape;
    if (split.size() < 3) continue;
    const auto heads = split.end() - 3;
    const int64_t outer = *heads == 1 ? 1 : groups;
    *heads /= outer;
    split.insert(heads, outer);
    input = builder.Reshape(input, split);
  }
  return builder.Reshape(builder.Emit("Attend", std::move(inputs), std::move(attributes)), shape);
}

}  // namespace memfit
