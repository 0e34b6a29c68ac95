#include "memfit/api/internal/plan_bytes.h"

#include "absl/container/flat_hash_set.h"
#include "memfit/graph/specialize/deferred_graph.h"

namespace memfit {
namespace {

// The heap bytes of a value, node, storage or step beyond its struct: its names and lists, and the
// executor's entries for it.
constexpr int64_t kBytesPerElement = 128;
// The size of a recipe's closures cannot be measured. This figure is typical of a convolution.
constexpr int64_t kBytesPerRecipe = 2048;

template <typename Elements>
int64_t BytesOf(const Elements& elements) {
  return elements.size() * (sizeof(*elements.begin()) + kBytesPerElement);
}

int64_t GraphBytes(const Graph& graph) {
  int64_t bytes = BytesOf(graph.values) + BytesOf(graph.nodes);
  for (const Node& node : graph.nodes)
    bytes += (node.attributes.end() - node.attributes.begin()) * sizeof(Attributes::Entry);
  return bytes;
}

}  // namespace

int64_t EstimateTableBytes(const Plan& plan) {
  absl::flat_hash_set<const KernelRecipe*> recipes;
  int64_t body_bytes = 0;
  for (const Step& step : plan.steps) {
    recipes.insert(step.recipe.get());
    for (const std::shared_ptr<const Plan>& body : step.bodies)
      body_bytes += GraphBytes(*body->source) + EstimateTableBytes(*body);
  }
  return body_bytes + GraphBytes(plan.graph) +
         (plan.deferred_graph ? GraphBytes(plan.deferred_graph->graph) : 0) +
         BytesOf(plan.placements) + BytesOf(plan.storages) + BytesOf(plan.steps) +
         std::ssize(recipes) * kBytesPerRecipe;
}

int64_t FoldedConstantBytes(const Plan& plan) {
  IdVector<StorageId, bool> given(plan.storages.size());
  for (const ValueId value : plan.placements.ids()) {
    const StorageId id = plan.placements[value].storage;
    if (id && plan.graph.values[value].constant) given[id] = true;
  }
  int64_t bytes = 0;
  for (const StorageId id : plan.storages.ids()) {
    const Storage& storage = plan.storages[id];
    if (storage.kind == StorageKind::kConstant && storage.format.empty() && !given[id])
      bytes += storage.bytes;
  }
  return bytes;
}

}  // namespace memfit
