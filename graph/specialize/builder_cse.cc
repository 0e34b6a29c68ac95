// The part of Builder that keeps equal constants, and equal nodes on constants, once. Exporters
// repeat the same arithmetic on shapes in every layer, and it is most of their nodes.
#include <algorithm>

#include "absl/hash/hash.h"
#include "memfit/base/status.h"
#include "memfit/graph/specialize/builder.h"

namespace memfit {

ValueId Builder::AddKnown(Value value) {
  if (!HasOneSpace()) return AddValue(std::move(value), {.known = true});
  ValueId& twin = constants_[IdentityOf(*value.constant)];
  if (!twin) twin = AddValue(std::move(value), {.known = true});
  return twin;
}

absl::StatusOr<Values> Builder::AddOnce(const Node& like, Values inputs, Types opaque_types) {
  const auto add = [&](Values reads) {
    return AddNode({like.name, like.op, like.attributes, std::move(reads), like.outputs,
                    like.workspaces, like.stream, like.device},
                   std::move(opaque_types));
  };
  const auto are_known = [&](const Values& values) {
    return std::ranges::all_of(values, [&](ValueId value) { return !value || IsKnown(value); });
  };
  if (!HasOneSpace() || !are_known(inputs)) return add(std::move(inputs));
  size_t hash = absl::HashOf(like.op, inputs, like.outputs.size());
  for (const auto& [name, attribute] : like.attributes)
    std::visit([&](const auto& value) { hash = absl::HashOf(hash, name, value); }, attribute);
  if (const auto found = known_nodes_.find(hash); found != known_nodes_.end()) {
    const Twin& twin = found->second;
    if (twin.op != like.op || twin.inputs != inputs || twin.attributes != like.attributes ||
        twin.results.size() < like.outputs.size()) {
      return add(std::move(inputs));
    }
    MEMFIT_RETURN_IF_ERROR(CountWork(1 + (inputs.size() + twin.results.size()) / 16));
    return twin.results;
  }
  MEMFIT_ASSIGN_OR_RETURN(Values results, add(inputs));
  if (are_known(results))
    known_nodes_.try_emplace(hash, Twin{like.op, like.attributes, std::move(inputs), results});
  return results;
}

}  // namespace memfit
