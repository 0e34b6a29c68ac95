// A sanitizer for the inside of the arena. Internal to the executor.
//
// Storages lie side by side in the arena, with no room for guards. So each kernel is launched on
// copies of its operands, each between two guards. Afterwards every byte must be as it was, but for
// the elements of the outputs and the workspaces, and only then is it copied to its real place. The
// plan's own offsets stay in use, and a faulty kernel harms neither the weights nor the caller.
//
// Guards, and storages before their first step and after their last, hold signalling NaNs. So a
// kernel that reads dead bytes shows it in its results. Where a plan's live storages overlap, only
// the guards do.
#ifndef MEMFIT_RUNTIME_INTERNAL_CHECKER_H_
#define MEMFIT_RUNTIME_INTERNAL_CHECKER_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "memfit/runtime/internal/program.h"
#include "memfit/runtime/kernel.h"

namespace memfit {

inline constexpr int64_t kGuardBytes = 16384;

// Does what kernel(launch) does, and waits for it. `addresses` are those of the storages. An error
// names the step, the value and the byte. Costs a few copies of what the step touches.
absl::Status LaunchChecked(const Program& program, StepId step, const Kernel& kernel,
                           const Launch& launch,
                           const IdVector<StorageId, const std::byte*>& addresses);

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_CHECKER_H_
