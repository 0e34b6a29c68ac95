#include "memfit/tests/kernels/tuned_kernels.h"

#include <algorithm>

#include "memfit/kernels/cpu/cpu_target.h"
#include "memfit/kernels/cpu/simd/paired_gemm.h"
#include "memfit/kernels/cpu/simd/winograd.h"

namespace memfit {
namespace {

// ONEDNN_MAX_CPU_ISA takes effect when the first CpuTarget is made, so this makes one.
int64_t AllowedInstructionSets() {
  static const int64_t allowed = [] {
    const CpuTarget target(1);
    const int64_t targets = hwy::SupportedTargets();
    hwy::SetSupportedTargetsForTest(0);  // Makes the next dispatch choose its target afresh.
    return targets;
  }();
  return allowed;
}

}  // namespace

bool CanRun(int64_t instruction_set) { return (AllowedInstructionSets() & instruction_set) != 0; }

bool HasPairedKernel() { return CanRun(HWY_AVX3) && cpu::FindPairRoutines() != nullptr; }

bool HasWinogradKernel() { return CanRun(HWY_AVX2) && !cpu::FindWinogradVariants().empty(); }

void ForEachInstructionSet(const std::function<void()>& test) {
  for (const int64_t target : kInstructionSets) {
    if (!CanRun(target)) continue;
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target == HWY_AVX3_DL ? target | HWY_AVX3 : target);
    test();
  }
  hwy::SetSupportedTargetsForTest(0);
}

Plan ExpectLikeReference(TestGraph& g, ValueId result, const std::string& kernel,
                         const Tolerance& tolerance, size_t nodes) {
  g.Output(result);
  const std::vector<Tensor> expected = ReferenceOutputs(g);
  // Small work is never divided among threads.
  const bool large = std::ranges::any_of(
      g.graph().values, [](const Value& value) { return value.type.elements() > 2000; });
  const auto is_wanted = [&](const Step& step) {
    return step.kernel.starts_with(kernel) && step.nodes.size() >= nodes;
  };
  Outcome outcome;
  ForEachInstructionSet([&] {
    for (int threads = large ? 3 : 1; threads > 0; threads -= 2) {
      outcome = RunRepeatedly(*ModelOf(g, {.threads = threads}), g.inputs());
      ASSERT_TRUE(outcome.plan);
      SCOPED_TRACE(absl::StrCat(threads, " thread(s): ", KernelsOf(*outcome.plan)));
      EXPECT_TRUE(std::ranges::any_of(outcome.plan->steps, is_wanted)) << kernel << ", " << nodes;
      ExpectClose(outcome.outputs, expected, tolerance);
    }
  });
  return outcome.plan ? *outcome.plan : Plan();
}

}  // namespace memfit
