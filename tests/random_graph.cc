#include "memfit/tests/random_graph.h"

#include <algorithm>

namespace memfit {
namespace {

constexpr int64_t kMaxElements = 3000;

class Grower {
 public:
  explicit Grower(TestGraph& graph) : g(graph) {}

  void Grow(int nodes) {
    const Shape shape = g.OneIn(2) ? Shape{g.Between(1, 2), g.OneOf({2, 4, 16}), 4, g.Between(3, 4)}
                                   : g.Several(g.Between(1, 4), 2, 4);
    pool_ = {g.Input(shape), g.InputOrConstant(shape)};
    while (g.graph().nodes.size() < nodes) {
      const ValueId value = AddNode(Pick());
      if (value && ElementCount(g.shape(value)) <= kMaxElements) pool_.push_back(value);
    }
    // Most values that nothing reads become outputs, so that little of the graph is dead.
    const IdVector<ValueId, int> readers = ReaderCounts(g.graph());
    for (const ValueId value : pool_) {
      if (readers[value] == 0 && !g.OneIn(4)) g.Output(value);
    }
    for (int count = g.Between(1, 2); count > 0; --count) g.Output(Pick());
  }

 private:
  // The newest make chains, which fuse. Older ones make long lifetimes and second readers.
  ValueId Pick() { return g.OneIn(3) ? pool_[g.Between(0, std::ssize(pool_) - 1)] : pool_.back(); }

  // An earlier value of this shape, but for one axis if that is given, or else a new one.
  ValueId PickLike(const Shape& shape, int free_axis = -1) {
    Values fitting;
    for (const ValueId value : pool_) {
      Shape other = g.shape(value);
      if (free_axis >= 0 && other.size() == shape.size()) other[free_axis] = shape[free_axis];
      if (other == shape) fitting.push_back(value);
    }
    if (fitting.empty()) return g.InputOrConstant(shape);
    return fitting[g.Between(0, std::ssize(fitting) - 1)];
  }

  int Axis(ValueId x) { return g.Between(0, std::ssize(g.shape(x)) - 1); }

  // None if the kind that was drawn does not suit `x`.
  ValueId AddNode(ValueId x) {
    const int kind = g.Between(0, 11);
    if (kind < 4) return Elementwise(x);
    if (g.shape(x).empty()) return g("Unsqueeze", {x}, {{"axes", Ints{0}}});
    if (kind < 7) return View(x);
    if (kind < 9) return Join(x);
    if (ElementCount(g.shape(x)) == 0) return {};
    return kind < 10 ? OverRows(x) : Weighted(x);
  }

  ValueId Elementwise(ValueId x) {
    const Shape shape = g.shape(x);
    if (g.OneIn(3)) return g(g.OneOf({"Neg", "Abs", "Relu", "Tanh", "Sigmoid", "HardSwish"}), {x});
    if (g.OneIn(8)) return g("Mul", {x, g(g.OneOf({"Sigmoid", "HardSigmoid"}), {x})});
    if (g.OneIn(10)) return g("Clip", {x, g.Scalar(-0.5), g.Scalar(0.75)});
    const ValueId other = PickLike(g.OneIn(3) ? g.BroadcastableTo(shape) : shape);
    const std::string_view op = g.OneOf({"Add", "Add", "Sub", "Mul", "Max", "Min"});
    const ValueId y = g(op, g.OneIn(2) ? Values{x, other} : Values{other, x});
    return op == "Mul" && g.OneIn(2) ? g("Tanh", {y}) : y;
  }

  ValueId View(ValueId x) {
    Shape shape = g.shape(x);
    const int axis = Axis(x);
    const int64_t extent = shape[axis];
    switch (g.Between(0, 7)) {
      case 0:
        return g("Identity", {x});
      case 1:
        return g("Transpose", {x}, {{"perm", g.Permutation(shape.size())}});
      case 2:
        return g("Flatten", {x}, {{"axis", axis}});
      case 3: {
        const Shape other = g.shape(Pick());
        std::swap(shape[axis], shape[0]);
        return g.Reshape(x, ElementCount(other) == ElementCount(shape) ? other : shape);
      }
      case 4:
        return g.Slice(x, axis, -1, -extent - 1, g.OneOf({-1, -1, -2}));
      case 5:
        return g.Slice(x, axis, g.Between(0, 1), extent - g.Between(0, 1), g.Between(1, 2));
      case 6:
        if (extent != 1 && shape.size() > 3) return {};
        if (extent == 1) shape[axis] = 3;
        if (extent != 1) shape.insert(shape.begin(), 2);
        return g("Expand", {x}, {{"shape", shape}});
      default: {
        const Ints split = {extent / 2, extent - extent / 2};
        const Values parts = g.Many("Split", {x}, {{"axis", axis}, {"split", split}}, 2);
        pool_.push_back(parts[0]);
        return parts[1];
      }
    }
  }

  ValueId Join(ValueId x) {
    const Shape shape = g.shape(x);
    if (g.OneIn(5)) return g("Pad", {x}, {{"pads", g.Several(2 * shape.size(), 0, 1)}});
    const int axis = Axis(x);
    Values parts = {x};
    for (int more = g.Between(0, 2); more > 0; --more) {
      parts.insert(parts.begin() + g.Between(0, parts.size()), PickLike(shape, axis));
    }
    return g("Concat", parts, {{"axis", axis}});
  }

  ValueId OverRows(ValueId x) {
    const int axis = Axis(x);
    if (g.OneIn(3)) return g("Softmax", {x}, {{"axis", axis}});
    if (g.OneIn(3)) {
      return g("LayerNormalization", {x, g.Scalar(0.5)}, {{"axis", axis}, {"epsilon", 0.25f}});
    }
    return g(g.OneOf({"ReduceMean", "ReduceMax"}), {x},
             {{"axes", Ints{axis}}, {"keepdims", g.Between(0, 1)}});
  }

  // Half of these keep the shape, so that a residual can follow.
  ValueId Weighted(ValueId x) {
    const Shape shape = g.shape(x);
    const int rank = shape.size();
    if (rank < 3 || g.OneIn(3)) {
      const int64_t inner = shape.back();
      if (inner > 100) return {};
      const Shape weights = {inner, g.OneIn(2) ? inner : g.Between(1, 5)};
      if (g.OneIn(2)) return g("MatMul", {x, g.Constant(weights, -1.0 / inner, 1.0 / inner)});
      return g("Div", {g("MatMul", {x, PickLike(weights)}), g.Scalar(inner)});
    }
    const int64_t taps = g.OneOf({1, 3}), channels = shape[1];
    Attributes window = {{"kernel_shape", Ints(rank - 2, taps)},
                         {"pads", Ints(2 * (rank - 2), taps / 2)}};
    if (g.OneIn(4)) return g(g.OneOf({"MaxPool", "AveragePool"}), {x}, window);
    if (channels > 32) return {};
    const int64_t groups = g.OneIn(3) ? channels : 1;
    window.Set("group", groups);
    const bool same = groups > 1 || g.OneIn(2);
    Shape weights(rank, taps);
    weights[0] = same ? channels : g.Between(1, 5);
    weights[1] = channels / groups;
    const double limit = 2.0 * weights[0] / ElementCount(weights);
    return g(
        same && g.OneIn(5) ? "ConvTranspose" : "Conv",
        {x, g.Constant(weights, -limit, limit), g.OneIn(2) ? PickLike({weights[0]}) : ValueId()},
        window);
  }

  TestGraph& g;
  Values pool_;
};

Values AddInputs(TestGraph& g, std::span<const Tensor> tensors) {
  Values inputs;
  inputs.reserve(tensors.size());
  for (const Tensor& tensor : tensors)
    inputs.push_back(g.Input(tensor.type().shape, NumbersOf(tensor), tensor.type().dtype));
  return inputs;
}

Values AddCall(TestGraph& g, const GraphPtr& callee, Values inputs) {
  return g.Many("Call", std::move(inputs), {{"body", callee}}, callee->outputs.size());
}

// Returns a graph that gives the results of `inner`, negated unless its input `control` is true.
GraphPtr InBranch(const GraphPtr& inner, std::span<const Tensor> tensors, size_t control) {
  TestGraph negated;
  for (const ValueId result : AddCall(negated, inner, AddInputs(negated, tensors)))
    negated.Output(negated("Neg", {result}));
  TestGraph g;
  Values inputs = AddInputs(g, tensors);
  const ValueId condition = inputs[control];
  inputs.insert(inputs.begin(), condition);
  const Attributes branches = {{"then_branch", inner}, {"else_branch", negated.Share()}};
  for (const ValueId result : g.Many("If", inputs, branches, inner->outputs.size()))
    g.Output(result);
  return g.Share();
}

// Returns a graph that adds the results of `inner` to themselves, as often as its input `control`.
GraphPtr InLoop(const GraphPtr& inner, std::span<const Tensor> tensors, size_t control) {
  TestGraph body;
  body.Input({}, DType::kInt64);
  body.Output(body.Input({}, DType::kBool));
  Values sums(inner->outputs.size());
  for (ValueId& sum : sums) sum = body.Input({});
  const Values terms = AddCall(body, inner, AddInputs(body, tensors));
  for (size_t i = 0; i < sums.size(); ++i) body.Output(body("Add", {sums[i], terms[i]}));
  TestGraph g;
  const Values captured = AddInputs(g, tensors);
  Values inputs = AddCall(g, inner, captured);
  inputs.insert(inputs.begin(), {captured[control], ValueId()});
  inputs.insert(inputs.end(), captured.begin(), captured.end());
  const Attributes loop = {{"body", body.Share()}, {"captures", std::ssize(captured)}};
  for (const ValueId result : g.Many("Loop", inputs, loop, sums.size())) g.Output(result);
  return g.Share();
}

}  // namespace

void AddRandomNodes(TestGraph& graph, int nodes) { Grower(graph).Grow(nodes); }

ControlFlow NestInControlFlow(TestGraph& inner, int depth) {
  const size_t own = inner.inputs().size();
  for (int level = 0; level < depth; ++level) {
    const bool branches = inner.OneIn(2);
    const double number = inner.Between(0, branches ? 1 : 3);
    inner.Input({}, Numbers{number}, branches ? DType::kBool : DType::kInt64);
  }
  const std::span<const Tensor> tensors = inner.inputs();
  GraphPtr nested = inner.Share();
  for (size_t i = own; i < tensors.size(); ++i)
    nested = (tensors[i].type().dtype == DType::kBool ? InBranch : InLoop)(nested, tensors, i);
  ControlFlow flow;
  for (const ValueId result : AddCall(flow.fed, nested, AddInputs(flow.fed, tensors)))
    flow.fed.Output(result);
  Values inputs = AddInputs(flow.constant, tensors.first(own));
  for (const Tensor& control : tensors.subspan(own))
    inputs.push_back(flow.constant.Constant({}, NumbersOf(control), control.type().dtype));
  for (const ValueId result : AddCall(flow.constant, nested, inputs)) flow.constant.Output(result);
  return flow;
}

}  // namespace memfit
