// Ops that combine, rank or accumulate the elements along axes.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

Shape ReducedShape(const Operands& in, const Ints& axes) {
  Shape shape;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      shape.push_back(in[0].shape[axis]);
    } else if (in.attributes.Int("keepdims") != 0) {
      shape.push_back(1);
    }
  }
  return shape;
}

// Normalises `axes` to exactly the axes that are reduced.
absl::StatusOr<Types> InferReduce(Operands& in) {
  if (!in.attributes.Has("axes") || in.attributes.List("axes").empty()) {
    const bool none = in.attributes.Int("noop_with_empty_axes") != 0;
    in.attributes.Set("axes", AxisRange(0, none ? 0 : in[0].rank()));
  }
  MEMFIT_ASSIGN_OR_RETURN(const Ints axes, NormalizeAxes(in.attributes, in[0].rank()));
  return Types{{in[0].dtype, ReducedShape(in, axes)}};
}

// A reduction can be tiled along any axis that it does not reduce.
Footprints FootprintsOfReduce(const Cut& cut) {
  const Ints axes =
      cut.attributes.Has("axis") ? Ints{cut.attributes.Int("axis")} : cut.attributes.List("axes");
  const bool keeps = cut.attributes.Int("keepdims") != 0;
  Footprints footprints(cut.inputs.size());
  for (int axis = 0, position = 0; axis < cut.inputs[0]->rank(); ++axis) {
    const bool reduced = std::ranges::count(axes, axis) > 0;
    if (!reduced && position == cut.axis) footprints[0].axis = axis;
    position += keeps || !reduced;
  }
  return footprints[0].axis != Footprint::kWhole ? footprints : Footprints();
}

// Emits after(ReduceSum(before(x))). `before` and `after` are names of ops; "Square" stands for x *
// x, and an empty name for no op.
Values SumBetween(Builder& builder, const Node& node, std::string_view before,
                  std::string_view after) {
  const DType dtype = builder.type(node.inputs[0]).dtype;
  // Integers have no Sqrt or Log.
  const DType wide = IsFloat(dtype) || after.empty() ? dtype : DType::kFloat64;
  ValueId value = builder.Cast(node.inputs[0], wide);
  if (before == "Square") {
    value = builder.Emit("Mul", {value, value});
  } else if (!before.empty()) {
    value = builder.Emit(before, {value});
  }
  value = builder.Emit("ReduceSum", {value}, node.attributes);
  if (!after.empty()) value = builder.Emit(after, {value});
  return {builder.Cast(value, dtype)};
}

// The maximum is subtracted first, so that exp does not overflow.
absl::StatusOr<Values> ExpandLogSumExp(Builder& builder, const Node& node) {
  const DType dtype = builder.type(node.inputs[0]).dtype;
  const DType wide = IsFloat(dtype) ? dtype : DType::kFloat64;
  const ValueId x = builder.Cast(node.inputs[0], wide);
  Attributes keeping = node.attributes;
  keeping.Set("keepdims", 1);
  ValueId top = builder.Emit("ReduceMax", {x}, keeping);
  top = builder.Emit("Where", {builder.Emit("IsInf", {top}), builder.Scalar(wide, 0), top});
  const ValueId terms = builder.Emit("Exp", {builder.Emit("Sub", {x, top})});
  const ValueId log = builder.Emit("Log", {builder.Emit("ReduceSum", {terms}, node.attributes)});
  return Values{builder.Cast(
      builder.Emit("Add", {log, builder.Reshape(top, builder.type(log).shape)}), dtype)};
}

Op Reduce(std::string_view name, TypeSet types, decltype(Op::expand) expand = nullptr) {
  return {.name = name,
          .types = types,
          .inputs = {{"X"}, OptionalInput("axes")},
          .attributes = {Optional<Ints>("axes"), {"keepdims", 1}, {"noop_with_empty_axes", 0}},
          .infer = InferReduce,
          .expand = expand,
          .footprints = FootprintsOfReduce};
}

absl::StatusOr<Types> InferArg(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  if (in[0].shape[axis] == 0) return Invalid("axis ", axis, " of ", ToString(in[0]), " is empty");
  return Types{{DType::kInt64, ReducedShape(in, {axis})}};
}

Op Arg(std::string_view name) {
  return {.name = name,
          .types = kNumbers,
          .inputs = {{"X"}},
          .attributes = {{"axis", 0}, {"keepdims", 1}, {"select_last_index", 0}},
          .infer = InferArg,
          .footprints = FootprintsOfReduce};
}

absl::StatusOr<Types> InferAlongAxis(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(NormalizeAxis(in.attributes, in[0].rank()).status());
  return Types{in[0]};
}

Op Cumulative(std::string_view name) {
  return {.name = name,
          .types = kNumbers,
          .inputs = {{"X"}, {"axis"}},
          .attributes = {Optional<int64_t>("axis"), {"exclusive", 0}, {"reverse", 0}},
          .infer = InferAlongAxis};
}

absl::StatusOr<Types> InferTopK(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  const int64_t k = in.attributes.Int("k");
  if (k < 0 || k > in[0].shape[axis]) {
    return Invalid("'k' is ", k, ", but axis ", axis, " of ", ToString(in[0]),
                   " cannot give that many");
  }
  Shape shape = in[0].shape;
  shape[axis] = k;
  return Types{{in[0].dtype, shape}, {DType::kInt64, shape}};
}

}  // namespace

std::vector<Op> ReductionOps() {
  using Result = absl::StatusOr<Values>;
  return {
      Reduce("ReduceMax", kTensors),
      Reduce("ReduceMin", kTensors),
      Reduce("ReduceMean", kNumbers),
      Reduce("ReduceProd", kNumbers),
      Reduce("ReduceSum", kNumbers),
      Reduce("ReduceL1", kNumbers,
             [](Builder& b, const Node& n) -> Result { return SumBetween(b, n, "Abs", ""); }),
      Reduce(
          "ReduceL2", kNumbers,
          [](Builder& b, const Node& n) -> Result { return SumBetween(b, n, "Square", "Sqrt"); }),
      Reduce("ReduceLogSum", kNumbers,
             [](Builder& b, const Node& n) -> Result { return SumBetween(b, n, "", "Log"); }),
      Reduce("ReduceSumSquare", kNumbers,
             [](Builder& b, const Node& n) -> Result { return SumBetween(b, n, "Square", ""); }),
      Reduce("ReduceLogSumExp", kNumbers, ExpandLogSumExp),
      Arg("ArgMax"),
      Arg("ArgMin"),
      Cumulative("CumProd"),
      Cumulative("CumSum"),
      {.name = "LogCumSumExp",
       .types = kFloats,
       .inputs = {{"X"}},
       .attributes = {{"axis", 0}},
       .infer = InferAlongAxis},
      {.name = "TopK",
       .types = kNumbers,
       .inputs = {{"X"}, {"k"}},
       .attributes = {Optional<int64_t>("k"), {"axis", -1}, {"largest", 1}, {"sorted", 1}},
       .max_outputs = 2,
       .infer = InferTopK},
  };
}

}  // namespace memfit
