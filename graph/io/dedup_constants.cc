#include "memfit/graph/io/dedup_constants.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"

namespace memfit {
namespace {

constexpr int64_t kSampleBytes = 64;
// The most constants of one hash that a new one is compared with. Many may have the same first and
// last bytes, as masks do.
constexpr size_t kMaxCandidates = 8;

// Hashes the type and the first and last bytes. A read error is ignored here, and is reported when
// the constant is loaded.
size_t HashOfEnds(const Constant& constant) {
  std::array<char, kSampleBytes> first = {}, last = {};
  ReadBytes(constant, 0, first).IgnoreError();
  ReadBytes(constant, constant.type.stored_bytes() - kSampleBytes, last).IgnoreError();
  return absl::HashOf(constant.type.dtype, constant.type.shape, first, last);
}

void ShareSmallAttributes(Graph& graph) {
  absl::flat_hash_map<std::string, ConstantPtr> seen;
  for (Node& node : graph.nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* constant = std::get_if<ConstantPtr>(&attribute))
        node.attributes.Set(name,
                            seen.try_emplace(IdentityOf(**constant), *constant).first->second);
    }
  }
}

}  // namespace

void ShareEqualConstants(Graph& graph) {
  ShareSmallAttributes(graph);
  absl::flat_hash_map<size_t, std::vector<ConstantPtr>> seen;
  for (Value& value : graph.values) {
    if (!value.constant || std::holds_alternative<Seeded>(value.constant->elements) ||
        value.constant->type.bytes() <= kSmallConstantBytes)
      continue;
    std::vector<ConstantPtr>& alike = seen[HashOfEnds(*value.constant)];
    const auto equal = std::ranges::find_if(alike, [&](const ConstantPtr& other) {
      return other == value.constant || HaveEqualBytes(*other, *value.constant);
    });
    if (equal != alike.end()) {
      value.constant = *equal;
    } else if (alike.size() < kMaxCandidates) {
      alike.push_back(value.constant);
    }
  }
}

}  // namespace memfit
