// LinearAttention, whose recurrence is unrolled over the tokens.
#include <algorithm>
#include <cmath>

#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/derived/emit.h"
#include "memfit/graph/ops/derived/families.h"

namespace memfit {
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kPast, kDecay, kBeta };

// Each key head serves `states` state heads, and each of those `readers` query heads. At least one
// of the two is 1.
struct Sizes {
  int64_t state_heads() const { return key_heads * states; }
  Shape state() const { return {batch, state_heads(), key_width, value_width}; }

  int64_t batch = 0, tokens = 0;
  int64_t key_heads = 0, states = 0, readers = 0;
  int64_t key_width = 0, value_width = 0;
};

absl::StatusOr<Sizes> SizesOf(const Attributes& attributes, const TensorType& key,
                              const TensorType& value) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(key, 3, 3));
  MEMFIT_RETURN_IF_ERROR(CheckRank(value, 3, 3));
  const int64_t queries = attributes.Int("q_num_heads"), keys = attributes.Int("kv_num_heads");
  const int64_t given = attributes.Int("v_num_heads"), values = given != 0 ? given : keys;
  if (queries < 1 || keys < 1 || values < 1 || queries % keys != 0 || values % keys != 0 ||
      (given != 0 && queries != keys)) {
    return Invalid(queries, " query heads, ", keys, " key heads and ", values,
                   " value heads do not fit together");
  }
  const int64_t key_row = key.shape[2], value_row = value.shape[2];
  if (key_row == 0 || value_row == 0 || key_row % keys != 0 || value_row % values != 0)
    return Invalid(ToString(key), " and ", ToString(value), " do not divide into their heads");
  return Sizes{key.shape[0],   key.shape[1],      keys, values / keys, queries / keys,
               key_row / keys, value_row / values};
}

// Checks an input that the update rule either needs or forbids. Its rows have one of two widths.
absl::Status CheckRuleInput(const Operands& in, Input input, std::string_view name, bool needed,
                            int64_t width, int64_t other_width) {
  if (in.has(input) != needed)
    return Invalid("this 'update_rule' ", needed ? "needs" : "takes no", " '", name, "'");
  if (!needed) return absl::OkStatus();
  const Shape& shape = in[input].shape;
  const bool other = !shape.empty() && shape.back() == other_width;
  return CheckShape(name, shape,
                    {in[kKey].shape[0], in[kKey].shape[1], other ? other_width : width});
}

absl::StatusOr<Types> InferLinearAttention(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(
      CheckChoice(in.attributes, "update_rule", {"linear", "gated", "delta", "gated_delta"}));
  MEMFIT_ASSIGN_OR_RETURN(const Sizes s, SizesOf(in.attributes, in[kKey], in[kValue]));
  const std::string& rule = in.attributes.String("update_rule");
  const int64_t heads = s.state_heads();
  MEMFIT_RETURN_IF_ERROR(CheckShape("query", in[kQuery].shape,
                                    {s.batch, s.tokens, Times(in[kKey].shape[2], s.readers)}));
  MEMFIT_RETURN_IF_ERROR(
      CheckShape("value", in[kValue].shape, {s.batch, s.tokens, heads * s.value_width}));
  if (in.has(kPast)) MEMFIT_RETURN_IF_ERROR(CheckShape("past_state", in[kPast].shape, s.state()));
  MEMFIT_RETURN_IF_ERROR(CheckRuleInput(in, kDecay, "decay", rule.starts_with("gated"), heads,
                                        Times(heads, s.key_width)));
  MEMFIT_RETURN_IF_ERROR(CheckRuleInput(in, kBeta, "beta", rule.ends_with("delta"), heads, 1));
  const DType kept = in[in.has(kPast) ? kPast : kQuery].dtype;
  MEMFIT_RETURN_IF_ERROR(CheckLimits({kept, s.state()}));
  return Types{{in[kQuery].dtype, {s.batch, s.tokens, Times(in[kValue].shape[2], s.readers)}},
               {kept, s.state()},
               {kept, {s.batch, s.tokens, heads, s.key_width, s.value_width}}};
}

// Emits the steps in float32. Every value has the axes [batch, token, key head, state head, rows,
// columns], so that shared heads broadcast.
class Recurrence {
 public:
  Recurrence(Builder& builder, const Node& node, const Sizes& s)
      : builder_(builder),
        node_(node),
        s_(s),
        query_(Arrange(kQuery, {s.key_heads, 1, s.readers, s.key_width})),
        key_(Arrange(kKey, {s.key_heads, 1, 1, s.key_width})),
        value_(Arrange(kValue, {s.key_heads, s.states, 1, s.value_width})) {
    if (node.inputs[kDecay]) {
      const int64_t rows = WidthOf(kDecay) / s.state_heads();
      decay_ = builder.Emit("Exp", {Arrange(kDecay, {s.key_heads, s.states, rows, 1})});
    }
    if (node.inputs[kBeta])
      beta_ =
          Arrange(kBeta, WidthOf(kBeta) == 1 ? Shape(4, 1) : Shape{s.key_heads, s.states, 1, 1});
  }

  // Returns the state after `token`.
  ValueId Update(ValueId state, int64_t token) const {
    const ValueId key = At(key_, token);
    ValueId change = At(value_, token);
    if (decay_) state = builder_.Emit("Mul", {state, At(decay_, token)});
    if (beta_) {
      const ValueId error = builder_.Emit("Sub", {change, builder_.Emit("MatMul", {key, state})});
      change = builder_.Emit("Mul", {error, At(beta_, token)});
    }
    const ValueId column = builder_.Transpose(key, {0, 1, 2, 3, 5, 4});
    return builder_.Emit("Add", {state, builder_.Emit("Mul", {column, change})});
  }

  ValueId Read(ValueId state, int64_t token) const {
    return builder_.Emit("MatMul", {At(query_, token), state});
  }

 private:
  int64_t WidthOf(Input input) const { return builder_.type(node_.inputs[input]).shape[2]; }
  ValueId At(ValueId all, int64_t token) const {
    return SliceRange(builder_, all, 1, token, token + 1);
  }
  ValueId Arrange(Input input, const Shape& each) const {
    return builder_.Reshape(builder_.Cast(node_.inputs[input], DType::kFloat32),
                            ConcatShapes({{s_.batch, s_.tokens}, each}));
  }

  Builder& builder_;
  const Node& node_;
  Sizes s_;
  ValueId query_, key_, value_, decay_, beta_;
};

absl::StatusOr<Values> ExpandLinearAttention(Builder& builder, const Node& node) {
  const Values& in = node.inputs;
  MEMFIT_ASSIGN_OR_RETURN(
      const Sizes s, SizesOf(node.attributes, builder.type(in[kKey]), builder.type(in[kValue])));
  const DType dtype = builder.type(in[kQuery]).dtype;
  const ValueId past = in[kPast] ? in[kPast] : Zeros(builder, dtype, s.state());
  const DType kept = builder.type(past).dtype;
  const Shape output = {s.batch, s.tokens, Times(s.state_heads() * s.value_width, s.readers)};
  const Shape history = {s.batch, s.tokens, s.state_heads(), s.key_width, s.value_width};
  if (s.batch == 0 || s.tokens == 0)
    return Values{Zeros(builder, dtype, output), past, Zeros(builder, kept, history)};

  const Recurrence recurrence(builder, node, s);
  ValueId state = builder.Reshape(builder.Cast(past, DType::kFloat32),
                                  {s.batch, 1, s.key_heads, s.states, s.key_width, s.value_width});
  Values states, reads;
  for (int64_t token = 0; token < s.tokens && builder.status().ok(); ++token) {
    state = states.emplace_back(recurrence.Update(state, token));
    reads.push_back(recurrence.Read(state, token));
  }
  const auto join = [&](const Values& parts, const Shape& shape) {
    return builder.Reshape(builder.Emit("Concat", parts, {{"axis", 1}}), shape);
  };
  const float given = node.attributes.Float("scale");
  const ValueId scale =
      builder.Scalar(DType::kFloat32, given != 0 ? given : 1 / std::sqrt(s.key_width));
  Values results = {builder.Cast(builder.Emit("Mul", {join(reads, output), scale}), dtype),
                    builder.Cast(builder.Reshape(state, s.state()), kept)};
  if (node.outputs.size() > 2) results.push_back(builder.Cast(join(states, history), kept));
  return results;
}

}  // namespace

std::vector<Op> LinearAttentionOps() {
  constexpr TypeSet kTypes = kFloats & ~SetOf(DType::kFloat64);
  return {{.name = "LinearAttention",
           .types = kTypes,
           .inputs = {{"query"},
                      {"key"},
                      {"value"},
                      OptionalInput("past_state", kTypes),
                      OptionalInput("decay"),
                      OptionalInput("beta")},
           .attributes = {Required<int64_t>("q_num_heads"),
                          Required<int64_t>("kv_num_heads"),
                          {"v_num_heads", 0},
                          {"scale", 0.0f},
                          {"update_rule", "gated_delta"},
                          Optional<int64_t>("chunk_size")},
           .max_outputs = 3,
           .infer = InferLinearAttention,
           .expand = ExpandLinearAttention}};
}

}  // namespace memfit
