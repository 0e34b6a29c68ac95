// The commands that take a graph or a plan. Each prints its result and returns its error.
#ifndef MEMFIT_CLI_GRAPH_COMMANDS_H_
#define MEMFIT_CLI_GRAPH_COMMANDS_H_

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "memfit/planner/plan.h"
#include "memfit/runtime/place.h"

namespace memfit {

// The flags that `run` and `plan` share.
struct GraphFlags {
  std::string path;
  std::optional<int> threads;
  std::optional<MemoryMode> memory;
  std::optional<Goal> goal;
  std::optional<int64_t> budget;
  std::set<Pass> without;
  Bindings dimensions;
  Bindings bounds;
  Place device;
  bool tf32 = false;
  std::optional<uint64_t> seed;  // Only `run` has this flag.
  bool json = false;
};

struct RunFlags : GraphFlags {
  std::vector<std::string> inputs;  // NAME=FILE
  std::string output_dir;
  int repeat = 1;
  bool check = false;
  std::string arena_file;
  bool profile = false;
  std::string trace;
};

struct PlanFlags : GraphFlags {
  std::string output, report;  // Empty: none is written.
  std::optional<std::string> maximize;
};

absl::Status RunGraph(const RunFlags& flags);
absl::Status PlanGraph(PlanFlags flags);

absl::Status VerifyPlan(const std::string& path, bool json);
absl::Status ConvertGraph(const std::string& path, const std::string& output, bool json);

}  // namespace memfit

#endif  // MEMFIT_CLI_GRAPH_COMMANDS_H_
