// Tests the CPU's MatMul, convolution and pooling kernels and their epilogues against the reference
// kernels.
#include <cmath>

#include "memfit/tests/kernels/tuned_kernels.h"

namespace memfit {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

Shape Joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Window {
  Attributes attributes;
  Shape kernel, image;
};

// Returns a random window, and an image that with its padding is at least as large as the window.
Window RandomWindow(TestGraph& g, int rank) {
  const Ints dilations = g.Several(rank, 1, g.OneOf({1, 1, 3}));
  const Ints pads = g.Several(2 * rank, 0, g.OneOf({0, 1, 1, 3}));
  Window window{{{"strides", g.Several(rank, 1, g.OneOf({1, 3}))}, {"dilations", dilations}},
                g.Several(rank, 1, g.OneOf({1, 3, 3, rank == 3 ? 2 : 5}))};
  const bool same = g.OneIn(6);
  if (same) {
    window.attributes.Set("auto_pad", g.OneOf({"SAME_UPPER", "SAME_LOWER"}));
  } else {
    window.attributes.Set("pads", pads);
  }
  for (int i = 0; i < rank; ++i) {
    const int64_t least = (window.kernel[i] - 1) * dilations[i] + 1 - pads[i] - pads[rank + i];
    window.image.push_back(std::max<int64_t>(least, 1) + g.Between(0, 12 / rank / rank + 1));
  }
  return window;
}

// With `on_onednn`, the convolution is 3-D or has weights that are not constant, so that it goes to
// oneDNN.
ValueId RandomConvolution(TestGraph& g, bool transposed, bool on_onednn = false) {
  const int rank = on_onednn ? g.Between(1, 3) : g.OneOf({1, 2, 2});
  auto [attributes, kernel, image] = RandomWindow(g, rank);
  const bool fed = on_onednn && (rank < 3 || g.OneIn(2));
  const bool depthwise = g.OneIn(4);
  const int64_t groups = depthwise ? g.OneOf({3, 16, 19}) : g.OneOf({1, 1, 1, 2, 3});
  const int64_t in = depthwise ? 1 : g.OneOf({1, 3, 8, groups == 1 ? 17 : 4});
  const int64_t out = depthwise ? g.OneOf({1, 1, 2}) : g.OneOf({1, 5, groups == 1 ? 18 : 8});
  attributes.Set("group", groups);
  if (transposed) {
    Ints extra, pads = attributes.Has("pads") ? attributes.List("pads") : Ints(2 * image.size());
    for (size_t i = 0; i < image.size(); ++i) {
      extra.push_back(g.Between(0, attributes.List("strides")[i] - 1));
      image[i] = std::min<int64_t>(image[i], 3) + pads[i] + pads[image.size() + i];
    }
    attributes.Set("output_padding", extra);
  }
  const Shape channels = transposed ? Shape{groups * in, out} : Shape{groups * out, in};
  return g(transposed ? "ConvTranspose" : "Conv",
           {g.StridedInput(Joined({g.OneOf({1, 1, 2}), groups * in}, image)),
            fed ? g.Input(Joined(channels, kernel)) : g.Constant(Joined(channels, kernel)),
            g.OneIn(3) ? ValueId() : g.InputOrConstant({groups * out})},
           attributes);
}

ValueId RandomMatMul(TestGraph& g) {
  const auto extent = [&] { return g.OneOf<int64_t>({1, 2, 7, 16, 33}); };
  const int64_t rows = extent(), inner = extent(), columns = extent();
  const Shape batch = g.Several(g.Between(0, 2), 1, 3);
  const Shape a = g.OneIn(8) ? Shape{inner} : Joined(g.BroadcastableTo(batch), {rows, inner});
  const Shape b = g.OneIn(8) ? Shape{inner} : Joined(g.BroadcastableTo(batch), {inner, columns});
  const bool weights_first = g.OneIn(8);
  return g("MatMul", {weights_first ? g.Constant(a) : g.StridedInput(a),
                      !weights_first && g.OneIn(3) ? g.Constant(b) : g.StridedInput(b)});
}

using Epilogue = std::function<ValueId(TestGraph&, ValueId x, const Shape& per_channel)>;

// Every kind of node that can be fused behind a convolution or a product.
std::vector<Epilogue> Epilogues() {
  std::vector<Epilogue> all;
  const auto activation = [&](const char* op, const Attributes& attributes = {}) {
    all.emplace_back([=](TestGraph& g, ValueId x, auto&) { return g(op, {x}, attributes); });
  };
  for (const char* op : {"Relu", "Abs", "Neg", "Tanh", "Sigmoid", "Mish", "HardSwish", "Gelu"}) {
    activation(op);
  }
  for (const char* op : {"LeakyRelu", "Elu", "Swish"}) activation(op, {{"alpha", 1.5f}});
  activation("HardSigmoid", {{"alpha", 0.3f}, {"beta", 0.4f}});
  activation("Gelu", {{"approximate", "tanh"}});
  for (const int bounds : {1, 2, 3}) {
    all.emplace_back([=](TestGraph& g, ValueId x, auto&) {
      return g("Clip",
               {x, bounds & 1 ? g.Scalar(-0.25) : ValueId(), bounds & 2 ? g.Scalar(1) : ValueId()});
    });
  }
  all.emplace_back([](TestGraph& g, ValueId x, auto&) { return g("Div", {x, g.Scalar(3)}); });
  for (const char* op : {"Add", "Sub", "Mul"}) {
    const auto apply = [=](TestGraph& g, ValueId x, ValueId other) {
      return g(op,
               op != std::string_view("Sub") && g.OneIn(2) ? Values{other, x} : Values{x, other});
    };
    all.emplace_back([=](TestGraph& g, ValueId x, auto&) { return apply(g, x, g.Scalar(-1.5)); });
    all.emplace_back(
        [=](TestGraph& g, ValueId x, auto& shape) { return apply(g, x, g.Input(shape)); });
    all.emplace_back(
        [=](TestGraph& g, ValueId x, auto&) { return apply(g, x, g.Input(g.shape(x))); });
    all.emplace_back(
        [=](TestGraph& g, ValueId x, auto&) { return apply(g, x, g.Constant(g.shape(x))); });
  }
  return all;
}

Shape PerChannel(const Shape& shape, int axis) {
  if (shape.empty()) return {};
  Shape channels(shape.size() - axis, 1);
  channels[0] = shape[axis];
  return channels;
}

ValueId WithRandomEpilogues(TestGraph& g, ValueId x, int channel_axis) {
  const std::vector<Epilogue> all = Epilogues();
  const Shape channels = PerChannel(g.shape(x), channel_axis);
  for (int count = g.Between(1, 4); count > 0; --count) {
    x = all[g.Between(0, std::ssize(all) - 1)](g, x, channels);
  }
  return x;
}

TEST(ConvolutionTest, RandomWindows) {
  ForSeeds(120, [](TestGraph& g) {
    const Plan plan = ExpectLikeReference(g, RandomConvolution(g, false), "cpu/");
    EXPECT_THAT(KernelsOf(plan), ContainsRegex("cpu/(conv|depthwise|winograd)"));
  });
}

TEST(ConvolutionTest, FilterBanksOfAnyLength) {
  ForSeeds(30, [](TestGraph& g) {
    const int64_t taps = g.OneOf({10, 64, 257, 700}), filters = g.OneOf({1, 18, 70});
    const int64_t hop = g.OneOf({1, 5, 160}), samples = taps + g.Between(0, 25 * hop);
    const bool lines = g.OneIn(3);
    const ValueId x = g("Conv",
                        {g.StridedInput(lines ? Shape{1, 1, 3, samples} : Shape{2, 1, samples}),
                         g.Constant(lines ? Shape{filters, 1, 1, taps} : Shape{filters, 1, taps}),
                         g.Constant({filters})},
                        {{"strides", lines ? Ints{2, hop} : Ints{hop}}});
    ExpectLikeReference(g, g("Relu", {x}), "cpu/conv");
  });
}

TEST(ConvolutionTest, Transposed) {
  ForSeeds(60, [](TestGraph& g) {
    ExpectLikeReference(g, RandomConvolution(g, true), "cpu/conv_transpose");
  });
}

TEST(ConvolutionTest, OnOneDnn) {
  ForSeeds(40, [](TestGraph& g) {
    ExpectLikeReference(g, RandomConvolution(g, g.OneIn(3), true), "onednn/");
  });
}

TEST(ConvolutionTest, DepthwiseLinesOfSeveralStrips) {
  ForSeeds(40, [](TestGraph& g) {
    const int64_t channels = g.OneOf({2, 16, 37}), taps = g.OneOf({3, 3, 4, 5, 7});
    const ValueId x = g("Conv",
                        {g.Input({1, channels, g.Between(3, 5), g.Between(13, 50)}),
                         g.Constant({channels, 1, 2, taps}), g.Constant({channels})},
                        {{"group", channels},
                         {"strides", g.Several(2, 1, 2)},
                         {"dilations", g.Several(2, 1, g.OneOf({1, 1, 2}))},
                         {"pads", g.Several(4, 0, g.OneOf({3, 11}))}});
    ExpectLikeReference(g, WithRandomEpilogues(g, x, 1), "cpu/depthwise");
  });
}

TEST(ConvolutionTest, ChainsOfEpilogues) {
  ForSeeds(80, [](TestGraph& g) {
    ExpectLikeReference(g, WithRandomEpilogues(g, RandomConvolution(g, g.OneIn(4)), 1), "cpu/");
  });
}

TEST(ConvolutionTest, ChannelsAndImagesOfSeveralBlocks) {
  ForSeeds(4, [](TestGraph& g) {
    const int64_t in = g.OneOf({32, 200}), out = g.OneOf({64, 75}), taps = g.OneOf({1, 3});
    const ValueId x =
        g("Conv",
          {g.Input({1, in, 5, g.Between(20, 35)}), g.Constant({out, in, taps, 1}), g.Input({out})},
          {{"strides", g.Several(2, 1, 2)}});
    const ValueId y = g("Relu", {g("Add", {x, g.Input(g.shape(x))})});
    ExpectLikeReference(g, y, "cpu/", {}, 3);
  });
}

TEST(ConvolutionTest, PackedWeightsServeEveryImageSize) {
  TestGraph g;
  const ValueId x = g.Input({1, 8, 3, 3}), weights = g.Constant({8, 8, 3, 3});
  g.graph().values[x].declared = std::nullopt;
  // One constant in three forms: packed in two ways, and as it is.
  g.Output(g("ConvTranspose", {g("Conv", {x, weights}), weights}));
  g.Output(weights);
  const auto model = ModelOf(g, {.max_plans = 2}), oracle = ModelOf(g, {.reference = true});
  for (const int64_t size : {3, 20, 4, 3, 9, 20}) {
    TestGraph feed(size);
    feed.Input({1 + size % 2, 8, size, size});
    ExpectClose(RunRepeatedly(*model, feed.inputs()).outputs, Must(oracle->Run(feed.inputs())));
  }
}

TEST(ConvolutionTest, BatchNormalizationIsFoldedIntoTheWeights) {
  ForSeeds(8, [](TestGraph& g) {
    const bool transposed = g.OneIn(2);
    const ValueId x = g(
        transposed ? "ConvTranspose" : "Conv",
        {g.Input({1, 6, 5, 5}), g.Constant({6, 3, 3, 3}), g.OneIn(2) ? g.Constant({6}) : ValueId()},
        {{"group", 2}});
    const Plan plan = ExpectLikeReference(
        g,
        g("BatchNormalization",
          {x, g.Constant({6}), g.Constant({6}), g.Constant({6}), g.Constant({6}, 0.5, 2)}),
        "cpu/conv");
    EXPECT_THAT(KernelsOf(plan), Not(HasSubstr("elementwise")));
  });
}

TEST(ConvolutionTest, AResidualThatIsAlsoItsInputIsNotOverwritten) {
  TestGraph g;
  const ValueId x = g("Conv", {g.Input({1, 16, 6, 6}), g.Constant({16, 16, 1, 1})});
  const ValueId y = g("Conv", {x, g.Constant({16, 16, 3, 3})}, {{"pads", Ints{1, 1, 1, 1}}});
  ExpectLikeReference(g, g("Relu", {g("Add", {y, x})}), "cpu/", {}, 3);
}

TEST(EpilogueTest, EachKindIsFusedBehindAPool) {
  for (const Epilogue& epilogue : Epilogues()) {
    for (const char* op : {"MaxPool", "AveragePool"}) {
      TestGraph g;
      const ValueId x = g(op, {g.Input({1, 5, 3, 4})}, {{"kernel_shape", Ints{2, 2}}});
      const ValueId y = epilogue(g, x, PerChannel(g.shape(x), 1));
      SCOPED_TRACE(g.Describe());
      ExpectLikeReference(g, y, "cpu/pool", {}, 2);
    }
  }
}

TEST(EpilogueTest, EachKindIsFused) {
  for (const Epilogue& epilogue : Epilogues()) {
    for (const bool product : {false, true}) {
      // The bias is a graph input, so nothing is folded into the weights.
      TestGraph g;
      const ValueId x =
          product ? g("MatMul", {g.Input({2, 5, 9}), g.Input({9, 19})})
                  : g("Conv", {g.Input({2, 3, 5, 4}), g.Constant({19, 3, 2, 2}), g.Input({19})});
      const ValueId y = epilogue(g, x, PerChannel(g.shape(x), product ? 2 : 1));
      SCOPED_TRACE(g.Describe());
      ExpectLikeReference(g, y, product ? "cpu/matmul" : "cpu/conv", {}, 2);
    }
  }
}

TEST(EpilogueTest, LargeArguments) {
  const Numbers large = {-1e30, -1e10, -1e4, -200, -89, -50,  -20, 0,
                         20,    50,    89,   200,  1e4, 1e10, 1e30};
  for (const Epilogue& epilogue : Epilogues()) {
    TestGraph g;
    const ValueId x = g("MatMul", {g.Input({15, 1}, large), g.Input({1, 2}, Numbers{1, -1})});
    const ValueId y = epilogue(g, x, {2});
    SCOPED_TRACE(g.Describe());
    ExpectLikeReference(g, y, "cpu/matmul", {.relative = 1e-5, .of_largest = 0});
  }
}

TEST(EpilogueTest, NanAndInfinities) {
  for (const Epilogue& epilogue : Epilogues()) {
    for (const double special : {NAN, INFINITY, -INFINITY}) {
      TestGraph g;
      const ValueId x =
          g("MatMul", {g.Input({1, 1}, Numbers{special}), g.Input({1, 2}, Numbers{1, 1})});
      const ValueId y = epilogue(g, x, {2});
      SCOPED_TRACE(g.Describe());
      ExpectLikeReference(g, y, "cpu/matmul", {}, 2);
    }
  }
}

TEST(PoolTest, RandomWindows) {
  int on_onednn = 0;
  ForSeeds(200, [&](TestGraph& g) {
    const int rank = g.OneOf({1, 2, 2, 3});
    auto [attributes, kernel, image] = RandomWindow(g, rank);
    if (rank < 3 && g.OneIn(2)) image.back() += g.Between(10, 40);
    const bool average = g.OneIn(2);
    attributes.Set("kernel_shape", kernel);
    attributes.Set("ceil_mode", g.Between(0, 1));
    if (average) attributes.Set("count_include_pad", g.Between(0, 1));
    const ValueId x = g.StridedInput(Joined({g.Between(1, 2), g.OneOf({1, 3, 16, 21})}, image));
    ValueId y = g(average ? "AveragePool" : "MaxPool", {x}, attributes);
    if (g.OneIn(2)) y = WithRandomEpilogues(g, y, 1);
    const Plan plan = ExpectLikeReference(g, y, rank < 3 ? "cpu/pool" : "");
    on_onednn += KernelsOf(plan).find("onednn/") != std::string::npos;
  });
  EXPECT_GT(on_onednn, 10);
}

TEST(PoolTest, ANanAnywhereInAWindowIsItsMaximum) {
  const std::pair<Shape, const char*> cases[] = {{{1, 19, 5, 6}, "cpu/pool"},
                                                 {{1, 2, 5, 40}, "cpu/pool_planes"},
                                                 {{1, 3, 4, 5, 6}, "onednn/"}};
  for (const auto& [shape, kernel] : cases) {
    ForSeeds(6, [&](TestGraph& g) {
      const int rarity = g.OneOf({1, 3, 30}), rank = std::ssize(shape) - 2;
      Numbers numbers(ElementCount(shape));
      for (double& number : numbers)
        number = g.OneIn(rarity) ? NAN : g.OneOf<double>({-INFINITY, -INFINITY, -1, 2, INFINITY});
      const ValueId y = g("MaxPool", {g.Input(shape, numbers)},
                          {{"kernel_shape", g.Several(rank, 2, 3)},
                           {"strides", g.Several(rank, 1, 2)},
                           {"pads", g.Several(2 * rank, 0, 1)}});
      ExpectLikeReference(g, y, kernel);
    });
  }
}

TEST(MatMulTest, BatchesBroadcastsVectorsAndViews) {
  ForSeeds(200, [](TestGraph& g) { ExpectLikeReference(g, RandomMatMul(g), "cpu/matmul"); });
}

TEST(MatMulTest, ChainsOfEpilogues) {
  ForSeeds(100, [](TestGraph& g) {
    const ValueId x = RandomMatMul(g);
    ExpectLikeReference(g, WithRandomEpilogues(g, x, std::ssize(g.shape(x)) - 1), "cpu/matmul");
  });
}

TEST(MatMulTest, MatricesOfSeveralBlocks) {
  ForSeeds(6, [](TestGraph& g) {
    const bool deep = g.OneIn(2);
    const int64_t rows = deep ? 3 : 140, inner = deep ? 2100 : 35, columns = deep ? 70 : 130;
    const ValueId x =
        g("MatMul", {g.StridedInput({rows, inner}),
                     g.OneIn(2) ? g.Constant({inner, columns}) : g.StridedInput({inner, columns})});
    const ValueId y = g("Relu", {g("Add", {x, g.Input({rows, columns})})});
    ExpectLikeReference(g, y, "cpu/matmul", {}, 3);
  });
}

// Products of at least this size take the microkernel of paired_gemm.h, where the processor has it.
constexpr int64_t kPairedRows = 21, kPairedDepth = 64, kPairedColumns = 48;

class PairsTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!HasPairedKernel()) GTEST_SKIP() << "the paired inner product needs AMD's AVX-512";
  }
};

TEST_F(PairsTest, TailsChunksAndTaps) {
  ForSeeds(10, [](TestGraph& g) {
    const int64_t depth = g.OneOf({64, 79, 530}), groups = depth < 100 ? g.Between(1, 2) : 1;
    const int64_t columns = g.OneOf({33, 48, 61, depth < 100 ? 100 : 64}), taps = 3 - groups;
    const int64_t rows = g.Between(kPairedRows, 32), stride = g.Between(1, 2);
    const ValueId x =
        g("Conv",
          {g("Relu", {g.Input({1, groups * depth, rows * stride})}),
           g.Constant({groups * columns, depth, taps}), g.Constant({groups * columns})},
          {{"group", groups}, {"strides", Ints{stride}}, {"pads", Ints{2, 0}}});
    ExpectLikeReference(g, WithRandomEpilogues(g, x, 1), "cpu/conv");
  });
}

// Scales A's rows, the depth, and B's columns, and then undoes that: each element of the result
// must be accurate beside its own terms, however large the others are.
TEST_F(PairsTest, MagnitudesThatDifferDoNotSpoilEachOther) {
  ForSeeds(16, [](TestGraph& g) {
    const auto powers = [&](int64_t count) {
      Numbers numbers(count, std::ldexp(1, g.Between(-20, 20)));
      const int64_t changes = g.OneOf<int64_t>({0, 0, 1, count});
      for (int64_t i = 0; i < changes; ++i)
        numbers[g.Between(0, count - 1)] = std::ldexp(1, g.Between(-20, 20));
      return numbers;
    };
    const Numbers rows = powers(kPairedRows), depth = powers(kPairedDepth),
                  columns = powers(kPairedColumns);
    Numbers b;
    for (const double k : depth) {
      for (const double column : columns) b.push_back(g.Between(-999, 999) * column / k);
    }
    const ValueId of_rows = g.Input({kPairedRows, 1}, rows);
    const ValueId a = g("Mul", {g("Mul", {g.Input({kPairedRows, kPairedDepth}), of_rows}),
                                g.Input({kPairedDepth}, depth)});
    const ValueId y = g("MatMul", {a, g.Constant({kPairedDepth, kPairedColumns}, b)});
    ExpectLikeReference(g, g("Div", {g("Div", {y, of_rows}), g.Input({kPairedColumns}, columns)}),
                        "cpu/matmul", {.of_largest = 2e-6});
  });
}

TEST_F(PairsTest, ZerosStayExactAndSpecialValuesStayInTheirRows) {
  for (const double special : Numbers{0, NAN, INFINITY, 1e-40, 3e37}) {
    TestGraph g;
    Numbers a(kPairedRows * kPairedDepth, 0);
    a[3 * kPairedDepth + 5] = special;
    const ValueId y = g("MatMul", {g.Input({kPairedRows, kPairedDepth}, a),
                                   g.Constant({kPairedDepth, kPairedColumns})});
    ExpectLikeReference(g, y, "cpu/matmul", {.relative = 1e-6, .absolute = 1e-44, .of_largest = 0});
  }
}

TEST_F(PairsTest, AMatrixThatSelectsIsExact) {
  TestGraph g;
  Numbers b(kPairedDepth * kPairedDepth, 0);
  for (int64_t k = 0; k < kPairedDepth; ++k) b[k * kPairedDepth + k % 32] = k < 32;
  const ValueId y = g("MatMul", {g.Input({kPairedRows, kPairedDepth}),
                                 g.Constant({kPairedDepth, kPairedDepth}, b)});
  ExpectLikeReference(g, y, "cpu/matmul", {.absolute = 0, .of_largest = 0});
}

TEST(MatMulTest, AMatrixAndAVectorEitherWayRound) {
  ForSeeds(24, [](TestGraph& g) {
    const int64_t depth = g.Between(16, 50), results = g.OneOf({2, 19, 70, depth < 20 ? 4200 : 33});
    const bool row = g.OneIn(2), flipped = g.OneIn(2);
    ValueId matrix = g.Input(row == flipped ? Shape{2, results, depth} : Shape{2, depth, results});
    if (flipped) matrix = g("Transpose", {matrix}, {{"perm", Ints{0, 2, 1}}});
    const Shape shape = row ? Shape{g.Between(1, 2), 1, depth} : Shape{g.Between(1, 2), depth, 1};
    const ValueId vector = g.Input(g.OneIn(3) ? Shape{depth} : shape);
    const ValueId x = g("MatMul", row ? Values{vector, matrix} : Values{matrix, vector});
    ExpectLikeReference(g, WithRandomEpilogues(g, x, 1), "cpu/matmul_vector");
  });
}

TEST(MatMulTest, Gemm) {
  ForSeeds(60, [](TestGraph& g) {
    const int64_t rows = g.OneOf({1, 6, 40}), inner = g.OneOf({1, 9, 70}),
                  columns = g.OneOf({1, 35});
    const int64_t flip_a = g.Between(0, 1), flip_b = g.Between(0, 1);
    const Values operands = {
        g.StridedInput(flip_a ? Shape{inner, rows} : Shape{rows, inner}),
        g.InputOrConstant(flip_b ? Shape{columns, inner} : Shape{inner, columns}),
        g.OneIn(4) ? ValueId() : g.InputOrConstant(g.BroadcastableTo({rows, columns}))};
    const ValueId y = g("Gemm", operands,
                        {{"transA", flip_a},
                         {"transB", flip_b},
                         {"alpha", g.OneOf({1.f, -0.5f})},
                         {"beta", g.OneOf({1.f, 0.f, 2.f})}});
    ExpectLikeReference(g, y, "cpu/matmul");
  });
}

TEST(MatMulTest, AnEmptyInnerAxisGivesZeros) {
  TestGraph g;
  ExpectLikeReference(g, g("Sigmoid", {g("MatMul", {g.Input({3, 0}), g.Input({0, 4})})}), "");
}

}  // namespace
}  // namespace memfit
