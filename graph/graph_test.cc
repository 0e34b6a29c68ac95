#include <algorithm>
#include <functional>
#include <set>

#include "memfit/base/internal/testing.h"
#include "memfit/graph/specialize/specializer.h"
#include "memfit/graph/tensor/layout.h"
#include "memfit/graph/validate.h"
#include "memfit/tests/test_graph.h"

namespace memfit {
namespace {

using testing::AllOf;

// The place of each element, in row-major order: the oracle for all the layout arithmetic.
std::vector<int64_t> Places(const Shape& shape, const Strides& strides) {
  std::vector<int64_t> places = {0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    std::vector<int64_t> finer;
    for (const int64_t place : places) {
      for (int64_t i = 0; i < shape[axis]; ++i) finer.push_back(place + i * strides[axis]);
    }
    places = std::move(finer);
  }
  return places;
}

// Calls `test` on random layouts: dense in some order of the axes, and then perhaps with gaps,
// reversals and broadcasts.
void ForLayouts(const std::function<void(TestGraph&, const Shape&, const Strides&)>& test) {
  for (int seed = 0; seed < 3000 && !testing::Test::HasFailure(); ++seed) {
    TestGraph random(seed);
    const Shape shape = random.Several(random.Between(0, 4), random.OneIn(10) ? 0 : 1, 4);
    const Ints order = random.Permutation(shape.size());
    Strides strides = random.OneIn(2) ? DenseStrides(shape)
                                      : DenseStrides(shape, AxisOrder(order.begin(), order.end()));
    for (int64_t& stride : strides) {
      if (random.OneIn(5)) stride *= random.OneOf({-1, 0, 2});
    }
    SCOPED_TRACE(absl::StrCat("seed ", seed, ": ", ToString(shape), " by ", ToString(strides)));
    test(random, shape, strides);
  }
}

TEST(LayoutTest, DenseMeansEachPlaceOnce) {
  ForLayouts([](TestGraph&, const Shape& shape, const Strides& strides) {
    const std::vector<int64_t> row_major = Places(shape, DenseStrides(shape));
    std::vector<int64_t> places = Places(shape, strides);
    EXPECT_EQ(SameStrides(shape, strides, DenseStrides(shape)), places == row_major);
    std::ranges::sort(places);
    EXPECT_EQ(IsDense(shape, strides),
              std::ranges::equal(places, std::views::iota(int64_t{0}, ElementCount(shape))));
  });
}

TEST(LayoutTest, TheSpanReachesFromTheLowestElementToTheHighest) {
  ForLayouts([](TestGraph&, const Shape& shape, const Strides& strides) {
    const std::vector<int64_t> places = Places(shape, strides);
    const ByteRange expected = places.empty() ? ByteRange()
                                              : ByteRange{2 * (7 + std::ranges::min(places)),
                                                          2 * (8 + std::ranges::max(places))};
    EXPECT_EQ(BytesSpanned({DType::kInt16, shape}, {strides, 7}), expected);
  });
  EXPECT_EQ(BytesSpanned({DType::kInt16, {3}}, {{INT64_MAX / 2}}), std::nullopt);
  EXPECT_EQ(BytesSpanned({DType::kInt16, {3}}, {{1, 1}}), std::nullopt);
}

TEST(LayoutTest, AReshapeIsAViewExactlyWhenSomeStridesGiveIt) {
  ForLayouts([](TestGraph& random, const Shape& shape, const Strides& strides) {
    Shape to;
    int64_t rest = ElementCount(shape);
    for (const int64_t factor : random.Several(random.Between(0, 4), 1, 4)) {
      if (rest % factor != 0) continue;
      to.push_back(factor);
      rest /= factor;
    }
    to.insert(to.begin() + random.Between(0, to.size()), rest);
    // The only strides that can serve are the steps from the first element to its neighbours.
    const std::vector<int64_t> places = Places(shape, strides);
    Strides candidate = DenseStrides(to);
    for (int64_t& stride : candidate) stride = stride < places.size() ? places[stride] : 0;
    const std::optional<Strides> found = ReshapeStrides(shape, strides, to);
    ASSERT_EQ(found.has_value(), Places(to, candidate) == places) << "to " << ToString(to);
    EXPECT_EQ(Places(to, found.value_or(candidate)) == places, found.has_value());
  });
}

TEST(LayoutTest, BroadcastsAndOrders) {
  EXPECT_EQ(BroadcastStrides({3, 1}, {5, 9}, {2, 3, 4}), (Strides{0, 5, 0}));
  EXPECT_EQ(DenseStrides({2, 3, 4, 5}, ChannelsLast(4)), (Strides{60, 1, 15, 3}));
  EXPECT_EQ(OrderOf({2, 3, 4, 5}, {60, 1, -15, 3}), ChannelsLast(4));
}

class ValidationTest : public testing::Test {
 protected:
  // Validates and binds the graph that ends in `output`.
  absl::Status BindStatus(ValueId output) {
    g.graph().outputs = {{"y", output}};
    MEMFIT_RETURN_IF_ERROR(Validate(g.graph()));
    Types types;
    for (const Tensor& input : g.inputs()) types.push_back(input.type());
    return Specialize(g.graph(), types, {.has_kernel = [](const Op&) { return true; }}).status();
  }

  // Validates and binds the graph with one more node, which is then taken out again.
  absl::Status BindStatus(std::string_view op, Values inputs, Attributes attributes = {}) {
    const absl::Status status = BindStatus(g(op, std::move(inputs), std::move(attributes)));
    g.graph().nodes.resize(g.graph().nodes.size() - 1);
    return status;
  }

  TestGraph g;
  const ValueId x = g.Input({2, 3}), image = g.Input({1, 4, 5, 5});
};

TEST_F(ValidationTest, Signatures) {
  EXPECT_OK(BindStatus("Add", {x, x}));
  EXPECT_THAT(BindStatus("Add", {x}),
              AllOf(FailsWith("the Add node that makes 'v3'"), FailsWith("'B' is missing")));
  EXPECT_THAT(BindStatus("Neg", {x, x}), FailsWith("2 inputs, but takes at most 1"));
  EXPECT_THAT(BindStatus("Neg", {x}, {{"axis", 0}}), FailsWith("no attribute 'axis'"));
  EXPECT_THAT(BindStatus("Concat", {x}), FailsWith("'axis' is missing"));
  EXPECT_THAT(BindStatus("Softmax", {x}, {{"axis", "last"}}), FailsWith("must be an integer"));
  EXPECT_THAT(BindStatus("Add", {x, g.Input({3}, DType::kInt32)}), FailsWith("is float32, but"));
  EXPECT_THAT(BindStatus("Not", {x}), FailsWith("must be one of bool"));
}

TEST_F(ValidationTest, Shapes) {
  EXPECT_THAT(BindStatus("Add", {x, image}), FailsWith("[2,3] and [1,4,5,5] do not broadcast"));
  EXPECT_THAT(BindStatus("MatMul", {x, x}), FailsWith("[2,3] and [2,3] cannot be multiplied"));
  EXPECT_THAT(BindStatus("Softmax", {x}, {{"axis", 2}}), FailsWith("no axis 2 at rank 2"));
  EXPECT_THAT(BindStatus("Transpose", {x}, {{"perm", Ints{1, -1}}}), FailsWith("axis 1 twice"));
  EXPECT_THAT(BindStatus("Concat", {x, image}, {{"axis", 0}}), FailsWith("differ only on axis 0"));
  EXPECT_THAT(BindStatus("Reshape", {x}, {{"shape", Ints{4, -1}}}), FailsWith("shape [4,-1]"));
  EXPECT_THAT(BindStatus("Conv", {image, g.Constant({8, 3, 1, 1})}),
              FailsWith("[8,3,1,1] do not fit"));
  EXPECT_THAT(BindStatus("MaxPool", {image}, {{"kernel_shape", Ints{6, 1}}}),
              FailsWith("window of 6"));
  EXPECT_THAT(BindStatus("Pad", {x}, {{"pads", Ints{-3, 0, 0, 0}}}), FailsWith("too short"));
}

// Under UBSan, this also shows that no arithmetic on an attribute overflows.
TEST_F(ValidationTest, ExtremeAttributesGiveAnErrorOrATypeWithinTheLimits) {
  const Values operands = {image, g.Input({4, 4, 1, 1}), g.Input({4}), g.Input({0, 4, 0, 5}), x};
  int accepted = 0;
  for (const Op& op : AllOps()) {
    if (op.infer == nullptr || op.inputs.empty() || op.attributes.empty()) continue;
    const auto extreme = [&] {
      return g.OneOf<int64_t>(
          {0, 1, 1, 1, 2, -1, INT32_MAX, int64_t{1} << 47, INT64_MAX, INT64_MIN});
    };
    for (int attempt = 0; attempt < 300; ++attempt) {
      Node node{.op = &op, .outputs = {x}};
      for (const InputSpec& input : op.inputs) {
        if (op.FindAttribute(input.name) != nullptr) break;
        node.inputs.push_back(operands[g.OneIn(4) ? g.Between(0, 4) : node.inputs.size() % 5]);
      }
      for (const AttributeSpec& spec : op.attributes) {
        if (spec.presence != Presence::kRequired && g.OneIn(2)) continue;
        Ints list(g.OneOf({1, 2, 2, 4, 8}));
        std::ranges::generate(list, extreme);
        if (std::holds_alternative<Ints>(spec.value)) node.attributes.Set(spec.name, list);
        if (std::holds_alternative<int64_t>(spec.value)) node.attributes.Set(spec.name, extreme());
      }
      if (!CheckSignature(node).ok()) continue;
      const absl::StatusOr<Types> types = InferTypes(g.graph(), node);
      if (!types.ok()) continue;
      ++accepted;
      EXPECT_OK(CheckLimits(types->front())) << op.name;
      // The verifier relies on a second inference leaving the attributes as they are.
      Node again = node;
      EXPECT_EQ(InferTypes(g.graph(), again).value_or(Types()), *types) << op.name;
      EXPECT_TRUE(again.attributes == node.attributes) << op.name;
    }
  }
  EXPECT_GT(accepted, 1000);
}

TEST_F(ValidationTest, EachValueIsAssignedOnceBeforeItIsRead) {
  const ValueId a = g("Neg", {x}), b = g("Abs", {a});
  auto& nodes = g.graph().nodes;
  std::swap(nodes[NodeId(0)], nodes[NodeId(1)]);
  EXPECT_THAT(BindStatus(b),
              FailsWith("'v2' is not an input, a constant, or the output of an earlier"));
  ASSERT_OK(SortNodes(g.graph()));
  EXPECT_OK(BindStatus(b));
  nodes[NodeId(1)].outputs = {a};
  EXPECT_THAT(BindStatus(a), FailsWith("'v2' is assigned twice"));
  nodes[NodeId(1)].outputs = nodes[NodeId(0)].inputs = {b};
  EXPECT_THAT(SortNodes(g.graph()), FailsWith("in a cycle"));
}

TEST_F(ValidationTest, Declarations) {
  const ValueId a = g("Neg", {x});
  g.graph().values[a].declared = Declare({DType::kFloat32, {3, 2}});
  EXPECT_THAT(BindStatus(a), FailsWith("float32[2,3], but is declared as float32[3,2]"));
  EXPECT_THAT(BindStatus(g.Opaque({x}, {}, {{8, 3}})),
              FailsWith("alignment 3 is not a power of two"));
}

}  // namespace
}  // namespace memfit
