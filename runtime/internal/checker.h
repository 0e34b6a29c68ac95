// Implements RunOptions::check (`memfit run --check`), which catches kernels that access the wrong
// bytes inside the arena.
//
// Storages lie side by side in the arena, with no room for guard zones. So each kernel is launched
// on shadow copies of its operands, each between two guards. Afterwards only the elements of the
// outputs and the workspaces may have changed, and only then are they copied to their real
// addresses. The plan's own offsets stay in use, and a faulty kernel corrupts neither the weights
// nor the caller's memory.
//
// The guards are filled with signalling NaNs, and so is each storage before its first step and
// after its last, so a read of dead bytes shows in the results. If live storages overlap in the
// plan, only the guards are filled.
#ifndef MEMFIT_RUNTIME_INTERNAL_CHECKER_H_
#define MEMFIT_RUNTIME_INTERNAL_CHECKER_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "memfit/runtime/internal/program.h"
#include "memfit/runtime/kernel.h"

namespace memfit {

inline constexpr int64_t kGuardBytes = 16384;

// Runs kernel(launch) with the checks, and waits for it. `addresses` gives each storage's address.
// An error names the step, the value and the byte. Costs a few copies of what the step touches.
absl::Status LaunchChecked(const Program& program, StepId step, const Kernel& kernel,
                           const Launch& launch,
                           const IdVector<StorageId, const std::byte*>& addresses);

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_CHECKER_H_
