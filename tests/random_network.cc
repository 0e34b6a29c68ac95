#include "memfit/tests/random_network.h"

#include <cmath>

namespace memfit {
namespace {

ValueId Weights(TestGraph& g, const Shape& shape, int64_t inputs) {
  const double limit = 1.5 / std::sqrt(inputs);
  return g.Constant(shape, -limit, limit);
}

class ImageNetwork {
 public:
  explicit ImageNetwork(TestGraph& graph) : g(graph) {}

  void Grow() {
    Shape shape = {g.OneOf({1, 1, 1, 3}), g.Between(1, 3), g.Between(13, 40)};
    if (!g.OneIn(5)) shape.push_back(g.Between(3, 7));
    ValueId x = g.Input(shape);
    for (int blocks = g.Between(2, 7); blocks > 0; --blocks) {
      x = Block(x);
      if (g.OneIn(12)) g.Output(x);
    }
    g.Output(g.OneIn(2) ? g("ReduceMean", {x}, {{"axes", Ints{2}}}) : Conv(x, 1, Pointwise(x)));
  }

 private:
  int Axes(ValueId x) const { return g.shape(x).size() - 2; }
  Attributes Pointwise(ValueId x) const { return {{"kernel_shape", Ints(Axes(x), 1)}}; }

  Attributes Window(ValueId x, bool same) { return RandomWindow(g, g.shape(x), same); }

  ValueId Conv(ValueId x, int64_t outputs, Attributes window, bool depthwise = false) {
    const int64_t inputs = g.shape(x)[1];
    Shape weights = window.List("kernel_shape");
    weights.insert(weights.begin(), {outputs, depthwise ? 1 : inputs});
    window.Set("group", depthwise ? inputs : 1);
    const ValueId y =
        g("Conv", {x, Weights(g, weights, ElementCount(weights) / outputs), g.Constant({outputs})},
          window);
    return g.OneIn(2) ? g(g.OneOf({"Relu", "Tanh", "HardSwish"}), {y}) : y;
  }

  ValueId Pool(ValueId x, bool same) {
    Attributes window = Window(x, same);
    window.Set("ceil_mode", g.Between(0, 1));
    const bool average = g.OneIn(2);
    if (average) window.Set("count_include_pad", g.Between(0, 1));
    const ValueId y = g(average ? "AveragePool" : "MaxPool", {x}, window);
    return g.OneIn(2) ? y : g("Add", {y, g.InputOrConstant(g.BroadcastableTo(g.shape(y)))});
  }

  // As resizing, padding by reflection and a shuffle of pixels are written out.
  ValueId Resized(ValueId x) {
    Shape shape = g.shape(x);
    const int64_t rows = shape[2];
    if (shape[1] % 2 == 0 && g.OneIn(2)) {
      Shape split = {shape[0], shape[1] / 2, 2, rows,
                     ElementCount(shape) / (shape[0] * shape[1] * rows)};
      shape[1] /= 2;
      shape[2] *= 2;
      return g.Reshape(g("Transpose", {g.Reshape(x, split)}, {{"perm", Ints{0, 1, 3, 2, 4}}}),
                       shape);
    }
    const int64_t scale = g.Between(1, 3), pad = scale == 1 ? std::min<int64_t>(2, rows - 1) : 0,
                  count = rows * scale + pad;
    Numbers nearest, pairs;
    for (int64_t i = 0; i < count; ++i) {
      nearest.push_back(std::abs(i / scale - pad));
      pairs.insert(pairs.end(), {nearest.back(), std::min<double>(nearest.back() + 1, rows - 1)});
    }
    if (g.OneIn(2))
      return g("Gather", {x, g.Constant({count}, nearest, DType::kInt64)}, {{"axis", 2}});
    return g("Resample", {x, g.Constant({count, 2}, pairs, DType::kInt64), g.Constant({count, 2})},
             {{"axis", 2}});
  }

  ValueId Enlarged(ValueId x) {
    const Shape shape = g.shape(x);
    if (shape[2] <= 24 && g.OneIn(2)) return Resized(x);
    if (shape[2] > 24)
      return g.Slice(x, 2, g.Between(0, 3), shape[2] - g.Between(0, 2), g.Between(1, 2));
    Ints strides(Axes(x), 1), pads(2 * Axes(x)), extra(Axes(x));
    Shape weights(shape.size(), 1);
    weights[0] = shape[1];
    weights[1] = g.Between(1, 6);
    weights[2] = g.Between(1, 4);
    strides[0] = g.Between(1, 3);
    pads[0] = g.Between(0, (weights[2] - 1) / 2);
    pads[Axes(x)] = g.Between(0, (weights[2] - 1) / 2);
    extra[0] = g.Between(0, strides[0] - 1);
    return g("ConvTranspose", {x, Weights(g, weights, shape[1])},
             {{"strides", strides}, {"pads", pads}, {"output_padding", extra}});
  }

  ValueId Bottleneck(ValueId x) {
    const int64_t wide = g.Between(4, 17);
    const ValueId y = Conv(Conv(x, wide, Pointwise(x)), wide, Window(x, true), true);
    return g("Add", {Conv(y, g.shape(x)[1], Pointwise(x)), x});
  }

  ValueId Branches(ValueId x) {
    Values parts = {Conv(x, g.Between(1, 4), Window(x, true))};
    if (g.OneIn(2)) parts.push_back(Pool(x, true));
    if (g.OneIn(2)) parts.insert(parts.begin(), x);
    parts.push_back(Conv(parts.back(), g.Between(1, 4), Window(x, true)));
    const ValueId joined = g("Concat", parts, {{"axis", 1}});
    if (g.OneIn(2)) return joined;
    parts.push_back(Conv(g("Neg", {joined}), 2, Window(x, true)));
    return g("Concat", parts, {{"axis", 1}});
  }

  ValueId Block(ValueId x) {
    const Shape shape = g.shape(x);
    switch (shape[1] > 12 ? 0 : g.Between(0, 8)) {
      case 0:
      case 1:
        return Conv(x, g.Between(2, 8), Window(x, false));
      case 2:
        return Pool(x, false);
      case 3:
        return Enlarged(x);
      case 4:
        return Branches(x);
      case 5: {
        Ints pads(2 * shape.size());
        pads[2] = g.Between(0, 2);
        pads.back() = g.Between(0, 2);
        const ValueId padded = g("Pad", {x}, {{"pads", pads}});
        return Conv(padded, g.Between(2, 8), Window(padded, false));
      }
      case 6:
        return g("Mul", {x, g("Sigmoid", {g.OneIn(2) ? g.InputOrConstant(g.BroadcastableTo(shape))
                                                     : g("ReduceMean", {x},
                                                         {{"axes", Ints{g.Between(1, 2)}}})})});
      default:
        return Bottleneck(x);
    }
  }

  TestGraph& g;
};

class Transformer {
 public:
  explicit Transformer(TestGraph& graph) : g(graph) {}

  void Grow() {
    ValueId x = g.Input({batch_, tokens_, width_});
    for (int layers = g.Between(1, 2); layers > 0; --layers) {
      x = g("Add", {x, Attention(Norm(x))});
      x = g("Add", {Linear(Gelu(Linear(Norm(x), 4 * width_)), width_), x});
    }
    g.Output(x);
  }

 private:
  ValueId Times(ValueId x, double number) { return g("Mul", {x, g.Scalar(number)}); }
  ValueId Plus(ValueId x, double number) { return g("Add", {g.Scalar(number), x}); }
  ValueId Mean(ValueId x) { return g("ReduceMean", {x}, {{"axes", Ints{-1}}}); }

  ValueId Linear(ValueId x, int64_t outputs) {
    const int64_t inputs = g.shape(x).back();
    const ValueId weights = Weights(g, {inputs, outputs}, inputs), bias = g.Constant({outputs});
    if (g.OneIn(2)) return g("Add", {bias, g("MatMul", {x, weights})});
    return g.Reshape(g("Gemm", {g.Reshape(x, {-1, inputs}), weights, bias}),
                     {batch_, tokens_, outputs});
  }

  ValueId Norm(ValueId x) {
    if (g.OneIn(2)) x = g("Sub", {x, Mean(x)});
    const ValueId root =
        g("Sqrt", {Plus(Mean(g.OneIn(2) ? g("Pow", {x, g.Scalar(2)}) : g("Mul", {x, x})), 0.125)});
    x = g.OneIn(2)
            ? g("Div", {x, root})
            : g("Mul", {x, g.OneIn(2) ? g("Reciprocal", {root}) : g("Div", {g.Scalar(1), root})});
    x = g("Mul", {g.Constant({width_}), x});
    return g.OneIn(2) ? g("Add", {x, g.Constant({width_})}) : x;
  }

  ValueId Gelu(ValueId x) {
    const ValueId gate = Plus(
        g.OneIn(2) ? g("Erf", {g("Div", {x, g.Scalar(std::sqrt(2))})})
                   : g("Tanh", {Times(g("Add", {x, Times(g("Pow", {x, g.Scalar(3)}), 0.044715)}),
                                      0.7978845608)}),
        1);
    return g.OneIn(2) ? Times(g("Mul", {x, gate}), 0.5) : g("Mul", {Times(x, 0.5), gate});
  }

  ValueId ByHead(ValueId x, int64_t heads) {
    x = g("Transpose", {g.Reshape(x, {batch_, tokens_, heads, depth_})},
          {{"perm", Ints{0, 2, 1, 3}}});
    if (heads == heads_) return x;
    x = g("Expand", {g("Unsqueeze", {x}, {{"axes", Ints{2}}})},
          {{"shape", Ints{batch_, heads, heads_ / heads, tokens_, depth_}}});
    return g.Reshape(x, {batch_, heads_, tokens_, depth_});
  }

  ValueId Masked(ValueId scores) {
    Numbers visible;
    for (int64_t i = 0; i < tokens_ * tokens_; ++i) visible.push_back(i % tokens_ <= i / tokens_);
    if (g.OneIn(5)) {
      visible[0] = 0;  // So the first query sees no key.
      return g("Where", {g.OneIn(2) ? g.Input({tokens_, tokens_}, visible, DType::kBool)
                                    : g.Constant({tokens_, tokens_}, visible, DType::kBool),
                         scores, g.Scalar(-1e9)});
    }
    const ValueId causal = g.Constant({tokens_, tokens_}, visible, DType::kBool);
    const ValueId fill = g.Scalar(g.OneIn(2) ? -INFINITY : -3e38);
    if (g.OneIn(3))
      scores = g("Where", {causal, scores, fill});
    else if (g.OneIn(3))
      scores = g("Where", {g("Not", {causal}), fill, scores});
    return g.OneIn(2) ? g("Add", {scores, g.InputOrConstant(g.BroadcastableTo(g.shape(scores)))})
                      : scores;
  }

  ValueId Attention(ValueId x) {
    const int64_t shared = g.OneIn(2) ? heads_ : heads_ / 2;
    const Ints widths = {width_, shared * depth_, shared * depth_};
    const Values qkv =
        g.OneIn(2) ? Values{Linear(x, widths[0]), Linear(x, widths[1]), Linear(x, widths[2])}
                   : g.Many("Split", {Linear(x, widths[0] + 2 * widths[1])},
                            {{"axis", 2}, {"split", widths}}, 3);
    const ValueId q = ByHead(qkv[0], heads_), v = ByHead(qkv[2], shared);
    const ValueId k = g("Transpose", {ByHead(qkv[1], shared)}, {{"perm", Ints{0, 1, 3, 2}}});
    const ValueId scores =
        g.OneIn(2) ? Times(g("MatMul", {q, k}), 0.4) : g("MatMul", {Times(q, 0.5), Times(k, 0.8)});
    ValueId weights = g("Softmax", {Masked(scores)});
    if (g.OneIn(3)) weights = g("Where", {g("IsNaN", {weights}), g.Scalar(0), weights});
    const ValueId mixed = g("Transpose", {g("MatMul", {weights, v})}, {{"perm", Ints{0, 2, 1, 3}}});
    return Linear(g.Reshape(mixed, {batch_, tokens_, width_}), width_);
  }

  TestGraph& g;
  // Most sequences are long enough that their activations, and not the kernels' workspaces, make
  // the peak on any instruction set.
  const int64_t batch_ = g.OneOf({1, 1, 2});
  const int64_t tokens_ = g.OneIn(4) ? g.Between(5, 45) : g.Between(46, 70),
                heads_ = g.OneOf({2, 4});
  const int64_t depth_ = g.Between(2, 3), width_ = heads_ * depth_;
};

}  // namespace

Attributes RandomWindow(TestGraph& g, const Shape& image, bool same) {
  const int axes = image.size() - 2;
  Ints kernel, strides, dilations, pads(2 * axes);
  for (int i = 0; i < axes; ++i) {
    const int64_t extent = image[2 + i];
    kernel.push_back(std::min(g.Between(1, i == 0 ? 5 : 3), extent));
    dilations.push_back(2 * kernel[i] <= extent && g.OneIn(4) ? 2 : 1);
    strides.push_back(same || extent < 9 ? 1 : g.OneOf({1, 1, 2, 2, 3}));
    const int64_t most = same ? (kernel[i] - 1) * dilations[i] : kernel[i] - 1;
    pads[i] = g.Between(0, most);
    pads[axes + i] = same ? most - pads[i] : g.Between(0, most);
  }
  return {{"kernel_shape", kernel}, {"strides", strides}, {"dilations", dilations}, {"pads", pads}};
}

void AddRandomImageNetwork(TestGraph& graph) { ImageNetwork(graph).Grow(); }
void AddRandomTransformer(TestGraph& graph) { Transformer(graph).Grow(); }

}  // namespace memfit
