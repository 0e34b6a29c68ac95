// How many threads can run at once.
#ifndef MEMFIT_BASE_CORES_H_
#define MEMFIT_BASE_CORES_H_

#include <optional>
#include <string>

namespace memfit {

// The cores that this process may use: those of its affinity mask, or its CPU quota if that is
// less.
int UsableCores();

// The least CPU quota of the process's cgroup and those above it, under cgroup v1 or v2, if there
// is one. It is in whole cores, at least 1, and rounded down: threads that overrun a quota are all
// stopped for the rest of its period. `root` goes before each path in /proc and /sys.
std::optional<int> CpuQuota(const std::string& root = "");

}  // namespace memfit

#endif  // MEMFIT_BASE_CORES_H_
