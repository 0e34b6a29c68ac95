// Tests the reference kernels of ops that the CPU target expands into other ops, in forms that
// ONNX's node tests leave out.
#include "memfit/tests/runs.h"

namespace memfit {
namespace {

void ExpectAsExpanded(const TestGraph& g) {
  ExpectClose(Must(ModelOf(g, {.threads = 1})->Run(g.inputs())), ReferenceOutputs(g));
}

TEST(ReferenceKernelsTest, GemmOfAnyRank) {
  ForSeeds(30, [](TestGraph& g) {
    Shape a = g.Several(g.Between(1, 4), 1, 4), result = a;
    const int64_t flip = g.Between(0, 1), inner = a.back();
    result.back() = g.Between(1, 5);
    if (flip == 1 && a.size() > 1) std::swap(a.back(), a[a.size() - 2]);
    const Values operands = {g.Input(a), g.InputOrConstant({inner, result.back()}),
                             g.Input(g.BroadcastableTo(result))};
    g.Output(g("Gemm", operands, {{"transA", flip}, {"beta", 0.5f}}));
    ExpectAsExpanded(g);
  });
}

TEST(ReferenceKernelsTest, BatchNormOfEachElement) {
  TestGraph g;
  Values operands = {g.Input({2, 3, 4, 5})};
  for (int i = 0; i < 4; ++i) operands.push_back(g.Constant({3, 4, 5}, 0.5, 2));
  g.Output(g("BatchNormalization", operands, {{"spatial", 0}}));
  ExpectAsExpanded(g);
}

}  // namespace
}  // namespace memfit
