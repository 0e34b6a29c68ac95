// The planner's last pass: gives every arena storage an offset, by handing the storages' sizes and
// lifetimes to the packer (packing/pack.h).
#ifndef MEMFIT_PLANNER_BUFFERS_OFFSETS_H_
#define MEMFIT_PLANNER_BUFFERS_OFFSETS_H_

#include <span>

#include "absl/status/statusor.h"
#include "memfit/planner/analysis/lifetimes.h"
#include "memfit/planner/packing/pack.h"
#include "memfit/planner/plan.h"

namespace memfit {

// Packs each space on its own, and sets the arenas' sizes. A space that does not fit its capacity
// is OutOfRange.
absl::Status AssignOffsets(Plan& plan);

// Packs the storages `ids` as if they were all in `space`, without changing the plan. If a quick
// packing exceeds the space's capacity, a longer search tries to fit it.
absl::StatusOr<Packing> PackInto(const Space& space, std::span<const StorageId> ids,
                                 const Plan& plan, const IdVector<StorageId, Lifetime>& lifetimes);

std::vector<StorageId> ArenaStoragesIn(SpaceId space, const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_OFFSETS_H_
