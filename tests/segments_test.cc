// Tests that a deferred graph, the part of a graph after a data-dependent shape, is planned with
// the model's settings.
#include <algorithm>
#include <set>

#include "memfit/tests/runs.h"

namespace memfit {
namespace {

// A reshape to the shape that `x` has, by a tensor that holds it.
ValueId ReshapeBy(TestGraph& g, ValueId x, ValueId shape) {
  const ValueId result = g.Reshape(x, g.shape(x));
  Node& node = g.graph().nodes[NodeId(g.graph().nodes.size() - 1)];
  node.attributes.Erase("shape");
  node.inputs = {x, shape};
  return result;
}

// Wide convolutions between narrow ends, after `segments` reshapes by a fed shape.
TestGraph Convolutions(int segments) {
  TestGraph g;
  ValueId x = g.Input({1, 1, 64, 64});
  ValueId shape = g.Input({4}, Numbers{1, 1, 64, 64}, DType::kInt64);
  for (int segment = 0; segment < segments; ++segment) {
    x = ReshapeBy(g, x, shape);
    shape = g("Max", {shape, g("Shape", {x})});  // The next segment's is known only after this one.
  }
  const Attributes padded = {{"pads", Ints{1, 1, 1, 1}}};
  x = g("Relu", {g("Conv", {x, g.Constant({32, 1, 3, 3})}, padded)});
  x = g("Relu", {g("Conv", {x, g.Constant({32, 32, 3, 3})}, padded)});
  g.Output(g("Conv", {x, g.Constant({1, 32, 1, 1})}));
  return g;
}

// The kernels of the plan that has the convolutions.
std::string KernelsOfLastSegment(const TestGraph& g, ModelOptions options) {
  std::string kernels;
  options.threads = 1;
  options.executor.instrument = [&](const Plan& plan, const Step& /*step*/, Kernel kernel) {
    kernels = KernelsOf(plan);
    return kernel;
  };
  ExpectClose(Must(ModelOf(g, options)->Run(g.inputs())), ReferenceOutputs(g));
  return kernels;
}

TEST(SegmentsTest, TheGoalAndThePassesReachEverySegment) {
  const std::vector<ModelOptions> settings = {{.goal = Goal::kMemory},
                                              {.goal = Goal::kMemory, .without = {Pass::kTiling}},
                                              {.without = {Pass::kTiling, Pass::kFusion}}};
  std::set<std::string> distinct;
  for (const ModelOptions& options : settings) {
    const std::string expected = KernelsOfLastSegment(Convolutions(0), options);
    distinct.insert(expected);
    for (const int segments : {1, 2})
      EXPECT_EQ(KernelsOfLastSegment(Convolutions(segments), options), expected) << segments;
  }
  EXPECT_EQ(distinct.size(), settings.size());
}

TEST(SegmentsTest, WithoutReuseALaterSegmentSharesNoBytes) {
  const auto working_bytes = [](const TestGraph& g) {
    std::vector<Tensor> outputs(1);
    const ModelOptions options{
        .threads = 1, .memory = MemoryMode::kNoReuse, .without = {Pass::kFusion, Pass::kTiling}};
    return Must(ModelOf(g, options)->Run(g.inputs(), outputs)).working_bytes;
  };
  const int64_t whole = working_bytes(Convolutions(0));
  EXPECT_NEAR(working_bytes(Convolutions(1)), whole, 0.02 * whole);
}

TEST(SegmentsTest, AnOpaqueNodeOfALaterSegmentKnowsTheSymbols) {
  TestGraph g;
  const ValueId x = g.Input({3}, Numbers{1, 2, 3});
  const ValueId y =
      g.Opaque({ReshapeBy(g, x, g.Input({1}, Numbers{3}, DType::kInt64))}, {DType::kFloat32, {3}});
  g.graph().nodes[NodeId(1)].attributes.Set("kernel", "copy");
  for (const ValueId value : {x, y}) g.graph().values[value].declared->shape = {{.symbol = "n"}};
  g.Output(y);
  const CustomKernel copy{.cpu = [](const Call& call, const Launch& launch) {
    std::copy_n(launch.inputs[0], call.outputs[0].type.bytes(), launch.outputs[0]);
    return absl::OkStatus();
  }};
  const auto outputs = Must(ModelOf(g, {.kernels = {{"copy", copy}}})->Run(g.inputs()));
  EXPECT_EQ(NumbersOf(outputs[0]), (Numbers{1, 2, 3}));
}

}  // namespace
}  // namespace memfit
