// memfit's own conversions between floats, quantised elements and packed bytes.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/quantized/parameters.h"
#include "memfit/graph/rewrites/quantization_patterns.h"

namespace memfit {
namespace {

// The result has the type of the input `kLike`.
template <int kLike>
absl::StatusOr<Types> InferConversion(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(Shape shape, Broadcast(in[0].shape, in[1].shape));
  MEMFIT_ASSIGN_OR_RETURN(shape, Broadcast(shape, in[2].shape));
  return Types{{in[kLike].dtype, shape}};
}

// Normalises `block_size` to at most the extent of the axis.
absl::StatusOr<Types> InferDequantizeBlocks(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  const int64_t size = in.attributes.Int("block_size"), extent = in[0].shape[axis];
  if (size < 1) return Invalid("'block_size' is ", size, ", but must be positive");
  in.attributes.Set("block_size", std::min(size, std::max<int64_t>(extent, 1)));
  Shape blocks = in[0].shape;
  blocks[axis] = CeilDiv(extent, size);
  MEMFIT_RETURN_IF_ERROR(CheckShape("scale", in[1].shape, blocks));
  if (in[2].rank() > 0) MEMFIT_RETURN_IF_ERROR(CheckShape("zero_point", in[2].shape, blocks));
  if (in[2].dtype != DType::kFloat32)
    MEMFIT_RETURN_IF_ERROR(CheckDType("zero_point", in[2].dtype, in[0].dtype));
  return Types{{in[1].dtype, in[0].shape}};
}

Footprints FootprintsOfBlocks(const Cut& cut) {
  return cut.axis != cut.attributes.Int("axis") ? BroadcastFootprints(cut) : Footprints();
}

absl::StatusOr<Types> InferUnpackBits(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 1));
  const std::optional<DType> to = DTypeFromNumber(in.attributes.Int("to"));
  if (!to || !IsSubByte(*to))
    return Invalid("'to' is ", in.attributes.Int("to"), ", which is not a type of 2 or 4 bits");
  Shape shape = in[0].shape;
  shape.back() = Times(shape.back(), 8 / BitWidth(*to));
  return Types{{*to, shape}};
}

absl::StatusOr<Types> InferPackBits(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 1));
  const int per_byte = 8 / BitWidth(in[0].dtype);
  Shape shape = in[0].shape;
  if (shape.back() % per_byte != 0)
    return Invalid("the last axis of ", ToString(in[0]), " does not fill whole bytes");
  shape.back() /= per_byte;
  return Types{{DType::kUint8, shape}};
}

Footprints FootprintsOfBits(const Cut& cut) {
  return cut.axis < cut.output.rank() - 1 ? BroadcastFootprints(cut) : Footprints();
}

}  // namespace

std::vector<Op> ConversionOps() {
  return {
      {.name = "Quantize",
       .types = kFloats,
       .inputs = {{"X"}, {"scale"}, TypedInput("zero_point", kQuantized)},
       .attributes = {{"saturate", 1}},
       .infer = InferConversion<2>,
       .elementwise = true,
       .recognize = RecognizeEarlierQuantize,
       .in_onnx = false},
      {.name = "Dequantize",
       .types = kDequantized,
       .inputs = {{"X"}, TypedInput("scale", kFloats), {"zero_point"}},
       .infer = InferConversion<1>,
       .elementwise = true,
       .recognize = RecognizeLaterDequantize,
       .dequantizes = true,
       .in_onnx = false},
      {.name = "DequantizeBlocks",
       .types = kDequantized,
       .inputs = {{"X"},
                  TypedInput("scale", kFloats),
                  TypedInput("zero_point", kDequantized | SetOf(DType::kFloat32))},
       .attributes = {Required<int64_t>("axis"), Required<int64_t>("block_size")},
       .infer = InferDequantizeBlocks,
       .footprints = FootprintsOfBlocks,
       .dequantizes = true,
       .in_onnx = false},
      {.name = "UnpackBits",
       .types = SetOf(DType::kUint8),
       .inputs = {{"X"}},
       .attributes = {Required<int64_t>("to")},
       .infer = InferUnpackBits,
       .footprints = FootprintsOfBits,
       .in_onnx = false},
      {.name = "PackBits",
       .types = kSubBytes,
       .inputs = {{"X"}},
       .infer = InferPackBits,
       .footprints = FootprintsOfBits,
       .in_onnx = false},
  };
}

}  // namespace memfit
