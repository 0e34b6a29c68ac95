// Parses the command line, with CLI11, into the flags of one command. main.cc then runs that
// command.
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

// The flags of `verify` and `convert`, which take one file and may write another.
struct FileFlags {
  std::string path, output;
  std::optional<int64_t> capacity;
  bool json = false;
};

struct CommandLine {
  std::string command;               // Empty after --help or --version, which leave nothing to do.
  std::string input;                 // The graph, plan or table.
  std::vector<std::string> outputs;  // The files that flags name for writing.
  bool writes_standard_output = false;  // Whether one of `outputs` is standard output.

  // Only the flags of the chosen command are set.
  RunFlags run;
  PlanFlags plan;
  PackFlags pack;
  FileFlags file;
};

// Prints the help or the version if asked to. An error is wrong usage.
absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv);

}  // namespace memfit

#endif  // MEMFIT_CLI_FLAGS_H_
