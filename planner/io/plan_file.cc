#include "memfit/planner/io/plan_file.h"

#include "absl/container/flat_hash_map.h"
#include "memfit/base/status.h"
#include "memfit/graph/bodies.h"
#include "memfit/graph/io/from_proto.h"
#include "memfit/graph/io/to_proto.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/planner/verify/verify.h"

namespace memfit {
namespace {

using Names = IdVector<ValueId, std::string>;

void WriteStorage(const Storage& storage, proto::Storage& message) {
  message.set_kind(static_cast<proto::Storage::Kind>(storage.kind));
  message.set_space(storage.space.index());
  message.set_bytes(storage.bytes);
  message.set_alignment(storage.alignment);
  message.set_offset(storage.offset);
  message.set_references(storage.references);
  message.set_format(storage.format);
}

void WriteRequest(const KernelRequest& request, proto::KernelRequest& message) {
  for (const Strides& strides : request.input_strides)
    message.add_input_strides()->mutable_strides()->Assign(strides.begin(), strides.end());
  message.set_fixed_strides(request.fixed_strides);
  if (request.workspace_limit != KernelRequest().workspace_limit)
    message.set_workspace_limit(request.workspace_limit);
}

KernelRequest ReadRequest(const proto::KernelRequest& message) {
  KernelRequest request{.fixed_strides = message.fixed_strides()};
  for (const proto::KernelRequest::Strides& input : message.input_strides())
    request.input_strides.emplace_back(input.strides().begin(), input.strides().end());
  if (message.has_workspace_limit()) request.workspace_limit = message.workspace_limit();
  return request;
}

absl::Status WriteStep(const Step& step, const Names& names, proto::Step& message) {
  for (const NodeId node : step.nodes) message.add_nodes(node.index());
  message.set_kernel(step.kernel);
  for (const ValueId input : step.inputs) message.add_inputs(input ? names[input] : "");
  for (const ValueId output : step.outputs) message.add_outputs(names[output]);
  for (const StorageId workspace : step.workspaces) message.add_workspaces(workspace.index());
  message.set_stream(step.stream);
  for (const StepId wait : step.waits) message.add_waits(wait.index());
  if (step.request != KernelRequest()) WriteRequest(step.request, *message.mutable_request());
  for (const std::shared_ptr<const Plan>& body : step.bodies) {
    MEMFIT_ASSIGN_OR_RETURN(*message.add_bodies(), ToProto(*body));
  }
  return absl::OkStatus();
}

// A file records a kernel's kind only in its name, which has the form "BACKEND/KERNEL".
KernelKind KindOfSavedKernel(std::string_view name) {
  if (name.starts_with("reference/")) return KernelKind::kReference;
  if (name.starts_with("custom/")) return KernelKind::kCustom;
  return name.starts_with("cu") ? KernelKind::kCuda : KernelKind::kOther;
}

using BindingList = google::protobuf::RepeatedPtrField<proto::Binding>;

absl::Status ReadBindings(const BindingList& list, Bindings& bindings) {
  for (const proto::Binding& binding : list) {
    if (binding.extent() < 0)
      return Invalid("the dimension '", binding.symbol(), "' is ", binding.extent());
    if (!bindings.emplace(binding.symbol(), binding.extent()).second)
      return Invalid("the dimension '", binding.symbol(), "' is bound twice");
  }
  return absl::OkStatus();
}

void WriteBindings(const Bindings& bindings, BindingList& list) {
  for (const auto& [symbol, extent] : bindings) {
    proto::Binding& binding = *list.Add();
    binding.set_symbol(symbol);
    binding.set_extent(extent);
  }
}

absl::Status ReadDeferredFigures(const proto::Plan& message, Plan& plan) {
  if (message.bounded().empty()) return absl::OkStatus();
  plan.bounded.assign(message.bounded().begin(), message.bounded().end());
  const proto::Figures& saved = message.deferred_figures();
  for (const int64_t bytes :
       {saved.arena_bytes(), saved.lower_bound_bytes(), saved.no_reuse_bytes(),
        saved.weight_bytes(), saved.working_bytes()}) {
    if (bytes < 0 || bytes > kMaxPlanBytes) return Invalid("one of its figures is ", bytes);
  }
  plan.deferred_figures = {saved.arena_bytes(), saved.lower_bound_bytes(), saved.no_reuse_bytes(),
                           saved.weight_bytes(), saved.working_bytes()};
  return absl::OkStatus();
}

void WriteDeferredFigures(const Plan& plan, proto::Plan& message) {
  if (!plan.deferred_figures) return;
  message.mutable_bounded()->Assign(plan.bounded.begin(), plan.bounded.end());
  proto::Figures& saved = *message.mutable_deferred_figures();
  saved.set_arena_bytes(plan.deferred_figures->arena_bytes);
  saved.set_lower_bound_bytes(plan.deferred_figures->lower_bound_bytes);
  saved.set_no_reuse_bytes(plan.deferred_figures->no_reuse_bytes);
  saved.set_weight_bytes(plan.deferred_figures->weight_bytes);
  saved.set_working_bytes(plan.deferred_figures->working_bytes);
}

class PlanReader {
 public:
  PlanReader(const proto::Plan& message, Plan& plan) : message_(message), plan_(plan) {}

  absl::Status Read(SideFiles& side_files) {
    MEMFIT_RETURN_IF_ERROR(ReadGraph(side_files));
    MEMFIT_RETURN_IF_ERROR(ReadBindings(message_.bindings(), plan_.bindings));
    MEMFIT_RETURN_IF_ERROR(ReadBindings(message_.value_bounds(), plan_.value_bounds));
    MEMFIT_RETURN_IF_ERROR(ReadDeferredFigures(message_, plan_));
    if (!proto::MemoryMode_IsValid(message_.memory())) return Invalid("its memory mode is unknown");
    plan_.memory = static_cast<MemoryMode>(message_.memory());
    if (!proto::Goal_IsValid(message_.goal())) return Invalid("its goal is unknown");
    plan_.goal = static_cast<Goal>(message_.goal());
    for (const int pass : message_.without()) {
      if (!proto::Pass_IsValid(pass)) return Invalid("a pass that it leaves out is unknown");
      plan_.without.insert(static_cast<Pass>(pass));
    }
    if (message_.has_budget()) plan_.budget = message_.budget();
    if (message_.has_digest()) plan_.digest = message_.digest();
    MEMFIT_RETURN_IF_ERROR(ReadPeaks());
    plan_.unplanned.assign(message_.unplanned().begin(), message_.unplanned().end());
    plan_.threads = message_.threads();
    if (plan_.threads < 1 || plan_.threads > kMaxThreads)
      return Invalid("it is for ", plan_.threads, " threads");
    for (const int64_t bytes : message_.arena_bytes()) plan_.arena_bytes.Add(bytes);
    for (const proto::Storage& storage : message_.storages()) {
      if (!proto::Storage::Kind_IsValid(storage.kind()))
        return Invalid("a storage's kind is unknown");
      plan_.storages.Add({static_cast<StorageKind>(storage.kind()), SpaceId(storage.space()),
                          storage.bytes(), storage.alignment(), storage.offset(),
                          storage.references(), storage.format()});
    }
    plan_.placements.resize(plan_.graph.values.size());
    for (const proto::Placement& placement : message_.placements())
      MEMFIT_RETURN_IF_ERROR(ReadPlacement(placement));
    for (const proto::Step& step : message_.steps())
      MEMFIT_RETURN_IF_ERROR(ReadStep(step, side_files));
    return absl::OkStatus();
  }

 private:
  absl::Status ReadGraph(SideFiles& side_files) {
    MEMFIT_ASSIGN_OR_RETURN(plan_.graph,
                            FromProto(message_.graph(), side_files, plan_.source.get()));
    for (const ValueId id : plan_.graph.values.ids()) {
      Value& value = plan_.graph.values[id];
      if (!value.declared) return Invalid("the value '", value.name, "' has no type");
      MEMFIT_ASSIGN_OR_RETURN(value.type,
                              At(Resolve(*value.declared, {}), "value '", value.name, "'"));
      ids_[value.name] = id;
    }
    return absl::OkStatus();
  }

  absl::Status ReadPeaks() {
    const auto is_size = [](int64_t bytes) { return bytes >= 0 && bytes <= 16 * kMaxPlanBytes; };
    plan_.peak_as_written = message_.peak_as_written();
    if (!is_size(plan_.peak_as_written)) return Invalid("its peak as written is impossible");
    for (const proto::PassPeak& peak : message_.peak_after_pass()) {
      if (!proto::Pass_IsValid(peak.pass()) || !is_size(peak.bytes()))
        return Invalid("its peak after a pass is impossible");
      plan_.peak_after_pass[static_cast<Pass>(peak.pass())] = peak.bytes();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<ValueId> Find(const std::string& name) const {
    const auto found = ids_.find(name);
    if (found == ids_.end()) return Invalid("there is no value '", name, "'");
    return found->second;
  }

  absl::Status ReadPlacement(const proto::Placement& message) {
    MEMFIT_ASSIGN_OR_RETURN(const ValueId value, Find(message.value()));
    if (plan_.placements[value].storage) return Invalid("'", message.value(), "' is placed twice");
    plan_.placements[value] = {
        StorageId(message.storage()),
        {Strides(message.strides().begin(), message.strides().end()), message.offset()}};
    return absl::OkStatus();
  }

  absl::Status ReadStep(const proto::Step& message, SideFiles& side_files) {
    Step step{.kernel = message.kernel(),
              .stream = message.stream(),
              .request = ReadRequest(message.request()),
              .kernel_kind = KindOfSavedKernel(message.kernel())};
    for (const int32_t node : message.nodes()) step.nodes.emplace_back(node);
    for (const int32_t wait : message.waits()) step.waits.emplace_back(wait);
    for (const int32_t workspace : message.workspaces()) step.workspaces.emplace_back(workspace);
    for (const std::string& name : message.inputs()) {
      MEMFIT_ASSIGN_OR_RETURN(step.inputs.emplace_back(), name.empty() ? ValueId() : Find(name));
    }
    for (const std::string& name : message.outputs()) {
      MEMFIT_ASSIGN_OR_RETURN(step.outputs.emplace_back(), Find(name));
    }
    if (!message.bodies().empty()) MEMFIT_RETURN_IF_ERROR(ReadBodies(message, side_files, step));
    plan_.steps.Add(std::move(step));
    return absl::OkStatus();
  }

  absl::Status ReadBodies(const proto::Step& message, SideFiles& side_files, Step& step) const {
    std::vector<GraphPtr> sources;
    if (!step.nodes.empty() && plan_.graph.nodes.contains(step.nodes[0]))
      sources = BodiesOf(plan_.graph.nodes[step.nodes[0]].attributes);
    if (std::ssize(sources) != message.bodies_size())
      return Invalid("step ", plan_.steps.size(), ": each body needs one sub-plan");
    for (int i = 0; i < message.bodies_size(); ++i) {
      auto body = std::make_shared<Plan>();
      body->source = sources[i];
      MEMFIT_RETURN_IF_ERROR(At(PlanReader(message.bodies(i), *body).Read(side_files), "step ",
                                plan_.steps.size(), ", sub-plan ", i));
      step.bodies.push_back(std::move(body));
    }
    return absl::OkStatus();
  }

  const proto::Plan& message_;
  Plan& plan_;
  absl::flat_hash_map<std::string, ValueId> ids_;
};

}  // namespace

absl::StatusOr<proto::Plan> ToProto(const Plan& plan) {
  proto::Plan message;
  MEMFIT_ASSIGN_OR_RETURN(*message.mutable_graph(), ToProto(plan.graph, plan.source.get()));
  WriteBindings(plan.bindings, *message.mutable_bindings());
  WriteBindings(plan.value_bounds, *message.mutable_value_bounds());
  WriteDeferredFigures(plan, message);
  message.set_memory(static_cast<proto::MemoryMode>(plan.memory));
  message.set_threads(plan.threads);
  message.set_goal(static_cast<proto::Goal>(plan.goal));
  for (const Pass pass : plan.without) message.add_without(static_cast<proto::Pass>(pass));
  if (plan.budget) message.set_budget(*plan.budget);
  if (plan.digest) message.set_digest(*plan.digest);
  message.set_peak_as_written(plan.peak_as_written);
  for (const auto& [pass, bytes] : plan.peak_after_pass) {
    proto::PassPeak& peak = *message.add_peak_after_pass();
    peak.set_pass(static_cast<proto::Pass>(pass));
    peak.set_bytes(bytes);
  }
  message.mutable_unplanned()->Assign(plan.unplanned.begin(), plan.unplanned.end());
  for (const int64_t bytes : plan.arena_bytes) message.add_arena_bytes(bytes);
  for (const Storage& storage : plan.storages) WriteStorage(storage, *message.add_storages());
  const Names names = UniqueNames(plan.graph);
  for (const ValueId id : plan.placements.ids()) {
    const auto& [storage, layout] = plan.placements[id];
    if (!storage) continue;
    proto::Placement& placement = *message.add_placements();
    placement.set_value(names[id]);
    placement.set_storage(storage.index());
    placement.set_offset(layout.offset);
    placement.mutable_strides()->Assign(layout.strides.begin(), layout.strides.end());
  }
  for (const Step& step : plan.steps)
    MEMFIT_RETURN_IF_ERROR(WriteStep(step, names, *message.add_steps()));
  return message;
}

absl::StatusOr<proto::Document> ToDocument(const Plan& plan) {
  proto::Document document;
  MEMFIT_ASSIGN_OR_RETURN(*document.mutable_graph(), ToProto(*plan.source));
  MEMFIT_ASSIGN_OR_RETURN(*document.mutable_plan(), ToProto(plan));
  return document;
}

absl::StatusOr<Plan> PlanFromDocument(const proto::Document& document, SideFiles& side_files) {
  const std::string& path = side_files.graph_path();
  if (!document.has_plan()) return Invalid(path, ": this is a graph, and not a plan");
  MEMFIT_ASSIGN_OR_RETURN(Graph source, At(FromProto(document.graph(), side_files), path));
  Plan plan;
  plan.source = std::make_shared<Graph>(std::move(source));
  MEMFIT_RETURN_IF_ERROR(
      At(PlanReader(document.plan(), plan).Read(side_files), path, ": the plan is damaged"));
  MEMFIT_RETURN_IF_ERROR(At(Verify(plan), path, ": the plan is wrong"));
  return plan;
}

}  // namespace memfit
