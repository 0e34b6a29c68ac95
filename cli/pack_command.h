// The commands that work on buffer tables: `pack`, and `verify` of its output.
#ifndef MEMFIT_CLI_PACK_COMMAND_H_
#define MEMFIT_CLI_PACK_COMMAND_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"

namespace memfit {

struct PackFlags {
  std::string input;
  std::string output, report;  // Empty: none is written.
  std::optional<int64_t> capacity;
  bool minimize = false;  // Keep searching after a packing fits the capacity.
  std::optional<absl::Duration> timeout;
  double effort = 1;
  int threads = 1;
  bool json = false;
};

// Packs a table, verifies and writes the result, and prints a summary. An interrupt keeps the best
// packing so far. When there is no fit, the error is OutOfRange, and the report shows why.
absl::Status RunPack(const PackFlags& flags);

// Checks a table whose rows all have offsets, and prints a summary.
absl::Status RunVerifyTable(const std::string& path, std::optional<int64_t> capacity, bool json);

}  // namespace memfit

#endif  // MEMFIT_CLI_PACK_COMMAND_H_
