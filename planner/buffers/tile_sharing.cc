#include "memfit/planner/buffers/tile_sharing.h"

#include <algorithm>

#include "memfit/planner/buffers/in_place.h"

namespace memfit {
namespace {

// Two storages stay apart if proving them safe would compare more pairs of a write and a read than
// this.
constexpr size_t kMostPairs = 1 << 20;

bool CanReplace(const AliasAnalysis& analysis, StorageId earlier, StorageId later) {
  const StepId first(analysis.lifetime(later).begin), end(analysis.lifetime(earlier).end);
  std::vector<std::pair<AliasAnalysis::Access, Region>> reads;
  for (const AliasAnalysis::Access& access : analysis.accesses(earlier)) {
    if (access.step < first) continue;
    if (access.writes()) return false;
    reads.emplace_back(access, analysis.RegionOf(access.value));
  }
  size_t pairs = 0;
  for (const AliasAnalysis::Access& write : analysis.accesses(later)) {
    if (!write.writes() || write.step >= end) continue;
    pairs += reads.size();
    if (pairs > kMostPairs) return false;
    const Region written = analysis.RegionOf(write.value);
    for (const auto& [read, region] : reads) {
      if (read.step < write.step || !written.MayOverlap(region)) continue;
      if (read.step != write.step || !LiesInPlace(analysis.assignment(), read.step, read.input))
        return false;
    }
  }
  return true;
}

// Returns the index after the last step that writes only a part of the storage, or 0 if none does.
int32_t EndOfPartialWrites(const AliasAnalysis& analysis, StorageId id) {
  const Plan& plan = analysis.assignment().plan;
  int32_t end = 0;
  for (const AliasAnalysis::Access& access : analysis.accesses(id)) {
    if (access.writes() && plan.graph.values[access.value].type.bytes() < plan.storages[id].bytes) {
      end = std::max(end, access.step.index() + 1);
    }
  }
  return end;
}

}  // namespace

void ShareTileByTile(AliasAnalysis& analysis) {
  const Plan& plan = analysis.assignment().plan;
  std::vector<std::vector<StorageId>> dying(plan.steps.size()), born(plan.steps.size());
  for (const ValueId value : plan.placements.ids()) {
    const StorageId id = plan.placements[value].storage;
    if (!id || analysis.values(id)[0] != value || analysis.accesses(id).empty()) continue;
    dying[analysis.lifetime(id).end - 1].push_back(id);
    born[analysis.lifetime(id).begin].push_back(id);
  }
  for (const StorageId later : born | std::views::join) {
    const int32_t begin = analysis.lifetime(later).begin, end = EndOfPartialWrites(analysis, later);
    const int64_t bytes = plan.storages[later].bytes;
    std::vector<StorageId> candidates;
    for (int32_t step = begin; step < end; ++step) {
      std::ranges::copy_if(dying[step], std::back_inserter(candidates), [&](StorageId id) {
        return !analysis.accesses(id).empty() && analysis.lifetime(id).begin < begin &&
               analysis.CanMerge(id, later);
      });
    }
    // The closest in size comes first, and then the oldest. That one continues a sequence of
    // merges, such as a transformer's residual stream, which may end in a graph output.
    std::ranges::stable_sort(candidates, {}, [&](StorageId id) {
      return std::pair(std::abs(plan.storages[id].bytes - bytes), analysis.lifetime(id).begin);
    });
    for (const StorageId earlier : candidates) {
      const auto [apart, merged] = analysis.PeaksIfMerged(earlier, later);
      if ((merged < apart || plan.storages[earlier].bytes == bytes) &&
          CanReplace(analysis, earlier, later)) {
        analysis.Merge(earlier, later);
        break;
      }
    }
  }
}

}  // namespace memfit
