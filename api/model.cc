#include "memfit/api/model.h"

#include <algorithm>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/graph/validate.h"
#include "memfit/kernels/cpu/cpu_target.h"
#include "memfit/kernels/recipe.h"
#include "memfit/kernels/reference/reference_target.h"
#include "memfit/planner/restore.h"

namespace memfit {
namespace {

std::unique_ptr<const Target> TargetFor(const ModelOptions& options) {
  if (options.reference) return std::make_unique<ReferenceTarget>();
  return std::make_unique<CpuTarget>(options.threads.value_or(UsableCores()));
}

absl::StatusOr<Kernel> BuildKernel(const Plan& plan, const Step& step) {
  absl::StatusOr<Kernel> kernel =
      step.recipe ? step.recipe->build()
                  : absl::UnimplementedError("it has no kernel, so the graph can only be planned");
  if (!kernel.ok())
    return At(kernel.status(), Describe(plan.graph, plan.graph.nodes[step.nodes[0]]));
  return kernel;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Model>> Model::Load(const std::string& path, ModelOptions options) {
  MEMFIT_ASSIGN_OR_RETURN(GraphFile file, ReadGraphFile(path));
  return At(Create(std::move(file), std::move(options)), path);
}

absl::StatusOr<std::unique_ptr<Model>> Model::Create(GraphFile file, ModelOptions options) {
  if (file.plan && !options.threads) options.threads = std::min(file.plan->threads, UsableCores());
  if (file.plan && !options.memory) options.memory = file.plan->memory;
  if (options.threads && (*options.threads < 1 || *options.threads > kMaxThreads)) {
    return Invalid("the number of threads must be from 1 to ", kMaxThreads, ", not ",
                   *options.threads);
  }
  for (const auto& [space, place] : options.executor.places) {
    if (!place.on_host())
      return Invalid("space '", space, "': there are no kernels for ", ToString(place));
  }
  MEMFIT_RETURN_IF_ERROR(Validate(*file.graph));
  std::unique_ptr<Model> model(new Model(std::move(file.graph), std::move(options)));
  if (file.plan) MEMFIT_RETURN_IF_ERROR(model->Adopt(*file.plan));
  return model;
}

Model::Model(GraphPtr source, ModelOptions options)
    : source_(std::move(source)),
      options_(std::move(options)),
      target_(TargetFor(options_)),
      plan_options_{.memory = options_.memory.value_or(MemoryMode::kAuto),
                    .bindings = options_.bindings,
                    .optimize = !options_.reference} {}

absl::Status Model::Adopt(const Plan& saved) {
  // The saved extents serve as defaults: only those of opaque nodes cannot come from the inputs.
  PlanOptions options = plan_options_;
  options.bindings.insert(saved.bindings.begin(), saved.bindings.end());
  if (options.bindings == saved.bindings) options.inputs = OptionsOf(saved).inputs;
  MEMFIT_ASSIGN_OR_RETURN(std::optional<Plan> plan, Restore(saved, *target_, options));
  planned_again_ = !plan;
  if (!plan) {
    MEMFIT_ASSIGN_OR_RETURN(plan, MakePlan(source_, *target_, options));
  }
  plan_options_.inputs = OptionsOf(*plan).inputs;
  Remember({std::make_shared<Plan>(*std::move(plan))});
  return absl::OkStatus();
}

absl::StatusOr<std::vector<TensorType>> Model::InputTypes() const {
  if (plan_options_.inputs) return *plan_options_.inputs;
  Bindings bindings = plan_options_.bindings;
  return BindInputs(*source_, std::nullopt, bindings);
}

absl::StatusOr<std::shared_ptr<const Plan>> Model::PlanFor(
    std::span<const TensorType> inputs) const {
  MEMFIT_ASSIGN_OR_RETURN(
      const Entry entry,
      Obtain(inputs.size(), [&](size_t i) -> const TensorType& { return inputs[i]; }, false));
  return entry.plan;
}

absl::Status Model::Prepare(std::span<const TensorType> inputs) const {
  return Obtain(
             inputs.size(), [&](size_t i) -> const TensorType& { return inputs[i]; }, true)
      .status();
}

absl::StatusOr<std::vector<Tensor>> Model::Run(const std::vector<Tensor>& inputs) const {
  std::vector<Tensor> outputs(source_->result_count());
  MEMFIT_RETURN_IF_ERROR(Run(inputs, outputs).status());
  return outputs;
}

absl::StatusOr<RunReport> Model::Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                     const RunOptions& options) const {
  return state_.size() == 0 ? RunPlan(inputs, outputs, options)
                            : Run(inputs, outputs, state_, options);
}

absl::StatusOr<RunReport> Model::Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                     State& state, const RunOptions& options) const {
  return state.Advance(inputs, outputs, [&](auto all_inputs, auto all_outputs) {
    return RunPlan(all_inputs, all_outputs, options);
  });
}

absl::StatusOr<RunReport> Model::RunPlan(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                         const RunOptions& options) const {
  MEMFIT_ASSIGN_OR_RETURN(
      const Entry entry,
      Obtain(inputs.size(), [&](size_t i) -> const TensorType& { return inputs[i].type(); }, true));
  return entry.executor->Run(inputs, outputs, options);
}

absl::StatusOr<Model::Entry> Model::Obtain(size_t inputs, TypeOfInput type_of,
                                           bool prepared) const {
  Entry entry = Find(inputs, type_of);
  if (entry.executor || (entry.plan && !prepared)) return entry;
  const std::lock_guard lock(planning_mutex_);
  entry = Find(inputs, type_of);  // Another thread may have made it meanwhile.
  if (!entry.plan) {
    PlanOptions options = plan_options_;
    options.inputs.emplace();
    for (size_t i = 0; i < inputs; ++i) options.inputs->push_back(type_of(i));
    MEMFIT_ASSIGN_OR_RETURN(Plan plan, MakePlan(source_, *target_, options));
    entry.plan = std::make_shared<Plan>(std::move(plan));
  }
  if (prepared && !entry.executor) {
    MEMFIT_ASSIGN_OR_RETURN(entry.executor, MakeExecutor(entry.plan));
  }
  Remember(entry);
  return entry;
}

Model::Entry Model::Find(size_t inputs, TypeOfInput type_of) const {
  const std::lock_guard lock(entries_mutex_);
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    const Graph& graph = entry.plan->graph;
    return std::ranges::equal(
        graph.inputs, std::views::iota(size_t{0}, inputs),
        [&](ValueId input, size_t i) { return graph.values[input].type == type_of(i); });
  });
  if (found == entries_.end()) return {};
  entries_.splice(entries_.begin(), entries_, found);
  return *found;
}

void Model::Remember(Entry entry) const {
  const std::lock_guard lock(entries_mutex_);
  std::erase_if(entries_, [&](const Entry& each) { return each.plan == entry.plan; });
  entries_.push_front(std::move(entry));
  if (std::ssize(entries_) > std::max(options_.max_plans, 1)) entries_.pop_back();
}

absl::StatusOr<std::shared_ptr<const Executor>> Model::MakeExecutor(
    const std::shared_ptr<const Plan>& plan) const {
  std::vector<Kernel> kernels;
  for (const Step& step : plan->steps) {
    MEMFIT_ASSIGN_OR_RETURN(kernels.emplace_back(), BuildKernel(*plan, step));
  }
  MEMFIT_ASSIGN_OR_RETURN(Constants constants, weights_.Supply(*plan, *target_));
  return Executor::Prepare(plan, std::move(kernels), std::move(constants), options_.executor);
}

}  // namespace memfit
