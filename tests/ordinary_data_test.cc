// Tests random graphs on realistic data: zeros, masks, integers, outliers, NaN and infinity. Each
// output element has its own tolerance, derived only from the elements that it depends on.
#include <algorithm>
#include <cmath>

#include "memfit/tests/random_graph.h"
#include "memfit/tests/random_network.h"
#include "memfit/tests/runs.h"

namespace memfit {
namespace {

constexpr double kRounding = 2e-5;  // Of an element's magnitude.

enum class Data : uint8_t { kZeros, kMask, kIntegers, kOutliers, kNan, kInfinity };

// Turns a number from [-1, 1) into an element of such data. One in `rarity` is special.
float Draw(TestGraph& g, Data data, float number, int rarity) {
  switch (data) {
    case Data::kZeros:
      return g.OneIn(rarity) ? number : 0;
    case Data::kMask:
      return g.OneIn(rarity) ? 0 : 1;
    case Data::kIntegers:
      return std::round(8 * number);
    case Data::kOutliers:
      return g.OneIn(rarity) ? 1e6f * number : number;
    case Data::kNan:
      return g.OneIn(rarity) ? NAN : number;
    default:
      return g.OneIn(rarity) ? std::copysign(INFINITY, number) : number;
  }
}

void Feed(TestGraph& g, Data data) {
  for (const Tensor& input : g.inputs()) {
    const int rarity = std::max<int>(input.type().elements() / g.Between(1, 4), 8);
    const std::span<float> numbers = Must(input.Elements<float>());
    for (float& number : numbers) number = Draw(g, data, number, rarity);
  }
}

// The magnitude of a node's result, from those of its operands. It bounds the result, and the
// result's rounding error is a small multiple of it. For a sum it is the sum of the terms'.
Values MagnitudesOf(TestGraph& g, const Node& node, const Values& operands) {
  const auto is = [&](std::initializer_list<std::string_view> ops) {
    return std::ranges::count(ops, node.op->name) > 0;
  };
  const ValueId x = operands[0];
  if (is({"Abs", "Clip", "Neg", "Relu", "Tanh"})) return {x};
  if (is({"HardSwish"})) return {g("Add", {x, x})};
  if (is({"HardSigmoid", "Sigmoid"})) return {g("Add", {x, g.Scalar(1)})};
  if (is({"Max", "Min", "Sub"})) return {g("Add", operands)};
  if (is({"LayerNormalization", "Softmax"})) {
    const int64_t rank = g.shape(x).size();
    Ints axes = {node.attributes.Int("axis")};
    while (is({"LayerNormalization"}) && axes.back() + 1 < rank) axes.push_back(axes.back() + 1);
    return {g("Add", {g("Add", {x, g("ReduceMax", {x}, {{"axes", axes}})}), g.Scalar(1)})};
  }
  // The others only move, pick, add and multiply elements, or divide them by a constant.
  return g.Many(node.op->name, operands, node.attributes, node.outputs.size());
}

// Adds a further output for each of the graph's, with the magnitudes of its elements.
void AddMagnitudes(TestGraph& g) {
  const Graph graph = g.graph();
  IdVector<ValueId, ValueId> magnitudes(graph.values.size());
  const auto magnitude = [&](ValueId value) {
    if (!value || !IsFloat(graph.values[value].type.dtype)) return value;
    if (!magnitudes[value]) magnitudes[value] = g("Abs", {value});
    return magnitudes[value];
  };
  for (const Node& node : graph.nodes) {
    Values operands = node.inputs;
    std::ranges::transform(operands, operands.begin(), magnitude);
    const Values results = MagnitudesOf(g, node, operands);
    for (size_t i = 0; i < results.size(); ++i) magnitudes[node.outputs[i]] = results[i];
  }
  for (const Output& output : graph.outputs) g.Output(magnitude(output.value));
}

// An element that is finite though an operand was not, such as tanh(inf), only has to be finite.
bool IsRight(double got, double wanted, double magnitude) {
  if (!std::isfinite(wanted)) return std::isnan(wanted) ? std::isnan(got) : got == wanted;
  return std::isfinite(got) && !(std::abs(got - wanted) > kRounding * magnitude);
}

void ExpectEachElementRight(TestGraph& g, Data data) {
  Feed(g, data);
  const Outcome outcome = RunRepeatedly(*ModelOf(g, {.threads = 1}), g.inputs());
  ASSERT_TRUE(outcome.plan);
  TestGraph with_magnitudes = g;
  AddMagnitudes(with_magnitudes);
  const std::vector<Tensor> expected = ReferenceOutputs(with_magnitudes);
  const size_t count = outcome.outputs.size();
  ASSERT_EQ(expected.size(), 2 * count);
  for (size_t output = 0; output < count; ++output) {
    ASSERT_EQ(ToString(outcome.outputs[output].type()), ToString(expected[output].type()));
    const Numbers got = NumbersOf(outcome.outputs[output]), wanted = NumbersOf(expected[output]),
                  magnitudes = NumbersOf(expected[count + output]);
    for (size_t i = 0; i < got.size(); ++i) {
      if (IsRight(got[i], wanted[i], magnitudes[i])) continue;
      FAIL() << "element " << i << " of output " << output << " is " << got[i] << ", and not "
             << wanted[i] << ", at a magnitude of " << magnitudes[i]
             << "; kernels: " << KernelsOf(*outcome.plan);
    }
  }
}

class OrdinaryDataTest : public testing::TestWithParam<Data> {};

TEST_P(OrdinaryDataTest, RandomNodes) {
  ForSeeds(80, [](TestGraph& g) {
    AddRandomNodes(g, g.Between(2, 20));
    ExpectEachElementRight(g, GetParam());
  });
}

TEST_P(OrdinaryDataTest, ImageNetworks) {
  ForSeeds(15, [](TestGraph& g) {
    AddRandomImageNetwork(g);
    ExpectEachElementRight(g, GetParam());
  });
}

// These are wide enough for the kernels that save multiplications.
TEST_P(OrdinaryDataTest, WideLayers) {
  ForSeeds(3, [](TestGraph& g) {
    const int64_t channels = g.OneOf({16, 24}), side = g.Between(12, 17);
    const ValueId image = g.Input({1, channels, side, side});
    const ValueId y = g("Conv", {image, g.Constant({16, channels, 3, 3})}, {{"pads", Ints(4, 1)}});
    g.Output(g.OneIn(2) ? y : g("Relu", {y}));
    g.Output(g("MatMul", {g.Input({g.Between(20, 40), 96}), g.Constant({96, 64})}));
    ExpectEachElementRight(g, GetParam());
  });
}

std::string NameOf(const testing::TestParamInfo<Data>& kind) {
  constexpr const char* kNames[] = {"Zeros", "Mask", "Integers", "Outliers", "Nan", "Infinity"};
  return kNames[static_cast<int>(kind.param)];
}

INSTANTIATE_TEST_SUITE_P(Kinds, OrdinaryDataTest,
                         testing::Values(Data::kZeros, Data::kMask, Data::kIntegers,
                                         Data::kOutliers, Data::kNan, Data::kInfinity),
                         NameOf);

}  // namespace
}  // namespace memfit
