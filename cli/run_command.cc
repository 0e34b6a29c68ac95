// The `run` command of graph_commands.h: loads a model, reads or generates its inputs, times its
// runs, and writes the outputs and a summary.
#include <algorithm>
#include <chrono>
#include <functional>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "memfit/api/samples.h"
#include "memfit/base/status.h"
#include "memfit/cli/graph_commands.h"
#include "memfit/cli/notice.h"
#include "memfit/cli/profile.h"
#include "memfit/cli/summary.h"
#include "memfit/cli/tensor_files.h"
#include "memfit/graph/op.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/runtime/host/mapped_file_allocator.h"

namespace memfit {
namespace {

constexpr int64_t kElementsShown = 6;

class Stopwatch {
 public:
  double Milliseconds() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// The types of sample inputs. A dimension that nothing binds is taken as 1.
absl::StatusOr<Types> SampleTypes(const Model& model, const GraphFlags& flags) {
  if (absl::StatusOr<Types> types = model.InputTypes(); types.ok()) return types;
  Bindings bindings = flags.dimensions;
  for (const ValueId input : model.graph().inputs) {
    for (const Dimension& dimension :
         model.graph().values[input].declared.value_or(DeclaredType()).shape) {
      if (!dimension.extent && bindings.emplace(dimension.symbol, 1).second) {
        Notice(absl::StrCat("taking --dim ", dimension.symbol, "=1"));
      }
    }
  }
  return BindInputs(model.graph(), std::nullopt, bindings);
}

struct Outcome {
  std::vector<Tensor> outputs;
  RunReport report;
  double first_ms = 0, median_ms = 0;
};

absl::StatusOr<Outcome> TimeRuns(const Model& model, std::span<const Tensor> inputs,
                                 const RunFlags& flags, Profile& profile) {
  RunOptions options{.check = flags.check};
  std::optional<Arena> mapped;
  if (!flags.arena_file.empty()) {
    MEMFIT_ASSIGN_OR_RETURN(auto file,
                            At(MappedFileAllocator::Create(flags.arena_file), "--arena-file"));
    options.arena = &mapped.emplace(ArenaOptions{.host_allocator = std::move(file)});
  }
  const int repeat = flags.repeat;
  Outcome outcome;
  std::vector<double> times;
  for (int run = -1; run < repeat; ++run) {
    if (run == 0) model.state().Reset();  // The warm-up does not count.
    options.random = run < 0 ? std::optional(RandomState()) : std::nullopt;
    outcome.outputs.assign(model.graph().result_count(), Tensor());
    const Stopwatch stopwatch;
    MEMFIT_ASSIGN_OR_RETURN(outcome.report, model.Run(inputs, outcome.outputs, options));
    (run < 0 ? outcome.first_ms : times.emplace_back()) = stopwatch.Milliseconds();
    profile.EndRun(run >= 0);
  }
  std::ranges::sort(times);
  outcome.median_ms = (times[(repeat - 1) / 2] + times[repeat / 2]) / 2;
  return outcome;
}

std::string FirstElements(const Tensor& tensor) {
  const int64_t count = tensor.type().elements();
  std::vector<std::string> shown;
  VisitDType(tensor.type().dtype, [&]<typename T>(T) {
    using Shown = std::conditional_t<std::is_integral_v<T>, decltype(+T()), double>;
    for (const T element :
         std::span(reinterpret_cast<const T*>(tensor.data()), std::min(count, kElementsShown))) {
      shown.push_back(absl::StrCat(static_cast<Shown>(element)));
    }
  });
  return absl::StrCat(absl::StrJoin(shown, " "), count > kElementsShown ? " ..." : "");
}

void AddOutputs(const Graph& graph, std::span<const Tensor> outputs,
                std::span<const std::string> files, Summary& summary) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TensorType& type = outputs[i].type();
    Json& entry = summary.json()["outputs"].emplace_back();
    entry["name"] = graph.outputs[i].name;
    entry["dtype"] = Name(type.dtype);
    entry["shape"] = std::vector(type.shape.begin(), type.shape.end());
    if (!files.empty()) entry["file"] = files[i];
    summary.AddLine("output", absl::StrCat(absl::Utf8SafeCEscape(graph.outputs[i].name), " ",
                                           ToString(type), " ", FirstElements(outputs[i]),
                                           files.empty() ? "" : " -> " + files[i]));
  }
}

int64_t GpuArenaBytes(const Plan& plan) {
  for (const SpaceId space : plan.arena_bytes.ids()) {
    if (plan.graph.spaces[space].kind() == SpaceKind::kDevice) return plan.arena_bytes[space];
  }
  return 0;
}

absl::Status RunLoaded(const RunFlags& flags, const Model& model, const Stopwatch& loading,
                       Profile& profile, std::span<const std::string> paths, OutputFiles& files,
                       Summary& summary) {
  const Stopwatch reading;
  const bool samples = flags.inputs.empty() && model.graph().fed_count() > 0;
  std::vector<Tensor> inputs;
  Types types;
  if (samples) {
    Notice("no --input is given, so this run uses seeded sample data");
    MEMFIT_ASSIGN_OR_RETURN(types, SampleTypes(model, flags));
  } else {
    MEMFIT_ASSIGN_OR_RETURN(inputs, ReadInputs(model.graph(), flags.inputs));
    for (const Tensor& input : inputs) types.push_back(input.type());
    for (const ConstantPtr& state : model.graph().states) types.push_back(state->type);
  }
  const bool other_inputs = model.IsSavedForOther(types);
  if (other_inputs)
    Notice(
        absl::StrCat(flags.path, ": planned again, because it was saved for other input shapes"));
  const double reading_ms = reading.Milliseconds();
  MEMFIT_RETURN_IF_ERROR(model.Prepare(types));
  const double load_ms = loading.Milliseconds() - reading_ms;
  MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> plan, model.PlanFor(types));
  if (samples) {
    MEMFIT_ASSIGN_OR_RETURN(inputs, SampleInputs(*plan));
  }
  MEMFIT_ASSIGN_OR_RETURN(const Outcome outcome, TimeRuns(model, inputs, flags, profile));
  if (outcome.report.fell_back())
    Notice(absl::StrCat("ran without the arena: ", outcome.report.fallback.message()));
  AddOutputFiles(paths, outcome.outputs, files);
  if (!flags.trace.empty()) files.Add({flags.trace, absl::Cord(profile.Trace())});
  summary.AddMemory(*plan, Measured{outcome.report, model.weight_bytes()});
  summary.AddUpperBounds(model);
  summary.json().update({{"load_ms", load_ms},
                         {"first_ms", outcome.first_ms},
                         {"median_ms", outcome.median_ms},
                         {"sample_inputs", samples},
                         {"planned_again", model.planned_again() || other_inputs},
                         {"fell_back", outcome.report.fell_back()}});
  if (flags.device.kind == DeviceKind::kCuda) {
    const bool has_arena = outcome.report.memory != MemoryUse::kDynamic;
    summary.json().update({{"replayed", outcome.report.replayed},
                           {"gpu_arena_bytes", has_arena ? GpuArenaBytes(*plan) : 0}});
  }
  summary.AddLine("load", absl::StrFormat("%7.2f ms", load_ms));
  summary.AddLine("run", absl::StrFormat("%7.2f ms  the median of %d, after a warm-up",
                                         outcome.median_ms, flags.repeat));
  AddOutputs(model.graph(), outcome.outputs, paths, summary);
  if (flags.profile) profile.Report(plan->threads, summary);
  return files.Write();
}

}  // namespace

absl::Status RunGraph(const RunFlags& flags) {
  const Stopwatch loading;
  Profile profile;
  ExecutorOptions executor;
  if (flags.profile || !flags.trace.empty()) {
    executor.instrument = std::bind_front(&Profile::Instrument, &profile);
  }
  MEMFIT_ASSIGN_OR_RETURN(GraphFile file, ReadGraphFile(flags.path));
  std::vector<std::string> other_inputs = InputPaths(flags.inputs);
  std::ranges::copy(file.side_files, std::back_inserter(other_inputs));
  OutputFiles files(flags.path, std::move(other_inputs));
  MEMFIT_ASSIGN_OR_RETURN(const std::vector<std::string> paths,
                          ReserveOutputFiles(*file.graph, flags.output_dir, files));
  MEMFIT_RETURN_IF_ERROR(files.Reserve(flags.trace, FileKind::kText));
  MEMFIT_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model,
                          CreateModel(std::move(file), flags, executor));
  Summary summary;
  MEMFIT_RETURN_IF_ERROR(
      At(RunLoaded(flags, *model, loading, profile, paths, files, summary), flags.path));
  summary.Print(flags.json);
  return absl::OkStatus();
}

}  // namespace memfit
