#include "memfit/planner/figures.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "absl/strings/str_cat.h"
#include "memfit/base/bytes.h"
#include "memfit/graph/op.h"
#include "memfit/planner/analysis/enclosing_concats.h"
#include "memfit/planner/analysis/lifetimes.h"
#include "memfit/planner/analysis/weight_bytes.h"

namespace memfit {
namespace {

bool IsWorking(const Storage& storage) {
  return storage.kind == StorageKind::kArena || storage.kind == StorageKind::kDynamic;
}

int64_t BytesWithoutReuse(const Plan& plan) {
  IdVector<SpaceId, int64_t> ends(plan.graph.spaces.size());
  const auto append = [&](const Storage& storage, int64_t bytes) {
    const int64_t alignment =
        std::max(storage.alignment, plan.graph.spaces[storage.space].alignment);
    ends[storage.space] = AlignUp(ends[storage.space], alignment) + bytes;
  };
  IdVector<StorageId, int64_t> written(plan.storages.size());
  for (const Step& step : plan.steps) {
    for (const ValueId output : step.outputs) {
      const StorageId id = plan.placements[output].storage;
      const int64_t bytes = plan.graph.values[output].type.bytes();
      // Several results may reuse an output's storage. The output itself is not in the arena, so
      // only the bytes written beyond its size count.
      written[id] += bytes;
      if (written[id] > plan.storages[id].bytes || plan.storages[id].kind != StorageKind::kOutput)
        append(plan.storages[id], bytes);
    }
    for (const StorageId id : step.workspaces) append(plan.storages[id], plan.storages[id].bytes);
  }
  return std::accumulate(ends.begin(), ends.end(), int64_t{0});
}

}  // namespace

Figures FiguresOf(const Plan& plan) {
  Figures figures{.no_reuse_bytes = BytesWithoutReuse(plan)};
  figures.weight_bytes = WeightBytes(plan);
  figures.arena_bytes =
      std::accumulate(plan.arena_bytes.begin(), plan.arena_bytes.end(), int64_t{0});
  figures.lower_bound_bytes = LiveBytes(plan, {StorageKind::kArena}).Peak();
  figures.working_bytes =
      figures.arena_bytes + LiveBytes(plan, {StorageKind::kDynamic, StorageKind::kOutput}).Peak();
  if (!plan.deferred_figures) return figures;
  // The deferred graph runs in the same arena, while this plan's outputs are held.
  Figures later = *plan.deferred_figures;
  later.working_bytes += OutputBytes(plan.graph);
  later.no_reuse_bytes += figures.no_reuse_bytes;
  later.weight_bytes += figures.weight_bytes;
  return Covering(figures, later);
}

Figures Covering(const Figures& a, const Figures& b) {
  const int64_t arena = std::max(a.arena_bytes, b.arena_bytes);
  return {arena, std::max(a.lower_bound_bytes, b.lower_bound_bytes),
          std::max(a.no_reuse_bytes, b.no_reuse_bytes), std::max(a.weight_bytes, b.weight_bytes),
          arena + std::max(a.beside_arena(), b.beside_arena())};
}

int64_t OutputBytes(const Graph& graph) {
  int64_t bytes = 0;
  for (const Output& output : graph.outputs) bytes += graph.values[output.value].type.bytes();
  return bytes;
}

std::vector<NamedStorage> StoragesAtPeak(const Plan& plan) {
  const IdVector<StorageId, Lifetime> lifetimes = Lifetimes(plan);
  const MemoryProfile profile = LiveBytes(plan, lifetimes, [](const Storage& storage) {
    return IsWorking(storage) ? storage.bytes : 0;
  });
  int32_t peak = 0;
  while (peak < plan.steps.size() && profile.At(peak) < profile.Peak()) ++peak;
  // A storage is named after the last value written into it up to the peak, or after the Concat
  // that this value is a slice of.
  const IdVector<ValueId, ValueId> concats = EnclosingConcats(plan);
  IdVector<StorageId, std::string> names(plan.storages.size());
  for (const Step& step : plan.steps | std::views::take(peak + 1)) {
    for (const ValueId output : step.outputs)
      names[plan.placements[output].storage] =
          absl::StrCat("'", plan.graph.values[concats[output]].name, "'");
    for (const StorageId id : step.workspaces)
      names[id] =
          absl::StrCat("the workspace of ", Describe(plan.graph, plan.graph.nodes[step.nodes[0]]));
  }
  for (const Output& output : plan.graph.outputs)
    names[plan.placements[output.value].storage] = absl::StrCat("the output '", output.name, "'");
  std::vector<NamedStorage> storages;
  for (const StorageId id : plan.storages.ids()) {
    const Storage& storage = plan.storages[id];
    const bool live = IsWorking(storage) && lifetimes[id].begin <= peak && peak < lifetimes[id].end;
    if (live || storage.kind == StorageKind::kOutput)
      storages.push_back({std::move(names[id]), storage.bytes});
  }
  std::ranges::stable_sort(storages, std::greater(), &NamedStorage::bytes);
  return storages;
}

}  // namespace memfit
