// The GpuCases (gpu_cases.h) that test each GPU kernel on operands of random shapes and strides.
#include <cmath>

#include "memfit/tests/devices/gpu_cases.h"

namespace memfit {
namespace {

using testing::HasSubstr;

// Two roundings to eleven bits: of a library's result, and of what is fused behind it.
constexpr Tolerance kHalf = {.absolute = 1e-3, .of_largest = 2e-3};

DType AnyReal(TestGraph& g) { return g.OneIn(4) ? DType::kFloat16 : DType::kFloat32; }
// Any type that a GPU moves.
DType AnyType(TestGraph& g) {
  const DType dtype = kDTypes[g.Between(0, std::size(kDTypes) - 1)];
  return (SetOf(dtype) & (kNarrow | SetOf(DType::kBFloat16))) != 0 ? AnyType(g) : dtype;
}
Tolerance For(DType dtype) { return dtype == DType::kFloat16 ? kHalf : Tolerance(); }

ValueId Cast(TestGraph& g, ValueId value, DType dtype) {
  return g("Cast", {value}, {{"to", static_cast<int64_t>(dtype)}});
}

ValueId Weights(TestGraph& g, const Shape& shape, DType dtype) {
  return g.OneIn(3) ? g.StridedInput(shape, dtype) : Cast(g, g.Constant(shape), dtype);
}

Shape With(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

TEST_P(GpuCases, EveryElementwiseOpOnOrdinaryAndSpecialNumbers) {
  const Numbers numbers = {0,  -0.0, 1,  -1,  0.5,      -2.5,      1.5, 3,
                           -7, 1e-3, 20, -20, INFINITY, -INFINITY, NAN};
  const int64_t count = numbers.size();
  constexpr std::string_view kOnTheHost[] = {
      "Acos",       "Acosh",      "Asin",       "Asinh",     "Atanh",      "BitCast",
      "BitShift",   "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor", "Cosh",
      "Dequantize", "Expm1",      "Log1p",      "Quantize",  "Sinh",       "Tan"};
  for (const Op& op : AllOps()) {
    if (!op.elementwise || std::ranges::count(kOnTheHost, op.name) > 0) continue;
    for (const DType wanted : {DType::kFloat32, DType::kFloat16}) {
      SCOPED_TRACE(absl::StrCat(op.name, " of ", Name(wanted)));
      TestGraph g;
      const DType dtype = op.types == kBools ? DType::kBool : wanted;
      Values inputs;
      for (size_t i = 0; i < (op.inputs[0].arity == Arity::kMany ? 3 : op.inputs.size()); ++i) {
        Shape shape(i + 1, 1);
        shape[0] = count;
        const bool flags = dtype == DType::kBool || op.InputAt(i).types == kBools;
        inputs.push_back(flags ? g.Input(shape, DType::kBool) : g.Input(shape, numbers, dtype));
      }
      // These two broadcast only to their first input.
      if (op.name == "Clip" || op.name == "PRelu")
        inputs[0] = g("Expand", {inputs[0]}, {{"shape", Ints(3, count)}});
      g.Output(op.name == "Cast" ? Cast(g, inputs[0], DType::kBool) : g(op.name, inputs));
      if (op.name == "Gelu") g.Output(g(op.name, inputs, {{"approximate", "tanh"}}));
      if (op.name == "Mod") g.Output(g(op.name, inputs, {{"fmod", 1}}));
      if (op.name == "IsInf") g.Output(g(op.name, inputs, {{"detect_negative", 0}}));
      if (op.name == "Clip") g.Output(g(op.name, {inputs[0], {}, inputs[2]}));
      CheckOnGpu(g, {.relative = dtype == DType::kFloat16 ? 1e-3 : 1e-6, .of_largest = 0});
    }
  }
}

TEST_P(GpuCases, ElementwiseOpsWithoutAFormulaRunOnTheHost) {
  TestGraph g;
  const ValueId x = g("Relu", {g.Input({5, 7})});
  const ValueId bits = g("BitCast", {x}, {{"to", static_cast<int64_t>(DType::kInt32)}});
  g.Output(g("Neg", {g("Sinh", {x})}));
  g.Output(g("BitwiseNot", {bits}));
  Check(g);
}

TEST_P(GpuCases, IntegersWrapAndCastsRound) {
  for (const DType dtype : {DType::kInt32, DType::kInt64}) {
    TestGraph g;
    const Numbers numbers = {0, 1, -1, 7, 2147483647, -2147483648.0};
    const ValueId a = g.Input({6, 1}, numbers, dtype), b = g.Input({6}, numbers, dtype);
    for (const char* op : {"Add", "Sub", "Mul", "Max", "Min"})
      g.Output(g("Less", {g(op, {a, b}), b}));
    for (const char* op : {"Abs", "Neg", "Sign", "Relu"}) g.Output(g(op, {a}));
    g.Output(g("Where", {g("Equal", {a, b}), g("Mul", {a, b}), g("Sub", {a, b})}));
    g.Output(Cast(g, g("Add", {a, b}), DType::kFloat32));
    g.Output(Cast(g, Cast(g, g.Input({50}), DType::kFloat16), DType::kFloat32));
    for (const DType small :
         {DType::kUint8, DType::kInt8, DType::kUint16, DType::kInt16, DType::kUint32}) {
      g.Output(Cast(g, g.Input({9}, small), g.OneIn(2) ? dtype : DType::kFloat32));
    }
    CheckOnGpu(g, {.absolute = 0, .of_largest = 0});
  }
}

TEST_P(GpuCases, ChainsThatOutgrowOneFormula) {
  ForSeeds(20, [&](TestGraph& g) {
    Values terms(g.Between(2, 40));
    for (ValueId& term : terms)
      term = g.OneIn(2) ? g.StridedInput({3, 5}) : g("Tanh", {g.Input({5})});
    while (terms.size() > 1) {
      const int i = g.Between(1, terms.size() - 1);
      terms[i - 1] = g("Sin", {g(g.OneOf({"Sub", "Mul"}), {terms[i], terms[i - 1]})});
      if (g.OneIn(4)) terms[i - 1] = g("Mul", {terms[i - 1], terms[i - 1]});
      terms.erase(terms.begin() + i);
    }
    g.Output(terms[0]);
    CheckOnGpu(g);
  });
}

TEST_P(GpuCases, CopiesPadsAndGathersOfAnyType) {
  ForSeeds(60, [&](TestGraph& g) {
    const Shape shape = g.Several(g.Between(1, 5), 2, 4);
    const DType dtype = AnyType(g), index_type = g.OneOf({DType::kInt32, DType::kInt64});
    const ValueId x = g.StridedInput(shape, dtype);
    const int axis = g.Between(0, shape.size() - 1);
    const auto indices = [&](const Shape& extents) {
      const Ints picks = g.Several(ElementCount(extents), -shape[axis], shape[axis] - 1);
      return g.Input(extents, Numbers(picks.begin(), picks.end()), index_type);
    };
    const ValueId filler = g.OneIn(2) ? g.Input({}, dtype) : ValueId();
    const ValueId padded =
        g("Pad", {x, {}, filler}, {{"pads", g.Several(2 * shape.size(), -1, 2)}});
    g.Output(g("Transpose", {padded}, {{"perm", g.Permutation(shape.size())}}));
    g.Output(g("Gather", {x, indices(g.Several(g.Between(0, 2), 1, 3))}, {{"axis", axis}}));
    g.Output(g("GatherElements", {x, indices(g.Several(shape.size(), 1, 2))}, {{"axis", axis}}));
    CheckOnGpu(g, {.absolute = 0, .of_largest = 0});
  });
}

TEST_P(GpuCases, ConcatsOfAnyCountOnAnyAxis) {
  ForSeeds(24, [&](TestGraph& g) {
    Shape shape = g.Several(g.Between(1, 4), 1, 3);
    const int axis = g.Between(0, shape.size() - 1);
    const DType dtype = AnyType(g);
    Values parts(g.OneOf({1, 2, 5, 40, 128, 129, 300}));
    for (ValueId& part : parts) {
      shape[axis] = g.Between(0, 3);
      part = shape[axis] > 0 && g.OneIn(parts.size() > 40 ? 200 : 2) ? g.StridedInput(shape, dtype)
                                                                     : g.Input(shape, dtype);
    }
    g.Output(g("Concat", parts, {{"axis", axis}}));
    CheckOnGpu(g, {.absolute = 0, .of_largest = 0});
  });
}

TEST_P(GpuCases, RowsOfAnyLengthAlongAnyAxes) {
  ForSeeds(60, [&](TestGraph& g) {
    Shape shape = g.Several(g.Between(1, 4), 1, 4);
    shape[g.Between(0, shape.size() - 1)] = g.OneOf({1, 7, 33, shape.size() < 3 ? 1500 : 70});
    const DType dtype = AnyReal(g);
    const ValueId x = g.StridedInput(shape, dtype);
    const int axis = g.Between(0, shape.size() - 1);
    Ints axes = g.Permutation(shape.size());
    axes.resize(g.Between(1, shape.size()));
    g.Output(g(g.OneOf({"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"}), {x},
               {{"axes", axes}, {"keepdims", g.Between(0, 1)}}));
    g.Output(
        g(g.OneOf({"ArgMax", "ArgMin"}), {g("Round", {x})},
          {{"axis", axis}, {"keepdims", g.Between(0, 1)}, {"select_last_index", g.Between(0, 1)}}));
    g.Output(g(g.OneOf({"Softmax", "LogSoftmax"}), {g("Neg", {x})},
               {{"axis", axis}, {"trailing", g.Between(0, 1)}}));
    const ValueId scale = Weights(g, g.BroadcastableTo(shape), dtype);
    const ValueId shift = g.OneIn(2) ? Weights(g, g.BroadcastableTo(shape), dtype) : ValueId();
    g.Output(g("LayerNormalization", {x, scale, shift}, {{"axis", axis}}));
    g.Output(g("RMSNormalization", {g("Abs", {x}), scale}, {{"axis", axis}}));
    CheckOnGpu(g, For(dtype));
  });
}

TEST_P(GpuCases, RowsThatAreEmptyOrNotFinite) {
  TestGraph g;
  const ValueId x = g.Input({4, 3}, {1, NAN, NAN, -INFINITY, -INFINITY, -INFINITY, 1e30, -INFINITY,
                                     1e30, 1, INFINITY, 2});
  for (const char* op : {"ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin", "ReduceProd"}) {
    for (const ValueId input : {x, g.Input({2, 0})}) g.Output(g(op, {input}, {{"axes", Ints{1}}}));
  }
  for (const char* op : {"ArgMax", "ArgMin", "Softmax", "LogSoftmax"})
    g.Output(g(op, {x}, {{"axis", 1}}));
  g.Output(g("MatMul", {g.Input({2, 0}), g.Input({0, 3})}));
  CheckOnGpu(g);
}

TEST_P(GpuCases, AttentionAcrossTiles) {
  ForSeeds(30, [&](TestGraph& g) {
    const DType dtype = AnyReal(g);
    const Shape batch = g.Several(g.Between(0, 2), 1, 2);
    const int64_t queries = g.OneOf({1, 5, 33}), keys = g.OneOf({1, 9, 64, 131}),
                  depth = g.OneOf({3, 8, 70}), width = g.OneOf<int64_t>({2, depth, depth, 130});
    const Shape scores = With(batch, {queries, keys});
    const ValueId q = g("Neg", {g.StridedInput(With(batch, {queries, depth}), dtype)});
    const ValueId k = g.StridedInput(With(g.BroadcastableTo(batch), {depth, keys}), dtype);
    const ValueId v = g.StridedInput(With(g.BroadcastableTo(batch), {keys, width}), dtype);
    const ValueId bias = g.OneIn(2) ? g.StridedInput(g.BroadcastableTo(scores), dtype) : ValueId();
    const ValueId mask =
        g.OneIn(2) ? g.StridedInput(g.BroadcastableTo(scores), DType::kBool) : ValueId();
    Attributes attributes = {{"scale", g.OneOf({0.3f, 2.0f})}, {"zero_nan", g.Between(0, 1)}};
    if (g.OneIn(2)) attributes.Set("causal", g.OneOf<int64_t>({0, -2, keys - queries, 40}));
    g.Output(g("Attend", {q, k, v, bias, mask}, attributes));
    EXPECT_THAT(CheckOnGpu(g, For(dtype)), HasSubstr("cuda/attend"));
  });
}

TEST_P(GpuCases, AttentionInManyBlocks) {
  TestGraph g;
  g.Output(g("Attend",
             {g.Input({70, 37, 4}), g.Input({70, 4, 66}), g.Input({70, 66, 5}), g.Input({37, 66})},
             {{"scale", 0.5f}, {"causal", 40}}));
  EXPECT_THAT(CheckOnGpu(g), HasSubstr("cuda/attend"));
}

TEST_P(GpuCases, ProductsOfStridedAndBroadcastOperands) {
  ForSeeds(120, [&](TestGraph& g) {
    const DType dtype = AnyReal(g);
    const int64_t m = g.OneOf({1, 3, 8}), n = g.OneOf({1, 5, 16}), k = g.OneOf({1, 7, 24});
    ValueId y;
    if (g.OneIn(3)) {
      const bool flip_a = g.OneIn(2), flip_b = g.OneIn(2);
      y = g("Gemm",
            {g.StridedInput(flip_a ? Shape{k, m} : Shape{m, k}, dtype),
             Weights(g, flip_b ? Shape{n, k} : Shape{k, n}, dtype),
             g.OneIn(4) ? ValueId() : Weights(g, g.BroadcastableTo({m, n}), dtype)},
            {{"transA", flip_a},
             {"transB", flip_b},
             {"alpha", g.OneOf({1.0f, 0.5f})},
             {"beta", g.OneOf({1.0f, 1.0f, 0.0f, -2.0f})}});
    } else {
      const Shape batch = g.Several(g.Between(0, 3), 2, 3);
      y = g("MatMul",
            {g.StridedInput(g.OneIn(6) ? Shape{k} : With(g.BroadcastableTo(batch), {m, k}), dtype),
             Weights(g, g.OneIn(6) ? Shape{k} : With(g.BroadcastableTo(batch), {k, n}), dtype)});
    }
    if (g.OneIn(2)) y = g("Add", {Weights(g, g.BroadcastableTo(g.shape(y)), dtype), y});
    g.Output(g.OneIn(2) ? g("Relu", {y}) : y);
    EXPECT_THAT(CheckOnGpu(g, For(dtype)), testing::ContainsRegex("cublas/product|cuda/tiles"));
  });
}

// A bias, and a residual that the result may overwrite.
ValueId WithEpilogue(TestGraph& g, ValueId y) {
  if (g.OneIn(2)) y = g("Add", {y, g.Constant(g.BroadcastableTo(g.shape(y)))});
  return g.OneIn(2) ? g("Relu", {g("Add", {g("Neg", {g.StridedInput(g.shape(y))}), y})}) : y;
}

TEST_P(GpuCases, ProductsAcrossTilesAndSplits) {
  ForSeeds(16, [&](TestGraph& g) {
    const Shape batch = g.Several(g.Between(0, 2), 1, 2);
    const int64_t m = g.OneOf({17, 33, 70}), n = g.OneOf({31, 36, 65}),
                  k = g.OneOf({5, 32, 132, 701});
    g.Output(WithEpilogue(g, g("MatMul", {g.Input(With(g.BroadcastableTo(batch), {m, k})),
                                          g.Input(With(g.BroadcastableTo(batch), {k, n}))})));
    EXPECT_THAT(CheckOnGpu(g), HasSubstr("cuda/tiles"));
  });
}

TEST_P(GpuCases, ProductsThatTakeTheLargerTiles) {
  for (const Shape& result : {Shape{30, 8300}, Shape{700, 701}}) {
    TestGraph g;
    g.Output(WithEpilogue(g, g("MatMul", {g.Input({result[0], 4}), g.Input({4, result[1]})})));
    EXPECT_THAT(CheckOnGpu(g), HasSubstr("cuda/tiles"));
  }
}

TEST_P(GpuCases, AProductOfMoreBatchesThanOneLaunchTakes) {
  TestGraph g;
  g.Output(g("MatMul", {g.Input({66000, 1, 2}), g.Input({66000, 2, 1})}));
  EXPECT_THAT(CheckOnGpu(g), HasSubstr("cublas/product"));
}

Attributes AnyWindow(TestGraph& g, int spatial) {
  const Ints taps = g.Several(spatial, 1, 3);
  Ints pads;
  for (int i = 0; i < 2 * spatial; ++i) pads.push_back(g.Between(0, taps[i % spatial] - 1));
  if (g.OneIn(2)) std::copy_n(pads.begin(), spatial, pads.begin() + spatial);
  return {{"kernel_shape", taps},
          {"pads", pads},
          {"strides", g.Several(spatial, 1, 2)},
          {"dilations", g.Several(spatial, 1, 2)}};
}

TEST_P(GpuCases, ConvolutionsInBothDirections) {
  ForSeeds(100, [&](TestGraph& g) {
    const DType dtype = AnyReal(g);
    const int spatial = g.OneOf({1, 2, 2, 3});
    const int64_t groups = g.OneOf({1, 1, 3}), inputs = g.OneOf({1, 2, 8}),
                  outputs = g.OneOf({1, 2, 4});
    const bool transposed = g.OneIn(3);
    Attributes window = AnyWindow(g, spatial);
    window.Set("group", groups);
    const Shape filters =
        transposed ? Shape{groups * inputs, outputs} : Shape{groups * outputs, inputs};
    ValueId y = g(
        transposed ? "ConvTranspose" : "Conv",
        {g.StridedInput(With({g.Between(1, 2), groups * inputs}, g.Several(spatial, 5, 6)), dtype),
         Weights(g, With(filters, window.List("kernel_shape")), dtype),
         g.OneIn(2) ? Weights(g, {groups * outputs}, dtype) : ValueId()},
        window);
    if (g.OneIn(2)) y = g("Relu", {g("Sub", {g.StridedInput(g.shape(y), dtype), y})});
    g.Output(y);
    CheckOnGpu(g, For(dtype));
  });
}

TEST_P(GpuCases, ConvolutionsAcrossTilesAndSplits) {
  ForSeeds(24, [&](TestGraph& g) {
    const int spatial = g.OneOf({1, 2, 2});
    const bool transposed = g.OneIn(4);
    const int64_t groups = transposed ? 1 : g.Between(1, 2), inputs = g.OneOf({3, 20, 90}),
                  outputs = g.OneOf({5, 34});
    Attributes window = AnyWindow(g, spatial);
    const Ints taps = window.List("kernel_shape");
    if (transposed) window = {{"strides", taps}};
    window.Set("group", groups);
    const Shape filters = transposed ? Shape{inputs, outputs} : Shape{groups * outputs, inputs};
    const ValueId x = g.Input(With({g.Between(1, 2), groups * inputs}, g.Several(spatial, 5, 8)));
    g.Output(WithEpilogue(
        g, g(transposed ? "ConvTranspose" : "Conv",
             {x, g.Constant(With(filters, taps)), g.Constant({groups * outputs})}, window)));
    EXPECT_THAT(CheckOnGpu(g), HasSubstr("cuda/tiles"));
  });
}

TEST_P(GpuCases, ConvolutionsThatTakeTheLargerTiles) {
  for (const int64_t outputs : {30, 62}) {
    TestGraph g;
    g.Output(WithEpilogue(g, g("Conv", {g.Input({1, 1, 91, 90}), g.Constant({outputs, 1, 2, 2})},
                               {{"pads", Ints{1, 0, 0, 1}}})));
    EXPECT_THAT(CheckOnGpu(g), HasSubstr("cuda/tiles"));
  }
}

TEST_P(GpuCases, SquareWindowsOfEachSize) {
  ForSeeds(24, [&](TestGraph& g) {
    const DType dtype = AnyReal(g);
    const int64_t taps = g.Between(1, 6);
    const ValueId x = g.StridedInput(With({2, 3}, g.Several(2, 11, 12)), dtype);
    Attributes window = {{"kernel_shape", Ints(2, taps)},
                         {"pads", g.Several(4, 0, taps - 1)},
                         {"strides", g.Several(2, 1, 2)},
                         {"dilations", g.Several(2, 1, 2)}};
    for (const char* op : {"MaxPool", "AveragePool"}) g.Output(g(op, {x}, window));
    window.Set("group", 3);
    g.Output(g("Conv", {x, Weights(g, {3 * g.Between(1, 2), 1, taps, taps}, dtype)}, window));
    CheckOnGpu(g, For(dtype));
  });
}

TEST_P(GpuCases, PoolsAndResizes) {
  ForSeeds(50, [&](TestGraph& g) {
    const DType dtype = AnyReal(g);
    const int spatial = g.Between(1, 3);
    const Shape lead = g.Several(2, 1, 3);
    const ValueId x = g.StridedInput(With(lead, g.Several(spatial, 5, 7)), dtype);
    Attributes window = AnyWindow(g, spatial);
    window.Set("ceil_mode", g.Between(0, 1));
    g.Output(g("MaxPool", {x}, window));
    window.Set("count_include_pad", g.Between(0, 1));
    g.Output(g("AveragePool", {x}, window));
    g.Output(g("Resize", {x},
               {{"sizes", With(lead, g.Several(spatial, 2, 9))},
                {"mode", g.OneOf({"nearest", "linear"})}}));
    CheckOnGpu(g, For(dtype));
  });
}

}  // namespace
}  // namespace memfit
