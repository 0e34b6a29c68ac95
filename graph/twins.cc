#include "memfit/graph/twins.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "memfit/base/file.h"

namespace memfit {
namespace {

constexpr size_t kSampleBytes = 64;
// Constants that only look alike, such as masks, are not all compared with each other.
constexpr size_t kMostAlike = 8;

size_t HashOfEnds(const TensorType& type, const absl::Cord& bytes) {
  const size_t hash = absl::HashOf(type.dtype, type.shape, bytes.Subcord(0, kSampleBytes),
                                   bytes.Subcord(bytes.size() - kSampleBytes, kSampleBytes));
  DropPages(bytes);
  return hash;
}

bool AreEqual(const absl::Cord& a, const absl::Cord& b) {
  bool equal = true;
  for (size_t start = 0; equal && start < a.size(); start += kResidentBytes) {
    const absl::Cord left = a.Subcord(start, kResidentBytes),
                     right = b.Subcord(start, kResidentBytes);
    equal = left == right;
    DropPages(left);
    DropPages(right);
  }
  return equal;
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
    const auto* bytes =
        value.constant ? std::get_if<absl::Cord>(&value.constant->elements) : nullptr;
    if (bytes == nullptr || bytes->size() <= kSmallConstantBytes) continue;
    std::vector<ConstantPtr>& alike = seen[HashOfEnds(value.constant->type, *bytes)];
    const auto twin = std::ranges::find_if(alike, [&](const ConstantPtr& other) {
      return other == value.constant || (other->type == value.constant->type &&
                                         AreEqual(std::get<absl::Cord>(other->elements), *bytes));
    });
    if (twin != alike.end()) {
      value.constant = *twin;
    } else if (alike.size() < kMostAlike) {
      alike.push_back(value.constant);
    }
  }
}

}  // namespace memfit
