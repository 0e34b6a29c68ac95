#include "memfit/fuzz/checks.h"

#include <algorithm>

#include "memfit/api/graph_file.h"
#include "memfit/api/internal/segments.h"
#include "memfit/api/model.h"
#include "memfit/api/samples.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/from_proto.h"
#include "memfit/graph/io/to_proto.h"
#include "memfit/graph/op.h"
#include "memfit/graph/validate.h"
#include "memfit/kernels/cuda/cuda_target.h"
#include "memfit/kernels/reference/reference_target.h"
#include "memfit/planner/embed/c_header.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/io/plan_file.h"
#include "memfit/planner/packing/pack.h"
#include "memfit/planner/packing/table.h"
#include "memfit/planner/packing/verify.h"
#include "memfit/planner/planner.h"
#include "memfit/report/plan_report.h"

namespace memfit::fuzz {
namespace {

absl::StatusOr<bool> Refused(const absl::Status& status, const std::string& place = "") {
  if (absl::IsInternal(status)) return status;
  if (!status.message().starts_with(place)) return At(status, "the message lacks the path");
  return false;
}

absl::StatusOr<bool> Use(const Plan& plan, const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(const proto::Document document, ToDocument(plan));
  SideFiles side_files(path);
  MEMFIT_RETURN_IF_ERROR(
      At(PlanFromDocument(document, side_files).status(), "a good plan cannot be read back"));
  const Figures figures = FiguresOf(plan);
  if (figures.working_bytes < figures.arena_bytes) return Invalid("the figures disagree");
  StoragesAtPeak(plan);
  ReportOn(plan);
  CHeaderOf(plan, "fuzz").IgnoreError();
  return true;
}

absl::StatusOr<bool> CheckTable(const std::string& text, uint8_t choice) {
  const absl::StatusOr<BufferTable> table = BufferTable::Parse(text);
  if (!table.ok()) return Refused(table.status());
  std::vector<int64_t> given;
  for (const Buffer& buffer : table->buffers()) given.push_back(buffer.offset.value_or(0));
  const auto name = [&](size_t row) { return table->Describe(row); };
  VerifyPacking(table->buffers(), given, {.name = name}).IgnoreError();

  PackOptions options{.minimize = choice % 2 == 0, .effort = 2e-4};
  if (choice >= 128) options.capacity = int64_t{1} << (choice - 128) / 4;
  const absl::StatusOr<Packing> packing = Pack(table->buffers(), options);
  if (!packing.ok()) return Refused(packing.status());
  if (!packing->fits()) return true;
  MEMFIT_ASSIGN_OR_RETURN(const int64_t height,
                          VerifyPacking(table->buffers(), packing->offsets, {options.capacity}));
  if (height != packing->height || height < packing->lower_bound)
    return Invalid("the packing's figures disagree");
  const std::string written = table->Write(packing->offsets);
  MEMFIT_ASSIGN_OR_RETURN(const BufferTable again,
                          At(BufferTable::Parse(written), "a written table cannot be read back"));
  if (!std::ranges::equal(again.buffers(), packing->offsets, {}, &Buffer::offset))
    return Invalid("a written table has other offsets");
  return true;
}

// A loop may be unrolled into millions of nodes, which is right but takes the fuzzer minutes.
bool MayLoopLong(const Graph& graph) {
  constexpr int64_t kMaxTrips = 16;
  const auto is_short = [&](const Node& loop) {
    if (loop.inputs.empty() || !loop.inputs[0]) return false;
    const ConstantPtr& trips = graph.values[loop.inputs[0]].constant;
    return trips && trips->type.elements() == 1 && Load(*trips)->As<double>()[0] <= kMaxTrips;
  };
  return std::ranges::any_of(graph.nodes, [&](const Node& node) {
    const bool has_trip_count = node.op->FindAttribute("M") != nullptr;
    if (has_trip_count && !is_short(node)) return true;
    if (node.op->has_bodies || node.attributes.Has("num_scan_inputs")) return true;
    return std::ranges::any_of(node.attributes, [](const Attributes::Entry& attribute) {
      const auto* body = std::get_if<GraphPtr>(&attribute.second);
      return body != nullptr && MayLoopLong(**body);
    });
  });
}

Bindings SomeBindings(const Graph& graph) {
  Bindings bindings;
  for (const Value& value : graph.values) {
    if (!value.declared) continue;
    for (const Dimension& dimension : value.declared->shape) {
      if (!dimension.symbol.empty()) bindings[dimension.symbol] = 3;
    }
  }
  return bindings;
}

std::unique_ptr<Target> TargetAsChosen(int choice) {
  if (choice == 2) return std::make_unique<CudaTarget>(1, false);
  if (choice == 3) return std::make_unique<ReferenceTarget>();
  return std::make_unique<CpuTarget>(1 + choice);
}

// A kernel that visits every cell of a huge window is slow, but not wrong.
bool IsQuick(const Graph& graph) {
  int64_t bytes = 0;
  for (const Value& value : graph.values) bytes += value.type.bytes();
  return bytes <= 256 << 10 && std::ranges::none_of(graph.nodes, [](const Node& node) {
           const auto* window = std::get_if<Ints>(node.attributes.Find("kernel_shape"));
           return window && std::ranges::any_of(*window, [](int64_t side) { return side > 32; });
         });
}

// The sanitizers watch the kernels. A run may refuse its made-up inputs.
absl::Status Run(const Plan& plan, const Target& target) {
  if (target.host() != nullptr || target.threads() > 1 || !IsQuick(plan.graph))
    return absl::OkStatus();
  MEMFIT_ASSIGN_OR_RETURN(std::vector<Tensor> inputs, SampleInputs(plan));
  for (const ConstantPtr& state : plan.source->states)
    inputs.push_back(Tensor::Share(Load(*state).value()));
  PlanCache plans(target, {.context = std::make_shared<Context>(MemoryOptions{.limit = 1 << 20})},
                  1, ModelOptions().max_plan_bytes);
  MEMFIT_ASSIGN_OR_RETURN(const PlanEntry head, plans.Obtain({.tensors = inputs}, true,
                                                             [&](const auto&) { return plan; }));
  std::vector<Tensor> outputs(plan.source->outputs.size());
  return RunInSegments(plans, head, SegmentOptions(), inputs, outputs, {}).status();
}

}  // namespace

absl::StatusOr<bool> CheckGraphFile(const std::string& path, uint8_t /*choice*/) {
  const absl::StatusOr<GraphFile> file = ReadGraphFile(path);
  if (!file.ok()) return Refused(file.status(), path);
  MEMFIT_RETURN_IF_ERROR(At(Validate(*file->graph), "a graph that was read is not valid"));
  if (file->plan) return Use(*file->plan, path);
  MEMFIT_ASSIGN_OR_RETURN(const proto::Graph message, ToProto(*file->graph));
  SideFiles side_files(path);
  MEMFIT_RETURN_IF_ERROR(
      At(FromProto(message, side_files).status(), "a good graph cannot be read back"));
  return true;
}

absl::StatusOr<bool> CheckDataFile(const std::string& path, uint8_t choice) {
  if (path.ends_with(".csv")) return CheckTable(std::string(ReadFile(path).value()), choice);
  const absl::StatusOr<Literal> tensor = ReadTensorFile(path);
  if (!tensor.ok()) return Refused(tensor.status(), path);
  tensor->As<double>();  // For the sanitizers to see each element.
  return true;
}

absl::StatusOr<bool> CheckPlanning(const std::string& path, uint8_t choice) {
  const absl::StatusOr<GraphFile> file = ReadGraphFile(path);
  if (!file.ok()) return Refused(file.status(), path);
  if (MayLoopLong(*file->graph)) return false;
  const absl::StatusOr<Plan> plan = PlanAsChosen(file->graph, choice);
  if (!plan.ok()) return Refused(plan.status());
  if (absl::Status ran = Run(*plan, *TargetAsChosen(choice & 3)); absl::IsInternal(ran)) return ran;
  return Use(*plan, path);
}

absl::StatusOr<Plan> PlanAsChosen(const GraphPtr& graph, uint8_t choice) {
  PlanOptions options{.memory = static_cast<MemoryMode>(choice >> 2 & 3),
                      .bindings = SomeBindings(*graph)};
  const int aim = choice >> 4;
  if (aim < 4) options.without = {static_cast<Pass>(aim)};
  if (aim >= 4 && aim < 8) options.goal = Goal::kMemory;
  if (aim == 8 || aim == 9) options.budget = aim == 8 ? 1 << 10 : 64 << 10;
  options.optimize = aim != 10;
  return MakePlan(graph, *TargetAsChosen(choice & 3), options);
}

}  // namespace memfit::fuzz
