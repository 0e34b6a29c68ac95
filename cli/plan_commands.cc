// The `plan`, `verify` and `convert` commands of graph_commands.h, none of which runs a graph.
#include "absl/time/clock.h"
#include "memfit/api/graph_file.h"
#include "memfit/base/status.h"
#include "memfit/cli/graph_commands.h"
#include "memfit/cli/output_files.h"
#include "memfit/cli/summary.h"
#include "memfit/graph/io/graph_format.h"
#include "memfit/report/internal/remedies.h"
#include "memfit/report/plan_report.h"

namespace memfit {
namespace {

// Binds the dimension to the largest extent that fits.
absl::Status Maximize(const GraphFile& file, const std::string& symbol, GraphFlags& flags,
                      Summary& summary) {
  if (file.plan) return Invalid(flags.path, ": --maximize takes a graph, and this is a saved plan");
  MEMFIT_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, CreateModel(file, flags));
  MEMFIT_ASSIGN_OR_RETURN(const Maximum maximum, At(model->Maximize(symbol), flags.path));
  const auto [extent, next] = maximum;
  flags.dimensions[symbol] = extent;
  summary.json()["maximized"] = {
      {"name", symbol}, {"extent", extent}, {"next", next ? Json(*next) : Json()}};
  summary.AddLine("largest", absl::StrCat(symbol, "=", extent, "; ",
                                          next ? absl::StrCat(*next, " does not fit")
                                               : "the graph takes none larger"));
  return absl::OkStatus();
}

// A plan whose path ends in .h is written as a C header. That omits the graph, so it must not
// replace the input.
absl::Status ReserveGraphOutput(const std::string& path, bool is_plan, OutputFiles& files) {
  if (is_plan && ExtensionOf(path) == ".h") return files.Reserve(path, FileKind::kText);
  return files.ReserveResult(path, is_plan ? FileKind::kPlan : FileKind::kGraph);
}

Report ReportWithRemedies(const Plan& plan, const GraphFlags& flags) {
  Report report = ReportOn(plan);
  for (Report::Figure& remedy : RemediesFor(plan, OptionsOf(flags)))
    report.remedies.push_back(std::move(remedy));
  return report;
}

}  // namespace

absl::Status PlanGraph(PlanFlags flags) {
  Summary summary;
  MEMFIT_ASSIGN_OR_RETURN(GraphFile file, ReadGraphFile(flags.path));
  OutputFiles files(flags.path, file.side_files);
  MEMFIT_RETURN_IF_ERROR(files.Reserve(flags.report, FileKind::kText));
  MEMFIT_RETURN_IF_ERROR(ReserveGraphOutput(flags.output, /*is_plan=*/true, files));
  if (flags.maximize) MEMFIT_RETURN_IF_ERROR(Maximize(file, *flags.maximize, flags, summary));
  MEMFIT_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, CreateModel(std::move(file), flags));
  MEMFIT_ASSIGN_OR_RETURN(const std::vector<TensorType> inputs,
                          At(model->InputTypes(), flags.path));
  const absl::Time start = absl::Now();
  MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> plan,
                          At(model->PlanFor(inputs), flags.path));
  const double plan_ms = absl::ToDoubleMilliseconds(absl::Now() - start);
  if (!flags.report.empty()) files.AddReport(flags.report, ReportWithRemedies(*plan, flags));
  if (!flags.output.empty()) {
    MEMFIT_ASSIGN_OR_RETURN(std::vector<FileContents> saved, FilesOf(*plan, flags.output));
    MEMFIT_RETURN_IF_ERROR(files.AddDocument(std::move(saved)));
  }
  MEMFIT_RETURN_IF_ERROR(files.Write());
  summary.AddMemory(*plan);
  summary.AddDequantizedNodes(*plan);
  summary.AddUpperBounds(*model);
  summary.AddPasses(*plan);
  summary.json()["plan_ms"] = plan_ms;
  summary.Print(flags.json);
  return absl::OkStatus();
}

absl::Status VerifyPlan(const std::string& path, bool json) {
  MEMFIT_ASSIGN_OR_RETURN(const GraphFile file, ReadGraphFile(path));
  if (!file.plan) return Invalid(path, ": this is a graph; `memfit plan -o` makes a plan of it");
  Summary summary;
  summary.json()["valid"] = true;
  summary.AddLine("valid", "every value is intact whenever it is read");
  summary.AddMemory(*file.plan);
  summary.AddDequantizedNodes(*file.plan);
  summary.Print(json);
  return absl::OkStatus();
}

absl::Status ConvertGraph(const std::string& path, const std::string& output, bool json) {
  MEMFIT_ASSIGN_OR_RETURN(const GraphFile file, ReadGraphFile(path));
  OutputFiles files(path, file.side_files);
  MEMFIT_RETURN_IF_ERROR(ReserveGraphOutput(output, file.plan.has_value(), files));
  MEMFIT_ASSIGN_OR_RETURN(std::vector<FileContents> saved,
                          file.plan ? FilesOf(*file.plan, output) : FilesOf(*file.graph, output));
  MEMFIT_RETURN_IF_ERROR(files.AddDocument(std::move(saved)));
  MEMFIT_RETURN_IF_ERROR(files.Write());
  Summary summary;
  summary.json() = {{"file", output}, {"nodes", file.graph->nodes.size()}};
  summary.AddLine("wrote", absl::StrCat(output, ", ", file.graph->nodes.size(), " nodes",
                                        file.plan ? " and their plan" : ""));
  summary.Print(json);
  return absl::OkStatus();
}

}  // namespace memfit
