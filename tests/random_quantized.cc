#include "memfit/tests/random_quantized.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>

#include "memfit/tests/random_network.h"

namespace memfit {
namespace {

template <typename Draw>
Numbers Drawn(const Shape& shape, Draw draw) {
  Numbers numbers(ElementCount(shape));
  std::ranges::generate(numbers, draw);
  return numbers;
}

Numbers Uniform(TestGraph& g, const Shape& shape, IntegerRange range) {
  return Drawn(shape, [&] { return g.Between(range.low, range.high); });
}

// All one end of the type's range, or a mix of the two ends, or now and then any numbers.
Numbers Extreme(TestGraph& g, const Shape& shape, DType dtype) {
  const IntegerRange range = RangeOf(dtype);
  if (g.OneIn(4)) return Uniform(g, shape, range);
  const int64_t percent_high = g.OneOf({0, 10, 50, 90, 100});
  return Drawn(shape, [&] { return g.Between(0, 99) < percent_high ? range.high : range.low; });
}

DType AnyByte(TestGraph& g) { return g.OneOf({DType::kInt8, DType::kUint8}); }

// Gives a type to the result of an op that only expands, so that the shapes after it are known.
ValueId Typed(TestGraph& g, ValueId value, DType dtype, Shape shape) {
  g.graph().values[value].type = {dtype, std::move(shape)};
  return value;
}

ValueId ToFloat(TestGraph& g, ValueId x) {
  return g("Cast", {x}, {{"to", static_cast<int>(DType::kFloat32)}});
}

ValueId Dequantize(TestGraph& g, const Values& operands, Attributes attributes = {}) {
  const ValueId real = g("DequantizeLinear", operands, std::move(attributes));
  return Typed(g, real, DType::kFloat32, g.shape(operands[0]));
}

// The operands of a convolution or of a matrix product.
struct Product {
  std::string op;
  Shape x, w;
  Attributes attributes;

  int channel_axis() const { return op == "Conv" ? 0 : w.size() - 1; }
  int64_t channels() const { return w[channel_axis()]; }
  int64_t depth() const { return op == "Conv" ? ElementCount(w) / w[0] : x.back(); }

  // A random shape for the weights' scale or zero point: a scalar, or one for each channel.
  Shape ParameterShape(TestGraph& g) const {
    const bool batched = op == "MatMul" && w.size() > 2;
    return batched || g.OneIn(3) ? Shape{} : Shape{channels()};
  }
};

Product Convolution(const Shape& x, int64_t channels, int64_t groups, Attributes window) {
  Shape w = window.List("kernel_shape");
  w.insert(w.begin(), {channels, x[1] / groups});
  window.Set("group", groups);
  return {"Conv", x, w, window};
}

Product RandomConvolution(TestGraph& g) {
  const bool depthwise = g.OneIn(4);
  const int64_t groups = depthwise ? g.Between(2, 70) : g.OneOf({1, 1, 1, 2, 3});
  const int64_t inputs = depthwise ? 1 : g.Between(1, 36 / groups);
  const int64_t outputs = depthwise ? g.OneOf({1, 1, 2}) : g.Between(1, 70 / groups);
  const int axes = g.OneOf({1, 2, 2, 2, 3});
  Shape x = g.Several(axes, 1, axes == 1 ? 50 : axes == 2 ? 13 : 4);
  x.insert(x.begin(), {g.OneOf({1, 1, 2}), groups * inputs});
  return Convolution(x, groups * outputs, groups, RandomWindow(g, x, false));
}

// From one row to a few hundred. Those with few rows are the deepest and the widest.
Product RandomMatMul(TestGraph& g) {
  const int64_t rows = g.Between(1, g.OneOf({1, 4, 30, 300}));
  const int64_t depth = g.OneIn(3) ? 32 * g.Between(1, 6) : g.Between(1, rows > 30 ? 150 : 1100);
  Shape x = {rows, depth};
  if (rows < 100 && g.OneIn(3)) x.insert(x.begin(), 2);
  return {"MatMul", x, {depth, g.Between(1, rows > 4 ? 70 : 200)}, {}};
}

Product RandomProduct(TestGraph& g) {
  if (g.OneIn(2)) return RandomConvolution(g);
  Product product = RandomMatMul(g);
  if (product.x.size() == 3 && g.OneIn(2)) product.w.insert(product.w.begin(), 2);
  return product;
}

// An 8-bit tensor, with the parameters of the whole.
struct Activation {
  ValueId bytes, scale, zero_point;
  double step;
  DType dtype;
};

// Builds layers in the QDQ form, whose results are spread about as widely as their inputs.
class Layers {
 public:
  Layers(TestGraph& graph, bool exact) : g(graph), exact_(exact) {}

  Activation Input(const Shape& shape) {
    Activation x = Parameters();
    x.bytes = g.Input(shape, Uniform(g, shape, RangeOf(x.dtype)), x.dtype);
    return x;
  }

  Activation Quantize(ValueId real) { return Quantize(real, Parameters()); }

  Activation Quantize(ValueId real, Activation like) {
    like.bytes = g("QuantizeLinear", {real, like.scale, like.zero_point});
    Typed(g, like.bytes, like.dtype, g.shape(real));
    return like;
  }

  ValueId Real(const Activation& x) { return Dequantize(g, {x.bytes, x.scale, x.zero_point}); }

  // Returns the float result, perhaps with a bias and an activation.
  ValueId Multiply(const Activation& x, const Product& product) {
    const DType dtype = g.OneIn(4) ? DType::kUint8 : DType::kInt8;
    const Shape each = product.ParameterShape(g);
    Numbers scales = Drawn(each, [&] { return Scale(1 / (90 * std::sqrt(product.depth()))); });
    const ValueId w = g.Constant(product.w, Uniform(g, product.w, RangeOf(dtype)), dtype);
    const ValueId zero_point = ZeroPoints(each, dtype, g.OneIn(3) ? 9 : 0);
    Values operands = {Real(x), Dequantize(g, {w, g.Constant(each, scales), zero_point},
                                           {{"axis", product.channel_axis()}})};
    if (g.OneIn(4)) return Activate(g(product.op, operands, product.attributes));
    for (double& scale : scales) scale *= x.step;
    const Shape channels = {product.channels()};
    const ValueId sums = g.Constant(channels, Uniform(g, channels, {-4000, 4000}), DType::kInt32);
    const ValueId bias = Dequantize(g, {sums, g.Constant(each, scales)}, {{"axis", 0}});
    if (product.op == "MatMul") return Activate(g("Add", {g("MatMul", operands), bias}));
    operands.push_back(bias);
    return Activate(g("Conv", operands, product.attributes));
  }

  ValueId Activate(ValueId x) {
    switch (g.Between(0, 5)) {
      case 0:
        return g("Relu", {x});
      case 1:
        return g("Clip", {x, g.Scalar(0), g.Scalar(3)});
      case 2:
        return g("LeakyRelu", {x}, {{"alpha", 0.25f}});
      default:
        return x;
    }
  }

 private:
  // Within a factor of two of `about`. It is a power of two if the arithmetic is to be exact.
  double Scale(double about) {
    const double exponent = std::log2(about) + g.Between(-500, 500) / 1000.0;
    return static_cast<float>(std::exp2(exact_ ? std::round(exponent) : exponent));
  }

  // Within `spread` of the middle of the type's range.
  ValueId ZeroPoints(const Shape& shape, DType dtype, int64_t spread) {
    const int64_t middle = RangeOf(dtype).low + 128;
    return g.Constant(shape, Uniform(g, shape, {middle - spread, middle + spread}), dtype);
  }

  Activation Parameters() {
    const DType dtype = g.OneIn(8) ? AnyByte(g) : usual_dtype_;
    const double step = Scale(1.0 / 24);
    const double lowest = RangeOf(dtype).low;
    const ValueId zero_point =
        g.OneIn(6) ? g.Constant({}, Numbers{lowest}, dtype) : ZeroPoints({}, dtype, 40);
    return {ValueId(), g.Scalar(step), zero_point, step, dtype};
  }

  TestGraph& g;
  const bool exact_;
  const DType usual_dtype_ = AnyByte(g);
};

// No sum has more than 240 terms of less than 2^16 each, so float32 holds it exactly.
class Network {
 public:
  explicit Network(TestGraph& graph) : g(graph), layers_(graph, /*exact=*/true) {}

  ValueId Grow() {
    Shape shape = {g.OneOf({1, 1, 1, 2}), g.Between(1, 8), g.Between(20, 64)};
    if (!g.OneIn(6)) shape.push_back(g.Between(5, 14));
    Activation x = g.OneIn(2) ? layers_.Input(shape) : layers_.Quantize(g.Input(shape));
    x = Conv(x, g.Between(2, kMostChannels), false);
    for (int blocks = g.Between(2, 5); blocks > 0; --blocks) x = Block(x);
    return layers_.Real(Pointwise(x, g.Between(1, 4)));
  }

 private:
  static constexpr int64_t kMostChannels = 16;  // Of the input of a dense window of 5 by 3.

  Shape shape(const Activation& x) const { return g.shape(x.bytes); }

  Activation Conv(const Activation& x, int64_t channels, bool same, int64_t groups = 1) {
    const Attributes window = RandomWindow(g, shape(x), same);
    return layers_.Quantize(layers_.Multiply(x, Convolution(shape(x), channels, groups, window)));
  }

  Activation Pointwise(const Activation& x, int64_t channels) {
    const Attributes window = {{"kernel_shape", Ints(shape(x).size() - 2, 1)}};
    return layers_.Quantize(layers_.Multiply(x, Convolution(shape(x), channels, 1, window)));
  }

  Activation Combine(std::string_view op, const Activation& a, const Activation& b) {
    return layers_.Quantize(layers_.Activate(g(op, {layers_.Real(a), layers_.Real(b)})));
  }

  // Half the time, an op that only moves or picks elements keeps its input's parameters.
  Activation Requantize(ValueId real, const Activation& input) {
    return g.OneIn(2) ? layers_.Quantize(real, input) : layers_.Quantize(real);
  }

  Activation Pool(const Activation& x) {
    const ValueId real = layers_.Real(x);
    if (g.OneIn(2)) return Requantize(g("MaxPool", {real}, RandomWindow(g, shape(x), false)), x);
    Ints kernel;  // Of 1, 2 or 4 elements, so that the mean is exact.
    for (size_t i = 2; i < shape(x).size(); ++i) kernel.push_back(shape(x)[i] > 1 ? 2 : 1);
    return layers_.Quantize(g("AveragePool", {real}, {{"kernel_shape", kernel}}));
  }

  Activation Bottleneck(const Activation& x) {
    const int64_t wide = g.Between(17, 100);
    return Combine("Add", x, Pointwise(Conv(Pointwise(x, wide), wide, true, wide), shape(x)[1]));
  }

  Activation Branches(const Activation& x) {
    const Values parts = {layers_.Real(x), layers_.Real(Conv(x, g.Between(1, 9), true))};
    return Requantize(g("Concat", parts, {{"axis", 1}}), x);
  }

  Activation Block(const Activation& x) {
    const int64_t channels = shape(x)[1];
    if (channels > kMostChannels) return Pointwise(x, g.Between(2, kMostChannels));
    switch (g.Between(0, 7)) {
      case 0:
        return Conv(x, g.Between(2, 24), false);
      case 1:
        return Pool(x);
      case 2:
        return Branches(x);
      case 3:
        return Combine(g.OneIn(3) ? "Mul" : "Add", Conv(x, channels, true), x);
      case 4:
        return Requantize(layers_.Activate(layers_.Real(x)), x);
      default:
        return Bottleneck(x);
    }
  }

  TestGraph& g;
  Layers layers_;
};

ValueId MixedProductOfFloats(TestGraph& g, const Product& product) {
  const DType dtype = g.OneOf({DType::kFloat16, DType::kFloat16, DType::kBFloat16, DType::kBFloat16,
                               DType::kFloat8E4M3FN, DType::kFloat8E4M3FNUZ, DType::kFloat8E5M2,
                               DType::kFloat8E5M2FNUZ});
  // The smallest are subnormal in every type but bfloat16.
  const Numbers numbers = Drawn(product.w, [&] {
    const double fraction = g.Between(-999, 999) / 1000.0;
    return std::ldexp(fraction, g.OneIn(4) ? g.Between(-16, 0) : 0);
  });
  const ValueId w = ToFloat(g, g.Constant(product.w, numbers, dtype));
  return g(product.op, {g.Input(product.x), w}, product.attributes);
}

// Scales that every float type holds exactly, and that leave no column of weights longer than 1.
Numbers WeightScales(TestGraph& g, const Shape& shape, DType dtype, int64_t depth) {
  const int exponent = -BitWidth(dtype) - std::ceil(std::log2(depth) / 2);
  return Drawn(shape, [&] { return std::ldexp(g.Between(4, 7) / 8.0, exponent); });
}

ValueId MixedConvolutionOfIntegers(TestGraph& g, DType dtype) {
  const Product product = RandomConvolution(g);
  const Shape each = {product.channels()};
  const Values w = {g.Constant(product.w, Uniform(g, product.w, RangeOf(dtype)), dtype),
                    g.Constant(each, WeightScales(g, each, dtype, product.depth())),
                    g.Constant(each, Uniform(g, each, RangeOf(dtype)), dtype)};
  return g("Conv", {g.Input(product.x), Dequantize(g, w, {{"axis", 0}}), g.Constant(each)},
           product.attributes);
}

ValueId MixedMatMulOfIntegers(TestGraph& g, DType dtype, bool int8_activations) {
  const Product product = RandomMatMul(g);
  const int64_t depth = product.depth(), columns = product.channels();
  const int64_t block = std::min<int64_t>(g.OneOf({3, 16, 16, 32, 32, 40, 64, 128, 9999}), depth);
  const Shape blocks = {(depth + block - 1) / block, columns};
  const ValueId x = g.Input(product.x);
  const ValueId w = g.Constant(product.w, Extreme(g, product.w, dtype), dtype);
  const Numbers scales = WeightScales(g, blocks, dtype, depth);
  if (!int8_activations && g.OneIn(2)) {
    Values operands = {w, g.Constant(blocks, scales)};
    if (g.OneIn(2)) operands.push_back(g.Constant(blocks, Extreme(g, blocks, dtype), dtype));
    return g("MatMul", {x, Dequantize(g, operands, {{"axis", 0}, {"block_size", block}})});
  }
  // No one ONNX op gives all these types of scale and zero point, so this is memfit's own op.
  const DType scale_type = g.OneOf({DType::kFloat32, DType::kFloat16, DType::kBFloat16});
  Values operands = {x, w, g.OneIn(2) ? g.Constant({columns}) : ValueId(),
                     g.Constant(blocks, scales, scale_type)};
  if (!g.OneIn(4)) {
    const Shape shape = g.OneIn(2) ? blocks : Shape{};
    const DType zero_type = g.OneIn(3) ? DType::kFloat32 : dtype;
    operands.push_back(g.Constant(shape, Uniform(g, shape, RangeOf(dtype)), zero_type));
  }
  return g("MixedMatMul", operands,
           {{"block_size", block}, {"int8_activations", int64_t{int8_activations}}});
}

}  // namespace

ValueId AddRandomIntegerProduct(TestGraph& g) {
  const Product product = RandomProduct(g);
  const DType x_type = AnyByte(g), w_type = AnyByte(g);
  const auto operand = [&](const Shape& shape, DType dtype, bool fed) {
    const Numbers numbers = Extreme(g, shape, dtype);
    return fed ? g.Input(shape, numbers, dtype) : g.Constant(shape, numbers, dtype);
  };
  Values operands = {operand(product.x, x_type, true), operand(product.w, w_type, g.OneIn(4))};
  if (!g.OneIn(4)) operands.push_back(operand({}, x_type, g.OneIn(2)));
  if (operands.size() == 3 && !g.OneIn(3)) {
    const Shape each = product.ParameterShape(g);
    operands.push_back(operand(each, w_type, g.OneIn(4)));
  }
  return g(product.op + "Integer", operands, product.attributes);
}

ValueId AddRandomQuantizedNetwork(TestGraph& g) { return Network(g).Grow(); }

QuantizedLayer AddRandomQuantizedLayer(TestGraph& g) {
  Layers layers(g, /*exact=*/false);
  const Product product = RandomProduct(g);
  const ValueId real = layers.Multiply(layers.Input(product.x), product);
  const Activation y = layers.Quantize(real);
  const ValueId steps = g("Add", {g("Div", {real, y.scale}), ToFloat(g, y.zero_point)});
  const IntegerRange range = RangeOf(y.dtype);
  return {ToFloat(g, y.bytes), g("Clip", {steps, g.Scalar(range.low), g.Scalar(range.high)})};
}

ValueId AddRandomMixedProduct(TestGraph& g, bool int8_activations) {
  if (!int8_activations && g.OneIn(3))
    return MixedProductOfFloats(g, g.OneIn(3) ? RandomConvolution(g) : RandomMatMul(g));
  const DType dtype = g.OneOf({DType::kInt8, DType::kUint8, DType::kInt4, DType::kUint4});
  if (!int8_activations && g.OneIn(5)) return MixedConvolutionOfIntegers(g, dtype);
  return MixedMatMulOfIntegers(g, dtype, int8_activations);
}

}  // namespace memfit
