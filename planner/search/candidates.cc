#include "memfit/planner/search/candidates.h"

#include <algorithm>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/planner/analysis/lifetimes.h"
#include "memfit/planner/tiling/unroll.h"

namespace memfit {
namespace {

// Merges the frontier of `base` into `tradeoffs`, and drops the entries that others dominate.
void Add(const std::shared_ptr<const Candidate>& base, const BufferAssigner& assigner, bool tiles,
         Tradeoffs& tradeoffs) {
  Tradeoffs all = std::exchange(tradeoffs, {});
  for (TilingChoice& tiling : ParetoFrontier(EnumerateRegionOptions(
           base->schedule, base->assignment, assigner.folding, assigner.kernel_cache, tiles))) {
    all.push_back({base, std::move(tiling)});
  }
  std::ranges::stable_sort(all, {}, [](const Tradeoff& each) { return each.tiling.nanoseconds; });
  for (Tradeoff& each : all) {
    if (tradeoffs.empty() || each.tiling.peak < tradeoffs.back().tiling.peak)
      tradeoffs.push_back(std::move(each));
  }
}

}  // namespace

int64_t Candidate::peak() const { return LiveBytes(assignment.plan, {StorageKind::kArena}).Peak(); }

absl::StatusOr<Candidate> Tradeoff::Materialize(const BufferAssigner& assigner) const {
  if (tiling.regions.empty() && tiling.peak >= base->peak()) return *base;
  MEMFIT_ASSIGN_OR_RETURN(Schedule schedule,
                          Unroll(base->schedule, tiling.regions, base->assignment.plan));
  MEMFIT_ASSIGN_OR_RETURN(BufferAssignment assignment, assigner.Assign(schedule, tiling.peak));
  return Candidate{std::move(schedule), std::move(assignment)};
}

size_t SmallestWithinSlowdown(const Tradeoffs& tradeoffs, const Candidate& untiled,
                              double slowdown) {
  const double allowed = untiled.assignment.nanoseconds() * slowdown;
  const auto slower = std::ranges::find_if(
      tradeoffs, [&](const Tradeoff& each) { return each.tiling.nanoseconds > allowed; });
  return std::max<ptrdiff_t>(slower - tradeoffs.begin() - 1, 0);
}

Tradeoffs TradeoffsOf(const std::shared_ptr<const Candidate>& untiled,
                      const BufferAssigner& assigner, bool tiles) {
  Tradeoffs tradeoffs = {
      {untiled, {.peak = untiled->peak(), .nanoseconds = untiled->assignment.nanoseconds()}}};
  Add(untiled, assigner, tiles, tradeoffs);
  return tradeoffs;
}

absl::Status AddNested(const Tradeoff& seed, const BufferAssigner& assigner, Tradeoffs& tradeoffs) {
  if (!seed.tiling.can_nest) return absl::OkStatus();
  Tradeoff fastest = seed;
  fastest.tiling.peak = BufferAssigner::kNoLimit;
  MEMFIT_ASSIGN_OR_RETURN(Candidate candidate, fastest.Materialize(assigner));
  Add(std::make_shared<const Candidate>(std::move(candidate)), assigner, /*tiles=*/true, tradeoffs);
  return absl::OkStatus();
}

}  // namespace memfit
