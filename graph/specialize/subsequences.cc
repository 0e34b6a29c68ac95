#include "memfit/graph/specialize/subsequences.h"

#include <string_view>

#include "memfit/base/split_mix.h"

namespace memfit {
namespace {

uint64_t Mix(uint64_t hash, std::string_view name) {
  for (const char letter : name) hash = SplitMix64(hash, static_cast<uint8_t>(letter));
  return SplitMix64(hash, name.size());
}

}  // namespace

void Subsequences::Assign(const CurrentNode& source, Node& node) {
  if (!node.op->random || node.attributes.Has("subsequence")) return;
  const uint64_t place = Mix(Mix(0, source.top_level_name), source.base_name);
  const uint64_t subsequence =
      SplitMix64(node.attributes.Has("seed") ? 0 : place, counts_[place]++);
  node.attributes.Set("subsequence", static_cast<int64_t>(subsequence));
}

}  // namespace memfit
