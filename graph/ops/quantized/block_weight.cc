// MatMulNBits and GatherBlockQuantized: ONNX Runtime's ops on weights that are quantised in blocks
// and packed into bytes.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/quantized/mixed.h"

namespace memfit {
namespace {

// The `accuracy_level` that allows activations to be rounded to int8.
constexpr int64_t kInt8Accuracy = 4;

// The unsigned type of the attribute `bits`.
absl::StatusOr<DType> ReadBits(const Node& node) {
  const int64_t bits = node.attributes.Int("bits");
  for (const DType dtype : {DType::kUint2, DType::kUint4, DType::kUint8}) {
    if (BitWidth(dtype) == bits) return dtype;
  }
  return Invalid("'bits' is ", bits, ", but must be 2, 4 or 8");
}

absl::StatusOr<int64_t> ReadBlockSize(const Node& node) {
  const int64_t size = node.attributes.Int("block_size");
  if (size >= 16 && size <= kMaxTensorBytes && (size & (size - 1)) == 0) return size;
  return Invalid("'block_size' is ", size, ", but must be a power of 2 from 16 up");
}

int64_t PackedBytes(int64_t count, DType dtype) { return CeilDiv(count, 8 / BitWidth(dtype)); }

ValueId Unpacked(Builder& builder, ValueId bytes, DType dtype) {
  if (!IsSubByte(dtype)) return bytes;
  return builder.Emit("UnpackBits", {bytes}, {{"to", static_cast<int64_t>(dtype)}});
}

// Drops the padding that follows the first `count` elements of the last axis.
ValueId Trimmed(Builder& builder, ValueId value, int64_t count) {
  const TensorType type = builder.type(value);
  if (type.rank() == 0 || type.shape.back() == count) return value;
  return builder.Emit("Slice", {value}, SliceAlong(type.rank() - 1, 0, count));
}

// Packed weights are unsigned, and are centred unless they have zero points.
ValueId MiddleOf(Builder& builder, DType dtype) {
  return builder.Scalar(dtype, 1 << (BitWidth(dtype) - 1));
}

// Returns the node's `input` as [rows, columns]. It may be flat, or have its columns split.
absl::StatusOr<ValueId> AsMatrix(Builder& builder, const Node& node, int input, int64_t rows,
                                 int64_t columns) {
  const TensorType type = builder.type(node.inputs[input]);
  if (type.elements() == Times(rows, columns) && (type.rank() < 2 || type.shape[0] == rows))
    return builder.Reshape(node.inputs[input], {rows, columns});
  return Invalid("'", node.op->inputs[input].name, "' has the shape ", ToString(type.shape),
                 ", but 'K', 'N', 'bits' and 'block_size' call for ", rows, " rows of ", columns);
}

// The weights of a MatMulNBits, as [K, N].
absl::StatusOr<QuantizedTensor> ReadWeights(Builder& builder, const Node& node, DType dtype,
                                            int64_t block_size) {
  const int64_t depth = node.attributes.Int("K"), columns = node.attributes.Int("N");
  const int64_t blocks = CeilDiv(depth, block_size);
  QuantizedTensor weights = {.axis = 1, .block_size = block_size};
  MEMFIT_ASSIGN_OR_RETURN(
      const ValueId bytes,
      AsMatrix(builder, node, 1, columns, Times(blocks, PackedBytes(block_size, dtype))));
  weights.elements = Trimmed(builder, Unpacked(builder, bytes, dtype), depth);
  MEMFIT_ASSIGN_OR_RETURN(weights.scale, AsMatrix(builder, node, 2, columns, blocks));
  if (!node.inputs[3]) {
    weights.zero_point = MiddleOf(builder, dtype);
  } else if (IsFloat(builder.type(node.inputs[3]).dtype)) {
    MEMFIT_ASSIGN_OR_RETURN(const ValueId floats, AsMatrix(builder, node, 3, columns, blocks));
    weights.zero_point = builder.Cast(floats, DType::kFloat32);
  } else {
    MEMFIT_ASSIGN_OR_RETURN(const ValueId packed,
                            AsMatrix(builder, node, 3, columns, PackedBytes(blocks, dtype)));
    weights.zero_point = Trimmed(builder, Unpacked(builder, packed, dtype), blocks);
  }
  return Transposed(builder, weights, {1, 0});
}

absl::Status CheckMatMulNBits(const Builder& builder, const Node& node) {
  if (node.inputs[4]) return absl::UnimplementedError("the input 'g_idx' is not supported");
  if (node.attributes.Int("weight_prepacked") != 0)
    return absl::UnimplementedError("'weight_prepacked' is not supported");
  const TensorType a = builder.type(node.inputs[0]);
  const int64_t depth = node.attributes.Int("K"), columns = node.attributes.Int("N");
  if (a.rank() == 0 || a.shape.back() != depth)
    return Invalid("'K' is ", depth, ", but 'A' is ", ToString(a));
  if (columns < 0) return Invalid("'N' is ", columns, ", but must not be negative");
  const int64_t level = node.attributes.Int("accuracy_level");
  if (level < 0 || level > kInt8Accuracy)
    return Invalid("'accuracy_level' is ", level, ", but must be from 0 to ", kInt8Accuracy);
  if (!node.inputs[5]) return absl::OkStatus();
  return CheckShape("bias", builder.type(node.inputs[5]).shape, {columns});
}

// Binding has widened half-precision activations and biases, and narrows the result.
absl::StatusOr<Values> ExpandMatMulNBits(Builder& builder, const Node& node) {
  MEMFIT_RETURN_IF_ERROR(CheckMatMulNBits(builder, node));
  MEMFIT_ASSIGN_OR_RETURN(const DType dtype, ReadBits(node));
  MEMFIT_ASSIGN_OR_RETURN(const int64_t block_size, ReadBlockSize(node));
  const ValueId a = node.inputs[0], bias = node.inputs[5];
  MEMFIT_RETURN_IF_ERROR(CheckDType("A", builder.type(a).dtype, DType::kFloat32));
  if (node.attributes.Int("K") == 0 || node.attributes.Int("N") == 0) {  // An empty sum is zero.
    Shape shape = builder.type(a).shape;
    shape.back() = node.attributes.Int("N");
    return Values{builder.Emit("Expand", {bias ? bias : builder.Scalar(DType::kFloat32, 0)},
                               {{"shape", shape}})};
  }
  MEMFIT_ASSIGN_OR_RETURN(const QuantizedTensor weights,
                          ReadWeights(builder, node, dtype, block_size));
  const bool int8_activations = node.attributes.Int("accuracy_level") == kInt8Accuracy;
  if (const ValueId mixed = TryMixedMatMul(builder, a, weights, bias, int8_activations))
    return Values{mixed};
  const ValueId product = builder.Emit("MatMul", {a, Dequantized(builder, weights)});
  return Values{bias ? builder.Emit("Add", {product, bias}) : product};
}

// The table of a GatherBlockQuantized. Zero points that were packed keep their padding.
absl::StatusOr<QuantizedTensor> ReadTable(Builder& builder, const Node& node, int axis) {
  const TensorType data = builder.type(node.inputs[0]);
  const bool packed = data.dtype == DType::kUint8, floats = IsFloat(data.dtype);
  DType dtype = data.dtype;
  if (packed) {
    MEMFIT_ASSIGN_OR_RETURN(dtype, ReadBits(node));
  }
  QuantizedTensor table = {packed ? Unpacked(builder, node.inputs[0], dtype) : node.inputs[0],
                           node.inputs[2], node.inputs[3], axis, kMaxTensorBytes};
  MEMFIT_RETURN_IF_ERROR(builder.status());
  if (!floats || node.attributes.Int("block_size") != 0) {
    MEMFIT_ASSIGN_OR_RETURN(table.block_size, ReadBlockSize(node));
  }
  Shape blocks = builder.type(table.elements).shape;
  blocks[axis] = CeilDiv(blocks[axis], table.block_size);
  const Shape scales = builder.type(table.scale).shape;
  if (floats && scales != blocks && scales.size() == blocks.size() &&
      scales[axis] == blocks[axis] && CheckBroadcastsTo("", scales, blocks).ok()) {
    table.scale = builder.Emit("Expand", {table.scale}, {{"shape", blocks}});
  } else {
    MEMFIT_RETURN_IF_ERROR(CheckShape("scales", scales, blocks));
  }
  if (!table.zero_point) {
    table.zero_point = packed ? MiddleOf(builder, dtype) : builder.Scalar(dtype, 0);
    return table;
  }
  if (floats) return Invalid("'data' of ", Name(dtype), " cannot have 'zero_points'");
  if (packed) blocks.back() = PackedBytes(blocks.back(), dtype);
  MEMFIT_RETURN_IF_ERROR(CheckShape("zero_points", builder.type(table.zero_point).shape, blocks));
  if (packed) table.zero_point = Unpacked(builder, table.zero_point, dtype);
  return table;
}

absl::StatusOr<Values> ExpandGatherBlockQuantized(Builder& builder, const Node& node) {
  const TensorType data = builder.type(node.inputs[0]);
  Attributes attributes = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(attributes, data.rank(), "gather_axis"));
  MEMFIT_ASSIGN_OR_RETURN(const int blocked,
                          NormalizeAxis(attributes, data.rank(), "quantize_axis"));
  const bool packed = data.dtype == DType::kUint8 && attributes.Int("bits") != 8;
  if (packed && (blocked != data.rank() - 1 || axis == blocked))
    return Invalid("for packed 'data', 'quantize_axis' must be the last, and not 'gather_axis'");
  MEMFIT_ASSIGN_OR_RETURN(const QuantizedTensor table, ReadTable(builder, node, blocked));
  MEMFIT_RETURN_IF_ERROR(builder.status());
  QuantizedTensor rows = Gathered(builder, table, node.inputs[1], axis);
  MEMFIT_RETURN_IF_ERROR(builder.status());
  if (packed)
    rows.zero_point = Trimmed(builder, rows.zero_point, builder.type(rows.scale).shape.back());
  return Values{Dequantized(builder, rows, builder.type(node.inputs[2]).dtype)};
}

}  // namespace

std::vector<Op> BlockWeightOps() {
  constexpr TypeSet kUint8 = SetOf(DType::kUint8), kScales = kHalves | SetOf(DType::kFloat32);
  return {
      {.name = "com.microsoft.MatMulNBits",
       .types = kFloats,
       .inputs = {{"A"},
                  TypedInput("B", kUint8),
                  TypedInput("scales", kScales),
                  OptionalInput("zero_points", kUint8 | kScales),
                  OptionalInput("g_idx", SetOf(DType::kInt32)),
                  OptionalInput("bias")},
       .attributes = {Required<int64_t>("K"),
                      Required<int64_t>("N"),
                      Required<int64_t>("block_size"),
                      {"bits", 4},
                      {"accuracy_level", 0},
                      {"weight_prepacked", 0}},
       .expand = ExpandMatMulNBits},
      {.name = "com.microsoft.GatherBlockQuantized",
       .types = kUint8 | kNibbles | kFloat8s | SetOf(DType::kFloat4E2M1),
       .inputs = {{"data"},
                  TypedInput("indices", kIndices),
                  TypedInput("scales", kScales),
                  OptionalInput("zero_points")},
       .attributes = {{"bits", 4}, {"block_size", 128}, {"gather_axis", 0}, {"quantize_axis", 1}},
       .expand = ExpandGatherBlockQuantized},
  };
}

}  // namespace memfit
