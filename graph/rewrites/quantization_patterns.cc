#include "memfit/graph/rewrites/quantization_patterns.h"

#include <algorithm>
#include <cmath>

#include "memfit/graph/ops/quantized/parameters.h"
#include "memfit/graph/ops/quantized/quantized_tensor.h"

namespace memfit {
namespace {

// Any difference of 16-bit integers times a scale of this magnitude is a normal float32.
constexpr double kLeastSafeScale = 1e-37, kGreatestSafeScale = 1e33;

bool IsPerTensor(const Builder& builder, const QuantizedTensor& tensor) {
  return builder.type(tensor.scale).rank() == 0 && builder.type(tensor.zero_point).rank() == 0;
}

bool HaveEqualParameters(Builder& builder, const QuantizedTensor& a, const QuantizedTensor& b) {
  const auto equal = [&](ValueId x, ValueId y) {
    if (x == y) return true;
    if (builder.type(x) != builder.type(y)) return false;
    const std::optional<double> number = builder.NumberIn(x);
    return number && number == builder.NumberIn(y);
  };
  return !a.blocked() && !b.blocked() && equal(a.scale, b.scale) &&
         equal(a.zero_point, b.zero_point);
}

// Whether every window of a pool has a tap inside the image, rather than a maximum of nothing.
bool EveryWindowHasInput(const Attributes& attributes) {
  const Ints &pads = attributes.List("pads"), &kernel = attributes.List("kernel_shape");
  for (size_t i = 0; i < pads.size(); ++i) {
    const size_t axis = i % kernel.size();
    if (pads[i] >= (attributes.List("dilations")[axis] == 1 ? kernel[axis] : 1)) return false;
  }
  return true;
}

// Applies a MaxPool, a Pad or a Concat to the elements of `first`, which is its first input and is
// quantised per tensor. Returns an invalid id if that would change the result.
ValueId MoveElements(Builder& builder, const Node& node, const QuantizedTensor& first) {
  Values inputs = {first.elements};
  if (node.op->name == "MaxPool") {
    if (!IsOneOf(builder.type(first.elements).dtype, kBytes) ||
        !(builder.NumberIn(first.scale).value_or(0) > 0) || !EveryWindowHasInput(node.attributes)) {
      return {};
    }
  } else if (node.op->name == "Pad") {
    if (node.inputs[2] && builder.NumberIn(node.inputs[2]) != 0) return {};
    inputs = {first.elements, {}, first.zero_point};
  } else {
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      const std::optional<QuantizedTensor> other = BeforeDequantizing(builder, node.inputs[i]);
      if (!other || !HaveEqualParameters(builder, first, *other)) return {};
      inputs.push_back(other->elements);
    }
  }
  return builder.Emit(node.op->name, std::move(inputs), node.attributes);
}

// `node` is one of the ops that RecognizeLaterDequantize looks at, and `tensor` its first input.
std::optional<QuantizedTensor> Moved(Builder& builder, const Node& node, QuantizedTensor tensor) {
  if (node.op->view != nullptr) return Viewed(builder, tensor, node);
  if (node.op->name == "Gather") {
    if (tensor.zero_point &&
        builder.type(tensor.zero_point).dtype != builder.type(tensor.elements).dtype) {
      return std::nullopt;
    }
    return Gathered(builder, tensor, node.inputs[1], node.attributes.Int("axis"));
  }
  if (!IsPerTensor(builder, tensor)) return std::nullopt;
  tensor.elements = MoveElements(builder, node, tensor);
  return tensor.elements ? std::optional(tensor) : std::nullopt;
}

// Whether quantising by the parameters of `tensor` gives back the integers that it dequantises.
bool RoundTrips(Builder& builder, const QuantizedTensor& tensor) {
  const TensorType scale = builder.type(tensor.scale);
  const double size = std::abs(builder.NumberIn(tensor.scale).value_or(0));
  return !IsFloat(builder.type(tensor.elements).dtype) && !IsHalf(scale.dtype) &&
         size >= kLeastSafeScale && size <= kGreatestSafeScale;
}

}  // namespace

ValueId RecognizeLaterDequantize(Builder& builder, const Node& node) {
  const std::string_view name = node.op->name;
  if (node.op->view == nullptr && name != "Gather" && name != "MaxPool" && name != "Pad" &&
      name != "Concat") {
    return {};
  }
  std::optional<QuantizedTensor> tensor = BeforeDequantizing(builder, node.inputs[0]);
  if (!tensor && name == "Gather") tensor = NarrowWeights(builder, node.inputs[0]);
  const std::optional<QuantizedTensor> moved = tensor ? Moved(builder, node, *tensor) : tensor;
  return moved ? Dequantized(builder, *moved, builder.type(node.inputs[0]).dtype) : ValueId();
}

ValueId RecognizeEarlierQuantize(Builder& builder, const Node& node) {
  if (node.op->name != "Quantize") return {};
  const QuantizedTensor own = {node.inputs[0], node.inputs[1], node.inputs[2]};
  if (!IsPerTensor(builder, own)) return {};
  if (const std::optional<QuantizedTensor> earlier = BeforeDequantizing(builder, own.elements)) {
    const bool undoes =
        HaveEqualParameters(builder, own, *earlier) && RoundTrips(builder, *earlier);
    return undoes ? earlier->elements : ValueId();
  }
  const std::optional<Node> producer = builder.Producer(own.elements);
  // A scale that is not known comes from the floats' range, so the floats are stored anyway.
  if (!producer || builder.IsKnown(own.elements) || !builder.IsKnown(own.scale) ||
      !builder.SoleProducer(own.elements, producer->op->name)) {
    return {};
  }
  const bool rearranges =
      producer->op->view != nullptr && producer->op != &CopyOp() && producer->outputs.size() == 1 &&
      builder.type(own.elements).elements() >= builder.type(producer->inputs[0]).elements();
  if (!rearranges && producer->op != &ConcatOp()) return {};
  Values inputs = producer->inputs;
  for (ValueId& input : inputs) {
    if (input)
      input = builder.Emit("Quantize", {input, own.scale, own.zero_point}, node.attributes);
  }
  return builder.Emit(producer->op->name, std::move(inputs), producer->attributes);
}

}  // namespace memfit
