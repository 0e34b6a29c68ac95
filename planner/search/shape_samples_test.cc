// Tests the sampling of shapes, with predicates in place of a graph.
#include "memfit/planner/search/shape_samples.h"

#include <functional>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::UnorderedElementsAre;

using Rule = std::function<bool(Bindings&)>;

absl::StatusOr<ShapeSamples> Sample(const ShapeRange& range, const Rule& accepts) {
  std::set<Bindings> asked;
  absl::StatusOr<ShapeSamples> samples = SampleShapes(range, [&](Bindings shape) {
    EXPECT_TRUE(asked.insert(shape).second);
    return accepts(shape) ? absl::OkStatus() : Invalid("refused");
  });
  for (Bindings shape : samples.value_or(ShapeSamples()).all) {
    for (const auto& [symbol, bound] : range.bounds) EXPECT_LE(shape[symbol], bound);
    EXPECT_TRUE(accepts(shape));
  }
  return samples;
}

std::set<Bindings> Maximal(const ShapeRange& range, const Rule& accepts) {
  const absl::StatusOr<ShapeSamples> samples = Sample(range, accepts);
  EXPECT_TRUE(samples.ok()) << samples.status();
  return samples.value_or(ShapeSamples()).maximal;
}

bool IsSum(Bindings& s) { return s["new"] > 0 && s["total"] == s["past"] + s["new"]; }

Bindings Step(int64_t past, int64_t added) {
  return {{"past", past}, {"new", added}, {"total", past + added}};
}

TEST(ShapeSamplesTest, FewShapesAreAllSampled) {
  const auto samples = Sample({{{"a", 4}, {"b", 16}}}, [](Bindings& s) { return s["b"] != 5; });
  ASSERT_TRUE(samples.ok());
  EXPECT_TRUE(samples->exhaustive);
  EXPECT_EQ(samples->all.size(), 60);
}

TEST(ShapeSamplesTest, BoundsAreRoundedDownToMultiples) {
  for (const int64_t step : {2, 14, 32, 224}) {
    const Rule accepts = [&](Bindings& s) { return s["h"] % step == 0 && s["w"] % step == 0; };
    const ShapeRange range = {{{"n", 3}, {"h", 1001}, {"w", 777}}};
    EXPECT_THAT(
        Maximal(range, accepts),
        ElementsAre(Bindings{{"n", 3}, {"h", 1001 / step * step}, {"w", 777 / step * step}}));
    EXPECT_THAT(Sample(range, accepts)->all,
                Contains(Bindings{{"n", 1}, {"h", step}, {"w", step}}));
  }
}

TEST(ShapeSamplesTest, TermsOfASumCompeteForItsBound) {
  EXPECT_THAT(Maximal({{{"past", 640}, {"new", 512}, {"total", 640}}}, IsSum),
              UnorderedElementsAre(Step(128, 512), Step(639, 1)));
  EXPECT_THAT(Maximal({{{"total", 640}}, {"past", "new"}}, IsSum),
              UnorderedElementsAre(Step(0, 640), Step(639, 1)));
}

TEST(ShapeSamplesTest, ASumTakesItsBoundFromItsTerms) {
  EXPECT_THAT(Maximal({{{"past", 600}, {"new", 40}}, {"total"}}, IsSum),
              ElementsAre(Step(600, 40)));
  EXPECT_THAT(Maximal({{{"past", 600}}, {"total"}, {{"new", 300}}},
                      [](Bindings& s) { return s["total"] == s["past"] + 300; }),
              ElementsAre(Bindings{{"past", 600}, {"total", 900}}));
}

TEST(ShapeSamplesTest, BroadcastingDoesNotHideATie) {
  EXPECT_THAT(Maximal({{{"past", 600}}, {"total"}, {{"new", 1}}},
                      [](Bindings& s) { return s["total"] == s["past"] + 1 || s["total"] == 1; }),
              ElementsAre(Bindings{{"past", 600}, {"total", 601}}));
}

TEST(ShapeSamplesTest, AnExtentMayOnlyHaveToCoverASum) {
  EXPECT_THAT(Maximal({{{"past", 640}, {"new", 512}, {"total", 640}}},
                      [](Bindings& s) { return s["total"] >= s["past"] + s["new"]; }),
              IsSupersetOf({Step(128, 512), Step(640, 0)}));
}

TEST(ShapeSamplesTest, EqualExtentsShareTheLeastBound) {
  EXPECT_THAT(Maximal({{{"a", 900}, {"b", 500}}, {"c"}},
                      [](Bindings& s) { return s["a"] == s["b"] && s["b"] == s["c"]; }),
              ElementsAre(Bindings{{"a", 500}, {"b", 500}, {"c", 500}}));
}

TEST(ShapeSamplesTest, ErrorsNameTheCause) {
  const auto error = [](const ShapeRange& range, const Rule& accepts) {
    return Sample(range, accepts).status().ToString();
  };
  EXPECT_THAT(error({{{"a", 9}}, {"b"}}, [](Bindings&) { return true; }),
              HasSubstr("--max-dim b="));
  EXPECT_THAT(error({{{"a", 9}}}, [](Bindings&) { return false; }), HasSubstr("a=9: refused"));
  EXPECT_THAT(error({{{"a", 9000}}}, [](Bindings& s) { return s["a"] <= 512; }),
              HasSubstr("a=9000: refused"));
}

}  // namespace
}  // namespace memfit
