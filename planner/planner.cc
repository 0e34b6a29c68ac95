#include "memfit/planner/planner.h"

#include <algorithm>
#include <map>

#include "memfit/base/status.h"
#include "memfit/graph/opaque.h"
#include "memfit/graph/validate.h"
#include "memfit/planner/analysis/lifetimes.h"
#include "memfit/planner/analysis/streams.h"
#include "memfit/planner/buffers/offsets.h"
#include "memfit/planner/buffers/spaces.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/io/digest.h"
#include "memfit/planner/io/restore.h"
#include "memfit/planner/schedule/bind.h"
#include "memfit/planner/schedule/fuse.h"
#include "memfit/planner/schedule/nest_concats.h"
#include "memfit/planner/schedule/order.h"
#include "memfit/planner/schedule/partition.h"
#include "memfit/planner/schedule/transfer_schedule.h"
#include "memfit/planner/search/deferred_bound.h"
#include "memfit/planner/search/plan_search.h"
#include "memfit/planner/verify/verify.h"

namespace memfit {
namespace {

// A smaller arena already fits in cache, so it is tiled only for Goal::kMemory or a budget.
constexpr int64_t kLeastWorthTiling = 256 << 10;

// Returns the peak of live bytes if no result shared a storage and no kernel needed a workspace.
int64_t PeakWithoutAliases(const Schedule& schedule) {
  const Tasks tasks(schedule, /*aliases=*/false);
  return tasks.PeakOf(tasks.GivenOrder()) + OutputBytes(schedule.graph);
}

void CountReferences(Plan& plan) {
  const IdVector<StorageId, Lifetime> lifetimes = Lifetimes(plan);
  for (const StorageId id : plan.storages.ids()) {
    Storage& storage = plan.storages[id];
    storage.references = lifetimes[id].touches;
    if (plan.memory == MemoryMode::kDynamic && storage.kind == StorageKind::kArena) {
      storage.kind = StorageKind::kDynamic;
    }
  }
}

bool FitsBudget(const Plan& plan, std::optional<int64_t> budget) {
  return !budget || FiguresOf(plan).working_bytes <= *budget;
}

absl::Status VerifyOwnPlan(const Plan& plan) {
  const absl::Status verdict = Verify(plan);
  if (verdict.ok()) return absl::OkStatus();
  return absl::InternalError(
      absl::StrCat("memfit made a wrong plan, which is a bug: ", verdict.message()));
}

// Runs the passes for one graph. Call one of its public methods, once.
class Planner {
 public:
  Planner(const GraphPtr& source, const Target& target, const PlanOptions& options,
          std::optional<DeferredBounder> bounder = DeferredBounder())
      : target_(target),
        options_(options),
        bounder_(std::move(bounder)),
        kernel_cache_(target, std::bind_front(&Planner::PlanOfBody, this)),
        blank_{options.settings()} {
    blank_.source = source;
    blank_.bindings = options.bindings;
    blank_.threads = target.threads();
  }

  absl::StatusOr<Plan> Make() && {
    MEMFIT_ASSIGN_OR_RETURN(Schedule schedule, InitialSchedule());
    return VerifiedPlan(std::move(schedule));
  }

  // Like Make, but neither verifies the plan nor refuses one that exceeds the budget.
  absl::StatusOr<Plan> MakeUnchecked() && {
    MEMFIT_ASSIGN_OR_RETURN(Schedule schedule, InitialSchedule());
    return BestPlan(std::move(schedule));
  }

  absl::StatusOr<RestoredPlan> Restore(Plan saved) && {
    MEMFIT_ASSIGN_OR_RETURN(Schedule schedule, InitialSchedule());
    saved.deferred_figures = deferred_figures_;
    const bool fits = FitsBudget(saved, options_.budget);
    if (fits && saved.digest && saved.digest == DigestOf(schedule).AddPlan(saved).value() &&
        RestoreConstants(schedule.graph, saved) && RestoreBodies(schedule.graph, saved) &&
        RestoreSteps(saved)) {
      saved.source = blank_.source;
      saved.deferred_graph = blank_.deferred_graph;
      saved.unbounded = blank_.unbounded;
      saved.unbounded_cause = blank_.unbounded_cause;
      return RestoredPlan{std::move(saved), Reuse::kAll};
    }
    MEMFIT_ASSIGN_OR_RETURN(Plan fresh, VerifiedPlan(std::move(schedule)));
    const Reuse reuse = fits && RestoreOffsets(saved, fresh) ? Reuse::kOffsets : Reuse::kNothing;
    return RestoredPlan{std::move(fresh), reuse};
  }

 private:
  // Returns the digest of all that the later passes start from: the options and the first schedule.
  Digest DigestOf(const Schedule& schedule) const {
    return Digest(options_.optimize).AddPlan(blank_).AddSchedule(schedule);
  }

  // Sub-plans are made anew, in the same two ways as in BestPlan, so they have to be verified.
  bool RestoreSteps(Plan& saved) {
    const auto restore = [&] {
      return RestoreKernels(*folding_, kernel_cache_, saved) &&
             (body_plans_.empty() || Verify(saved).ok());
    };
    if (restore()) return true;
    if (!MayShrinkBodies()) return false;
    SetBodyBudget(0);
    if (restore()) return true;
    SetBodyBudget(std::nullopt);
    return false;
  }

  absl::StatusOr<Plan> VerifiedPlan(Schedule schedule) {
    Digest digest = DigestOf(schedule);
    MEMFIT_ASSIGN_OR_RETURN(Plan plan, BestPlan(std::move(schedule)));
    if (!FitsBudget(plan, options_.budget)) return OverBudget(plan);
    MEMFIT_RETURN_IF_ERROR(VerifyOwnPlan(plan));
    plan.digest = digest.AddPlan(plan).value();
    return plan;
  }

  // Bodies are planned for the goal. If the whole then exceeds the budget, they are planned again
  // for the least memory.
  absl::StatusOr<Plan> BestPlan(Schedule schedule) {
    const auto has_bodies = [](const Node& node) { return node.op->has_bodies; };
    if (options_.budget && std::ranges::any_of(schedule.graph.nodes, has_bodies)) {
      MEMFIT_ASSIGN_OR_RETURN(Plan plan, Search(schedule));
      if (FitsBudget(plan, options_.budget)) return plan;
      SetBodyBudget(0);
    }
    return Search(std::move(schedule));
  }

  bool MayShrinkBodies() const { return options_.budget && !body_plans_.empty(); }

  void SetBodyBudget(std::optional<int64_t> budget) {
    body_budget_ = budget;
    body_plans_.clear();
    kernel_cache_.Clear();
  }

  // A body always has an arena, which its step's workspace supplies in every memory mode.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanOfBody(const GraphPtr& body) {
    if (const auto found = body_plans_.find(body); found != body_plans_.end()) return found->second;
    const bool reuses = options_.memory != MemoryMode::kNoReuse;
    const PlanOptions options{.memory = reuses ? MemoryMode::kStatic : MemoryMode::kNoReuse,
                              .goal = options_.goal,
                              .budget = body_budget_,
                              .optimize = options_.optimize,
                              .without = options_.without};
    const Target& host = HasDevice() ? *target_.host() : target_;
    MEMFIT_ASSIGN_OR_RETURN(Plan plan, Planner(body, host, options).MakeUnchecked());
    return body_plans_[body] = std::make_shared<const Plan>(std::move(plan));
  }

  absl::StatusOr<Plan> Search(Schedule schedule) {
    const BufferAssigner assigner{*folding_, kernel_cache_, options_.optimize,
                                  Runs(Pass::kAliasing)};
    MEMFIT_ASSIGN_OR_RETURN(Candidate untiled, Order(assigner, std::move(schedule)));
    const auto finish = std::bind_front(&Planner::Finish, this, assigner);
    const bool tiles = MayTile(untiled.schedule);
    if (WantsFewBytes() || (tiles && target_.LikesTiles() && untiled.peak() >= kLeastWorthTiling)) {
      return WithDeferredFigures(
          SearchPlans(std::move(untiled), assigner, tiles, OptionsForOwnSteps(), finish));
    }
    assigner.ElideCopiesUnderPeak(untiled.assignment);
    return WithDeferredFigures(finish(std::move(untiled), options_.memory));
  }

  // The budget must leave room for the deferred graph's outputs beside the arena.
  PlanOptions OptionsForOwnSteps() const {
    PlanOptions options = options_;
    if (options.budget && deferred_figures_ && options.memory != MemoryMode::kDynamic)
      *options.budget -= deferred_figures_->beside_arena();
    return options;
  }

  void BoundDeferredGraph(const Graph& main) {
    if (!bounder_) return;
    if (HasDevice() || main.spaces.size() > 1) {
      blank_.unbounded_cause = "one figure cannot cover several arenas";
      return;
    }
    const auto plan_trial = [&](const GraphPtr& graph, const PlanOptions& options,
                                const DeferredBounder& next) {
      return Planner(graph, target_, options, next).MakeUnchecked();
    };
    bounder_->Bound(main, options_.optimize, plan_trial, blank_);
    deferred_figures_ = std::exchange(blank_.deferred_figures, std::nullopt);
  }

  // The search weighs this graph's own steps, so the deferred graph's figures are added after it.
  absl::StatusOr<Plan> WithDeferredFigures(absl::StatusOr<Plan> plan) const {
    if (plan.ok()) plan->deferred_figures = deferred_figures_;
    return plan;
  }

  bool Runs(Pass pass) const { return options_.optimize && !options_.without.contains(pass); }

  bool WantsFewBytes() const { return options_.goal == Goal::kMemory || options_.budget; }

  // A graph on several streams is not tiled or reordered, because the user chose its order.
  bool MayTile(const Schedule& schedule) const {
    return Runs(Pass::kTiling) && schedule.HasOneStream();
  }

  bool MayReorder(const Schedule& schedule) const {
    return Runs(Pass::kOrdering) && schedule.HasOneStream() &&
           std::ranges::all_of(schedule.graph.nodes, IsMovable);
  }

  bool HasDevice() const { return target_.host() != nullptr; }

  std::vector<Group> Arranged(const Graph& graph, std::vector<Group> groups) const {
    return HasDevice() ? OrderAroundDevice(graph, std::move(groups)) : groups;
  }

  absl::StatusOr<Schedule> InitialSchedule() {
    MEMFIT_ASSIGN_OR_RETURN(BoundGraph bound, BindSource(target_, options_, blank_));
    if (blank_.deferred_graph) BoundDeferredGraph(bound.graph);
    Schedule schedule{std::move(bound.graph)};
    // The graph as written has a Folding of its own, because rewriting gives values other ids.
    schedule.groups = SingleNodes(schedule.graph, Folding(schedule.graph));
    blank_.peak_as_written = PeakWithoutAliases(schedule);
    const bool fuses = Runs(Pass::kFusion);
    if (fuses) {
      MEMFIT_ASSIGN_OR_RETURN(schedule.graph, Recognize(schedule.graph, target_, blank_.bindings));
      CloneDequantizations(schedule.graph);
    }
    if (HasDevice())
      MEMFIT_RETURN_IF_ERROR(PartitionGraph(target_, blank_.deferred_graph.get(), schedule.graph));
    folding_.emplace(schedule.graph, target_);
    schedule.groups = Arranged(schedule.graph, fuses ? Fuse(schedule.graph, *folding_, target_)
                                                     : SingleNodes(schedule.graph, *folding_));
    if (fuses) blank_.peak_after_pass[Pass::kFusion] = PeakWithoutAliases(schedule);
    return schedule;
  }

  // Assigns buffers for the given order and for the one that Reorder proposes, and keeps the one
  // with the lower peak. Reorder does not see workspaces and layout copies, so it can be the worse.
  absl::StatusOr<Candidate> Order(const BufferAssigner& assigner, Schedule schedule) {
    if (assigner.aliases) NestConcats(schedule);
    MEMFIT_ASSIGN_OR_RETURN(BufferAssignment assignment, assigner.Assign(schedule));
    Candidate candidate{std::move(schedule), std::move(assignment)};
    RecordPeak(Pass::kAliasing, candidate, blank_);
    if (!MayReorder(candidate.schedule)) return candidate;
    if (std::vector<Group> groups = Arranged(candidate.schedule.graph, Reorder(candidate.schedule));
        groups != candidate.schedule.groups) {
      Candidate other{{candidate.schedule.graph, std::move(groups)}};
      MEMFIT_ASSIGN_OR_RETURN(other.assignment, assigner.Assign(other.schedule));
      if (other.peak() <= candidate.peak()) candidate = std::move(other);
    }
    RecordPeak(Pass::kOrdering, candidate, blank_);
    return candidate;
  }

  void RecordPeak(Pass pass, const Candidate& candidate, Plan& plan) const {
    if (Runs(pass))
      plan.peak_after_pass[pass] = candidate.peak() + OutputBytes(candidate.schedule.graph);
  }

  absl::StatusOr<Plan> Finish(const BufferAssigner& assigner, Candidate candidate,
                              MemoryMode mode) const {
    Plan plan = blank_;
    plan.memory = mode;
    RecordPeak(Pass::kTiling, candidate, plan);
    MEMFIT_ASSIGN_OR_RETURN(
        BufferAssignment assignment,
        mode == MemoryMode::kNoReuse
            ? assigner.AssignWithoutAliasing(candidate.schedule, candidate.assignment)
            : std::move(candidate.assignment));
    plan.graph = std::move(assignment.plan.graph);
    plan.placements = std::move(assignment.plan.placements);
    plan.storages = std::move(assignment.plan.storages);
    plan.steps = std::move(assignment.plan.steps);
    CountReferences(plan);
    if (HasDevice() && !WantsFewBytes()) OverlapTransfers(plan);
    AddWaits(plan);
    MEMFIT_RETURN_IF_ERROR(PlaceByBenefit(plan));
    MEMFIT_RETURN_IF_ERROR(AssignOffsets(plan));
    return plan;
  }

  const Target& target_;
  const PlanOptions& options_;
  const std::optional<DeferredBounder> bounder_;  // Absent during a run.
  KernelCache kernel_cache_;
  std::optional<Folding> folding_;
  std::map<GraphPtr, std::shared_ptr<const Plan>> body_plans_;
  std::optional<int64_t> body_budget_;
  std::optional<Figures> deferred_figures_;
  Plan blank_;  // The fields that all candidate plans have in common.
};

}  // namespace

absl::StatusOr<Plan> MakePlan(const GraphPtr& source, const Target& target,
                              const PlanOptions& options) {
  MEMFIT_RETURN_IF_ERROR(Validate(*source));
  return PlanValidGraph(source, target, options);
}

absl::StatusOr<Plan> PlanValidGraph(const GraphPtr& source, const Target& target,
                                    const PlanOptions& options) {
  return Planner(source, target, options).Make();
}

absl::StatusOr<Plan> PlanSegment(const GraphPtr& source, const Target& target,
                                 const PlanOptions& options) {
  MEMFIT_ASSIGN_OR_RETURN(Plan plan,
                          Planner(source, target, options, std::nullopt).MakeUnchecked());
  MEMFIT_RETURN_IF_ERROR(VerifyOwnPlan(plan));
  return plan;
}

absl::StatusOr<RestoredPlan> RestorePlan(Plan saved, const GraphPtr& source, const Target& target,
                                         const PlanOptions& options) {
  return Planner(source, target, options).Restore(std::move(saved));
}

absl::StatusOr<int64_t> LeastBudget(const GraphPtr& source, const Target& target,
                                    PlanOptions options) {
  MEMFIT_RETURN_IF_ERROR(Validate(*source));
  options.budget = 0;
  MEMFIT_ASSIGN_OR_RETURN(const Plan smallest, Planner(source, target, options).MakeUnchecked());
  return FiguresOf(smallest).working_bytes;
}

}  // namespace memfit
