// Finds how many cores the process may use, which is the default number of threads.
#ifndef MEMFIT_BASE_CORES_H_
#define MEMFIT_BASE_CORES_H_

#include <optional>
#include <string>

namespace memfit {

// The cores that this process may use: those of its affinity mask, or its CPU quota if that is
// less.
int UsableCores();

// The smallest CPU quota of the process's cgroup and its ancestors, under cgroup v1 or v2, if there
// is one. It is rounded down to whole cores, and is at least 1, because threads that overrun a
// quota are all throttled for the rest of its period. `root` is a prefix for the paths in /proc and
// /sys, for tests.
std::optional<int> CpuQuota(const std::string& root = "");

}  // namespace memfit

#endif  // MEMFIT_BASE_CORES_H_
