#include "memfit/planner/planner.h"

#include <algorithm>

#include "memfit/base/status.h"
#include "memfit/graph/opaque.h"
#include "memfit/graph/validate.h"
#include "memfit/planner/aim.h"
#include "memfit/planner/alias/prefixes.h"
#include "memfit/planner/benefit.h"
#include "memfit/planner/bind.h"
#include "memfit/planner/distribute.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/fuse.h"
#include "memfit/planner/lifetimes.h"
#include "memfit/planner/offsets.h"
#include "memfit/planner/order/order.h"
#include "memfit/planner/overlap.h"
#include "memfit/planner/streams.h"
#include "memfit/planner/verify/verify.h"

namespace memfit {
namespace {

// A smaller arena is in cache as it is, and is not worth the search unless that is asked for.
constexpr int64_t kLeastWorthTiling = 256 << 10;

// With bytes of its own for every result, and no workspace.
int64_t LoadWithoutAliases(const Draft& draft) {
  const Tasks tasks(draft, /*aliases=*/false);
  return tasks.PeakOf(tasks.GivenOrder()) + OutputBytes(draft.graph);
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

// One call of MakePlan, but for the verdict.
class Planner {
 public:
  Planner(const GraphPtr& source, const Target& target, const PlanOptions& options)
      : target_(target),
        options_(options),
        chooser_(target),
        blank_{.source = source,
               .bindings = options.bindings,
               .memory = options.memory,
               .threads = target.threads(),
               .goal = options.goal,
               .budget = options.budget,
               .without = options.without} {}

  absl::StatusOr<Plan> Run() && {
    MEMFIT_ASSIGN_OR_RETURN(Draft draft, FirstDraft());
    if (blank_.remainder && options_.budget) {
      return Invalid("a budget cannot be kept, because the shape of '", blank_.unplanned[0],
                     "' depends on data");
    }
    const Settler settler{*folding_, chooser_, options_.optimize, Runs(Pass::kAliasing)};
    MEMFIT_ASSIGN_OR_RETURN(Settled whole, Order(settler, std::move(draft)));
    const auto finish = std::bind_front(&Planner::Finish, this, settler);
    const bool tiles = MayTile(whole.draft);
    if (WantsFewBytes() || (tiles && target_.LikesTiles() && whole.peak() >= kLeastWorthTiling)) {
      return Aim(std::move(whole), settler, tiles, options_, finish);
    }
    settler.UseRoom(whole.sketch);
    return finish(std::move(whole), options_.memory);
  }

 private:
  bool Runs(Pass pass) const { return options_.optimize && !options_.without.contains(pass); }

  bool WantsFewBytes() const { return options_.goal == Goal::kMemory || options_.budget; }

  // The order of steps on several streams is the user's schedule.
  bool MayTile(const Draft& draft) const { return Runs(Pass::kTiling) && draft.HasOneStream(); }

  bool MayReorder(const Draft& draft) const {
    return Runs(Pass::kOrdering) && draft.HasOneStream() &&
           std::ranges::all_of(draft.graph.nodes, IsMovable);
  }

  bool HasDevice() const { return target_.host() != nullptr; }

  std::vector<Group> Arranged(const Graph& graph, std::vector<Group> groups) const {
    return HasDevice() ? OrderAroundDevice(graph, std::move(groups)) : groups;
  }

  absl::StatusOr<Draft> FirstDraft() {
    MEMFIT_RETURN_IF_ERROR(Validate(*blank_.source));
    MEMFIT_ASSIGN_OR_RETURN(Bound bound, BindSource(target_, options_, blank_));
    const bool widens = bound.widens_constants && !HasDevice();
    Draft draft{std::move(bound.graph)};
    draft.groups = SingleNodes(draft.graph, folding_.emplace(draft.graph, target_, widens));
    blank_.load_as_written = LoadWithoutAliases(draft);
    const bool fuses = Runs(Pass::kFusion);
    if (!fuses && !HasDevice()) return draft;
    if (fuses) {
      MEMFIT_ASSIGN_OR_RETURN(draft.graph, Recognize(draft.graph, target_, blank_.bindings));
    }
    if (HasDevice())
      MEMFIT_RETURN_IF_ERROR(Distribute(target_, blank_.remainder.get(), draft.graph));
    folding_.emplace(draft.graph, target_, widens);
    draft.groups = Arranged(draft.graph, fuses ? Fuse(draft.graph, *folding_, target_)
                                               : SingleNodes(draft.graph, *folding_));
    if (fuses) blank_.loads[Pass::kFusion] = LoadWithoutAliases(draft);
    return draft;
  }

  // The given order stays if the kernels and copies of the other make it the worse one.
  absl::StatusOr<Settled> Order(const Settler& settler, Draft draft) {
    if (settler.aliases) NestJoins(draft);
    MEMFIT_ASSIGN_OR_RETURN(Sketch sketch, settler.Settle(draft));
    Settled settled{std::move(draft), std::move(sketch)};
    Note(Pass::kAliasing, settled, blank_);
    if (!MayReorder(settled.draft)) return settled;
    if (std::vector<Group> groups = Arranged(settled.draft.graph, Reorder(settled.draft));
        groups != settled.draft.groups) {
      Settled other{{settled.draft.graph, std::move(groups)}};
      MEMFIT_ASSIGN_OR_RETURN(other.sketch, settler.Settle(other.draft));
      if (other.peak() <= settled.peak()) settled = std::move(other);
    }
    Note(Pass::kOrdering, settled, blank_);
    return settled;
  }

  void Note(Pass pass, const Settled& settled, Plan& plan) const {
    if (Runs(pass)) plan.loads[pass] = settled.peak() + OutputBytes(settled.draft.graph);
  }

  absl::StatusOr<Plan> Finish(const Settler& settler, Settled settled, MemoryMode mode) const {
    Plan plan = blank_;
    plan.memory = mode;
    Note(Pass::kTiling, settled, plan);
    MEMFIT_ASSIGN_OR_RETURN(Sketch sketch, mode == MemoryMode::kNoReuse
                                               ? settler.Unshared(settled.draft, settled.sketch)
                                               : std::move(settled.sketch));
    plan.graph = std::move(sketch.plan.graph);
    plan.placements = std::move(sketch.plan.placements);
    plan.storages = std::move(sketch.plan.storages);
    plan.steps = std::move(sketch.plan.steps);
    CountReferences(plan);
    if (HasDevice() && !WantsFewBytes()) OverlapTransfers(plan);
    AddWaits(plan);
    MEMFIT_RETURN_IF_ERROR(PlaceByBenefit(plan));
    MEMFIT_RETURN_IF_ERROR(AssignOffsets(plan));
    return plan;
  }

  const Target& target_;
  const PlanOptions& options_;
  Chooser chooser_;
  std::optional<Folding> folding_;
  Plan blank_;  // What all the plans that are tried have in common.
};

}  // namespace

absl::StatusOr<Plan> MakePlan(const GraphPtr& source, const Target& target,
                              const PlanOptions& options) {
  MEMFIT_ASSIGN_OR_RETURN(Plan plan, Planner(source, target, options).Run());
  if (plan.budget && FiguresOf(plan).working_bytes > *plan.budget) return OverBudget(plan);
  if (const absl::Status verdict = Verify(plan); !verdict.ok()) {
    return absl::InternalError(
        absl::StrCat("memfit made a wrong plan, which is a bug: ", verdict.message()));
  }
  return plan;
}

absl::StatusOr<int64_t> LeastBudget(const GraphPtr& source, const Target& target,
                                    PlanOptions options) {
  options.budget = 0;
  MEMFIT_ASSIGN_OR_RETURN(const Plan leanest, Planner(source, target, options).Run());
  return FiguresOf(leanest).working_bytes;
}

}  // namespace memfit
