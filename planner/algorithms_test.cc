// Tests the memory profile, the overlap of strided regions and the ordering against brute force.
#include <algorithm>
#include <numeric>
#include <set>

#include "memfit/base/internal/testing.h"
#include "memfit/planner/analysis/memory_profile.h"
#include "memfit/planner/schedule/order.h"
#include "memfit/tests/test_graph.h"

namespace memfit {
namespace {

TEST(MemoryProfileTest, AgreesWithAnArray) {
  for (int seed = 0; seed < 40; ++seed) {
    TestGraph g(seed);
    std::vector<int64_t> bytes(1 + seed);
    const Ints changes = g.Several(bytes.size(), 0, seed % 3);
    std::partial_sum(changes.begin(), changes.end(), bytes.begin());
    MemoryProfile profile(changes);
    for (int change = 0; change < 50; ++change) {
      const int begin = g.Between(0, seed), end = g.Between(begin + 1, seed + 1),
                amount = g.Between(0, 99);
      ASSERT_EQ(profile.Peak(begin, end),
                *std::max_element(bytes.begin() + begin, bytes.begin() + end))
          << seed;
      profile.Add(begin, end, amount);
      for (int i = begin; i < end; ++i) bytes[i] += amount;
      ASSERT_EQ(profile.Peak(), std::ranges::max(bytes)) << seed;
    }
  }
}

std::set<int64_t> ElementsOf(const Shape& shape, const Layout& layout) {
  std::set<int64_t> elements = {layout.offset};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    for (const int64_t first : std::set(elements)) {
      for (int64_t i = 1; i < shape[axis]; ++i) elements.insert(first + i * layout.strides[axis]);
    }
  }
  return elements;
}

TEST(RegionTest, NeverMissesAnOverlapAndIsExactForSlices) {
  for (int seed = 0; seed < 3000; ++seed) {
    TestGraph g(seed);
    const bool slices = seed % 2 == 0;
    const Shape whole = g.Several(3, 1, 5);
    std::vector<Region> regions;
    std::vector<std::set<int64_t>> elements;
    for (int i = 0; i < 2; ++i) {
      Layout layout{slices ? DenseStrides(whole) : g.Several(3, -9, 16)};
      Shape shape;
      for (int axis = 0; axis < 3; ++axis) {
        const int64_t begin = g.Between(0, whole[axis] - 1);
        shape.push_back(g.Between(1, whole[axis] - begin));
        layout.offset += begin * layout.strides[axis];
      }
      regions.emplace_back(TensorType{DType::kFloat32, shape}, layout);
      elements.push_back(ElementsOf(shape, layout));
    }
    const bool overlap =
        std::ranges::any_of(elements[0], [&](int64_t at) { return elements[1].contains(at); });
    if (!overlap && !slices) continue;
    ASSERT_EQ(regions[0].MayOverlap(regions[1]), overlap) << seed;
  }
}

int64_t LeastPeak(const Tasks& tasks, std::vector<int>& order) {
  if (order.size() == tasks.tasks.size()) return tasks.PeakOf(order);
  const auto is_done = [&](int task) { return std::ranges::count(order, task) > 0; };
  int64_t least = INT64_MAX;
  for (const int task : tasks.GivenOrder()) {
    if (is_done(task) || !std::ranges::all_of(tasks.tasks[task].after, is_done)) continue;
    order.push_back(task);
    least = std::min(least, LeastPeak(tasks, order));
    order.pop_back();
  }
  return least;
}

TEST(OrderTest, IsExactOnSmallGraphs) {
  int improved = 0;
  for (int seed = 0; seed < 150; ++seed) {
    TestGraph g(seed);
    Values values = {g.Input({1})};
    Schedule schedule;
    for (int i = 0; i < 8; ++i) {
      values.push_back(g.Opaque({values[g.Between(0, i)], values[g.Between(0, i)]},
                                {DType::kUint8, {g.Between(1, 100)}}));
      schedule.groups.push_back({NodeId(i)});
    }
    schedule.graph = g.graph();
    const Tasks tasks(schedule, /*aliases=*/true);
    std::vector<int> none;
    const int64_t least = LeastPeak(tasks, none);
    ASSERT_EQ(tasks.PeakOf(BestOrder(tasks)), least) << g.Describe();
    improved += least < tasks.PeakOf(tasks.GivenOrder());
  }
  EXPECT_GT(improved, 50);
}

}  // namespace
}  // namespace memfit
