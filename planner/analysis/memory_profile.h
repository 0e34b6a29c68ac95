// The number of live bytes at each step. The passes update and query it to see how a change would
// affect the peak.
#ifndef MEMFIT_PLANNER_ANALYSIS_MEMORY_PROFILE_H_
#define MEMFIT_PLANNER_ANALYSIS_MEMORY_PROFILE_H_

#include <cstdint>
#include <span>
#include <vector>

namespace memfit {

// A segment tree with range addition and range maximum. Each call takes O(log steps). Ranges of
// steps are half-open.
class MemoryProfile {
 public:
  explicit MemoryProfile(int32_t steps);

  // Builds the profile in linear time. `changes[i]` is the live bytes at step i less those at the
  // step before.
  explicit MemoryProfile(std::span<const int64_t> changes);

  void Add(int32_t begin, int32_t end, int64_t bytes);

  // Returns the most live bytes at any step of the range, or 0 if the range is empty.
  int64_t Peak(int32_t begin, int32_t end) const;
  int64_t Peak() const { return nodes_[1].peak; }
  int64_t At(int32_t step) const { return Peak(step, step + 1); }

 private:
  struct Node {
    int64_t added = 0;  // Bytes added to every step in this subtree.
    int64_t peak = 0;   // The subtree's maximum, leaving out what its ancestors add.
  };

  void Refresh(int32_t node);

  int32_t leaves_;
  std::vector<Node> nodes_;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_ANALYSIS_MEMORY_PROFILE_H_
