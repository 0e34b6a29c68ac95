// The command line: flags in, exit status out. The commands are in their own files.
#include <sched.h>

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <new>
#include <optional>
#include <string>

#include "CLI/CLI.hpp"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "memfit/base/bytes.h"
#include "memfit/cli/pack_command.h"

namespace memfit {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongUsage = 2, kNoFit = 3 };

int UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

void AddJson(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print one JSON object, and nothing else, on standard output");
}

void AddThreads(CLI::App& command, int& threads) {
  threads = UsableCores();
  command.add_option("--threads", threads, "Default: the cores that this process may use")
      ->check(CLI::Range(1, 4096));
}

void AddSize(CLI::App& command, const std::string& name, std::optional<int64_t>& size,
             const std::string& help) {
  const auto parse = [name, &size](const std::string& text) {
    const absl::StatusOr<int64_t> bytes = ParseBytes(text);
    if (!bytes.ok()) throw CLI::ValidationError(name, std::string(bytes.status().message()));
    size = *bytes;
  };
  command.add_option_function<std::string>(name, parse, help)->type_name("SIZE");
}

void AddTimeout(CLI::App& command, std::optional<absl::Duration>& timeout) {
  const auto parse = [&timeout](const std::string& text) {
    if (!absl::ParseDuration(text, &timeout.emplace()) || *timeout < absl::ZeroDuration()) {
      throw CLI::ValidationError("--timeout",
                                 "'" + text + "' is not a time such as 500ms, 10s or 2m");
    }
  };
  command
      .add_option_function<std::string>(
          "--timeout", parse, "Search this long at most, such as 10s, instead of by --effort")
      ->type_name("TIME");
}

// These tune MiniMalloc's search, or ask for the check that is always made here.
void AcceptMiniMallocFlags(CLI::App& command) {
  for (const char* name : {"validate", "canonical_only", "section_inference", "dynamic_ordering",
                           "check_dominance", "unallocated_floor", "static_preordering",
                           "dynamic_decomposition", "monotonic_floor", "hatless_pruning"}) {
    command.add_flag(std::string("--") + name + ",--no" + name)->group("");
  }
  command.add_option("--preordering_heuristics")->group("");
}

CLI::App* AddPack(CLI::App& app, PackFlags& flags) {
  CLI::App& pack = *app.add_subcommand("pack", "Give offsets to a table of buffers");
  pack.add_option("BUFFERS,--input", flags.input, "A CSV table: id,lower,upper,size")->required();
  pack.add_option("-o,--output", flags.output, "Write the table with an offset column");
  AddSize(pack, "--capacity", flags.capacity,
          "Stop at the first fit. Default: minimise the height");
  pack.add_flag("--minimize,--minimize_capacity", flags.minimize, "Go on below the capacity");
  AddTimeout(pack, flags.timeout);
  pack.add_option("--effort", flags.effort, "Scales the work done, repeatably. Default: 1")
      ->check(CLI::NonNegativeNumber);
  AddThreads(pack, flags.threads);
  AddJson(pack, flags.json);
  AcceptMiniMallocFlags(pack);
  return &pack;
}

struct VerifyFlags {
  std::string input;
  std::optional<int64_t> capacity;
  bool json = false;
};

CLI::App* AddVerify(CLI::App& app, VerifyFlags& flags) {
  CLI::App& verify = *app.add_subcommand("verify", "Check a packed table");
  verify.add_option("FILE", flags.input, "A CSV table with an offset column")->required();
  AddSize(verify, "--capacity", flags.capacity, "Also check that the height is within this");
  AddJson(verify, flags.json);
  return &verify;
}

int Finish(const absl::Status& status) {
  if (status.ok()) return kDone;
  std::cerr << "memfit: " << status.message() << '\n';
  return absl::IsResourceExhausted(status) ? kNoFit : kFailed;
}

int Main(int argc, char** argv) {
  // `bazel run` starts the program in its own folder, and names the caller's.
  if (const char* folder = std::getenv("BUILD_WORKING_DIRECTORY")) {
    std::filesystem::current_path(folder);
  }
  CLI::App app("Plans the memory of a computation graph, and runs it.", "memfit");
  app.require_subcommand(1);
  PackFlags pack_flags;
  const CLI::App* pack = AddPack(app, pack_flags);
  VerifyFlags verify_flags;
  AddVerify(app, verify_flags);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? kDone : kWrongUsage;
  }
  if (pack->parsed()) return Finish(RunPack(pack_flags));
  return Finish(RunVerifyTable(verify_flags.input, verify_flags.capacity, verify_flags.json));
}

}  // namespace
}  // namespace memfit

int main(int argc, char** argv) {
  try {
    return memfit::Main(argc, argv);
  } catch (const std::bad_alloc&) {
    return memfit::Finish(absl::InternalError("out of memory"));
  } catch (const std::exception& error) {
    return memfit::Finish(absl::InternalError(error.what()));
  }
}
