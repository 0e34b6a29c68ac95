#include "memfit/api/model.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "memfit/api/internal/devices.h"
#include "memfit/api/internal/segments.h"
#include "memfit/api/internal/trial_plan.h"
#include "memfit/base/fork.h"
#include "memfit/base/status.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/graph/validate.h"
#include "memfit/kernels/cpu/cpu_target.h"
#include "memfit/kernels/cuda/cuda_target.h"
#include "memfit/kernels/reference/reference_target.h"
#include "memfit/planner/search/shape_bounds.h"

namespace memfit {
namespace {

std::unique_ptr<const Target> TargetFor(const ModelOptions& options) {
  if (options.reference) return std::make_unique<ReferenceTarget>();
  const int threads = options.threads.value_or(UsableCores());
  if (options.device == Place{}) return std::make_unique<CpuTarget>(threads);
  return std::make_unique<CudaTarget>(threads, options.tf32);
}

// Returns the settings that `options` gives, completed by those of a saved plan or the defaults.
PlanSettings SettingsFor(const ModelOptions& options, const std::optional<Plan>& saved) {
  PlanSettings settings;
  if (saved) settings = static_cast<const PlanSettings&>(*saved);
  if (options.memory) settings.memory = *options.memory;
  if (options.goal) settings.goal = *options.goal;
  if (options.goal || options.budget) settings.budget = options.budget;
  if (!options.without.empty()) settings.without = options.without;
  return settings;
}

// Moves the bounds that name a value of the graph, and none of its symbols, to `settings`.
absl::Status MoveValueBounds(const Graph& graph, Bindings& bounds, PlanSettings& settings) {
  for (const Value& value : graph.values) {
    const auto bound = bounds.find(value.name);
    if (bound == bounds.end() || CheckBindings(graph, {{value.name, 1}}).ok()) continue;
    if (bound->second < 1) return Invalid("the bound of '", value.name, "' must be at least 1");
    settings.value_bounds[value.name] = bound->second;
    bounds.erase(bound);
  }
  return absl::OkStatus();
}

}  // namespace

void ModelOptions::SetFrom(const Plan& plan) {
  threads = plan.threads;
  memory = plan.memory;
  goal = plan.goal;
  budget = plan.budget;
  without = plan.without;
  bindings = plan.bindings;
  bounds.insert(plan.value_bounds.begin(), plan.value_bounds.end());
}

absl::StatusOr<std::unique_ptr<Model>> Model::Load(const std::string& path, ModelOptions options) {
  // A fork must not wait for a pipe to be read, since its child may be the writer.
  std::optional<ForkGuard> guard;
  if (std::error_code error; std::filesystem::is_regular_file(path, error)) guard.emplace();
  MEMFIT_ASSIGN_OR_RETURN(GraphFile file, ReadGraphFile(path));
  return At(CreateFromValid(std::move(file), std::move(options)), path);
}

absl::StatusOr<std::unique_ptr<Model>> Model::Create(GraphFile file, ModelOptions options) {
  const ForkGuard guard;
  MEMFIT_RETURN_IF_ERROR(Validate(*file.graph));
  return CreateFromValid(std::move(file), std::move(options));
}

absl::StatusOr<std::unique_ptr<Model>> Model::CreateFromValid(GraphFile file,
                                                              ModelOptions options) {
  const ForkGuard guard;
  if (file.plan && !options.threads) options.threads = std::min(file.plan->threads, UsableCores());
  PlanSettings settings = SettingsFor(options, file.plan);
  MEMFIT_RETURN_IF_ERROR(MoveValueBounds(*file.graph, options.bounds, settings));
  if (options.threads && (*options.threads < 1 || *options.threads > kMaxThreads)) {
    return Invalid("the number of threads must be from 1 to ", kMaxThreads, ", not ",
                   *options.threads);
  }
  for (const auto& [space, place] : options.executor.places) {
    if (!place.on_host())
      return Invalid("space '", space, "': there are no kernels for ", ToString(place));
  }
  if (options.device != Place{}) {
    if (options.reference) return Invalid("the reference kernels run only on the host");
    MEMFIT_RETURN_IF_ERROR(UseGpu(options.device, options.executor));
  }
  if (file.plan && !options.bounds.empty()) {
    for (const auto& binding : file.plan->bindings) {
      if (!options.bounds.contains(binding.first)) options.bindings.insert(binding);
    }
  }
  MEMFIT_RETURN_IF_ERROR(CheckBindings(*file.graph, options.bindings));
  std::unique_ptr<Model> model(new Model(std::move(file.graph), std::move(options), settings));
  if (!model->options_.bounds.empty()) {
    MEMFIT_ASSIGN_OR_RETURN(UpperBound bound,
                            FindUpperBound(model->source_, *model->target_, model->plan_options_,
                                           model->options_.bounds));
    model->ceiling_ = bound.figures;
    model->largest_shape_ = std::move(bound.largest_shape);
    model->planned_again_ = file.plan.has_value();
  } else if (file.plan) {
    MEMFIT_RETURN_IF_ERROR(model->LoadSavedPlan(std::move(*file.plan)));
  }
  file.plan.reset();
  if (model->options_.prepare) MEMFIT_RETURN_IF_ERROR(model->PrepareAtLoad());
  return model;
}

Model::Model(GraphPtr source, ModelOptions options, const PlanSettings& settings)
    : source_(std::move(source)),
      options_(std::move(options)),
      target_(WithKernels(TargetFor(options_), options_.kernels)),
      plan_options_(PlanOptions::From(settings)),
      plans_(std::make_unique<PlanCache>(*target_, options_.executor, options_.max_plans,
                                         options_.max_plan_bytes)) {
  plan_options_.bindings = options_.bindings;
  plan_options_.optimize = !options_.reference;
}

Model::~Model() = default;

int64_t Model::weight_bytes() const { return plans_->weight_bytes(); }

absl::Status Model::LoadSavedPlan(Plan saved) {
  // The saved bindings serve as defaults, because the symbols in the outputs of Opaque nodes cannot
  // be bound from the inputs.
  PlanOptions options = plan_options_;
  options.bindings.insert(saved.bindings.begin(), saved.bindings.end());
  if (options.bindings == saved.bindings) options.inputs = InputTypesOf(saved.graph);
  MEMFIT_ASSIGN_OR_RETURN(RestoredPlan restored,
                          RestorePlan(std::move(saved), source_, *target_, options));
  planned_again_ = restored.reuse == Reuse::kNothing;
  plan_options_.inputs = InputTypesOf(restored.plan.graph);
  return plans_
      ->Obtain({.types = *plan_options_.inputs}, false,
               [&](const auto&) { return std::move(restored.plan); })
      .status();
}

// This fails only if the budget cannot be met. Any other error occurs again, and is reported, in
// the call that needs the plan or its kernels. So a graph that has no kernels can still be loaded
// and planned.
absl::Status Model::PrepareAtLoad() {
  if (const auto inputs = InputTypes(); inputs.ok() && options_.bounds.empty()) {
    const auto plan = PlanFor(*inputs);
    if (plan_options_.budget) MEMFIT_RETURN_IF_ERROR(plan.status());
    if (plan.ok() && Prepare(*inputs).ok())
      PreloadLaterSegments(*plans_, **plan, plan_options_.optimize);
  } else if (const auto trial = MakeTrialPlan(source_, *target_, plan_options_, largest_shape_)) {
    if (plans_->PreloadWeights(*trial).ok())
      PreloadLaterSegments(*plans_, *trial, plan_options_.optimize);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<TensorType>> Model::InputTypes() const {
  if (plan_options_.inputs) return *plan_options_.inputs;
  Bindings bindings = plan_options_.bindings;
  bindings.insert(largest_shape_.begin(), largest_shape_.end());
  return BindInputs(*source_, std::nullopt, bindings);
}

absl::StatusOr<std::shared_ptr<const Plan>> Model::PlanFor(
    std::span<const TensorType> inputs) const {
  MEMFIT_ASSIGN_OR_RETURN(const PlanEntry entry, Obtain({.types = inputs}, /*prepared=*/false));
  return entry.plan;
}

absl::StatusOr<int64_t> Model::LeastBudget() const {
  const ForkGuard guard;
  PlanOptions options = plan_options_;
  MEMFIT_ASSIGN_OR_RETURN(options.inputs, InputTypes());
  return memfit::LeastBudget(source_, *target_, std::move(options));
}

absl::StatusOr<Maximum> Model::Maximize(const std::string& symbol) const {
  const ForkGuard guard;
  return memfit::Maximize(source_, *target_, plan_options_, symbol);
}

absl::Status Model::Prepare(std::span<const TensorType> inputs) const {
  return Obtain({.types = inputs}, /*prepared=*/true).status();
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

// Without a seed, each run gets one from the system, so that forked workers differ too.
absl::StatusOr<RandomState> Model::NextRandomState() const {
  RandomState state{.seed = options_.seed.value_or(0), .run = random_runs_++};
  if (!options_.seed && getentropy(&state.seed, sizeof(state.seed)) != 0)
    return absl::ErrnoToStatus(errno, "the system gives no seed for the random ops");
  return state;
}

absl::StatusOr<RunReport> Model::RunPlan(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                         const RunOptions& options) const {
  MEMFIT_ASSIGN_OR_RETURN(const PlanEntry entry, Obtain({.tensors = inputs}, /*prepared=*/true));
  RunOptions seeded = options;
  if (random_ && !seeded.random) {
    MEMFIT_ASSIGN_OR_RETURN(seeded.random, NextRandomState());
  }
  const bool keeps_figure = ceiling_ || !plan_options_.value_bounds.empty();
  return RunInSegments(*plans_, entry, {plan_options_.optimize, keeps_figure}, inputs, outputs,
                       seeded);
}

absl::StatusOr<PlanEntry> Model::Obtain(const PlanKey& key, bool prepared) const {
  return plans_->Obtain(key, prepared, std::bind_front(&Model::MakeWithinBounds, this));
}

absl::StatusOr<Plan> Model::MakeWithinBounds(std::vector<TensorType> inputs) const {
  PlanOptions options = plan_options_;
  options.inputs = std::move(inputs);
  MEMFIT_ASSIGN_OR_RETURN(Plan plan, PlanValidGraph(source_, *target_, options));
  if (!ceiling_) return plan;
  // A smaller shape can need a larger arena than the bounds did, if it was cut into fewer tiles. It
  // is then planned again under a budget.
  if (const Figures figures = FiguresOf(plan); figures.arena_bytes > ceiling_->arena_bytes) {
    options.budget = figures.working_bytes - figures.arena_bytes + ceiling_->arena_bytes;
    if (absl::StatusOr<Plan> leaner = PlanValidGraph(source_, *target_, options); leaner.ok())
      plan = *std::move(leaner);
  }
  MEMFIT_RETURN_IF_ERROR(CheckWithinBounds(plan, options_.bounds, *ceiling_));
  return plan;
}

}  // namespace memfit
