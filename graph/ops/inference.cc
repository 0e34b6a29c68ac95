#include "memfit/graph/ops/inference.h"

#include <numeric>

#include "absl/strings/str_join.h"

namespace memfit {
namespace {

absl::Status WrapAxis(int64_t& axis, int rank) {
  if (axis < -rank || axis >= rank) return Invalid("there is no axis ", axis, " at rank ", rank);
  if (axis < 0) axis += rank;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Types> InferSame(Operands& operands) { return Types{operands[0]}; }

absl::StatusOr<int> NormalizeAxis(Attributes& attributes, int rank, std::string_view name) {
  int64_t axis = attributes.Int(name);
  MEMFIT_RETURN_IF_ERROR(WrapAxis(axis, rank));
  attributes.Set(name, axis);
  return axis;
}

absl::StatusOr<Ints> NormalizeAxes(Attributes& attributes, int rank, std::string_view name) {
  Ints axes = attributes.List(name);
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    MEMFIT_RETURN_IF_ERROR(WrapAxis(*axis, rank));
    if (std::find(axes.begin(), axis, *axis) != axis) {
      return Invalid("'", name, "' names the axis ", *axis, " twice");
    }
  }
  attributes.Set(name, axes);
  return axes;
}

Ints AxisRange(int begin, int end) {
  Ints axes(std::max(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Shape Part(const Shape& shape, int begin, int end) {
  return Shape(shape.begin() + begin, shape.begin() + end);
}

Shape ConcatShapes(std::initializer_list<Shape> parts) {
  Shape shape;
  for (const Shape& part : parts) shape.insert(shape.end(), part.begin(), part.end());
  return shape;
}

absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto extent = result.end() - shorter.size();
  for (const int64_t other : shorter) {
    if (*extent != other && *extent != 1 && other != 1) {
      return Invalid("the shapes ", ToString(a), " and ", ToString(b), " do not broadcast");
    }
    if (other != 1) *extent = other;
    ++extent;
  }
  return result;
}

absl::Status CheckBroadcastsTo(std::string_view name, const Shape& from, const Shape& to) {
  if (const absl::StatusOr<Shape> both = Broadcast(from, to); both.ok() && *both == to) {
    return absl::OkStatus();
  }
  return Invalid("'", name, "' has the shape ", ToString(from), ", which does not broadcast to ",
                 ToString(to));
}

absl::Status CheckShape(std::string_view name, const Shape& shape, const Shape& expected) {
  if (shape == expected) return absl::OkStatus();
  return Invalid("'", name, "' has the shape ", ToString(shape), ", but must have ",
                 ToString(expected));
}

absl::Status CheckRank(const TensorType& type, int least, int most) {
  if (type.rank() >= least && type.rank() <= most) return absl::OkStatus();
  return Invalid("an input is ", ToString(type), ", but its rank must be at ",
                 type.rank() < least ? "least " : "most ", type.rank() < least ? least : most);
}

absl::Status CheckChoice(const Attributes& attributes, std::string_view name,
                         std::initializer_list<std::string_view> choices) {
  if (std::ranges::count(choices, attributes.String(name)) > 0) return absl::OkStatus();
  return Invalid("'", name, "' is '", attributes.String(name), "', but must be one of ",
                 absl::StrJoin(choices, ", "));
}

ValueId Iota(Builder& builder, DType dtype, int64_t begin, int64_t end) {
  const auto number = [](int64_t value) { return MakeInts({DType::kInt64, {}}, {&value, 1}); };
  return builder.Cast(
      builder.Emit("Range", {},
                   {{"start", number(begin)}, {"limit", number(end)}, {"delta", number(1)}}),
      dtype);
}

ValueId ConcatItems(Builder& builder, Values items, int64_t axis, bool new_axis) {
  for (ValueId& item : items) {
    if (new_axis) item = builder.Emit("Unsqueeze", {item}, {{"axes", Ints{axis}}});
  }
  return builder.Emit("Concat", std::move(items), {{"axis", axis}});
}

ValueId FoldInPairs(Builder& builder, std::string_view op, const Values& inputs) {
  ValueId result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) result = builder.Emit(op, {result, inputs[i]});
  return result;
}

Shape ReshapedTo(const Builder& builder, const Node& node) {
  Attributes attributes = node.attributes;
  const TensorType input = builder.type(node.inputs[0]);
  Operands operands{attributes, {&input}};
  return node.op->infer(operands).value()[0].shape;
}

ValueId CausalMask(Builder& builder, int64_t queries, int64_t keys, int64_t offset) {
  // Positions are floats, which the tuned kernels compare.
  const DType position = queries + keys < 1 << 24 ? DType::kFloat32 : DType::kInt64;
  const ValueId last = Iota(builder, position, offset, offset + queries);
  return builder.Emit("LessOrEqual",
                      {Iota(builder, position, 0, keys), builder.Reshape(last, {queries, 1})});
}

void MoveToInput(std::string_view name, size_t input, Node& node, Graph& graph) {
  const auto* number = std::get_if<float>(node.attributes.Find(name));
  if (number == nullptr || node.inputs.empty()) return;
  const double wide = *number;
  const ValueId constant = graph.values.Add(
      {.name = std::string(name), .constant = MakeFloats({DType::kFloat32, {}}, {&wide, 1})});
  const ValueId cast = graph.values.Add({.name = std::string(name)});
  graph.nodes.Add({node.name, FindOp("CastLike"), {}, {constant, node.inputs[0]}, {cast}});
  node.attributes.Erase(name);
  node.inputs.resize(std::max(node.inputs.size(), input + 1));
  node.inputs[input] = cast;
}

}  // namespace memfit
