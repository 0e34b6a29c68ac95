// Tests the CPU's element-wise, reduction, norm and copy kernels against the reference kernels.
#include <cfloat>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "memfit/kernels/cpu/simd/gemm.h"
#include "memfit/kernels/cpu/simd/quantized/integer_gemm.h"
#include "memfit/tests/kernels/tuned_kernels.h"

namespace memfit {
namespace {

constexpr Tolerance kExact = {.absolute = 0, .of_largest = 0};
constexpr Tolerance kEachElement = {.relative = 1e-5, .absolute = 5e-7, .of_largest = 0};

// Returns shapes with vector tails of every length, and sometimes large enough for several tiles
// and threads.
Shape RandomShape(TestGraph& g, int least_rank = 1) {
  Shape shape = g.Several(g.Between(least_rank, 4), 1, 4);
  if (shape.empty()) return shape;
  shape[g.Between(0, std::ssize(shape) - 1)] = g.Between(1, 70);
  if (g.OneIn(12)) shape[g.Between(0, std::ssize(shape) - 1)] *= 50'000 / ElementCount(shape);
  return shape;
}

Numbers SpecialValues() {
  Numbers numbers = {NAN};
  for (const double magnitude :
       Numbers{0,   1e-42, FLT_MIN, 1e-20,   1e-6, 0.3,  0.5,     1,       1.5,
               2,   2.5,   3,       9,       20,   87,   88.5,    89,      104,
               1e3, 29999, 1e5,     8388609, 1e10, 1e20, FLT_MAX, INFINITY}) {
    numbers.insert(numbers.end(), {magnitude, -magnitude});
  }
  return numbers;
}

// The element-wise ops that take `inputs` float32 tensors and need no attribute.
std::vector<std::string_view> FloatOps(size_t inputs) {
  if (inputs == 2) {
    return {"Add",  "Sub",        "Mul",   "Div",   "Max",     "Min",
            "Mod",  "Pow",        "PRelu", "Equal", "Greater", "GreaterOrEqual",
            "Less", "LessOrEqual"};
  }
  return {"Abs",   "Acos",  "Acosh",    "Asin",        "Asinh",     "Atan",  "Atanh", "Cosh",
          "Expm1", "Log1p", "Sinh",     "Tan",         "Ceil",      "Cos",   "Elu",   "Erf",
          "Exp",   "Floor", "Gelu",     "HardSigmoid", "HardSwish", "IsInf", "IsNaN", "LeakyRelu",
          "Log",   "Mish",  "Neg",      "Reciprocal",  "Relu",      "Round", "Selu",  "Sigmoid",
          "Sign",  "Sin",   "Softplus", "Sqrt",        "Swish",     "Tanh"};
}

std::vector<std::pair<std::string_view, Attributes>> UnaryOps() {
  std::vector<std::pair<std::string_view, Attributes>> ops = {
      {"Gelu", {{"approximate", "tanh"}}},
      {"IsInf", {{"detect_negative", 0}}},
      {"IsInf", {{"detect_positive", 0}}},
      {"Swish", {{"alpha", -0.5f}}},
      {"Selu", {{"alpha", 2.f}, {"gamma", 3.f}}},
      {"Cast", {{"to", static_cast<int64_t>(DType::kBool)}}}};
  for (const std::string_view op : FloatOps(1)) ops.emplace_back(op, Attributes());
  return ops;
}

// One case for each instruction set, which is skipped if the other tests could not cover that set.
using InstructionSetTest = testing::TestWithParam<int64_t>;

TEST_P(InstructionSetTest, IsCoveredByTheKernelTests) {
  const int64_t target = GetParam();
  if (!CanRun(target)) GTEST_SKIP() << "no kernel is tested with " << hwy::TargetName(target);
  int64_t lanes = 0;
  bool dot_products = false;
  ForEachInstructionSet([&] {
    // Of Highway's targets, the best has the lowest bit.
    if (const int64_t targets = hwy::SupportedTargets(); (targets & -targets) != target) return;
    lanes = cpu::FindGemmRoutines().lanes;
    dot_products = cpu::FindIntegerRoutines().split_rows == nullptr;
  });
  EXPECT_EQ(lanes, target <= HWY_AVX3 ? 16 : target == HWY_AVX2 ? 8 : 4);
  EXPECT_EQ(dot_products, target == HWY_AVX3_DL);
}

INSTANTIATE_TEST_SUITE_P(Each, InstructionSetTest, testing::ValuesIn(kInstructionSets),
                         [](const auto& each) { return std::string(hwy::TargetName(each.param)); });

TEST(ElementwiseTest, UnaryOpsOverTheirRange) {
  // Some routines choose their path for a whole vector, so each special value also fills whole
  // vectors.
  Numbers numbers = SpecialValues();
  for (const double special : SpecialValues()) numbers.insert(numbers.end(), 32, special);
  for (int i = -600; i <= 600; ++i) numbers.push_back(i * std::abs(i) / 3989.0);
  for (const auto& [op, attributes] : UnaryOps()) {
    SCOPED_TRACE(op);
    TestGraph g;
    const ValueId x = g.Input({std::ssize(numbers)}, numbers);
    ExpectLikeReference(g, g(op, {x}, attributes), "cpu/elementwise", kEachElement);
  }
}

TEST(ElementwiseTest, BinaryOpsOnEveryPairOfSpecialValues) {
  const Numbers numbers = SpecialValues();
  const int64_t count = numbers.size();
  for (const std::string_view op : FloatOps(2)) {
    for (const bool by_rows : {false, true}) {
      SCOPED_TRACE(op);
      TestGraph g;
      const ValueId row = g.Input({count}, numbers), column = g.Input({count, 1}, numbers);
      const ValueId x = g("Expand", {by_rows ? row : column}, {{"shape", Ints{count, count}}});
      ExpectLikeReference(g, g(op, {x, by_rows ? column : row}), "cpu/elementwise", kEachElement);
    }
  }
}

TEST(ElementwiseTest, CastsToEveryType) {
  Numbers numbers = SpecialValues();
  numbers.insert(numbers.end(), {300.7, -129, 0x1p31, 0x1p63, -0x1p63, 0x1.8p63, 0x1.00001p64});
  for (const DType dtype : kDTypes) {
    if ((SetOf(dtype) & kNarrow) != 0) continue;  // Only the reference kernel writes these.
    for (const bool special : {false, true}) {
      TestGraph g;
      const ValueId x = special ? g.Input({std::ssize(numbers)}, numbers)
                                : g("Mul", {g.StridedInput({3, 37}), g.Scalar(500)});
      const ValueId y = g("Cast", {g("Neg", {x})}, {{"to", static_cast<int64_t>(dtype)}});
      ExpectLikeReference(g, y, "cpu/elementwise", kExact);
    }
  }
}

TEST(ElementwiseTest, CastsBetweenAllPlainTypes) {
  const Numbers small = {0, 1, 2, 7, 100, 127, 3, 0, 1};
  const Numbers wide = {0, -1, 300, -129, 65519, 65520, 0x1.010001p24, -0x1p31, 0x1p31 - 1};
  for (const DType from : kDTypes) {
    for (const DType to : kDTypes) {
      if (from == to || (SetOf(from, to) & kNarrow) != 0) continue;
      SCOPED_TRACE(absl::StrCat(Name(from), " to ", Name(to)));
      Numbers numbers = IsFloat(from) ? SpecialValues() : small;
      if (IsSigned(from) && BitWidth(from) >= 32)
        numbers.insert(numbers.end(), wide.begin(), wide.end());
      TestGraph g;
      const ValueId x = g.Input({std::ssize(numbers)}, numbers, from);
      ExpectLikeReference(g, g("Cast", {x}, {{"to", static_cast<int64_t>(to)}}), "cpu/elementwise",
                          kExact);
    }
  }
}

TEST(ElementwiseTest, FusedIntegerOpsInAnyLayout) {
  ForSeeds(60, [](TestGraph& g) {
    const DType dtype = g.OneOf({DType::kInt8, DType::kUint16, DType::kInt32, DType::kInt64});
    const Shape shape = RandomShape(g);
    const auto input = [&] {
      Shape broadcast = shape;
      for (int64_t& extent : broadcast) extent = g.OneIn(3) ? 1 : extent;
      return g.StridedInput(broadcast, dtype);
    };
    const ValueId x =
        g(g.OneOf({"Add", "Mul", "Max", "BitwiseXor"}), {g.StridedInput(shape, dtype), input()});
    const ValueId mask = g(g.OneOf({"Equal", "Less", "GreaterOrEqual"}), {x, input()});
    ExpectLikeReference(g, g("Where", {mask, input(), input()}), "cpu/elementwise", kExact);
  });
}

TEST(ElementwiseTest, LogicOnDenseMasks) {
  for (const std::string_view op : {"And", "Or", "Xor", "Not"}) {
    TestGraph g;
    Values masks = {g.Input({3, 37}, DType::kBool)};
    if (op != "Not") masks.push_back(g.Input({3, 37}, DType::kBool));
    ExpectLikeReference(g, g(op, masks), "cpu/elementwise", kExact);
  }
}

TEST(ElementwiseTest, PowersOfOrdinaryNumbers) {
  TestGraph g;
  const ValueId base = g("Exp", {g("Mul", {g.Input({400}), g.Scalar(5)})});
  const ValueId exponents = g.Input({7, 1}, Numbers{-1.5, -1, 0.5, 0.75, 2, 3, 7.25});
  ExpectLikeReference(g, g("Pow", {base, exponents}), "cpu/elementwise", kEachElement);
}

TEST(ElementwiseTest, PowersThatFloat32HoldsAreExact) {
  Numbers fourth_powers;
  for (int root = 0; root < 37; ++root) fourth_powers.push_back(std::pow(root, 4));
  TestGraph g;
  const ValueId exponents = g.Input({5, 1}, Numbers{0, 0.25, 0.5, 0.75, 1});
  const ValueId roots = g("Pow", {g.Input({37}, fourth_powers), exponents});
  g.Output(g("Pow", {g.Input({4, 1}, Numbers{-10, -3, 2, 10}), g.Input({4}, Numbers{2, 3, 4, 7})}));
  ExpectLikeReference(g, roots, "cpu/elementwise", kExact);
}

// Each number is computed in vectors of its own, in vectors with other numbers, and in the tail of
// a row.
TEST(ElementwiseTest, TheSameBitsAtEveryPosition) {
  Numbers numbers = SpecialValues();
  numbers.insert(numbers.end(), {0.75, 5, 7.3, 11, -95, 123.456});
  const int64_t count = numbers.size();
  const auto check = [&](std::string_view op, const Attributes& attributes, int64_t inputs) {
    SCOPED_TRACE(op);
    const int64_t cases = inputs == 1 ? count : count * count, repeats = 35;
    Numbers operands[2];
    const auto add = [&](int64_t index) {
      operands[0].push_back(numbers[index % count]);
      operands[1].push_back(numbers[index / count]);
    };
    for (int64_t i = 0; i < cases * repeats; ++i) add(i / repeats);
    for (int64_t i = 0; i < cases; ++i) add(i);
    TestGraph g;
    Values values;
    for (const Numbers& each : std::span(operands, inputs))
      values.push_back(g.Input({std::ssize(each)}, each));
    g.Output(g(op, values, attributes));
    ForEachInstructionSet([&] {
      const Numbers got = NumbersOf(Must(ModelOf(g, {.threads = 1})->Run(g.inputs()))[0]);
      for (int64_t i = 0; i < cases * repeats; ++i) {
        const double alone = got[cases * repeats + i / repeats];
        if (got[i] == alone || (std::isnan(got[i]) && std::isnan(alone))) continue;
        FAIL() << operands[0][i] << ", " << operands[1][i] << ": " << got[i] - alone << " apart";
      }
    });
  };
  for (const auto& [op, attributes] : UnaryOps()) check(op, attributes, 1);
  for (const std::string_view op : {"Pow", "Mod", "Div"}) check(op, {}, 2);
}

TEST(ElementwiseTest, ExponentialsUnderflowGradually) {
  const Numbers arguments = {0, -80, -86.5, -87, -88, -89, -95, -100, -103, -105, -1e4, -INFINITY};
  for (const std::string_view op : {"Exp", "Sigmoid", "Softplus", "Softmax"}) {
    SCOPED_TRACE(op);
    TestGraph g;
    const ValueId y = g(op, {g.Input({std::ssize(arguments)}, arguments)});
    ExpectLikeReference(g, y, "cpu/", {.relative = 1e-6, .absolute = 0x1p-149, .of_largest = 0});
  }
  TestGraph g;
  const ValueId y = g("Log", {g.Input({4}, Numbers{0x1p-149, 0x1.8p-140, 1e-38, 1})});
  ExpectLikeReference(g, y, "cpu/", {.relative = 1e-6, .absolute = 0, .of_largest = 0});
}

TEST(ElementwiseTest, LogSoftmaxKeepsTermsFarBelowTheLargest) {
  TestGraph g;
  const ValueId y = g("LogSoftmax", {g.Input({2, 3}, Numbers{0, -18, -18, -40, 7, -INFINITY})});
  ExpectLikeReference(g, y, "cpu/", {.relative = 1e-5, .absolute = 0, .of_largest = 0});
}

TEST(ElementwiseTest, ClipWithAnyBounds) {
  const Numbers numbers = SpecialValues();
  ForSeeds(30, [&](TestGraph& g) {
    const auto bound = [&] {
      return g.OneIn(4) ? ValueId() : g.Scalar(g.OneOf<double>({-INFINITY, -1, 0, 2, INFINITY}));
    };
    const ValueId x = g.Input({std::ssize(numbers)}, numbers);
    ExpectLikeReference(g, g("Clip", {x, bound(), bound()}), "cpu/elementwise", kExact);
  });
}

// These build random trees of ops, over strided and broadcast inputs, whose results are exactly
// defined.
ValueId RandomMask(TestGraph& g, const Shape& shape, int depth);

ValueId RandomTree(TestGraph& g, const Shape& shape, int depth) {
  if (depth == 0) return g.StridedInput(g.OneIn(2) ? shape : g.BroadcastableTo(shape));
  const auto branch = [&] { return RandomTree(g, shape, g.Between(0, depth - 1)); };
  const Attributes to_float = {{"to", static_cast<int64_t>(DType::kFloat32)}};
  switch (g.Between(0, 7)) {
    case 0:
      return g(g.OneOf({"Neg", "Abs", "Relu", "Sign"}), {branch()});
    case 1:
      return g("Where", {RandomMask(g, shape, depth - 1), branch(), branch()});
    case 2:
      return g("Cast", {RandomMask(g, shape, depth - 1)}, to_float);
    case 3: {
      const DType dtype = g.OneOf({DType::kInt64, DType::kUint8, DType::kFloat16, DType::kFloat64});
      return g("Add", {g("Cast", {g.StridedInput(shape, dtype)}, to_float), branch()});
    }
    case 4: {
      const ValueId twice = branch();
      return g("Mul", {twice, twice});
    }
    default:
      return g(g.OneOf({"Add", "Sub", "Mul", "Max", "Min"}), {branch(), branch()});
  }
}

ValueId RandomMask(TestGraph& g, const Shape& shape, int depth) {
  if (depth == 0) return g.StridedInput(g.BroadcastableTo(shape), DType::kBool);
  const auto mask = [&] { return RandomMask(g, shape, depth - 1); };
  if (g.OneIn(4)) return g("Not", {mask()});
  if (g.OneIn(2)) return g(g.OneOf({"And", "Or", "Xor", "Equal"}), {mask(), mask()});
  return g(g.OneOf({"Less", "GreaterOrEqual"}),
           {RandomTree(g, shape, depth - 1), RandomTree(g, shape, 0)});
}

TEST(ElementwiseTest, TreesOverViewsAndBroadcasts) {
  ForSeeds(150, [](TestGraph& g) {
    const Shape shape = RandomShape(g, 0);
    const int depth = g.Between(1, ElementCount(shape) > 5000 ? 2 : 6);
    const ValueId y = g.OneIn(4) ? RandomMask(g, shape, depth) : RandomTree(g, shape, depth);
    const Plan plan = ExpectLikeReference(g, y, "cpu/", kExact);
    EXPECT_THAT(KernelsOf(plan), testing::ContainsRegex("cpu/(elementwise|logic)"));
  });
}

TEST(ElementwiseTest, MoreStagesAndOperandsThanOneKernelTakes) {
  TestGraph g;
  ValueId x = g.Input({3, 37});
  for (int i = 0; i < 40; ++i) {
    x = g("Where", {g.Input({3, 37}, DType::kBool), g.StridedInput({3, 37}), x});
    if (i > 20) x = g("Sub", {g("Neg", {g.StridedInput({3, 37})}), x});
  }
  ExpectLikeReference(g, x, "cpu/elementwise", kExact);
}

TEST(ReduceTest, AnyAxesOfAnyLayout) {
  ForSeeds(200, [](TestGraph& g) {
    const Shape shape = RandomShape(g);
    Ints axes = g.Permutation(shape.size());
    axes.resize(g.Between(0, axes.size()));
    const std::string_view op = g.OneOf({"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin",
                                         "ReduceProd", "ReduceL2", "ReduceLogSumExp"});
    // Near 1, so that a sum does not cancel and a long product stays in range.
    const double spread = op == "ReduceProd" && ElementCount(shape) > 100 ? 0.001 : 0.5;
    const ValueId x = g("Add", {g("Mul", {g.StridedInput(shape), g.Scalar(spread)}), g.Scalar(1)});
    const ValueId y = g(
        op, {g.OneIn(2) || op == "ReduceProd" ? x : g("Abs", {g.StridedInput(shape)})},
        {{"axes", axes}, {"keepdims", g.Between(0, 1)}, {"noop_with_empty_axes", g.Between(0, 1)}});
    // Each factor of a product adds a rounding error.
    const double error = op == "ReduceProd" ? 1e-5 + 6e-8 * ElementCount(shape) : 1e-5;
    ExpectLikeReference(g, y, "cpu/reduce", {.of_largest = error});
  });
}

TEST(ReduceTest, ASpecialValueAnywhereInARowOrAColumn) {
  ForSeeds(60, [](TestGraph& g) {
    const Shape shape = g.Several(2, 1, 40);
    Numbers numbers(ElementCount(shape), g.OneOf<double>({-1, 1, -INFINITY}));
    for (int i = 0; i < 3; ++i) {
      numbers[g.Between(0, std::ssize(numbers) - 1)] = g.OneOf<double>({NAN, INFINITY, -INFINITY});
    }
    const char* op = g.OneOf({"ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"});
    const ValueId y = g(op, {g.Input(shape, numbers)}, {{"axes", Ints{g.Between(0, 1)}}});
    ExpectLikeReference(g, y, "cpu/reduce", kExact);
  });
}

TEST(ReduceTest, BandsOfRowsOnThreads) {
  for (const char* op : {"ReduceMean", "ReduceMax"}) {
    TestGraph g;
    ExpectLikeReference(g, g(op, {g.Input({1001, 53})}, {{"axes", Ints{0}}}), "cpu/reduce");
  }
}

TEST(ReduceTest, Positions) {
  ForSeeds(40, [](TestGraph& g) {
    const Shape shape = g.Several(2, 1, 40);
    Numbers numbers(ElementCount(shape));
    for (double& number : numbers)
      number = g.OneIn(30) ? g.OneOf<double>({NAN, INFINITY, -INFINITY}) : g.Between(-9, 9);
    const ValueId y = g(g.OneOf({"ArgMax", "ArgMin"}), {g.Input(shape, numbers)},
                        {{"axis", g.Between(0, 1)}, {"select_last_index", g.Between(0, 1)}});
    ExpectLikeReference(g, y, "cpu/arg", kExact);
  });
}

TEST(ReduceTest, SumsOfIntegers) {
  ForSeeds(10, [](TestGraph& g) {
    const ValueId x = g.StridedInput(g.Several(3, 1, 9), DType::kInt64);
    ExpectLikeReference(g, g("ReduceSum", {x}, {{"axes", Ints{g.Between(0, 2)}}}), "cpu/reduce",
                        kExact);
  });
}

TEST(SoftmaxTest, AnyAxisOfAnyLayout) {
  ForSeeds(100, [](TestGraph& g) {
    const Shape shape = RandomShape(g);
    ValueId x = g.StridedInput(shape);
    if (g.OneIn(2)) x = g("Mul", {x, g.Scalar(g.OneOf({10, 1000}))});
    const ValueId y =
        g(g.OneOf({"Softmax", "LogSoftmax"}), {x},
          {{"axis", g.Between(0, std::ssize(shape) - 1)}, {"trailing", g.Between(0, 1)}});
    ExpectLikeReference(g, y, "cpu/softmax", kEachElement);
  });
}

TEST(SoftmaxTest, MaskedAndBrokenRows) {
  constexpr double kInf = INFINITY;
  for (const char* op : {"Softmax", "LogSoftmax"}) {
    TestGraph g;
    const ValueId x =
        g.Input({6, 3}, {1, -kInf, 2, /**/ -kInf, -kInf, -kInf, /**/ 1, kInf, 2, /**/ 1, NAN, 2,
                         /**/ -FLT_MAX, 0, -FLT_MAX, /**/ FLT_MAX, FLT_MAX, 0});
    ExpectLikeReference(g, g(op, {x}), "cpu/softmax", kEachElement);
  }
}

TEST(NormTest, LayerAndRms) {
  ForSeeds(100, [](TestGraph& g) {
    const Shape shape = RandomShape(g);
    const int axis = g.Between(0, std::ssize(shape) - 1);
    const bool by_row = !g.OneIn(4), layer = g.OneIn(2);
    const auto affine = [&] {
      const Shape row(shape.begin() + axis, shape.end());
      return g.InputOrConstant(!by_row ? g.BroadcastableTo(shape) : g.OneIn(4) ? Shape() : row);
    };
    Values inputs = {g.StridedInput(shape), affine()};
    if (layer && g.OneIn(2)) inputs.push_back(affine());
    const ValueId y = g(layer ? "LayerNormalization" : "RMSNormalization", inputs,
                        {{"axis", axis}, {"epsilon", 0.01f}});
    ExpectLikeReference(g, y, by_row ? "cpu/normalize" : "");
  });
}

TEST(NormTest, RowsWithALargeMeanKeepTheirVariance) {
  TestGraph g;
  const ValueId x = g("Add", {g.Input({4, 300}), g.Scalar(1000)});
  // Float32 holds a mean of 1000 to 6e-5. A one-pass variance would be wrong by a tenth.
  ExpectLikeReference(g, g("LayerNormalization", {x, g.Scalar(1)}), "cpu/normalize",
                      {.absolute = 5e-4});
}

TEST(NormTest, OverChannels) {
  ForSeeds(20, [](TestGraph& g) {
    const ValueId x = g.StridedInput({2, 6, g.Between(2, 5), g.Between(3, 9)});
    const Values inputs = {x, g.InputOrConstant({6}), g.InputOrConstant({6})};
    g.Output(g("InstanceNormalization", inputs, {{"epsilon", 0.01f}}));
    g.Output(g("LRN", {x}, {{"size", g.Between(1, 5)}, {"alpha", 0.5f}}));
    const ValueId y = g("GroupNormalization", inputs, {{"num_groups", g.OneOf({1, 2, 3, 6})}});
    ExpectLikeReference(g, y, "cpu/normalize");
  });
}

DType RandomWidth(TestGraph& g) {
  return g.OneOf({DType::kFloat32, DType::kUint8, DType::kFloat16, DType::kInt64});
}

TEST(CopyTest, Views) {
  ForSeeds(100, [](TestGraph& g) {
    ExpectLikeReference(g, g.StridedInput(RandomShape(g, 0), RandomWidth(g)), "cpu/copy", kExact);
  });
}

TEST(CopyTest, Concat) {
  ForSeeds(100, [](TestGraph& g) {
    Shape shape = RandomShape(g);
    const int axis = g.Between(0, std::ssize(shape) - 1);
    const DType dtype = RandomWidth(g);
    Values parts = {g.StridedInput(shape, dtype)};
    for (int more = g.Between(1, 3); more > 0; --more) {
      shape[axis] = g.Between(0, 3);
      parts.insert(parts.begin() + g.Between(0, parts.size()), g.StridedInput(shape, dtype));
    }
    ExpectLikeReference(g, g("Concat", parts, {{"axis", axis}}), "cpu/concat", kExact);
  });
}

TEST(CopyTest, PadAndCrop) {
  ForSeeds(100, [](TestGraph& g) {
    const Shape shape = RandomShape(g);
    Ints pads = g.Several(2 * shape.size(), -1, ElementCount(shape) > 5000 ? 1 : 3);
    for (size_t i = 0; i < pads.size(); ++i) {
      if (shape[i % shape.size()] < 3) pads[i] = std::abs(pads[i]);
    }
    const DType dtype = RandomWidth(g);
    const std::string mode = g.OneIn(4) ? g.OneOf({"reflect", "edge", "wrap"}) : "constant";
    const ValueId y =
        g("Pad", {g.StridedInput(shape, dtype), {}, g.OneIn(2) ? g.Input({}, dtype) : ValueId()},
          {{"pads", pads}, {"mode", mode}});
    ExpectLikeReference(g, y, mode == "constant" ? "cpu/pad" : "", kExact);
  });
}

TEST(CopyTest, Gather) {
  ForSeeds(60, [](TestGraph& g) {
    const Shape shape = RandomShape(g), picks = g.Several(g.Between(0, 2), 1, 3);
    const int axis = g.Between(0, std::ssize(shape) - 1);
    const Ints chosen = g.Several(ElementCount(picks), -shape[axis], shape[axis] - 1);
    const ValueId indices = g.Input(picks, Numbers(chosen.begin(), chosen.end()),
                                    g.OneOf({DType::kInt32, DType::kInt64}));
    const ValueId y =
        g("Gather", {g.StridedInput(shape, RandomWidth(g)), indices}, {{"axis", axis}});
    ExpectLikeReference(g, y, "cpu/gather", kExact);
  });
}

TEST(CopyTest, GatherOfRuns) {
  for (const char* mode : {"reflect", "edge", "wrap"}) {
    TestGraph g;
    const ValueId y =
        g("Pad", {g.Input({2, 60, 70})}, {{"pads", Ints{0, 1, 2, 0, 2, 3}}, {"mode", mode}});
    ExpectLikeReference(g, y, "cpu/gather", kExact);
  }
}

TEST(CopyTest, GatherRefusesAnIndexOutsideItsAxis) {
  TestGraph g;
  g.Output(g("Gather", {g.Input({4, 2}), g.Input({2}, Numbers{1, 4}, DType::kInt64)}));
  for (const bool reference : {false, true}) {
    EXPECT_THAT(ModelOf(g, {.reference = reference})->Run(g.inputs()), FailsWith("index 4"));
  }
}

}  // namespace
}  // namespace memfit
