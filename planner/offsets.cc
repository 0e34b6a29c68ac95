#include "memfit/planner/offsets.h"

#include <algorithm>
#include <vector>

#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/planner/lifetimes.h"
#include "memfit/planner/packing/pack.h"

namespace memfit {
namespace {

std::vector<int64_t> EndToEnd(const std::vector<Buffer>& buffers) {
  std::vector<int64_t> offsets;
  int64_t end = 0;
  for (const Buffer& buffer : buffers) {
    offsets.push_back(AlignUp(end, buffer.alignment));
    end = offsets.back() + buffer.size;
  }
  return offsets;
}

absl::Status PackSpace(SpaceId space, const IdVector<StorageId, Lifetime>& lifetimes, Plan& plan) {
  std::vector<Storage*> storages;
  std::vector<Buffer> buffers;
  for (const StorageId id : plan.storages.ids()) {
    Storage& storage = plan.storages[id];
    if (storage.kind != StorageKind::kArena || storage.space != space) continue;
    storages.push_back(&storage);
    // Nothing can lie in the padding anyway, and with it the packer's lower bound can be met.
    const int64_t padded = AlignUp(storage.bytes, plan.graph.spaces[space].alignment);
    buffers.push_back({lifetimes[id].begin, lifetimes[id].end, padded, storage.alignment});
  }
  std::vector<int64_t> offsets;
  if (plan.memory == MemoryMode::kNoReuse) {
    offsets = EndToEnd(buffers);
  } else {
    MEMFIT_ASSIGN_OR_RETURN(Packing packing, Pack(buffers, {.effort = kQuickEffort}));
    offsets = std::move(packing.offsets);
  }
  for (size_t i = 0; i < storages.size(); ++i) {
    storages[i]->offset = offsets[i];
    plan.arena_bytes[space] = std::max(plan.arena_bytes[space], offsets[i] + storages[i]->bytes);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status AssignOffsets(Plan& plan) {
  const IdVector<StorageId, Lifetime> lifetimes = ArenaLifetimes(plan);
  plan.arena_bytes = IdVector<SpaceId, int64_t>(plan.graph.spaces.size());
  for (const SpaceId space : plan.graph.spaces.ids()) {
    MEMFIT_RETURN_IF_ERROR(PackSpace(space, lifetimes, plan));
  }
  return absl::OkStatus();
}

}  // namespace memfit
