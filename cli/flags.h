// Reads the command line.
#ifndef MEMFIT_CLI_FLAGS_H_
#define MEMFIT_CLI_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/cli/graph_commands.h"
#include "memfit/cli/pack_command.h"

namespace memfit {

// Of `verify` and `convert`, which take one file and may write another.
struct FileFlags {
  std::string path, output;
  std::optional<int64_t> capacity;
  bool json = false;
};

struct CommandLine {
  std::string command;               // Empty after --help or --version, which leave nothing to do.
  std::string input;                 // The graph, plan or table.
  std::vector<std::string> outputs;  // The files that flags name for writing.
  bool writes_standard_output = false;  // Whether one of them is that.

  // Only the command's own are set.
  RunFlags run;
  PlanFlags plan;
  PackFlags pack;
  FileFlags file;
};

// Prints the help or the version if asked to. An error is wrong usage.
absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv);

}  // namespace memfit

#endif  // MEMFIT_CLI_FLAGS_H_
