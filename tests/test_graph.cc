#include "memfit/tests/test_graph.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"

namespace memfit {
namespace {

ConstantPtr SeededConstant(TensorType type, Seeded seeded) {
  return MakeConstant(std::move(type), seeded).value();
}

Tensor TensorOf(const Constant& constant) {
  Tensor tensor = Tensor::Allocate(constant.type).value();
  LoadInto(constant, tensor.data());
  return tensor;
}

std::string Show(const Attribute& attribute) {
  if (const auto* integer = std::get_if<int64_t>(&attribute)) return absl::StrCat(*integer);
  if (const auto* real = std::get_if<float>(&attribute)) return absl::StrCat(*real);
  if (const auto* text = std::get_if<std::string>(&attribute)) return *text;
  if (const auto* list = std::get_if<Ints>(&attribute)) return ToString(*list);
  return std::string(KindName(attribute));
}

}  // namespace

Tensor TensorOf(const TensorType& type, const Numbers& numbers) {
  return TensorOf(*MakeFloats(type, numbers));
}

Numbers NumbersOf(const Tensor& tensor) {
  return VisitDType(tensor.type().dtype, [&]<typename T>(T) {
    const auto* first = reinterpret_cast<const T*>(tensor.data());
    return Numbers(first, first + tensor.type().elements());
  });
}

ValueId TestGraph::AddValue(TensorType type, ConstantPtr constant) {
  return graph_.values.Add({.name = absl::StrCat("v", graph_.values.size()),
                            .type = std::move(type),
                            .constant = std::move(constant)});
}

ValueId TestGraph::Feed(Tensor tensor) {
  const ValueId input = AddValue(tensor.type());
  graph_.values[input].declared = Declare(tensor.type());
  graph_.inputs.push_back(input);
  inputs_.push_back(std::move(tensor));
  return input;
}

ValueId TestGraph::Input(Shape shape, DType dtype) {
  const double low = IsFloat(dtype) ? -1 : 0;
  const double high = IsFloat(dtype)        ? 1
                      : BitWidth(dtype) > 8 ? 100
                                            : std::min<int64_t>(RangeOf(dtype).high + 1, 100);
  return Feed(TensorOf(*SeededConstant({dtype, std::move(shape)}, {random_(), low, high})));
}

ValueId TestGraph::Input(Shape shape, const Numbers& numbers, DType dtype) {
  return Feed(TensorOf({dtype, std::move(shape)}, numbers));
}

ValueId TestGraph::Constant(Shape shape, double low, double high) {
  const TensorType type{DType::kFloat32, std::move(shape)};
  return AddValue(type, SeededConstant(type, {random_(), low, high}));
}

ValueId TestGraph::Constant(Shape shape, const Numbers& numbers, DType dtype) {
  const TensorType type{dtype, std::move(shape)};
  return AddValue(type, MakeFloats(type, numbers));
}

ValueId TestGraph::InputOrConstant(Shape shape) {
  return OneIn(2) ? Input(std::move(shape)) : Constant(std::move(shape));
}

ValueId TestGraph::StridedInput(const Shape& shape, DType dtype) {
  if (shape.empty() || OneIn(3)) return Input(shape, dtype);
  const int axis = Between(0, std::ssize(shape) - 1);
  Shape base = shape;
  if (OneIn(2)) {
    const Ints permutation = Permutation(shape.size());
    for (size_t i = 0; i < shape.size(); ++i) base[permutation[i]] = shape[i];
    return (*this)("Transpose", {StridedInput(base, dtype)}, {{"perm", permutation}});
  }
  if (OneIn(5)) {
    base[axis] = 1;
    return (*this)("Expand", {Input(base, dtype)}, {{"shape", shape}});
  }
  const int64_t step = OneOf({1, 1, 2, -1}), length = shape[axis] * std::abs(step);
  base[axis] = length + 3;
  const ValueId whole = Input(base, dtype);
  return step > 0 ? Slice(whole, axis, 1, 1 + length, step) : Slice(whole, axis, length, 0, step);
}

ValueId TestGraph::operator()(std::string_view op, Values inputs, Attributes attributes) {
  return Many(op, std::move(inputs), std::move(attributes), 1)[0];
}

Values TestGraph::Many(std::string_view op, Values inputs, Attributes attributes, int outputs) {
  Node node{"", FindOp(op), std::move(attributes), std::move(inputs), Values(outputs)};
  CHECK(node.op != nullptr) << op;
  // A node that is wrong stays in the graph, for the planner to refuse.
  Node normalized = node;
  Types types =
      CheckSignature(node).ok() ? InferTypes(graph_, normalized).value_or(Types()) : Types();
  types.resize(outputs);
  for (int i = 0; i < outputs; ++i) node.outputs[i] = AddValue(types[i]);
  return graph_.nodes[graph_.nodes.Add(std::move(node))].outputs;
}

ValueId TestGraph::Opaque(Values inputs, const TensorType& type,
                          std::vector<Workspace> workspaces) {
  const ValueId output = AddValue(type);
  graph_.values[output].declared = Declare(type);
  graph_.nodes.Add({"", &OpaqueOp(), {}, std::move(inputs), {output}, std::move(workspaces)});
  return output;
}

ValueId TestGraph::Reshape(ValueId value, Shape shape) {
  return (*this)("Reshape", {value}, {{"shape", std::move(shape)}, {"allowzero", 1}});
}

ValueId TestGraph::Slice(ValueId value, int axis, int64_t start, int64_t end, int64_t step) {
  return (*this)(
      "Slice", {value},
      {{"starts", Ints{start}}, {"ends", Ints{end}}, {"axes", Ints{axis}}, {"steps", Ints{step}}});
}

void TestGraph::Output(ValueId value) {
  graph_.outputs.push_back({absl::StrCat("out", graph_.outputs.size()), value});
}

Ints TestGraph::Several(int count, int64_t low, int64_t high) {
  Ints numbers(count);
  for (int64_t& number : numbers) number = Between(low, high);
  return numbers;
}

Ints TestGraph::Permutation(int count) {
  Ints axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  for (int i = 1; i < count; ++i) std::swap(axes[i], axes[Between(0, i)]);
  return axes;
}

Shape TestGraph::BroadcastableTo(const Shape& shape) {
  Shape result(shape.begin() + (OneIn(2) ? 0 : Between(0, shape.size())), shape.end());
  for (int64_t& extent : result) {
    if (OneIn(3)) extent = 1;
  }
  return result;
}

std::string TestGraph::Describe() const {
  const auto name = [&](ValueId id) {
    if (!id) return std::string("none");
    const Value& value = graph_.values[id];
    return absl::StrCat(value.constant ? "const " : "", value.name, ToString(value.type.shape));
  };
  std::string text = absl::StrCat("seed ", seed_);
  for (const Node& node : graph_.nodes) {
    absl::StrAppend(&text, "\n  ", name(node.outputs[0]), " = ", node.op->name);
    for (const ValueId input : node.inputs) absl::StrAppend(&text, " ", name(input));
    for (const auto& [key, value] : node.attributes) {
      absl::StrAppend(&text, " ", key, "=", Show(value));
    }
  }
  for (const auto& output : graph_.outputs) {
    absl::StrAppend(&text, "\n  ", output.name, " = ", name(output.value));
  }
  return text;
}

}  // namespace memfit
