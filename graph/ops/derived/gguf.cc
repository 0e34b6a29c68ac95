// DequantizePacked, which decodes the blocks of GGUF's quantised formats. Each format is a formula
// of the fields of a block.
#include <algorithm>
#include <cmath>
#include <vector>

#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/derived/emit.h"
#include "memfit/graph/ops/derived/families.h"

namespace memfit {
namespace {

// Emits the fields of all blocks at once. Every value is a matrix with a row for each block, and
// offsets are in bytes.
class Blocks {
 public:
  Blocks(Builder& builder, ValueId bytes, int64_t count, int64_t size)
      : builder_(builder), count_(count), bytes_(builder.Reshape(bytes, {count, size})) {}

  ValueId Columns(ValueId matrix, int64_t first, int64_t count) const {
    return SliceRange(builder_, matrix, 1, first, first + count);
  }

  ValueId Bytes(int64_t offset, int64_t count) const { return Columns(bytes_, offset, count); }

  // Splits `count` bytes into fields of `bits`. Each `run` bytes give all their lowest fields, then
  // all their next ones, and so on.
  ValueId Fields(int64_t offset, int64_t count, int bits, int64_t run) const {
    Ints shifts;
    for (int shift = 0; shift < 8; shift += bits) shifts.push_back(shift);
    const ValueId runs = builder_.Reshape(Bytes(offset, count), {count_, count / run, 1, run});
    const ValueId shifted =
        ShiftBits(builder_, runs, "RIGHT", IntegerColumn(builder_, shifts, DType::kUint8));
    return builder_.Reshape(builder_.Emit("BitwiseAnd", {shifted, Byte((1 << bits) - 1)}),
                            {count_, count * 8 / bits});
  }

  // Puts the bits of `high` above the `bits` lowest of `low`.
  ValueId Join(ValueId low, int bits, ValueId high) const {
    return builder_.Emit("BitwiseOr", {low, ShiftBits(builder_, high, "LEFT", Byte(bits))});
  }

  ValueId Signed(int64_t offset, int64_t count) const {
    return As(Bytes(offset, count), DType::kInt8);
  }

  // Reads one little-endian float16 or float32.
  ValueId Float(int64_t offset, DType dtype = DType::kFloat16) const {
    const DType word = dtype == DType::kFloat16 ? DType::kUint16 : DType::kUint32;
    ValueId bits = builder_.Cast(Bytes(offset, 1), word);
    for (int64_t i = 1; i < ByteWidth(word); ++i) {
      const ValueId byte = builder_.Cast(Bytes(offset + i, 1), word);
      bits = builder_.Emit("BitwiseOr", {bits, ShiftBits(builder_, byte, "LEFT",
                                                         IntegerScalar(builder_, 8 * i, word))});
    }
    return Widen(As(bits, dtype));
  }

  ValueId LookUp(const std::vector<double>& table, ValueId codes) const {
    const ValueId entries =
        builder_.AddConstant(MakeFloats({DType::kFloat32, {std::ssize(table)}}, table));
    return builder_.Emit("Gather", {entries, builder_.Cast(codes, DType::kInt32)});
  }

  ValueId Minus(ValueId codes, double zero) const {
    return builder_.Emit("Sub", {Widen(codes), builder_.Scalar(DType::kFloat32, zero)});
  }

  // Applies `op` in float32. Each column of `shared` serves an equal run of the columns of
  // `values`.
  ValueId Apply(std::string_view op, ValueId values, ValueId shared) const {
    if (!builder_.status().ok()) return {};
    const Shape shape = builder_.type(values).shape;
    const int64_t runs = builder_.type(shared).shape[1];
    const ValueId grouped = Widen(builder_.Reshape(values, {count_, runs, shape[1] / runs}));
    return builder_.Reshape(
        builder_.Emit(op, {grouped, Widen(builder_.Reshape(shared, {count_, runs, 1}))}), shape);
  }

  ValueId Scale(ValueId values, ValueId scales) const { return Apply("Mul", values, scales); }

  // Reads the eight 6-bit scales, at offset 4, or minimums, at offset 8, of Q4_K and Q5_K.
  ValueId SixBits(int64_t offset) const {
    const ValueId first = Bytes(offset, 4), nibbles = Fields(12, 4, 4, 4);
    const ValueId last =
        Join(Columns(nibbles, offset - 4, 4), 4, ShiftBits(builder_, first, "RIGHT", Byte(6)));
    return builder_.Emit("Concat", {builder_.Emit("BitwiseAnd", {first, Byte(63)}), last},
                         {{"axis", 1}});
  }

 private:
  ValueId Byte(int64_t number) const { return IntegerScalar(builder_, number, DType::kUint8); }
  ValueId Widen(ValueId value) const { return builder_.Cast(value, DType::kFloat32); }
  ValueId As(ValueId bits, DType dtype) const {
    return builder_.Emit("BitCast", {bits}, {{"to", static_cast<int64_t>(dtype)}});
  }

  Builder& builder_;
  int64_t count_;
  ValueId bytes_;
};

ValueId Nibbles(const Blocks& b, int64_t offset) { return b.Fields(offset, 16, 4, 16); }

ValueId FiveBits(const Blocks& b, int64_t offset) {
  return b.Join(Nibbles(b, offset + 4), 4, b.Fields(offset, 4, 1, 1));
}

ValueId Affine(const Blocks& b, ValueId codes) {
  return b.Apply("Add", b.Scale(codes, b.Float(0)), b.Float(2));
}

ValueId NonLinear(const Blocks& b, ValueId codes) {
  return b.LookUp({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113},
                  codes);
}

// The values of float4_e2m1fn, doubled.
ValueId DoubledFloat4(const Blocks& b, ValueId codes) {
  return b.LookUp({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, codes);
}

// The scales and the minimums are themselves scaled, by the two float16s at `offset`.
ValueId ScaleTwice(const Blocks& b, ValueId codes, ValueId scales, ValueId minimums,
                   int64_t offset) {
  return b.Apply("Sub", b.Scale(codes, b.Scale(scales, b.Float(offset))),
                 b.Scale(minimums, b.Float(offset + 2)));
}

ValueId DecodeQ2K(const Blocks& b) {
  const ValueId both = b.Fields(0, 16, 4, 16);
  return ScaleTwice(b, b.Fields(16, 64, 2, 32), b.Columns(both, 0, 16), b.Columns(both, 16, 16),
                    80);
}

ValueId DecodeQ3K(const Blocks& b) {
  const ValueId codes = b.Join(b.Fields(32, 64, 2, 32), 2, b.Fields(0, 32, 1, 32));
  const ValueId scales = b.Join(b.Fields(96, 8, 4, 8), 4, b.Fields(104, 4, 2, 4));
  return b.Scale(b.Minus(codes, 4), b.Scale(b.Minus(scales, 32), b.Float(108)));
}

ValueId DecodeQ5K(const Blocks& b) {
  const ValueId codes = b.Join(b.Fields(48, 128, 4, 32), 4, b.Fields(16, 32, 1, 32));
  return ScaleTwice(b, codes, b.SixBits(4), b.SixBits(8), 0);
}

ValueId DecodeQ6K(const Blocks& b) {
  const ValueId codes = b.Join(b.Fields(0, 128, 4, 64), 4, b.Fields(128, 64, 2, 32));
  return b.Scale(b.Minus(codes, 32), b.Scale(b.Signed(192, 16), b.Float(208)));
}

ValueId DecodeIq4Xs(const Blocks& b) {
  const ValueId scales = b.Join(b.Fields(4, 4, 4, 1), 4, b.Fields(2, 2, 2, 1));
  return b.Scale(NonLinear(b, b.Fields(8, 128, 4, 16)), b.Scale(b.Minus(scales, 32), b.Float(0)));
}

ValueId DecodeMxfp4(const Blocks& b) {
  std::vector<double> halved(256);
  for (int exponent = 0; exponent < 256; ++exponent)
    halved[exponent] = std::ldexp(1, exponent - 128);
  return b.Scale(DoubledFloat4(b, Nibbles(b, 1)), b.LookUp(halved, b.Bytes(0, 1)));
}

// A scale is a float8_e4m3fn without its sign, and the positive NaN counts as zero.
ValueId DecodeNvfp4(const Blocks& b) {
  std::vector<double> halved(256);
  for (int bits = 0; bits < 256; ++bits) {
    const int exponent = bits >> 3 & 15, mantissa = bits & 7;
    halved[bits] =
        exponent == 0 ? std::ldexp(mantissa, -10) : std::ldexp(8 + mantissa, exponent - 11);
  }
  halved[127] = 0;
  return b.Scale(DoubledFloat4(b, b.Fields(4, 32, 4, 8)), b.LookUp(halved, b.Bytes(0, 4)));
}

struct Format {
  std::string_view name;
  int64_t elements, bytes;  // Of one block.
  ValueId (*decode)(const Blocks&);
};

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define MEMFIT_DECODE(expression) [](const Blocks& b) { return expression; }

constexpr Format kFormats[] = {
    {"gguf:q1_0", 128, 18,
     MEMFIT_DECODE(b.Scale(b.LookUp({-1, 1}, b.Fields(2, 16, 1, 1)), b.Float(0)))},
    {"gguf:q2_0", 64, 18, MEMFIT_DECODE(b.Scale(b.Minus(b.Fields(2, 16, 2, 1), 1), b.Float(0)))},
    {"gguf:q4_0", 32, 18, MEMFIT_DECODE(b.Scale(b.Minus(Nibbles(b, 2), 8), b.Float(0)))},
    {"gguf:q4_1", 32, 20, MEMFIT_DECODE(Affine(b, Nibbles(b, 4)))},
    {"gguf:q5_0", 32, 22, MEMFIT_DECODE(b.Scale(b.Minus(FiveBits(b, 2), 16), b.Float(0)))},
    {"gguf:q5_1", 32, 24, MEMFIT_DECODE(Affine(b, FiveBits(b, 4)))},
    {"gguf:q8_0", 32, 34, MEMFIT_DECODE(b.Scale(b.Signed(2, 32), b.Float(0)))},
    {"gguf:q8_1", 32, 36, MEMFIT_DECODE(b.Scale(b.Signed(4, 32), b.Float(0)))},
    {"gguf:q2_k", 256, 84, DecodeQ2K},
    {"gguf:q3_k", 256, 110, DecodeQ3K},
    {"gguf:q4_k", 256, 144,
     MEMFIT_DECODE(ScaleTwice(b, b.Fields(16, 128, 4, 32), b.SixBits(4), b.SixBits(8), 0))},
    {"gguf:q5_k", 256, 176, DecodeQ5K},
    {"gguf:q6_k", 256, 210, DecodeQ6K},
    {"gguf:q8_k", 256, 292, MEMFIT_DECODE(b.Scale(b.Signed(4, 256), b.Float(0, DType::kFloat32)))},
    {"gguf:iq4_nl", 32, 18, MEMFIT_DECODE(b.Scale(NonLinear(b, Nibbles(b, 2)), b.Float(0)))},
    {"gguf:iq4_xs", 256, 136, DecodeIq4Xs},
    {"gguf:tq2_0", 256, 66,
     MEMFIT_DECODE(b.Scale(b.Minus(b.Fields(0, 64, 2, 32), 1), b.Float(64)))},
    {"gguf:mxfp4", 32, 17, DecodeMxfp4},
    {"gguf:nvfp4", 64, 36, DecodeNvfp4},
};

#undef MEMFIT_DECODE

absl::StatusOr<Values> ExpandDequantizePacked(Builder& builder, const Node& node) {
  const std::string& name = node.attributes.String("format");
  const Format* format = std::ranges::find(kFormats, name, &Format::name);
  if (format == std::end(kFormats)) return Invalid("the format '", name, "' is not supported");
  const std::optional<DType> dtype = DTypeFromNumber(node.attributes.Int("output_dtype"));
  if (!dtype || (SetOf(*dtype) & kFloats) == 0)
    return Invalid("'output_dtype' is not a supported float type");
  const TensorType output{*dtype, node.attributes.List("shape")};
  MEMFIT_RETURN_IF_ERROR(CheckLimits(output));
  if (output.shape.empty() || output.shape.back() % format->elements != 0)
    return Invalid("the rows of ", ToString(output), " are not whole blocks of ", format->elements);
  const int64_t count = output.elements() / format->elements;
  MEMFIT_RETURN_IF_ERROR(CheckInputShape(builder, node, 0, {count * format->bytes}));
  if (count == 0) return Values{Zeros(builder, *dtype, output.shape)};
  const ValueId floats = format->decode(Blocks(builder, node.inputs[0], count, format->bytes));
  return Values{builder.Cast(builder.Reshape(floats, output.shape), *dtype)};
}

}  // namespace

std::vector<Op> GgufOps() {
  return {{.name = "DequantizePacked",
           .types = SetOf(DType::kUint8),
           .inputs = {{"X"}},
           .attributes = {Required<std::string>("format"),
                          Required<Ints>("shape"),
                          {"output_dtype", 1}},
           .expand = ExpandDequantizePacked}};
}

}  // namespace memfit
