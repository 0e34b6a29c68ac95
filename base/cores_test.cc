// Tests CpuQuota on fake /proc and /sys trees.
#include "memfit/base/cores.h"

#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "gtest/gtest.h"

namespace memfit {
namespace {

using Files = std::map<std::string, std::string>;

constexpr char kV2Mount[] =
    "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
    "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";

std::optional<int> QuotaWith(const std::string& cgroup, const std::string& mounts, Files files) {
  const std::filesystem::path root = testing::TempDir() + "/root";
  std::filesystem::remove_all(root);
  files.insert({{"proc/self/cgroup", cgroup}, {"proc/self/mountinfo", mounts}});
  for (const auto& [name, contents] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << contents;
  }
  return CpuQuota(root);
}

TEST(CpuQuota, IsInWholeCores) {
  const std::map<std::string, std::optional<int>> cases = {
      {"400000 100000\n", 4}, {"250000 100000\n", 2}, {"1000 100000\n", 1},
      {"150000 50000\n", 3},  {"max 100000\n", {}},   {"", {}},
      {"100000 0\n", {}},     {"100000\n", {}},       {"9000000000000000 1000\n", {}}};
  for (const auto& [text, cores] : cases)
    EXPECT_EQ(QuotaWith("0::/\n", kV2Mount, {{"sys/fs/cgroup/cpu.max", text}}), cores) << text;
}

TEST(CpuQuota, IsTheLeastOfNestedOnes) {
  const Files files = {{"sys/fs/cgroup/pods/cpu.max", "800000 100000"},
                       {"sys/fs/cgroup/pods/a:b/cpu.max", "300000 100000"},
                       {"sys/fs/cgroup/pods/a:b/free/cpu.max", "max 100000"},
                       {"sys/fs/cgroup/pods/a:b/tight/cpu.max", "200000 100000"}};
  EXPECT_EQ(QuotaWith("0::/pods/a:b/free\n", kV2Mount, files), 3);
  EXPECT_EQ(QuotaWith("0::/pods/a:b/tight\n", kV2Mount, files), 2);
  EXPECT_EQ(QuotaWith("0::/pods/other\n", kV2Mount, files), 8);
  EXPECT_EQ(QuotaWith("0::/user.slice\n", kV2Mount, files), std::nullopt);
  EXPECT_EQ(QuotaWith("0::/../pods\n", kV2Mount, files), std::nullopt);
}

TEST(CpuQuota, IsFoundInV1WhereTheContainersCgroupIsMounted) {
  const std::string cgroup = "5:cpuset:/other\n4:cpu,cpuacct:/docker/c1/job\n0::/\n";
  const std::string mounts =
      "31 22 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
      "32 22 0:28 /docker/c1 /mnt/cpu\\040limits ro master:9 - cgroup cgroup rw,cpu,cpuacct\n"
      "33 22 0:28 /docker/c2 /mnt/neighbour ro - cgroup cgroup rw,cpu,cpuacct\n"
      "34 22 0:29 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n";
  Files files = {{"mnt/cpu limits/cpu.cfs_quota_us", "600000\n"},
                 {"mnt/cpu limits/cpu.cfs_period_us", "100000\n"},
                 {"mnt/cpu limits/job/cpu.cfs_quota_us", "-1\n"},
                 {"mnt/cpu limits/job/cpu.cfs_period_us", "100000\n"},
                 {"mnt/neighbour/cpu.cfs_quota_us", "100000\n"},
                 {"mnt/neighbour/cpu.cfs_period_us", "100000\n"}};
  EXPECT_EQ(QuotaWith(cgroup, mounts, files), 6);
  files["mnt/cpu limits/job/cpu.cfs_quota_us"] = "200000\n";
  EXPECT_EQ(QuotaWith(cgroup, mounts, files), 2);
}

TEST(CpuQuota, IsNoneWithoutCgroups) {
  EXPECT_EQ(QuotaWith("", "garbage\n\n", {}), std::nullopt);
  EXPECT_EQ(CpuQuota(testing::TempDir() + "/missing"), std::nullopt);
}

}  // namespace
}  // namespace memfit
