// The matrix products MatMul and Gemm. Gemm is expanded into MatMul.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/product_patterns.h"

namespace memfit {
namespace {

absl::Status ShapeMismatch(const Operands& in) {
  return Invalid("the shapes ", ToString(in[0].shape), " and ", ToString(in[1].shape),
                 " cannot be multiplied");
}

// Follows numpy.matmul: a vector is treated as a matrix, and the added axis is dropped from the
// result.
absl::StatusOr<Types> InferMatMul(Operands& in) {
  const Shape &a = in[0].shape, &b = in[1].shape;
  if (a.empty() || b.empty()) return ShapeMismatch(in);
  const int a_batch = std::max(in[0].rank() - 2, 0), b_batch = std::max(in[1].rank() - 2, 0);
  absl::StatusOr<Shape> shape = Broadcast(Part(a, 0, a_batch), Part(b, 0, b_batch));
  if (!shape.ok() || a.back() != b[b_batch]) return ShapeMismatch(in);
  if (a.size() > 1) shape->push_back(a[a_batch]);
  if (b.size() > 1) shape->push_back(b.back());
  return Types{{in[0].dtype, *shape}};
}

double FlopsOfMatMul(const Graph& graph, const Node& node) {
  const int64_t depth = graph.values[node.inputs[0]].type.shape.back();
  return 2.0 * graph.values[node.outputs[0]].type.elements() * depth;
}

// MatMul is tiled along the rows or the batch. It is not tiled along the columns, because a slice
// of B would not be a constant that can be packed.
Footprints FootprintsOfMatMul(const Cut& cut) {
  const int rows = cut.output.rank() - 2;
  if (cut.inputs[0]->rank() < 2 || cut.inputs[1]->rank() < 2 || cut.axis > rows) return {};
  Footprints footprints = BroadcastFootprints(cut);
  if (cut.axis == rows) footprints[1] = {};
  return footprints;
}

// Unlike in ONNX, A may have any rank from 1, and `transA` swaps its last two axes. For a vector,
// `transA` is cleared.
absl::StatusOr<Types> InferGemm(Operands& in) {
  Shape shape = in[0].shape;
  if (shape.size() == 1) in.attributes.Set("transA", 0);
  const Shape& b = in[1].shape;
  const int flip_b = in.attributes.Int("transB") != 0;
  if (shape.empty() || b.size() != 2) return ShapeMismatch(in);
  if (in.attributes.Int("transA") != 0) std::swap(shape.back(), shape[shape.size() - 2]);
  if (shape.back() != b[flip_b]) return ShapeMismatch(in);
  shape.back() = b[1 - flip_b];
  if (in.has(2)) MEMFIT_RETURN_IF_ERROR(CheckBroadcastsTo("C", in[2].shape, shape));
  return Types{{in[0].dtype, shape}};
}

absl::StatusOr<Values> ExpandGemm(Builder& builder, const Node& node) {
  const auto flipped = [&](ValueId value, std::string_view flag) {
    const int rank = builder.type(value).rank();
    if (node.attributes.Int(flag) == 0 || rank < 2) return value;
    return builder.Transpose(value, ConcatShapes({AxisRange(0, rank - 2), {rank - 1, rank - 2}}));
  };
  const Attributes& given = node.attributes;
  const bool adds = node.inputs[2] && given.Float("beta") != 0;
  const bool scales = given.Float("alpha") != 1 || (adds && given.Float("beta") != 1);
  // Integers are scaled in float64, and the sum is truncated.
  const DType dtype = builder.type(node.inputs[0]).dtype;
  const bool widens = scales && !IsFloat(dtype);
  const auto scaled = [&](ValueId value, std::string_view factor) {
    if (widens) value = builder.Cast(value, DType::kFloat64);
    const float number = given.Float(factor);
    if (number == 1) return value;
    return builder.Emit("Mul", {value, builder.Scalar(builder.type(value).dtype, number)});
  };
  ValueId result = scaled(builder.Emit("MatMul", {flipped(node.inputs[0], "transA"),
                                                  flipped(node.inputs[1], "transB")}),
                          "alpha");
  if (adds) result = builder.Emit("Add", {result, scaled(node.inputs[2], "beta")});
  return Values{widens ? builder.Cast(result, dtype) : result};
}

// Before opset 7, C is broadcast only if the node asks for it.
absl::Status UpgradeGemm(const OnnxOrigin& /*origin*/, Node& node, Graph& /*graph*/) {
  node.attributes.Erase("broadcast");
  return absl::OkStatus();
}

}  // namespace

std::vector<Op> ProductOps() {
  return {
      {.name = "MatMul",
       .types = kNumbers,
       .inputs = {{"A"}, {"B"}},
       .infer = InferMatMul,
       .recognize = RecognizeFlattenedProduct,
       .footprints = FootprintsOfMatMul,
       .flops = FlopsOfMatMul},
      {.name = "Gemm",
       .types = kNumbers,
       .inputs = {{"A"}, {"B"}, OptionalInput("C")},
       .attributes = {{"alpha", 1.0f}, {"beta", 1.0f}, {"transA", 0}, {"transB", 0}},
       .infer = InferGemm,
       .expand = ExpandGemm,
       .upgrade = UpgradeGemm},
  };
}

}  // namespace memfit
