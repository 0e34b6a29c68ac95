#include "memfit/cli/pack_command.h"

#include <unistd.h>

#include <csignal>
#include <iostream>
#include <stop_token>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "memfit/base/bytes.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "memfit/cli/held_signals.h"
#include "memfit/cli/json.h"
#include "memfit/cli/output_files.h"
#include "memfit/planner/packing/pack.h"
#include "memfit/planner/packing/table.h"
#include "memfit/planner/packing/verify.h"
#include "memfit/report/table_report.h"

namespace memfit {
namespace {

// One line on a terminal, which appears only when the search is long, and is wiped at its end.
class ProgressLine {
 public:
  ~ProgressLine() {
    if (shown_) std::cerr << kWipe;
  }

  void Show(const PackProgress& progress) {
    const absl::Duration elapsed = absl::Now() - start_;
    if (!terminal_ || elapsed < next_) return;
    next_ = elapsed + absl::Milliseconds(200);
    shown_ = true;
    std::cerr << absl::StrFormat("%s%.0f s: height %d, lower bound %d (Ctrl-C stops here)", kWipe,
                                 absl::ToDoubleSeconds(elapsed), progress.height,
                                 progress.lower_bound);
  }

 private:
  static constexpr std::string_view kWipe = "\r\x1b[K";
  const bool terminal_ = isatty(STDERR_FILENO) != 0;
  const absl::Time start_ = absl::Now();
  absl::Duration next_ = absl::Milliseconds(500);
  bool shown_ = false;
};

absl::StatusOr<Packing> PackInterruptibly(const BufferTable& table, const PackFlags& flags) {
  HeldSignals interrupt = {SIGINT};
  const absl::Cleanup forget_a_late_one = [&] { interrupt.Take(); };
  ProgressLine line;
  std::stop_source stop;
  return Pack(table.buffers(), {.capacity = flags.capacity,
                                .minimize = flags.minimize,
                                .effort = flags.effort,
                                .timeout = flags.timeout,
                                .threads = flags.threads,
                                .stop = stop.get_token(),
                                .progress = [&](const PackProgress& progress) {
                                  if (interrupt.Take()) stop.request_stop();
                                  line.Show(progress);
                                }});
}

absl::StatusOr<int64_t> Verify(const BufferTable& table, std::span<const int64_t> offsets,
                               std::optional<int64_t> capacity) {
  return VerifyPacking(table.buffers(), offsets, {.capacity = capacity, .name = [&](size_t row) {
                                                    return table.Describe(row);
                                                  }});
}

std::string ExactBytes(int64_t bytes) {
  return bytes < 1024 ? FormatBytes(bytes) : absl::StrCat(bytes, " (", FormatBytes(bytes), ")");
}

std::string ListBuffers(const BufferTable& table, std::span<const size_t> rows) {
  constexpr size_t kShown = 8;
  std::vector<std::string> names;
  for (const size_t row : rows.first(std::min(rows.size(), kShown))) {
    names.push_back(absl::StrCat(table.Describe(row), " of size ", table.buffers()[row].size));
  }
  if (rows.size() > kShown) names.push_back(absl::StrCat("and ", rows.size() - kShown, " more"));
  return absl::StrJoin(names, ", ");
}

std::string ExplainNoFit(const BufferTable& table, const Packing& packing, int64_t capacity) {
  if (const std::optional<PackConflict>& conflict = packing.conflict) {
    const std::string buffers = ListBuffers(table, conflict->buffers);
    if (conflict->kind == PackConflict::Kind::kPins) {
      return absl::StrCat("infeasible: at time ", conflict->time, " two pinned buffers share ",
                          conflict->bytes, " bytes: ", buffers);
    }
    return absl::StrCat("infeasible: the capacity is ", capacity, ", but at time ", conflict->time,
                        " these buffers need ", conflict->bytes, " bytes: ", buffers);
  }
  const std::string best = absl::StrCat("; the lowest found has height ", packing.height);
  if (packing.status == PackStatus::kInfeasible) {
    return absl::StrCat("infeasible: no packing fits the capacity ", capacity,
                        ", although the peak of live bytes is only ", packing.max_load, best);
  }
  return absl::StrCat("gave up before finding a packing within the capacity ", capacity, best,
                      " and the lower bound is ", packing.lower_bound,
                      ". A longer --timeout or a greater --effort may find one");
}

Json ToJson(const BufferTable& table, const Packing& packing, absl::Duration elapsed) {
  const bool placed = packing.offsets.size() == table.buffers().size();
  Json json = {{"status", PackStatusName(packing.status)},
               {"height", placed ? Json(packing.height) : Json()},
               {"lower_bound", packing.lower_bound},
               {"max_load", packing.max_load},
               {"buffers", table.buffers().size()},
               {"extra_columns", table.extra_columns()},
               {"pack_ms", absl::ToDoubleMilliseconds(elapsed)}};
  if (const std::optional<PackConflict>& conflict = packing.conflict) {
    Json ids = Json::array();
    for (const size_t row : conflict->buffers) ids.push_back(table.id(row));
    json["conflict"] = {{"kind", conflict->kind == PackConflict::Kind::kPins ? "pins" : "load"},
                        {"time", conflict->time},
                        {"bytes", conflict->bytes},
                        {"buffers", std::move(ids)}};
  }
  return json;
}

std::string Summarize(const BufferTable& table, const Packing& packing, absl::Duration elapsed) {
  std::string text = absl::StrFormat(
      "status       %s\nheight       %s\nlower bound  %s\nbuffers      %d, packed in %.3f s\n",
      PackStatusName(packing.status), ExactBytes(packing.height), ExactBytes(packing.lower_bound),
      table.buffers().size(), absl::ToDoubleSeconds(elapsed));
  if (!table.extra_columns().empty()) {
    absl::StrAppend(&text, "not used     ", absl::StrJoin(table.extra_columns(), ", "), "\n");
  }
  return text;
}

}  // namespace

absl::Status RunPack(const PackFlags& flags) {
  MEMFIT_ASSIGN_OR_RETURN(absl::Cord text, ReadFile(flags.input));
  MEMFIT_ASSIGN_OR_RETURN(const BufferTable table,
                          At(BufferTable::Parse(text.Flatten()), flags.input));
  OutputFiles files(flags.input);
  MEMFIT_RETURN_IF_ERROR(files.Reserve(flags.report, FileKind::kText));
  MEMFIT_RETURN_IF_ERROR(files.ReserveResult(flags.output, FileKind::kTable));
  const absl::Time start = absl::Now();
  MEMFIT_ASSIGN_OR_RETURN(const Packing packing, At(PackInterruptibly(table, flags), flags.input));
  const absl::Duration elapsed = absl::Now() - start;
  if (packing.fits()) CHECK_OK(Verify(table, packing.offsets, flags.capacity).status());
  const std::string failure =
      packing.fits() ? "" : ExplainNoFit(table, packing, flags.capacity.value_or(0));
  if (!flags.report.empty()) {
    Report report = ReportOn(table, packing, flags.capacity);
    report.failure = failure;
    files.AddReport(flags.report, std::move(report));
  }
  if (packing.fits() && !flags.output.empty()) {
    files.Add({flags.output, absl::Cord(files.in_place() ? table.Rewrite(packing.offsets)
                                                         : table.Write(packing.offsets))});
  }
  MEMFIT_RETURN_IF_ERROR(files.Write());
  if (flags.json) {
    PrintJson(ToJson(table, packing, elapsed));
  } else if (packing.fits()) {
    std::cout << Summarize(table, packing, elapsed);
  }
  if (packing.fits()) return absl::OkStatus();
  return absl::OutOfRangeError(absl::StrCat(flags.input, ": ", failure));
}

absl::Status RunVerifyTable(const std::string& path, std::optional<int64_t> capacity, bool json) {
  MEMFIT_ASSIGN_OR_RETURN(absl::Cord text, ReadFile(path));
  MEMFIT_ASSIGN_OR_RETURN(const BufferTable table, At(BufferTable::Parse(text.Flatten()), path));
  std::vector<int64_t> offsets;
  for (const Buffer& buffer : table.buffers()) {
    if (!buffer.offset) {
      return Invalid(path, ": ", table.Describe(offsets.size()),
                     " has no offset; `memfit pack -o` writes them");
    }
    offsets.push_back(*buffer.offset);
  }
  MEMFIT_ASSIGN_OR_RETURN(const int64_t height, At(Verify(table, offsets, capacity), path));
  if (json) {
    PrintJson({{"valid", true}, {"height", height}, {"buffers", offsets.size()}});
  } else {
    std::cout << "valid: " << offsets.size() << " buffers, height " << ExactBytes(height) << '\n';
  }
  return absl::OkStatus();
}

}  // namespace memfit
