// The ops that draw random numbers. Those that have kernels take the attribute `subsequence`, which
// binding sets (specialize/subsequences.h).
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// The type that the attribute `dtype` names. `kinds` describes the `allowed` ones.
absl::StatusOr<DType> ResultType(const Attributes& attributes, TypeSet allowed,
                                 std::string_view kinds) {
  const std::optional<DType> dtype = DTypeFromNumber(attributes.Int("dtype"));
  if (dtype && (SetOf(*dtype) & allowed)) return *dtype;
  return Invalid("the result must be ", kinds, ", not ",
                 dtype ? Name(*dtype) : absl::StrCat("type ", attributes.Int("dtype")));
}

absl::StatusOr<Types> InferNoise(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const DType dtype, ResultType(in.attributes, kFloats, "a float"));
  return Types{{dtype, in.attributes.List("shape")}};
}

absl::StatusOr<Types> InferMultinomial(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 2, 2));
  MEMFIT_ASSIGN_OR_RETURN(const DType dtype, ResultType(in.attributes, kIndices, "int32 or int64"));
  const int64_t classes = in[0].shape[1], samples = in.attributes.Int("sample_size");
  if (samples < 0) return Invalid("'sample_size' is ", samples, ", but must not be negative");
  if (classes == 0) return Invalid("there is no class to draw");
  if (dtype == DType::kInt32 && classes > INT32_MAX)
    return Invalid(classes, " classes are too many for int32");
  return Types{{dtype, {in[0].shape[0], samples}}};
}

// Returns the node's attributes with the shape of its input, and by default its element type.
Attributes LikeInput(const Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  Attributes attributes = node.attributes;
  attributes.Set("shape", input.shape);
  if (!attributes.Has("dtype")) attributes.Set("dtype", static_cast<int64_t>(input.dtype));
  return attributes;
}

absl::StatusOr<Values> ExpandNormalLike(Builder& builder, const Node& node) {
  return Values{builder.Emit("RandomNormal", {}, LikeInput(builder, node))};
}

absl::StatusOr<Values> ExpandUniformLike(Builder& builder, const Node& node) {
  return Values{builder.Emit("RandomUniform", {}, LikeInput(builder, node))};
}

absl::StatusOr<Values> ExpandBernoulli(Builder& builder, const Node& node) {
  Attributes attributes = LikeInput(builder, node);
  MEMFIT_ASSIGN_OR_RETURN(const DType result,
                          ResultType(attributes, kNumbers | kBools, "a number or a bool"));
  const DType given = builder.type(node.inputs[0]).dtype;
  const DType wide = IsHalf(given) ? DType::kFloat32 : given;
  attributes.Set("dtype", static_cast<int64_t>(wide));
  const ValueId uniform = builder.Emit("RandomUniform", {}, std::move(attributes));
  const ValueId probability = builder.Cast(node.inputs[0], wide);
  return Values{builder.Cast(builder.Emit("Less", {uniform, probability}), result)};
}

}  // namespace

std::vector<Op> RandomOps() {
  const AttributeSpec seed = Optional<float>("seed"), shape = Required<Ints>("shape");
  const AttributeSpec subsequence = Optional<int64_t>("subsequence");
  const AttributeSpec float_type = {"dtype", static_cast<int64_t>(DType::kFloat32)};
  const AttributeSpec any_type = Optional<int64_t>("dtype");
  const AttributeSpec mean = {"mean", 0.f}, scale = {"scale", 1.f};
  const AttributeSpec low = {"low", 0.f}, high = {"high", 1.f};
  return {
      {.name = "RandomNormal",
       .types = kFloats,
       .attributes = {shape, float_type, mean, scale, seed, subsequence},
       .infer = InferNoise,
       .random = true},
      {.name = "RandomUniform",
       .types = kFloats,
       .attributes = {shape, float_type, low, high, seed, subsequence},
       .infer = InferNoise,
       .random = true},
      {.name = "RandomNormalLike",
       .inputs = {{"X"}},
       .attributes = {any_type, mean, scale, seed},
       .expand = ExpandNormalLike,
       .random = true},
      {.name = "RandomUniformLike",
       .inputs = {{"X"}},
       .attributes = {any_type, low, high, seed},
       .expand = ExpandUniformLike,
       .random = true},
      // With `types` of kFloats, binding would give the result the type of a float16 input.
      {.name = "Bernoulli",
       .inputs = {TypedInput("X", kFloats)},
       .attributes = {any_type, seed},
       .expand = ExpandBernoulli,
       .random = true},
      {.name = "Multinomial",
       .types = kFloats,
       .inputs = {{"X"}},
       .attributes =
           {{"dtype", static_cast<int64_t>(DType::kInt32)}, {"sample_size", 1}, seed, subsequence},
       .infer = InferMultinomial,
       .random = true},
  };
}

}  // namespace memfit
