#include "memfit/base/cores.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"

namespace memfit {
namespace {

using Path = std::filesystem::path;
using Fields = std::vector<std::string>;

constexpr int kNoQuota = std::numeric_limits<int>::max();

// Whether a list of controllers or mount options, such as "rw,cpu,cpuacct", contains "cpu".
bool NamesCpu(std::string_view list) {
  return absl::c_linear_search(absl::StrSplit(list, ','), "cpu");
}

// The process's cgroup in the v2 hierarchy, or in the v1 hierarchy that has the CPU controller.
// Each line of the file is ID:CONTROLLERS:PATH, and that of v2 lists no controllers.
std::optional<Path> OwnCgroup(const std::string& root, bool v2) {
  std::ifstream file(root + "/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    const Fields fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() == 3 && (v2 ? fields[1].empty() : NamesCpu(fields[1]))) return fields[2];
  }
  return std::nullopt;
}

// For no limit, v2 writes "max" and v1 writes -1.
int QuotaOfCgroup(const Path& folder, bool v2) {
  int64_t quota = 0, period = 0;
  if (v2) {
    std::ifstream(folder / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::clamp<int64_t>(quota / period, 1, kNoQuota) : kNoQuota;
}

// A line of mountinfo is "ID PARENT DEVICE ROOT MOUNT_POINT ... - TYPE SOURCE OPTIONS". ROOT is the
// cgroup that is mounted, which in a container is often the container's own.
int QuotaUnderMount(const std::string& root, std::string_view line) {
  const Fields halves = absl::StrSplit(line, " - ");
  const Fields mount = absl::StrSplit(halves.front(), ' ');
  const Fields system = absl::StrSplit(halves.back(), ' ');
  if (mount.size() < 5 || system.size() < 3) return kNoQuota;
  const bool v2 = system[0] == "cgroup2";
  if (!v2 && !(system[0] == "cgroup" && NamesCpu(system[2]))) return kNoQuota;
  const std::optional<Path> own = OwnCgroup(root, v2);
  std::string mounted, mount_point;  // The kernel writes a space in these as \040.
  if (!own || !absl::CUnescape(mount[3], &mounted) || !absl::CUnescape(mount[4], &mount_point))
    return kNoQuota;
  const Path below = own->lexically_relative(mounted);
  if (below.empty() || *below.begin() == "..") return kNoQuota;
  Path folder = root + mount_point;
  int least = QuotaOfCgroup(folder, v2);
  for (const Path& name : below) least = std::min(least, QuotaOfCgroup(folder /= name, v2));
  return least;
}

}  // namespace

int UsableCores() {
  cpu_set_t mask;
  const int cores = sched_getaffinity(0, sizeof(mask), &mask) == 0 ? CPU_COUNT(&mask) : 1;
  return std::min(cores, CpuQuota().value_or(cores));
}

std::optional<int> CpuQuota(const std::string& root) {
  int least = kNoQuota;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);)
    least = std::min(least, QuotaUnderMount(root, line));
  return least == kNoQuota ? std::nullopt : std::optional(least);
}

}  // namespace memfit
