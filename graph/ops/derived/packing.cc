// Pack and Unpack, which store small codes in a stream of bits along an axis. Every tensor here is
// seen as [outer, length, inner].
#include <bit>
#include <numeric>
#include <optional>
#include <utility>

#include "memfit/base/bytes.h"
#include "memfit/graph/ops/contrib/operands.h"
#include "memfit/graph/ops/derived/emit.h"
#include "memfit/graph/ops/derived/families.h"

namespace memfit {
namespace {

// A group of codes is the digits of one number, which takes `bits` bits in the stream.
struct Code {
  int64_t digits() const { return std::ssize(weights); }
  int64_t Groups(int64_t codes) const { return CeilDiv(codes, digits()); }
  int64_t Words(int64_t codes, DType word) const {
    return CeilDiv(Times(Groups(codes), bits), BitWidth(word));
  }

  int64_t radix = 0, bits = 0;
  Ints weights;  // The powers of the radix.
};

absl::StatusOr<Code> CodeOf(const Attributes& attributes) {
  const bool plain = attributes.Has("bits");
  if (attributes.Has("radix") == plain || attributes.Has("group_size") == plain)
    return Invalid("it must have either 'bits', or 'radix' and 'group_size'");
  if (plain && (attributes.Int("bits") < 1 || attributes.Int("bits") > 8))
    return Invalid("'bits' must be from 1 to 8");
  Code code{.radix = plain ? int64_t{1} << attributes.Int("bits") : attributes.Int("radix")};
  const int64_t digits = plain ? 1 : attributes.Int("group_size");
  if (code.radix < 2 || code.radix > 256 || digits < 1)
    return Invalid("'radix' must be from 2 to 256, and 'group_size' positive");
  int64_t power = 1;
  while (code.digits() < digits) {
    code.weights.push_back(power);
    if (__builtin_mul_overflow(power, code.radix, &power))
      return Invalid("a group of ", digits, " codes does not fit in 63 bits");
  }
  code.bits = std::bit_width(static_cast<uint64_t>(power - 1));
  return code;
}

absl::StatusOr<Types> InferPack(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  MEMFIT_ASSIGN_OR_RETURN(const Code code, CodeOf(in.attributes));
  const std::optional<DType> word = DTypeFromNumber(in.attributes.Int("output_type"));
  if (!word || (word != DType::kUint8 && word != DType::kUint32))
    return Invalid("'output_type' must be uint8 or uint32");
  TensorType words{*word, in[0].shape};
  words.shape[axis] = code.Words(words.shape[axis], *word);
  return Types{words};
}

absl::StatusOr<Types> InferUnpack(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  MEMFIT_ASSIGN_OR_RETURN(const Code code, CodeOf(in.attributes));
  const int64_t count = in.attributes.Int("count");
  if (count < 0 || count > kHuge || code.Words(count, in[0].dtype) != in[0].shape[axis])
    return Invalid("axis ", axis, " of ", ToString(in[0]), " does not hold ", count, " codes");
  TensorType codes{DType::kUint8, in[0].shape};
  codes.shape[axis] = count;
  return Types{codes};
}

ValueId AppendZeros(Builder& builder, ValueId x, int64_t count) {
  return builder.Emit("Pad", {x}, {{"pads", Ints{0, 0, 0, 0, count, 0}}});
}

// Reads a stream of fields of `from` bits as `count` int64 fields of `to` bits. Each new field is
// put together from the old ones that it overlaps. Zeros follow the end of the stream.
ValueId Regroup(Builder& builder, ValueId fields, int64_t from, int64_t to, int64_t count) {
  const int64_t most = CeilDiv(from - std::gcd(from, to) + to, from);
  const ValueId padded = AppendZeros(builder, fields, most);
  const auto apply = [&](std::string_view op, ValueId value, int64_t number) {
    return builder.Emit(op, {value, IntegerScalar(builder, number)});
  };
  const ValueId starts = apply("Mul", Positions(builder, count, 0), to);
  const ValueId firsts = apply("Div", starts, from);
  const ValueId skipped = builder.Reshape(apply("Mod", starts, from), {count, 1});
  const auto field = [&](int64_t i) {
    return builder.Cast(builder.Emit("Gather", {padded, apply("Add", firsts, i)}, {{"axis", 1}}),
                        DType::kInt64);
  };
  ValueId bits = ShiftBits(builder, field(0), "RIGHT", skipped);
  for (int64_t i = 1; i < most; ++i) {
    const ValueId place = builder.Emit("Sub", {IntegerScalar(builder, i * from), skipped});
    bits = builder.Emit("BitwiseOr", {bits, ShiftBits(builder, field(i), "LEFT", place)});
  }
  return apply("BitwiseAnd", bits, static_cast<int64_t>((uint64_t{1} << to) - 1));
}

Shape AroundAxis(const Shape& shape, int axis) {
  return {ElementCount(Part(shape, 0, axis)), shape[axis],
          ElementCount(Part(shape, axis + 1, shape.size()))};
}

absl::StatusOr<Values> ExpandPack(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const Code code, CodeOf(node.attributes));
  const auto word = static_cast<DType>(node.attributes.Int("output_type"));
  const int axis = node.attributes.Int("axis");
  Shape shape = builder.type(node.inputs[0]).shape;
  const Shape flat = AroundAxis(shape, axis);
  shape[axis] = code.Words(flat[1], word);
  if (ElementCount(flat) == 0) return Values{Zeros(builder, word, shape)};
  ValueId numbers = builder.Reshape(node.inputs[0], flat);
  if (code.digits() > 1) {
    const int64_t groups = code.Groups(flat[1]);
    const ValueId digits =
        builder.Reshape(AppendZeros(builder, numbers, groups * code.digits() - flat[1]),
                        {flat[0], groups, code.digits(), flat[2]});
    const ValueId terms = builder.Emit(
        "Mul", {builder.Cast(digits, DType::kInt64), IntegerColumn(builder, code.weights)});
    numbers = builder.Emit("ReduceSum", {terms}, {{"axes", Ints{2}}, {"keepdims", 0}});
  }
  const ValueId words = Regroup(builder, numbers, code.bits, BitWidth(word), shape[axis]);
  return Values{builder.Reshape(builder.Cast(words, word), shape)};
}

absl::StatusOr<Values> ExpandUnpack(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const Code code, CodeOf(node.attributes));
  const TensorType words = builder.type(node.inputs[0]);
  const int axis = node.attributes.Int("axis");
  const int64_t count = node.attributes.Int("count"), groups = code.Groups(count);
  const Shape flat = AroundAxis(words.shape, axis);
  Shape shape = words.shape;
  shape[axis] = count;
  if (words.elements() == 0) return Values{Zeros(builder, DType::kUint8, shape)};
  ValueId codes = Regroup(builder, builder.Reshape(node.inputs[0], flat), BitWidth(words.dtype),
                          code.bits, groups);
  if (code.digits() > 1) {
    codes = builder.Emit("Div", {builder.Reshape(codes, {flat[0], groups, 1, flat[2]}),
                                 IntegerColumn(builder, code.weights)});
    codes = builder.Emit("Mod", {codes, IntegerScalar(builder, code.radix)});
  }
  codes = builder.Reshape(builder.Cast(codes, DType::kUint8),
                          {flat[0], groups * code.digits(), flat[2]});
  return Values{builder.Reshape(SliceRange(builder, codes, 1, 0, count), shape)};
}

}  // namespace

std::vector<Op> PackingOps() {
  const auto with = [](AttributeSpec own) -> std::vector<AttributeSpec> {
    return {{"axis", -1},
            Optional<int64_t>("bits"),
            Optional<int64_t>("radix"),
            Optional<int64_t>("group_size"),
            std::move(own)};
  };
  return {
      {.name = "Pack",
       .types = SetOf(DType::kUint8),
       .inputs = {{"X"}},
       .attributes = with({"output_type", static_cast<int64_t>(DType::kUint8)}),
       .infer = InferPack,
       .expand = ExpandPack},
      {.name = "Unpack",
       .types = SetOf(DType::kUint8, DType::kUint32),
       .inputs = {{"X"}, {"count"}},
       .attributes = with(Optional<int64_t>("count")),
       .infer = InferUnpack,
       .expand = ExpandUnpack},
  };
}

}  // namespace memfit
