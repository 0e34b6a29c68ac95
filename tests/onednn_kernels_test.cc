// The kernels that oneDNN provides, against the reference ones.
#include <cmath>
#include <cstdlib>

#include "memfit/tests/runs.h"

namespace memfit {
namespace {

using testing::HasSubstr;
using testing::Not;

// Returns the plan for one thread, or an empty one after a failure.
Plan ExpectLikeReference(TestGraph& g, ValueId result, const Tolerance& tolerance = {}) {
  g.Output(result);
  const std::vector<Tensor> expected = ReferenceOutputs(g);
  Outcome outcome;
  for (const int threads : {3, 1}) {
    outcome = RunRepeatedly(*ModelOf(g, {.threads = threads}), g.inputs());
    if (!outcome.plan) return {};
    SCOPED_TRACE(absl::StrCat(threads, " thread(s): ", KernelsOf(*outcome.plan)));
    ExpectClose(outcome.outputs, expected, tolerance);
  }
  return *outcome.plan;
}

// The most nodes that one of oneDNN's kernels computes. A test of the fallback would prove nothing.
int NodesOnOneDnn(const Plan& plan) {
  size_t nodes = 0;
  for (const Step& step : plan.steps) {
    if (step.kernel.starts_with("onednn/")) nodes = std::max(nodes, step.nodes.size());
  }
  return nodes;
}

Shape Joined(Shape first, const Shape& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

struct Window {
  Attributes attributes;
  Shape kernel, image;
};

// The image is at least as large as the window is with its padding.
Window RandomWindow(TestGraph& g) {
  const int rank = g.OneOf({1, 2, 2, 2, 3});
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

ValueId RandomConvolution(TestGraph& g, bool transposed) {
  auto [attributes, kernel, image] = RandomWindow(g);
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
            g.InputOrConstant(Joined(channels, kernel)),
            g.OneIn(3) ? ValueId() : g.InputOrConstant({groups * out})},
           attributes);
}

ValueId RandomProduct(TestGraph& g) {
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
    EXPECT_EQ(NodesOnOneDnn(ExpectLikeReference(g, RandomConvolution(g, false))), 1);
  });
}

TEST(ConvolutionTest, Transposed) {
  ForSeeds(60, [](TestGraph& g) {
    EXPECT_EQ(NodesOnOneDnn(ExpectLikeReference(g, RandomConvolution(g, true))), 1);
  });
}

TEST(ConvolutionTest, ChainsOfEpilogues) {
  ForSeeds(80, [](TestGraph& g) {
    ExpectLikeReference(g, WithRandomEpilogues(g, RandomConvolution(g, g.OneIn(8)), 1));
  });
}

TEST(ConvolutionTest, ChannelsAndImagesOfSeveralBlocks) {
  ForSeeds(4, [](TestGraph& g) {
    const int64_t in = g.OneOf({32, 70}), out = g.OneOf({64, 75}), taps = g.OneOf({1, 3});
    const ValueId x = g("Conv",
                        {g.Input({1, in, 5, g.Between(20, 35)}),
                         g.InputOrConstant({out, in, taps, 1}), g.Input({out})},
                        {{"strides", g.Several(2, 1, 2)}});
    const ValueId y = g("Relu", {g("Add", {x, g.Input(g.shape(x))})});
    EXPECT_EQ(NodesOnOneDnn(ExpectLikeReference(g, y)), 3);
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
        g, g("BatchNormalization",
             {x, g.Constant({6}), g.Constant({6}), g.Constant({6}), g.Constant({6}, 0.5, 2)}));
    EXPECT_EQ(NodesOnOneDnn(plan), 1);
    EXPECT_THAT(KernelsOf(plan), Not(HasSubstr("elementwise")));
  });
}

TEST(ConvolutionTest, AResidualThatIsAlsoItsInputIsNotOverwritten) {
  TestGraph g;
  const ValueId x = g("Conv", {g.Input({1, 16, 6, 6}), g.Constant({16, 16, 1, 1})});
  const ValueId y = g("Conv", {x, g.Constant({16, 16, 3, 3})}, {{"pads", Ints{1, 1, 1, 1}}});
  EXPECT_EQ(NodesOnOneDnn(ExpectLikeReference(g, g("Relu", {g("Add", {y, x})}))), 3);
}

TEST(ConvolutionTest, KeepsToTheInstructionSetThatItIsHeldTo) {
  if (std::getenv("ONEDNN_MAX_CPU_ISA") == nullptr) GTEST_SKIP() << "It is not held.";
  TestGraph g;
  const ValueId x = g("Conv", {g.Input({1, 16, 6, 6}), g.Constant({16, 16, 3, 3})});
  EXPECT_THAT(KernelsOf(ExpectLikeReference(g, x)), Not(HasSubstr("avx512")));
}

TEST(EpilogueTest, EachKindIsFused) {
  for (const Epilogue& epilogue : Epilogues()) {
    for (const bool product : {false, true}) {
      // With fed weights, nothing is folded into them.
      TestGraph g;
      const ValueId x = product ? g("MatMul", {g.Input({2, 5, 9}), g.Input({9, 19})})
                                : g("Conv", {g.Input({2, 3, 5, 4}), g.Input({19, 3, 2, 2})});
      const ValueId y = epilogue(g, x, PerChannel(g.shape(x), product ? 2 : 1));
      SCOPED_TRACE(g.Describe());
      EXPECT_EQ(NodesOnOneDnn(ExpectLikeReference(g, y)), 2);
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
    ExpectLikeReference(g, y, {.relative = 1e-5, .of_largest = 0});
  }
}

TEST(EpilogueTest, NanAndInfinities) {
  for (const Epilogue& epilogue : Epilogues()) {
    for (const double special : {NAN, INFINITY, -INFINITY}) {
      TestGraph g;
      const ValueId x =
          g("MatMul", {g.Input({1, 1}, Numbers{special}), g.Input({1, 2}, Numbers{1, 1})});
      const ValueId y = epilogue(g, x, {2});
      // The exceptions that epilogue.h states.
      const std::string_view op = g.graph().nodes[NodeId(1)].op->name;
      const bool clamps = op == "Relu" || op == "Clip" || op == "HardSigmoid";
      if ((clamps && std::isnan(special)) || (op == "Gelu" && special > 0)) continue;
      SCOPED_TRACE(g.Describe());
      ExpectLikeReference(g, y);
    }
  }
}

TEST(PoolTest, RandomWindows) {
  int tuned = 0;
  ForSeeds(200, [&](TestGraph& g) {
    auto [attributes, kernel, image] = RandomWindow(g);
    const bool average = g.OneIn(2);
    attributes.Set("kernel_shape", kernel);
    attributes.Set("ceil_mode", g.Between(0, 1));
    if (average) attributes.Set("count_include_pad", g.Between(0, 1));
    const ValueId x = g.StridedInput(Joined({g.Between(1, 2), g.OneOf({1, 3, 16, 21})}, image));
    const ValueId y = g(average ? "AveragePool" : "MaxPool", {x}, attributes);
    tuned += NodesOnOneDnn(ExpectLikeReference(g, y));
  });
  EXPECT_GT(tuned, 80);
}

TEST(ProductTest, BatchesBroadcastsVectorsAndViews) {
  ForSeeds(200, [](TestGraph& g) {
    EXPECT_EQ(NodesOnOneDnn(ExpectLikeReference(g, RandomProduct(g))), 1);
  });
}

TEST(ProductTest, ChainsOfEpilogues) {
  ForSeeds(100, [](TestGraph& g) {
    const ValueId x = RandomProduct(g);
    ExpectLikeReference(g, WithRandomEpilogues(g, x, std::ssize(g.shape(x)) - 1));
  });
}

TEST(ProductTest, MatricesOfSeveralBlocks) {
  ForSeeds(6, [](TestGraph& g) {
    const bool deep = g.OneIn(2);
    const int64_t rows = deep ? 3 : 70, inner = deep ? 2100 : 65, columns = deep ? 70 : 130;
    const ValueId x =
        g("MatMul", {g.StridedInput({rows, inner}),
                     g.OneIn(2) ? g.Constant({inner, columns}) : g.StridedInput({inner, columns})});
    const ValueId y = g("Relu", {g("Add", {x, g.Input({rows, columns})})});
    EXPECT_EQ(NodesOnOneDnn(ExpectLikeReference(g, y)), 3);
  });
}

TEST(ProductTest, Gemm) {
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
    EXPECT_GE(NodesOnOneDnn(ExpectLikeReference(g, y)), 1);
  });
}

TEST(ProductTest, AnEmptyInnerAxisGivesZeros) {
  TestGraph g;
  ExpectLikeReference(g, g("Sigmoid", {g("MatMul", {g.Input({3, 0}), g.Input({0, 4})})}));
}

}  // namespace
}  // namespace memfit
