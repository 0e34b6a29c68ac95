#include "memfit/planner/buffers/offsets.h"

#include <algorithm>
#include <vector>

#include "memfit/base/bytes.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

// The packer's effort under Goal::kSpeed, where loading time matters too, and under Goal::kMemory,
// a budget or a capacity. More effort gains a few percent at most.
constexpr double kLoadingEffort = 0.003, kFittingEffort = 0.03;

std::vector<Buffer> BuffersOf(const Space& space, std::span<const StorageId> ids, const Plan& plan,
                              const IdVector<StorageId, Lifetime>& lifetimes) {
  std::vector<Buffer> buffers;
  for (const StorageId id : ids) {
    // Sizes are rounded up to the space's alignment. Nothing could use the padding anyway, and
    // counting it makes the packer's lower bound attainable.
    const Storage& storage = plan.storages[id];
    buffers.push_back({lifetimes[id].begin, lifetimes[id].end,
                       AlignUp(storage.bytes, space.alignment),
                       std::max(storage.alignment, space.alignment)});
  }
  return buffers;
}

Packing EndToEnd(const std::vector<Buffer>& buffers) {
  Packing packing;
  for (const Buffer& buffer : buffers) {
    packing.offsets.push_back(AlignUp(packing.height, buffer.alignment));
    packing.max_load = packing.height = packing.offsets.back() + buffer.size;
  }
  return packing;
}

absl::Status PackSpace(SpaceId id, const IdVector<StorageId, Lifetime>& lifetimes, Plan& plan) {
  const Space& space = plan.graph.spaces[id];
  const std::vector<StorageId> ids = ArenaStoragesIn(id, plan);
  MEMFIT_ASSIGN_OR_RETURN(const Packing packing,
                          plan.memory == MemoryMode::kNoReuse
                              ? EndToEnd(BuffersOf(space, ids, plan, lifetimes))
                              : PackInto(space, ids, plan, lifetimes));
  int64_t& bytes = plan.arena_bytes[id];
  for (size_t i = 0; i < ids.size(); ++i) {
    Storage& storage = plan.storages[ids[i]];
    storage.offset = packing.offsets[i];
    bytes = std::max(bytes, storage.offset + storage.bytes);
  }
  if (bytes <= space.capacity.value_or(bytes)) return absl::OkStatus();
  return absl::OutOfRangeError(
      absl::StrCat("the space '", space.name, "' has a capacity of ", *space.capacity,
                   " bytes, but what is pinned to it takes ", bytes,
                   "; the most that is live at one step is ", packing.max_load, " with padding"));
}

}  // namespace

std::vector<StorageId> ArenaStoragesIn(SpaceId space, const Plan& plan) {
  std::vector<StorageId> ids;
  std::ranges::copy_if(plan.storages.ids(), std::back_inserter(ids), [&](StorageId id) {
    return plan.storages[id].kind == StorageKind::kArena && plan.storages[id].space == space;
  });
  return ids;
}

absl::StatusOr<Packing> PackInto(const Space& space, std::span<const StorageId> ids,
                                 const Plan& plan, const IdVector<StorageId, Lifetime>& lifetimes) {
  const std::vector<Buffer> buffers = BuffersOf(space, ids, plan, lifetimes);
  MEMFIT_ASSIGN_OR_RETURN(
      Packing quick,
      Pack(buffers, {.effort = plan.goal == Goal::kMemory || plan.budget ? kFittingEffort
                                                                         : kLoadingEffort}));
  if (!space.capacity || quick.height <= *space.capacity || quick.lower_bound > *space.capacity)
    return quick;
  return Pack(buffers, {.capacity = space.capacity, .effort = kFittingEffort});
}

absl::Status AssignOffsets(Plan& plan) {
  const IdVector<StorageId, Lifetime> lifetimes = ArenaLifetimes(plan);
  plan.arena_bytes = IdVector<SpaceId, int64_t>(plan.graph.spaces.size());
  for (const SpaceId space : plan.graph.spaces.ids())
    MEMFIT_RETURN_IF_ERROR(PackSpace(space, lifetimes, plan));
  return absl::OkStatus();
}

}  // namespace memfit
