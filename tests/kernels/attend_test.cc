// Tests the CPU's attention kernel against the reference kernels.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "memfit/tests/kernels/tuned_kernels.h"

namespace memfit {
namespace {

// Returns a banded mask or bias: `seen` where a key is at most `ahead` after its query and at most
// `behind` before it, and `hidden` elsewhere.
Numbers Band(int64_t queries, int64_t keys, int64_t behind, int64_t ahead, double seen,
             double hidden) {
  Numbers numbers;
  for (int64_t i = 0; i < queries; ++i) {
    for (int64_t j = 0; j < keys; ++j)
      numbers.push_back(j >= i - behind && j <= i + ahead ? seen : hidden);
  }
  return numbers;
}

TEST(AttendTest, AnyStridesBroadcastsAndOptions) {
  ForSeeds(100, [](TestGraph& g) {
    const Shape batch = g.Several(g.Between(0, 3), 1, 2);
    const int64_t queries = g.OneOf({1, 5, 17, batch.size() < 2 ? 70 : 16});
    const int64_t keys = g.OneOf({1, 7, 64, batch.size() < 2 ? 150 : 65});
    const int64_t depth = g.OneOf({1, 4, 9}), width = g.OneOf({depth, depth, int64_t{19}});
    const auto matrices = [](Shape shape, int64_t rows, int64_t columns) {
      shape.insert(shape.end(), {rows, columns});
      return shape;
    };
    const Shape scores = matrices(batch, queries, keys);
    const ValueId q = g.StridedInput(matrices(batch, queries, depth));
    const Values inputs = {
        g.OneIn(2) ? g("Neg", {q}) : q,  // Unlike a graph input, Neg's result may be overwritten.
        g.StridedInput(matrices(g.BroadcastableTo(batch), depth, keys)),
        g.StridedInput(matrices(g.BroadcastableTo(batch), keys, width)),
        g.OneIn(2) ? g.StridedInput(g.BroadcastableTo(scores)) : ValueId(),
        g.OneIn(2) ? g.StridedInput(g.BroadcastableTo(scores), DType::kBool) : ValueId()};
    Attributes attributes = {{"scale", g.OneOf({0.3f, 9.f})}, {"zero_nan", g.Between(0, 1)}};
    if (g.OneIn(2)) attributes.Set("causal", g.OneOf<int64_t>({0, -3, keys - queries}));
    ExpectLikeReference(g, g("Neg", {g("Attend", inputs, attributes)}), "cpu/attend");
  });
}

TEST(AttendTest, WholeBlocksAndQueriesThatSeeNothing) {
  ForSeeds(24, [](TestGraph& g) {
    const int64_t queries = g.OneOf({3, 140}), keys = 200;
    const int64_t behind = g.OneOf({5, 1000}), ahead = g.OneOf({-4, 0, 70});
    const double hidden = g.OneOf<double>({-INFINITY, -FLT_MAX});
    Values inputs = {g.Input({queries, 3}), g.Input({3, keys}), g.Input({keys, 2})};
    if (g.OneIn(3)) {
      inputs.insert(
          inputs.end(),
          {{}, g.Input({queries, keys}, Band(queries, keys, behind, ahead, 1, 0), DType::kBool)});
    } else {
      inputs.push_back(g.Input({queries, keys}, Band(queries, keys, behind, ahead, 0.5, hidden)));
    }
    ExpectLikeReference(g, g("Attend", inputs, {{"zero_nan", g.Between(0, 1)}}), "cpu/attend");
  });
}

TEST(AttendTest, BlocksOfZerosInABiasThatOnlySomeHeadsShare) {
  ForSeeds(12, [](TestGraph& g) {
    const int64_t queries = g.OneOf({2, 70}), keys = 140;
    const Shape shape = {g.Between(1, 2), g.Between(1, 2), queries, keys};
    const bool masks = g.OneIn(3);
    Numbers numbers;
    while (std::ssize(numbers) < ElementCount(shape)) {
      const double other = masks ? 0 : g.OneOf<double>({2, -INFINITY});
      std::ranges::copy(Band(queries, keys, 1000, g.OneOf({0, 66, 1000}), masks, other),
                        std::back_inserter(numbers));
    }
    Values inputs = {g.Input({2, 2, queries, 3}), g.Input({3, keys}), g.Input({keys, 2}), {}, {}};
    inputs[3 + masks] = g.Input(shape, numbers, masks ? DType::kBool : DType::kFloat32);
    ExpectLikeReference(g, g("Attend", inputs), "cpu/attend");
  });
}

// Scores that are multiples of 1/64 have exact sums, so only adding the bias rounds. If the terms
// were added to the bias one by one, each would be rounded away.
TEST(AttendTest, TheBiasIsAddedToTheFinishedScore) {
  for (const int64_t queries : {1, 20}) {
    for (const double bias : {0x1p20, -1e9}) {
      constexpr int64_t kDepth = 64, kKeys = 70;
      const double term = bias > 0 ? 1.0 / 64 : 8;
      TestGraph g;
      Numbers k(kDepth * kKeys);
      for (size_t i = 0; i < k.size(); ++i) k[i] = term * (i % kKeys % 3);
      const Values inputs = {g.Input({queries, kDepth}, Numbers(queries * kDepth, 1)),
                             g.Input({kDepth, kKeys}, k), g.Input({kKeys, 5}),
                             g.Input({kKeys}, Numbers(kKeys, bias))};
      ExpectLikeReference(g, g("Attend", inputs), "cpu/attend");
    }
  }
}

TEST(AttendTest, DeepAndWideHeads) {
  TestGraph g;
  const Values inputs = {g.Input({2, 3, 600}), g.Input({2, 600, 5}), g.Input({2, 5, 300})};
  ExpectLikeReference(g, g("Attend", inputs, {{"scale", 0.1f}}), "cpu/attend");
}

TEST(AttendTest, AScoreThatIsNotANumberSpoilsOnlyItsQuery) {
  for (const double special : {NAN, INFINITY}) {
    for (const int64_t zero_nan : {0, 1}) {
      TestGraph g;
      const Values inputs = {g.Input({2, 3}), g.Input({3, 2}), g.Input({2, 4}),
                             g.Input({2, 2}, Numbers{0, special, 0, 1})};
      ExpectLikeReference(g, g("Attend", inputs, {{"zero_nan", zero_nan}}), "cpu/attend");
    }
  }
}

}  // namespace
}  // namespace memfit
