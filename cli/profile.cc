#include "memfit/cli/profile.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/common/peak_flops.h"
#include "memfit/report/internal/stored_values.h"

namespace memfit {
namespace {

// Each operand counts once, however often the kernel reads it.
double BytesOf(const Graph& graph, const Step& step) {
  double bytes = 0;
  for (const std::vector<ValueId>* values : {&step.inputs, &step.outputs}) {
    for (const ValueId value : *values) bytes += value ? graph.values[value].type.bytes() : 0;
  }
  return bytes;
}

}  // namespace

void Profile::Totals::operator+=(const Totals& other) {
  launches += other.launches;
  nanoseconds += other.nanoseconds;
  flops += other.flops;
  bytes += other.bytes;
}

Kernel Profile::Instrument(const Plan& plan, const Step& step, Kernel kernel) {
  if (!step.bodies.empty()) return kernel;  // The steps of its sub-plans are timed instead.
  const Graph& graph = plan.graph;
  const std::string name(BaseNameOf(graph.values[graph.nodes[step.nodes[0]].outputs[0]].name));
  Row*& row = by_name_[{name, step.kernel}];
  if (row == nullptr) {
    row =
        &rows_.emplace_back(name, step.kernel, ToString(graph.values[step.outputs[0]].type.shape));
  }
  Event event{row, 0, BytesOf(graph, step)};
  for (const NodeId node : step.nodes) event.flops += FlopsOf(graph, graph.nodes[node]);
  return [this, event, kernel = std::move(kernel)](const Launch& launch) {
    Event& timed = events_.emplace_back(event);
    timed.start = Clock::now();
    absl::Status status = kernel(launch);
    timed.end = Clock::now();
    return status;
  };
}

void Profile::EndRun(bool counts) {
  last_run_.swap(events_);
  events_.clear();
  if (!counts) return;
  ++runs_;
  for (const auto& [row, flops, bytes, start, end] : last_run_)
    row->totals += {1, std::chrono::duration<double, std::nano>(end - start).count(), flops, bytes};
}

void Profile::Report(int threads, Summary& summary) const {
  const double peak = threads * MeasurePeakGflops();
  Totals all;
  std::map<std::string, Totals> kernels;
  for (const Row& row : rows_) {
    all += row.totals;
    kernels[row.kernel] += row.totals;
  }
  Json& json = summary.json()["profile"] = {{"peak_gflops", peak}};
  summary.AddLine("peak", absl::StrFormat("%7.0f GFLOP/s on %d thread(s)", peak, threads));
  summary.AddLine("profile", "       ms   time  steps  GFLOP/s  of peak       MiB    GB/s  kernel");
  const auto add = [&](const char* kind, const Row& row) {
    const auto [launches, nanoseconds, flops, bytes] = row.totals;
    if (launches == 0) return;
    const double ms = nanoseconds / 1e6 / runs_, rate = flops / nanoseconds;
    Json& entry = json[absl::StrCat(kind, "s")].emplace_back();
    entry = {{"kernel", row.kernel}, {"steps", launches / runs_},    {"ms", ms},
             {"gflops", rate},       {"share_of_peak", rate / peak}, {"bytes", bytes / runs_}};
    if (!row.result.empty()) entry["node"] = row.node;
    summary.AddLine(
        kind, absl::StrFormat("%9.4f %5.1f%% %6.0f %8.1f %7.0f%% %9.2f %7.1f  %s %s %s", ms,
                              100 * nanoseconds / all.nanoseconds, launches / runs_, rate,
                              100 * rate / peak, bytes / runs_ / (1 << 20), bytes / nanoseconds,
                              row.kernel, row.result, absl::Utf8SafeCEscape(row.node)));
  };
  for (const Row& row : rows_) add("node", row);
  for (const auto& [kernel, totals] : kernels) add("kernel", {.kernel = kernel, .totals = totals});
}

std::string Profile::Trace() const {
  Json events = Json::array();
  for (const auto& [row, flops, bytes, start, end] : last_run_) {
    using Microseconds = std::chrono::duration<double, std::micro>;
    events.push_back({{"name", row->node},
                      {"cat", row->kernel},
                      {"ph", "X"},
                      {"ts", Microseconds(start - last_run_[0].start).count()},
                      {"dur", Microseconds(end - start).count()},
                      {"pid", 1},
                      {"tid", 1},
                      {"args", {{"flops", flops}, {"bytes", bytes}}}});
  }
  return Dump({{"traceEvents", std::move(events)}});
}

}  // namespace memfit
