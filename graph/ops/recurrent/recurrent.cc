// The recurrent layers: RNN, GRU, LSTM and ONNX Runtime's DynamicQuantizeLSTM. Each is expanded
// into one product, of the inputs of all steps with the weights of both directions, and one Recur.
#include <span>
#include <utility>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/quantized/integer_sums.h"
#include "memfit/graph/ops/quantized/parameters.h"
#include "memfit/graph/ops/recurrent/recurrence.h"

namespace memfit {
namespace {

// The inputs of a layer. An RNN and a GRU stop before kInitialC, and an LSTM before kWScale. A zero
// point follows each scale.
enum LayerInput : uint8_t {
  kX,
  kW,
  kR,
  kB,
  kSequenceLens,
  kInitialH,
  kInitialC,
  kP,
  kWScale,
  kRScale = kWScale + 2,
};

// An optional input, and the shape that it must have.
struct ExpectedShape {
  int input;
  std::string_view name;
  Shape shape;
};

absl::Status CheckShapes(const Operands& in, std::initializer_list<ExpectedShape> expected) {
  for (const auto& [input, name, shape] : expected) {
    if (input < std::ssize(in.inputs) && in.has(input))
      MEMFIT_RETURN_IF_ERROR(CheckShape(name, in[input].shape, shape));
  }
  return absl::OkStatus();
}

// The number of hidden units, which is the extent of an axis of the recurrent weights.
absl::StatusOr<int64_t> UnitsOf(const TensorType& weights, int axis) {
  MEMFIT_RETURN_IF_ERROR(At(CheckRank(weights, 3, 3), "'R'"));
  if (weights.elements() == 0) return Invalid("'R' is ", ToString(weights), ", which is empty");
  return weights.shape[axis];
}

absl::Status CheckWeightTypes(const Operands& in) {
  const DType dtype = in[Recurrence::kWeights].dtype;
  const bool integers = !IsFloat(dtype);
  if (in.has(Recurrence::kScale) != integers || in.has(Recurrence::kZeroPoint) != integers)
    return Invalid("integer weights, and no others, have a 'scale' and a 'zero_point'");
  return integers ? CheckDType("zero_point", in[Recurrence::kZeroPoint].dtype, dtype)
                  : CheckDType("R", dtype, in[Recurrence::kProjected].dtype);
}

absl::StatusOr<Types> InferRecur(Operands& in) {
  using enum Recurrence::Input;
  MEMFIT_ASSIGN_OR_RETURN(const Recurrence recurrence, Recurrence::Read(in.attributes));
  MEMFIT_ASSIGN_OR_RETURN(const int64_t units, UnitsOf(in[kWeights], 2));
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[kProjected], 3, 3));
  MEMFIT_RETURN_IF_ERROR(CheckWeightTypes(in));
  if (recurrence.kind != CellKind::kLstm &&
      (in.has(kInitialCell) || in.has(kPeepholes) || in.output_count > 2)) {
    return Invalid("only an LSTM has a cell state and peepholes");
  }
  const auto& [dtype, shape] = in[kProjected];
  const int64_t directions = recurrence.directions, sums = recurrence.gates * units;
  const Shape state = {directions, shape[1], units};
  MEMFIT_RETURN_IF_ERROR(
      CheckShapes(in, {{kWeights, "R", {directions, sums, units}},
                       {kProjected, "projected", {shape[0], shape[1], directions * sums}},
                       {kBias, "B", {directions, sums}},
                       {kLengths, "sequence_lens", {shape[1]}},
                       {kInitialHidden, "initial_h", state},
                       {kInitialCell, "initial_c", state},
                       {kPeepholes, "P", {directions, 3 * units}},
                       {kScale, "scale", {directions, sums}},
                       {kZeroPoint, "zero_point", {directions, sums}}}));
  return Types{{dtype, {shape[0], shape[1], directions, units}}, {dtype, state}, {dtype, state}};
}

double FlopsOfRecur(const Graph& graph, const Node& node) {
  return 2.0 * graph.values[node.inputs[Recurrence::kProjected]].type.elements() *
         graph.values[node.inputs[Recurrence::kWeights]].type.shape.back();
}

// Turns the attributes of a layer into those of its Recur. They tell the kinds of layer apart.
Attributes RecurAttributes(Attributes attributes) {
  attributes.Set("cell", attributes.Has("input_forget")          ? "LSTM"
                         : attributes.Has("linear_before_reset") ? "GRU"
                                                                 : "RNN");
  attributes.Erase("hidden_size");
  attributes.Erase("layout");
  return attributes;
}

int64_t LayoutOf(const Attributes& attributes) {
  return attributes.Has("layout") ? attributes.Int("layout") : 0;
}

// 8-bit weights have their last two axes swapped.
absl::StatusOr<Types> InferLayer(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const Recurrence recurrence,
                          Recurrence::Read(RecurAttributes(in.attributes)));
  const bool quantized = !IsFloat(in[kR].dtype);
  MEMFIT_ASSIGN_OR_RETURN(const int64_t units, UnitsOf(in[kR], quantized ? 1 : 2));
  MEMFIT_RETURN_IF_ERROR(At(CheckRank(in[kX], 3, 3), "'X'"));
  if (in.attributes.Has("hidden_size") && in.attributes.Int("hidden_size") != units)
    return Invalid("'hidden_size' is ", in.attributes.Int("hidden_size"), ", but 'R' has ", units);
  const int64_t layout = LayoutOf(in.attributes);
  if (layout != 0 && layout != 1) return Invalid("'layout' is ", layout, ", but must be 0 or 1");
  const auto& [dtype, x] = in[kX];
  const int64_t steps = x[layout], batch = x[1 - layout];
  const int64_t directions = recurrence.directions, sums = recurrence.gates * units;
  const auto weights = [&](int64_t depth) {
    return quantized ? Shape{directions, depth, sums} : Shape{directions, sums, depth};
  };
  const Shape state =
      layout == 0 ? Shape{directions, batch, units} : Shape{batch, directions, units};
  MEMFIT_RETURN_IF_ERROR(CheckShapes(in, {{kR, "R", weights(units)},
                                          {kW, "W", weights(x[2])},
                                          {kB, "B", {directions, 2 * sums}},
                                          {kSequenceLens, "sequence_lens", {batch}},
                                          {kInitialH, "initial_h", state},
                                          {kInitialC, "initial_c", state},
                                          {kP, "P", {directions, 3 * units}}}));
  const Shape all =
      layout == 0 ? Shape{steps, directions, batch, units} : Shape{batch, steps, directions, units};
  return Types{{dtype, all}, {dtype, state}, {dtype, state}};
}

// Converts an input or a state between the layer's layout and Recur's, in either direction.
ValueId SwapBatchAxis(Builder& builder, const Node& layer, ValueId value) {
  return value && LayoutOf(layer.attributes) == 1 ? builder.Transpose(value, {1, 0, 2}) : value;
}

// Emits the rest of a layer, given the `product` of its inputs and their weights.
absl::StatusOr<Values> EmitRecur(Builder& builder, const Node& layer, ValueId product,
                                 const QuantizedTensor& weights) {
  MEMFIT_RETURN_IF_ERROR(builder.status());
  Values inputs = layer.inputs;
  inputs.resize(kWScale);
  ValueId bias;
  if (inputs[kB]) {
    const Shape shape = builder.type(inputs[kB]).shape;
    const int64_t sums = shape[1] / 2;
    const ValueId first = builder.Emit("Slice", {inputs[kB]}, SliceAlong(1, 0, sums));
    product = builder.Emit("Add", {product, builder.Reshape(first, {shape[0] * sums})});
    bias = builder.Emit("Slice", {inputs[kB]}, SliceAlong(1, sums, 2 * sums));
  }
  Values outputs = builder.EmitMany("Recur",
                                    {product, weights.elements, bias, inputs[kSequenceLens],
                                     SwapBatchAxis(builder, layer, inputs[kInitialH]),
                                     SwapBatchAxis(builder, layer, inputs[kInitialC]), inputs[kP],
                                     weights.scale, weights.zero_point},
                                    RecurAttributes(layer.attributes), layer.outputs.size());
  outputs[0] = builder.Transpose(
      outputs[0], LayoutOf(layer.attributes) == 0 ? Ints{0, 2, 1, 3} : Ints{1, 0, 2, 3});
  for (ValueId& state : std::span(outputs).subspan(1)) state = SwapBatchAxis(builder, layer, state);
  return outputs;
}

absl::StatusOr<Values> ExpandLayer(Builder& builder, const Node& node) {
  const Shape w = builder.type(node.inputs[kW]).shape;
  const ValueId matrix = builder.Reshape(node.inputs[kW], {w[0] * w[1], w[2]});
  const ValueId product = builder.Emit(
      "MatMul", {SwapBatchAxis(builder, node, node.inputs[kX]), builder.Transpose(matrix, {1, 0})});
  return EmitRecur(builder, node, product, {node.inputs[kR]});
}

// Reads 8-bit weights, and gives them a scale and a zero point for each column of each direction.
absl::StatusOr<QuantizedTensor> ReadWeights(Builder& builder, const Node& node, int input,
                                            int scale_input) {
  const auto [dtype, shape] = builder.type(node.inputs[input]);
  const Granularity granularity = {{shape[0], 1}, {shape[0], shape[2]}};
  MEMFIT_ASSIGN_OR_RETURN(const ValueId scale, ReadScale(builder, node, scale_input, granularity));
  MEMFIT_ASSIGN_OR_RETURN(const ValueId zero_point,
                          ReadZeroPoint(builder, node, scale_input + 1, dtype, granularity));
  const Attributes columns = {{"shape", granularity.batched}};
  return QuantizedTensor{node.inputs[input], builder.Emit("Expand", {scale}, columns),
                         builder.Emit("Expand", {zero_point}, columns)};
}

absl::StatusOr<Values> ExpandQuantizedLayer(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(QuantizedTensor w, ReadWeights(builder, node, kW, kWScale));
  MEMFIT_ASSIGN_OR_RETURN(QuantizedTensor r, ReadWeights(builder, node, kR, kRScale));
  const Shape shape = builder.type(w.elements).shape;
  const int64_t columns = shape[0] * shape[2];
  w = {builder.Reshape(builder.Transpose(w.elements, {1, 0, 2}), {shape[1], columns}),
       builder.Reshape(w.scale, {columns}), builder.Reshape(w.zero_point, {columns})};
  r.elements = builder.Transpose(r.elements, {0, 2, 1});
  const Values x = builder.EmitMany("DynamicQuantizeLinear", {node.inputs[kX]}, {}, 3);
  MEMFIT_RETURN_IF_ERROR(builder.status());
  return EmitRecur(builder, node, IntegerMatMul(builder, {x[0], x[1], x[2]}, w), r);
}

// Before opset 7, `output_sequence` says whether the first output may be left out.
absl::Status UpgradeLayer(const OnnxOrigin& /*origin*/, Node& node, Graph& /*graph*/) {
  node.attributes.Erase("output_sequence");
  return absl::OkStatus();
}

std::vector<AttributeSpec> RecurrentAttributes(std::vector<AttributeSpec> own) {
  own.insert(own.begin(), {{"direction", "forward"},
                           Optional<Strings>("activations"),
                           Optional<Floats>("activation_alpha"),
                           Optional<Floats>("activation_beta"),
                           Optional<float>("clip")});
  return own;
}

InputSpec LengthsInput() { return OptionalInput("sequence_lens", SetOf(DType::kInt32)); }

Op Layer(std::string_view name, std::vector<AttributeSpec> own) {
  own.push_back(Optional<int64_t>("hidden_size"));
  return {.name = name,
          .types = kFloats,
          .inputs =
              {{"X"}, {"W"}, {"R"}, OptionalInput("B"), LengthsInput(), OptionalInput("initial_h")},
          .attributes = RecurrentAttributes(std::move(own)),
          .max_outputs = 2,
          .infer = InferLayer,
          .expand = ExpandLayer,
          .upgrade = UpgradeLayer};
}

Op Lstm(std::string_view name, std::vector<AttributeSpec> own) {
  own.push_back({"input_forget", 0});
  Op op = Layer(name, std::move(own));
  op.inputs.insert(op.inputs.end(), {OptionalInput("initial_c"), OptionalInput("P")});
  op.max_outputs = 3;
  return op;
}

Op QuantizedLstm() {
  Op op = Lstm("com.microsoft.DynamicQuantizeLSTM", {});
  op.types = SetOf(DType::kFloat32);
  op.inputs[kW].types = op.inputs[kR].types = kBytes;
  op.inputs.insert(op.inputs.end(), {InputSpec{"W_scale"}, TypedInput("W_zero_point", kBytes),
                                     InputSpec{"R_scale"}, TypedInput("R_zero_point", kBytes)});
  op.expand = ExpandQuantizedLayer;
  op.upgrade = nullptr;
  return op;
}

}  // namespace

std::vector<Op> RecurrentOps() {
  const AttributeSpec layout = {"layout", 0}, linear = {"linear_before_reset", 0};
  return {
      Layer("RNN", {layout}),
      Layer("GRU", {layout, linear}),
      Lstm("LSTM", {layout}),
      QuantizedLstm(),
      {.name = "Recur",
       .types = kFloats,
       .inputs = {{"projected"},
                  TypedInput("R", kFloats | kBytes),
                  OptionalInput("B"),
                  LengthsInput(),
                  OptionalInput("initial_h"),
                  OptionalInput("initial_c"),
                  OptionalInput("P"),
                  OptionalInput("scale", SetOf(DType::kFloat32)),
                  OptionalInput("zero_point", kBytes)},
       .attributes =
           RecurrentAttributes({Required<std::string>("cell"), {"input_forget", 0}, linear}),
       .max_outputs = 3,
       .infer = InferRecur,
       .flops = FlopsOfRecur,
       .in_onnx = false},
  };
}

}  // namespace memfit
