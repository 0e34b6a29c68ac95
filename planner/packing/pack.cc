#include "memfit/planner/packing/pack.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "memfit/base/bytes.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

int64_t MaxLoad(std::span<const Buffer> buffers) {
  std::map<int64_t, int64_t> changes;
  for (const Buffer& buffer : buffers) {
    changes[buffer.lower] += buffer.size;
    changes[buffer.upper] -= buffer.size;
  }
  int64_t load = 0;
  int64_t most = 0;
  for (const auto& [time, change] : changes) most = std::max(most, load += change);
  return most;
}

}  // namespace

std::string_view PackStatusName(PackStatus status) {
  constexpr std::string_view kNames[] = {"optimal", "feasible", "infeasible", "unknown"};
  return kNames[static_cast<int>(status)];
}

// Greedy by size.
absl::StatusOr<Packing> Pack(std::span<const Buffer> buffers, const PackOptions& options) {
  for (size_t i = 0; i < buffers.size(); ++i) {
    MEMFIT_RETURN_IF_ERROR(At(CheckBuffer(buffers[i]), "buffer ", i));
    if (buffers[i].offset || !buffers[i].gaps.empty()) {
      return absl::UnimplementedError("pins and gaps are not supported yet");
    }
  }
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return buffers[i].size; });
  Packing packing;
  packing.offsets.resize(buffers.size());
  std::multimap<int64_t, const Buffer*> placed;
  for (size_t i : order) {
    const Buffer& buffer = buffers[i];
    int64_t offset = 0;
    for (const auto& [start, other] : placed) {
      if (start >= offset + buffer.size) break;
      if (std::max(buffer.lower, other->lower) >= std::min(buffer.upper, other->upper)) continue;
      offset = std::max(offset, AlignUp(start + other->size, buffer.alignment));
    }
    placed.emplace(offset, &buffer);
    packing.offsets[i] = offset;
    packing.height = std::max(packing.height, offset + buffer.size);
  }
  packing.lower_bound = packing.max_load = MaxLoad(buffers);
  const int64_t capacity = options.capacity.value_or(packing.height);
  if (packing.height <= capacity) {
    packing.status =
        packing.height == packing.lower_bound ? PackStatus::kOptimal : PackStatus::kFeasible;
  } else if (packing.lower_bound > capacity) {
    packing.status = PackStatus::kInfeasible;
  }
  return packing;
}

}  // namespace memfit
