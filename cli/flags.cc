#include "memfit/cli/flags.h"

#include <algorithm>
#include <cmath>

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "memfit/api/internal/option_names.h"
#include "memfit/base/bytes.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "memfit/cli/output_files.h"
#include "memfit/cli/version.h"
#include "memfit/kernels/cpu/cpu_target.h"

namespace memfit {
namespace {

constexpr const char* kOverview = R"(Examples:
  memfit run model.onnx
  memfit plan model.onnx --dim batch=1 --goal memory --report memory.html
  memfit pack buffers.csv -o packed.csv

`memfit COMMAND --help` lists a command's options. A file to write may be -, for standard output.
Exit status: 0 done; 1 bad input or a failed run; 2 wrong usage; 3 nothing fits.)";

constexpr const char* kRunExamples = R"(Examples:
  memfit run model.onnx --input x=x.npy --output-dir out
  memfit run model.onnx --dim batch=8 --budget 64MiB --repeat 20)";

constexpr const char* kPlanExamples = R"(Examples:
  memfit plan model.onnx --dim batch=8 -o plan.binpb
  memfit plan model.onnx --budget 64MiB --maximize batch)";

constexpr const char* kPackExamples =
    R"(A buffer of `size` bytes is live from `lower` until just before `upper`. Optional columns:
`alignment`, `offset` (pins it), `hint` (suggests an offset), and `gaps` (such as 3-5 8-9).

Example:
  memfit pack buffers.csv --capacity 1MiB --timeout 10s -o packed.csv)";

constexpr const char* kGraphHelp = "A graph (.onnx, .binpb, .txtpb, .json) or a saved plan";

// Adds a path option. An empty path is refused, since it most likely comes from an unset shell
// variable.
CLI::Option* AddPath(CLI::App& command, const std::string& name, const std::string& kind,
                     std::string& path, const std::string& help) {
  const auto check = [](const std::string& text) { return std::string(CheckPath(text).message()); };
  return command.add_option(name, path, help)->type_name(kind)->check(check);
}

// Adds an option for an output file, where "-" is standard output.
CLI::Option* AddOutput(CLI::App& command, const std::string& name, const std::string& kind,
                       std::string& path, const std::string& help) {
  return AddPath(command, name, kind, path, help + ". - is standard output")
      ->transform([](const std::string& text) { return text == "-" ? "/dev/stdout" : text; });
}

// Adds an option for an output path that cannot be standard output, such as a folder.
void AddNonStreamPath(CLI::App& command, const std::string& name, const std::string& kind,
                      std::string& path, const std::string& help) {
  AddPath(command, name, kind, path, help)->check([](const std::string& text) -> std::string {
    return text == "-" ? "this cannot be standard output; for the name '-', write ./-" : "";
  });
}

// Adds a count, which is parsed as decimal. CLI11 itself would read 010 as 8.
template <typename Count>
void AddCount(CLI::App& command, const std::string& name, Count& count, int most,
              const std::string& help) {
  const auto parse = [name, &count, most](const std::string& text) {
    int number = 0;
    if (!absl::SimpleAtoi(text, &number) || number < 1 || number > most) {
      throw CLI::ValidationError(name,
                                 absl::StrCat("'", text, "' is not a count from 1 to ", most));
    }
    count = number;
  };
  command.add_option_function<std::string>(name, parse, help)->type_name("N");
}

void AddJson(CLI::App& command, bool& json) {
  command.add_flag("--json", json, "Print one JSON object, and nothing else, on standard output");
}

void AddReport(CLI::App& command, std::string& path) {
  AddOutput(command, "--report", "FILE.html", path,
            "Write a page that shows the memory and explains its peak");
}

template <typename Count>
void AddThreads(CLI::App& command, Count& threads) {
  AddCount(command, "--threads", threads, kMaxThreads,
           "Default: the cores that this process may use");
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

void AddEffort(CLI::App& command, double& effort) {
  const auto parse = [&effort](const std::string& text) {
    if (!absl::SimpleAtod(text, &effort) || !std::isfinite(effort) || effort < 0)
      throw CLI::ValidationError("--effort", "'" + text + "' is not a number of 0 or more");
  };
  command
      .add_option_function<std::string>("--effort", parse,
                                        "Scales the work done, repeatably. Default: 1")
      ->type_name("NUMBER");
}

// Accepts and ignores MiniMalloc's other flags, for compatibility. They tune its search, or ask for
// the validation that memfit always does.
void AcceptMiniMallocFlags(CLI::App& command) {
  for (const char* name : {"validate", "canonical_only", "section_inference", "dynamic_ordering",
                           "check_dominance", "unallocated_floor", "static_preordering",
                           "dynamic_decomposition", "monotonic_floor", "hatless_pruning"}) {
    command.add_flag(std::string("--") + name + ",--no" + name)->group("");
  }
  command.add_option("--preordering_heuristics")->group("");
}

void AddPack(CLI::App& app, PackFlags& flags) {
  CLI::App& pack = *app.add_subcommand("pack", "Give offsets to a table of buffers");
  pack.option_defaults()->take_last();  // As MiniMalloc does with a flag that is repeated.
  pack.footer(kPackExamples);
  AddPath(pack, "BUFFERS,--input", "FILE", flags.input, "A CSV table: id,lower,upper,size")
      ->required()
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  AddOutput(pack, "-o,--output", "FILE", flags.output, "Write the table with an offset column");
  AddReport(pack, flags.report);
  AddSize(pack, "--capacity", flags.capacity,
          "Stop at the first fit within this, such as 1MiB. Default: minimise the height");
  pack.add_flag("--minimize,--minimize_capacity", flags.minimize,
                "Keep lowering the height after it fits");
  AddTimeout(pack, flags.timeout);
  AddEffort(pack, flags.effort);
  flags.threads = UsableCores();
  AddThreads(pack, flags.threads);
  AddJson(pack, flags.json);
  AcceptMiniMallocFlags(pack);
}

void AddExtents(CLI::App& command, const std::string& name, Bindings& bindings,
                const std::string& help) {
  const auto parse = [name, &bindings](const std::vector<std::string>& texts) {
    for (const std::string& text : texts) {
      const size_t equals = text.rfind('=');
      int64_t extent = 0;
      if (equals == std::string::npos || equals == 0 ||
          !absl::SimpleAtoi(text.substr(equals + 1), &extent) || extent < 0) {
        throw CLI::ValidationError(name,
                                   "'" + text + "' is not a name and a count, such as batch=8");
      }
      if (bindings.emplace(text.substr(0, equals), extent).first->second != extent) {
        throw CLI::ValidationError(name, "'" + text.substr(0, equals) + "' is given twice");
      }
    }
  };
  command.add_option_function<std::vector<std::string>>(name, parse, help)
      ->type_name("NAME=N")
      ->allow_extra_args(false);
}

template <typename Enum>
CLI::Option* AddChoice(CLI::App& command, const std::string& flag,
                       const std::map<std::string, Enum>& names,
                       const std::function<void(Enum)>& take, const std::string& help) {
  const auto parse = [names, take](const std::vector<std::string>& given) {
    for (const std::string& name : given) take(names.at(name));
  };
  return command.add_option_function<std::vector<std::string>>(flag, parse, help)
      ->check(CLI::IsMember(names).description(""))
      ->allow_extra_args(false);
}

void AddPlanSettings(CLI::App& command, GraphFlags& flags) {
  AddChoice<MemoryMode>(
      command, "--memory", MemoryModesByName(), [&](MemoryMode mode) { flags.memory = mode; },
      "static: one arena. dynamic: reference-counted blocks. auto (default): static, or else "
      "dynamic. no-reuse: for debugging")
      ->expected(1)
      ->type_name("MODE");
  AddChoice<Goal>(
      command, "--goal", GoalsByName(), [&](Goal goal) { flags.goal = goal; },
      "speed (default): every saving that costs no time. memory: the least bytes within about 1.3 "
      "times that time")
      ->expected(1)
      ->type_name("GOAL");
  AddSize(command, "--budget", flags.budget,
          "A hard cap on the working bytes, such as 4MiB. Gives the fastest plan under it");
  AddChoice<Pass>(
      command, "--without", PassesByName(), [&](Pass pass) { flags.without.insert(pass); },
      absl::StrCat("Leave out passes, as in fusion,tiling, to see what they are worth: ",
                   absl::StrJoin(kPassNames, ", ")))
      ->delimiter(',')
      ->type_name("PASS");
}

void AddDevice(CLI::App& command, GraphFlags& flags) {
  const auto parse = [&flags](const std::string& name) {
    const absl::StatusOr<Place> device = ParseDevice(name);
    if (!device.ok())
      throw CLI::ValidationError("--device", std::string(device.status().message()));
    flags.device = *device;
  };
  command.add_option_function<std::string>("--device", parse, "cpu (the default), cuda or cuda:N")
      ->type_name("DEVICE");
  command.add_flag("--tf32", flags.tf32,
                   "Let a GPU round float32 to TF32 in matrix products and convolutions");
}

void AddSeed(CLI::App& command, std::optional<uint64_t>& seed) {
  const auto parse = [&seed](const std::string& text) {
    if (!absl::SimpleAtoi(text, &seed.emplace()))
      throw CLI::ValidationError("--seed", "'" + text + "' is not an integer from 0 to 2^64 - 1");
  };
  command
      .add_option_function<std::string>(
          "--seed", parse, "Seed the graph's random ops. Default: new numbers each time")
      ->type_name("N");
}

void AddGraphFlags(CLI::App& command, GraphFlags& flags) {
  AddPath(command, "GRAPH", "", flags.path, kGraphHelp)->required();
  AddExtents(command, "--dim", flags.dimensions, "Bind a symbolic dimension, as in batch=8");
  AddExtents(command, "--max-dim", flags.bounds,
             "Give a symbolic dimension an upper bound, for sizes that hold for every shape");
  AddPlanSettings(command, flags);
  AddThreads(command, flags.threads);
  AddDevice(command, flags);
  AddJson(command, flags.json);
}

void AddRun(CLI::App& app, RunFlags& flags) {
  CLI::App& run =
      *app.add_subcommand("run", "Plan a graph, run it, and print its memory, time and outputs");
  run.footer(kRunExamples);
  run.add_option("--input", flags.inputs,
                 "A .npy or .pb file for an input. With none: seeded sample data")
      ->type_name("NAME=FILE")
      ->allow_extra_args(false);
  AddNonStreamPath(run, "--output-dir", "DIR", flags.output_dir, "Write each output there as .npy");
  AddCount(run, "--repeat", flags.repeat, 100'000'000,
           "Time this many runs, after a warm-up. Default: 1");
  run.add_flag(
      "--check", flags.check,
      "Guard every operand, and fail if a kernel writes out of bounds or changes an input");
  AddNonStreamPath(run, "--arena-file", "PATH", flags.arena_file,
                   "Map the arena from a temporary file named after this path, instead of memory");
  run.add_flag("--profile", flags.profile, "Print the time, GFLOP/s and bytes of each step");
  AddOutput(run, "--trace", "FILE", flags.trace,
            "Write the last run's steps as JSON that Perfetto opens");
  AddSeed(run, flags.seed);
  AddGraphFlags(run, flags);
  run.callback([&flags] {
    if ((flags.profile || !flags.trace.empty()) && flags.device != Place{})
      throw CLI::ValidationError("--profile and --trace time only the CPU's plans");
  });
}

void AddPlan(CLI::App& app, PlanFlags& flags) {
  CLI::App& plan =
      *app.add_subcommand("plan", "Print the memory that a graph will need, without running it");
  plan.footer(kPlanExamples);
  AddOutput(plan, "-o,--output", "PLAN", flags.output,
            "Save the plan as .binpb, .txtpb or .json, or its offsets as a C header (.h)");
  AddReport(plan, flags.report);
  AddGraphFlags(plan, flags);
  plan.add_option("--maximize", flags.maximize, "Find the largest extent of a dimension that fits")
      ->type_name("NAME")
      ->needs("--budget")
      ->excludes("--max-dim");
}

void AddVerify(CLI::App& app, FileFlags& flags) {
  CLI::App& verify = *app.add_subcommand("verify", "Check a saved plan or a packed table");
  AddPath(verify, "FILE", "", flags.path,
          "A plan, or a table with an offset column (.csv, .tsv, .txt)")
      ->required();
  AddSize(verify, "--capacity", flags.capacity,
          "For a table: also check that the height is within this");
  AddJson(verify, flags.json);
}

void AddConvert(CLI::App& app, FileFlags& flags) {
  CLI::App& convert =
      *app.add_subcommand("convert", "Write a graph or a plan in one of memfit's encodings");
  AddPath(convert, "GRAPH", "", flags.path, kGraphHelp)->required();
  AddOutput(convert, "-o,--output", "FILE", flags.output, "A .binpb, .txtpb or .json file")
      ->required();
  AddJson(convert, flags.json);
}

absl::Status WrongUsage(const CLI::App& app, std::string_view cause) {
  const std::vector<CLI::App*> commands = app.get_subcommands();
  return Invalid(cause, ". See `memfit ", commands.empty() ? "" : commands[0]->get_name() + " ",
                 "--help`");
}

// Explains a parse error. For an unknown command, CLI11 itself says only that a command is
// required.
std::string CauseOf(const CLI::App& app, const CLI::ParseError& error) {
  if (!app.get_subcommands().empty()) return error.what();
  const std::vector<std::string> words = app.remaining();
  return absl::StrCat(words.empty() ? "" : "'" + words[0] + "' is not a command; ",
                      "start with run, plan, pack, verify or convert");
}

void RecordCommand(const CLI::App& command, CommandLine& line) {
  line.command = command.get_name();
  const auto is_positional = [](const CLI::Option* each) { return each->get_positional(); };
  line.input = command.get_options(is_positional)[0]->results()[0];
  for (const std::string& path : {line.plan.output, line.pack.output, line.file.output,
                                  line.plan.report, line.pack.report, line.run.trace}) {
    if (!path.empty()) line.outputs.push_back(path);
  }
  const auto count = std::ranges::count_if(line.outputs, IsStandardOutput);
  if (count > 0 && command.count("--json") > 0)
    throw CLI::ValidationError("--json needs standard output to itself");
  if (count > 1) throw CLI::ValidationError("only one file can go to standard output");
  line.writes_standard_output = count > 0;
}

}  // namespace

absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv) {
  CLI::App app("Plans the memory of a computation graph, and runs it.", "memfit");
  app.require_subcommand(1);
  app.set_version_flag("--version", "memfit " MEMFIT_VERSION, "Print the version and exit");
  app.footer(kOverview);
  app.get_formatter()->enable_footer_formatting(false);
  app.get_formatter()->right_column_width(69);
  CommandLine line;
  AddRun(app, line.run);
  AddPlan(app, line.plan);
  AddPack(app, line.pack);
  AddVerify(app, line.file);
  AddConvert(app, line.file);
  try {
    app.parse(argc, argv);
    RecordCommand(*app.get_subcommands()[0], line);
  } catch (const CLI::Success& help) {
    app.exit(help);
  } catch (const CLI::ParseError& error) {
    return WrongUsage(app, CauseOf(app, error));
  }
  return line;
}

}  // namespace memfit
