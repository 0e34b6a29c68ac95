// Tests the CPU kernels of gather_scatter.cc (gathers and scatters) and scans.cc (CumSum, TopK and
// Trilu) against the reference kernels.
#include <cmath>

#include "memfit/tests/kernels/tuned_kernels.h"

namespace memfit {
namespace {

constexpr Tolerance kExact = {.absolute = 0, .of_largest = 0};

ValueId Indices(TestGraph& g, const Shape& shape, const Shape& extents) {
  Numbers numbers(ElementCount(shape));
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int64_t extent = extents[i % extents.size()];
    numbers[i] = g.Between(-extent, extent - 1);
  }
  return g.Input(shape, numbers, DType::kInt64);
}

Attributes RandomReduction(TestGraph& g, DType dtype) {
  return {{"reduction",
           dtype == DType::kFloat32 ? g.OneOf({"none", "add", "mul", "max", "min"}) : "none"}};
}

TEST(SelectionTest, Elements) {
  ForSeeds(40, [](TestGraph& g) {
    const Shape shape = g.Several(g.Between(1, 3), 2, 5);
    const int axis = g.Between(0, std::ssize(shape) - 1);
    Shape picks = shape;
    for (int64_t& extent : picks) extent -= g.Between(0, 1);
    picks[axis] = g.Between(1, 7);
    const DType dtype = g.OneOf({DType::kFloat32, DType::kFloat32, DType::kUint8});
    const ValueId data = g.StridedInput(shape, dtype);
    ValueId indices = Indices(g, picks, {shape[axis]});
    if (g.OneIn(2)) indices = g("Cast", {indices}, {{"to", static_cast<int64_t>(DType::kInt32)}});
    if (g.OneIn(2)) {
      ExpectLikeReference(g, g("GatherElements", {data, indices}, {{"axis", axis}}), "cpu/select",
                          kExact);
      return;
    }
    Attributes attributes = RandomReduction(g, dtype);
    attributes.Set("axis", axis);
    const ValueId y =
        g("ScatterElements", {data, indices, g.StridedInput(picks, dtype)}, attributes);
    ExpectLikeReference(g, y, "cpu/scatter");
  });
}

TEST(SelectionTest, Tuples) {
  ForSeeds(40, [](TestGraph& g) {
    const Shape shape = g.Several(g.Between(2, 4), 1, 4);
    const bool gathers = g.OneIn(2);
    const int batch = gathers ? g.Between(0, 1) : 0,
              depth = g.Between(1, std::ssize(shape) - batch);
    Shape picks = g.Several(g.Between(0, 2), 1, 3);
    picks.insert(picks.begin(), shape.begin(), shape.begin() + batch);
    Shape updates = picks;
    updates.insert(updates.end(), shape.begin() + depth, shape.end());
    picks.push_back(depth);
    const DType dtype = g.OneOf({DType::kFloat32, DType::kInt64});
    const ValueId data = g("Neg", {g.StridedInput(shape, dtype)});  // It may be overwritten.
    const ValueId indices =
        Indices(g, picks, Shape(shape.begin() + batch, shape.begin() + batch + depth));
    const ValueId y = gathers ? g("GatherND", {data, indices}, {{"batch_dims", batch}})
                              : g("ScatterND", {data, indices, g.StridedInput(updates, dtype)},
                                  RandomReduction(g, dtype));
    ExpectLikeReference(g, y, gathers ? "cpu/select" : "cpu/scatter");
  });
}

TEST(SelectionTest, RefusesAnIndexOutsideItsAxis) {
  TestGraph g;
  g.Output(g("GatherElements", {g.Input({4}), g.Input({2}, Numbers{1, -5}, DType::kInt64)}));
  EXPECT_THAT(ModelOf(g)->Run(g.inputs()), FailsWith("index -5"));
}

TEST(SelectionTest, NonZero) {
  ForSeeds(10, [](TestGraph& g) {
    g.Output(g("NonZero", {g.StridedInput(g.Several(g.Between(1, 3), 1, 5), DType::kBool)}));
    ExpectSameBits(Must(ModelOf(g)->Run(g.inputs())), ReferenceOutputs(g));
  });
}

TEST(ScanTest, CumSum) {
  ForSeeds(30, [](TestGraph& g) {
    Shape shape = g.Several(g.Between(1, 3), 1, 4);
    shape.back() = g.OneOf({1, 5, 300});
    const ValueId y = g("CumSum", {g.StridedInput(shape)},
                        {{"axis", g.Between(0, std::ssize(shape) - 1)},
                         {"exclusive", g.Between(0, 1)},
                         {"reverse", g.Between(0, 1)}});
    ExpectLikeReference(g, y, "cpu/cumsum");
  });
}

TEST(ScanTest, TopKWithTiesAndSpecialValues) {
  ForSeeds(30, [](TestGraph& g) {
    const Shape shape = {g.Between(1, 3), g.Between(1, 60), g.Between(1, 2)};
    Numbers numbers(ElementCount(shape));
    for (double& number : numbers)
      number = g.OneIn(5) ? g.OneOf<double>({NAN, INFINITY, -INFINITY, -0.0}) : g.Between(-9, 9);
    const Values both = g.Many("TopK", {g.Input(shape, numbers)},
                               {{"axis", 1},
                                {"k", g.OneOf({int64_t{1}, g.Between(1, shape[1]), shape[1]})},
                                {"largest", g.Between(0, 1)}},
                               2);
    g.Output(both[1]);
    ExpectLikeReference(g, both[0], "cpu/topk", kExact);
  });
}

TEST(ScanTest, Trilu) {
  ForSeeds(30, [](TestGraph& g) {
    const ValueId x =
        g.StridedInput(g.Several(g.Between(2, 3), 1, 5), g.OneOf({DType::kFloat32, DType::kBool}));
    const ValueId k =
        g.OneIn(4) ? ValueId() : g.Input({}, Numbers{1.0 * g.Between(-6, 6)}, DType::kInt64);
    ExpectLikeReference(g, g("Trilu", {x, k}, {{"upper", g.Between(0, 1)}}), "cpu/trilu", kExact);
  });
}

}  // namespace
}  // namespace memfit
