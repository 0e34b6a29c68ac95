#include "memfit/planner/analysis/weight_bytes.h"

#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"

namespace memfit {
namespace {

// Hashes how each value is computed. Only the hashes of constant values mean anything.
IdVector<ValueId, size_t> HashValues(const Graph& graph) {
  IdVector<ValueId, size_t> hashes(graph.values.size());
  for (const ValueId id : graph.values.ids()) {
    const ConstantPtr& constant = graph.values[id].constant;
    if (constant) hashes[id] = absl::HashOf(IdentityOf(*constant));
  }
  for (const Node& node : graph.nodes) {
    size_t hash = absl::HashOf(node.op, node.attributes, node.outputs.size());
    for (const ValueId input : node.inputs) hash = absl::HashOf(hash, input ? hashes[input] : 0);
    for (size_t i = 0; i < node.outputs.size(); ++i)
      hashes[node.outputs[i]] = absl::HashOf(hash, i);
  }
  return hashes;
}

// Returns the bytes of the constant storages that are not in `seen`, and adds them to it. The first
// value that is placed in a storage is the one that fills it.
int64_t UnseenBytes(const Plan& plan, absl::flat_hash_set<size_t>& seen) {
  const IdVector<ValueId, size_t> hashes = HashValues(plan.graph);
  IdVector<StorageId, bool> filled(plan.storages.size());
  int64_t bytes = 0;
  for (const ValueId value : plan.placements.ids()) {
    const StorageId id = plan.placements[value].storage;
    if (!id || plan.storages[id].kind != StorageKind::kConstant || filled[id]) continue;
    filled[id] = true;
    const Storage& storage = plan.storages[id];
    const bool on_device = plan.graph.space_kind(value) == SpaceKind::kDevice;
    if (seen.insert(absl::HashOf(hashes[value], storage.format, on_device)).second)
      bytes += storage.bytes;
  }
  return bytes;
}

}  // namespace

int64_t WeightBytes(const Plan& plan) {
  int64_t bytes = 0;
  // The search asks for the figures of many plans, so the usual case does without the hashes.
  if (const std::vector<const Plan*> plans = WithSubPlans(plan); plans.size() > 1) {
    absl::flat_hash_set<size_t> seen;
    for (const Plan* each : plans) bytes += UnseenBytes(*each, seen);
    return bytes;
  }
  for (const Storage& storage : plan.storages) {
    if (storage.kind == StorageKind::kConstant) bytes += storage.bytes;
  }
  return bytes;
}

}  // namespace memfit
