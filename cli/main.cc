// The entry point of the `memfit` program: runs the command that flags.h parses, and turns its
// result into an exit status.
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <new>
#include <string>

#include "absl/log/globals.h"
#include "absl/status/status.h"
#include "memfit/base/status.h"
#include "memfit/cli/flags.h"
#include "memfit/cli/notice.h"
#include "memfit/cli/output_files.h"
#include "memfit/graph/io/graph_format.h"

namespace memfit {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongUsage = 2, kNoFit = 3 };

bool IsTable(const FileFlags& flags) {
  const std::string extension = ExtensionOf(flags.path);
  return flags.capacity || extension == ".csv" || extension == ".tsv" || extension == ".txt";
}

// Prints any error, and returns the exit status. `no_fit` is the status code by which the command
// reports that nothing fits, if it has one.
int Finish(const absl::Status& status, absl::StatusCode no_fit = absl::StatusCode::kOk) {
  if (status.ok() && !std::cout.flush())
    return Finish(absl::InternalError("standard output cannot be written"));
  if (status.ok()) return kDone;
  Notice(status.message());
  return status.code() == no_fit ? kNoFit : kFailed;
}

int Perform(const CommandLine& line) {
  constexpr absl::StatusCode kOverLimit = absl::StatusCode::kOutOfRange;
  if (line.command == "run") return Finish(RunGraph(line.run), kOverLimit);
  if (line.command == "plan") return Finish(PlanGraph(line.plan), kOverLimit);
  if (line.command == "pack") return Finish(RunPack(line.pack), kOverLimit);
  const FileFlags& flags = line.file;
  if (line.command == "convert") return Finish(ConvertGraph(flags.path, flags.output, flags.json));
  if (!IsTable(flags)) return Finish(VerifyPlan(flags.path, flags.json));
  return Finish(RunVerifyTable(flags.path, flags.capacity, flags.json));
}

int Main(int argc, char** argv) {
  // Silence logging: protobuf logs some errors that it also returns, and a failure must print only
  // one message.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  // A write past `ulimit -f` then fails, as on a full disk, instead of ending the program.
  std::signal(SIGXFSZ, SIG_IGN);
  // `bazel run` starts the program in its runfiles folder, and passes the caller's folder here.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(folder);
  }
  const absl::StatusOr<CommandLine> line = ParseCommandLine(argc, argv);
  if (!line.ok()) {
    Notice(line.status().message());
    return kWrongUsage;
  }
  if (line->command.empty()) return Finish(absl::OkStatus());
  const absl::Status writable = CheckDestinations(line->outputs, line->run.output_dir);
  if (!writable.ok()) return Finish(writable);
  // If a file goes to standard output, the summary goes to standard error.
  if (line->writes_standard_output) std::cout.rdbuf(std::cerr.rdbuf());
  try {
    return Perform(*line);
  } catch (const std::bad_alloc&) {
    return Finish(At(absl::InternalError("out of memory"), line->input));
  }
}

}  // namespace
}  // namespace memfit

int main(int argc, char** argv) {
  try {
    return memfit::Main(argc, argv);
  } catch (const std::exception& error) {
    return memfit::Finish(absl::InternalError(error.what()));
  }
}
