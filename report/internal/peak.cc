#include "memfit/report/internal/peak.h"

#include <algorithm>
#include <map>

#include "memfit/planner/analysis/memory_profile.h"

namespace memfit {
namespace {

void Add(const Report::Block& block, int sign, MemoryProfile& profile) {
  for (const Report::Segment& segment : block.segments)
    profile.Add(segment.begin, segment.end, sign * segment.bytes);
}

int64_t HeldAt(const Report::Block& block, int32_t moment) {
  for (const Report::Segment& segment : block.segments) {
    if (segment.begin <= moment && moment < segment.end) return segment.bytes;
  }
  return 0;
}

}  // namespace

Peak PeakOf(std::span<const Report::Block> blocks, int32_t moments) {
  Peak peak;
  MemoryProfile profile(moments);
  for (const Report::Block& block : blocks) Add(block, +1, profile);
  for (int32_t moment = 0; moment < moments; ++moment)
    peak.live_bytes.push_back(profile.At(moment));
  peak.moment = std::ranges::max_element(peak.live_bytes) - peak.live_bytes.begin();

  struct Family {
    Peak::Holder holder;
    std::vector<const Report::Block*> blocks;
  };
  std::map<int32_t, Family> families;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const int64_t bytes = HeldAt(blocks[i], peak.moment);
    if (bytes == 0) continue;
    Peak::Holder& holder = families[blocks[i].family].holder;
    if (holder.count++ == 0) holder.block = i;
    holder.bytes += bytes;
  }
  for (const Report::Block& block : blocks) {
    if (const auto found = families.find(block.family); found != families.end())
      found->second.blocks.push_back(&block);
  }
  for (auto& [id, family] : families) {
    for (const Report::Block* block : family.blocks) Add(*block, -1, profile);
    family.holder.peak_without = profile.Peak();
    for (const Report::Block* block : family.blocks) Add(*block, +1, profile);
    peak.holders.push_back(family.holder);
  }
  std::ranges::stable_sort(peak.holders, std::greater(), &Peak::Holder::bytes);
  return peak;
}

}  // namespace memfit
