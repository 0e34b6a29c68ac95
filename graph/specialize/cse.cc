#include "memfit/graph/specialize/cse.h"

#include <utility>

#include "absl/hash/hash.h"

namespace memfit {
namespace {

size_t HashOfNode(const Node& node, const Values& inputs) {
  return absl::HashOf(node.op, node.attributes, node.outputs.size(), inputs);
}

}  // namespace

ValueId Cse::AddConstant(Value value) {
  if (!IsEnabled()) return partial_.AddValue(std::move(value), {.known = true});
  ValueId& shared = constants_[IdentityOf(*value.constant)];
  if (!shared) shared = partial_.AddValue(std::move(value), {.known = true});
  return shared;
}

const Values* Cse::Find(const Node& node, const Values& inputs) const {
  const auto found = nodes_.find(HashOfNode(node, inputs));
  if (found == nodes_.end()) return nullptr;
  const Entry& entry = found->second;
  const bool equal = entry.op == node.op && entry.output_count == node.outputs.size() &&
                     entry.inputs == inputs && entry.attributes == node.attributes;
  return equal ? &entry.results : nullptr;
}

void Cse::Record(const Node& node, Values inputs, Values results) {
  const size_t hash = HashOfNode(node, inputs);
  nodes_.try_emplace(hash, Entry{node.op, node.attributes, node.outputs.size(), std::move(inputs),
                                 std::move(results)});
}

}  // namespace memfit
