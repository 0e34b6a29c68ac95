// Helpers that test the CPU's optimised kernels on each instruction set that can run here.
#ifndef MEMFIT_TESTS_KERNELS_TUNED_KERNELS_H_
#define MEMFIT_TESTS_KERNELS_TUNED_KERNELS_H_

#include <cstdint>
#include <functional>
#include <string>

#include "hwy/targets.h"
#include "memfit/tests/runs.h"

namespace memfit {

// The Highway targets that the kernels are compiled for. The last is for quantised kernels only.
inline constexpr int64_t kInstructionSets[] = {HWY_SSE2, HWY_AVX2, HWY_AVX3, HWY_AVX3_DL};

// Whether this processor has the instruction set, and ONEDNN_MAX_CPU_ISA allows it.
bool CanRun(int64_t instruction_set);

// Whether the instruction set in use has these kernels. Outside ForEachInstructionSet that is the
// widest one. A test of a kernel that is missing must skip itself, not pass on the fallback.
bool HasPairedKernel();
bool HasWinogradKernel();

// Calls `test` with the kernels held to each instruction set that can run. InstructionSetTest
// reports each of the others as skipped.
void ForEachInstructionSet(const std::function<void()>& test);

// Makes `result` an output, and compares runs with the reference's. Since a test of the fallback
// would prove nothing, it expects a step of at least `nodes` nodes whose kernel's name starts with
// `kernel`. Returns the last plan, or an empty one after a failure.
Plan ExpectLikeReference(TestGraph& g, ValueId result, const std::string& kernel,
                         const Tolerance& tolerance = {}, size_t nodes = 1);

}  // namespace memfit

#endif  // MEMFIT_TESTS_KERNELS_TUNED_KERNELS_H_
