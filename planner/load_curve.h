// The bytes that are live at each step, as storages come and go.
#ifndef MEMFIT_PLANNER_LOAD_CURVE_H_
#define MEMFIT_PLANNER_LOAD_CURVE_H_

#include <cstdint>
#include <span>
#include <vector>

namespace memfit {

// A segment tree: each call costs the logarithm of the number of steps. Ranges are half-open.
class LoadCurve {
 public:
  explicit LoadCurve(int32_t steps);

  // From the change of the load as each step starts, in linear time.
  explicit LoadCurve(std::span<const int64_t> changes);

  void Add(int32_t begin, int32_t end, int64_t bytes);

  // 0 for an empty range.
  int64_t Peak(int32_t begin, int32_t end) const;
  int64_t Peak() const { return nodes_[1].peak; }
  int64_t At(int32_t step) const { return Peak(step, step + 1); }

 private:
  struct Node {
    int64_t added = 0;  // To every step under it.
    int64_t peak = 0;   // Of what it and those under it add.
  };

  void Refresh(int32_t node);

  int32_t leaves_;
  std::vector<Node> nodes_;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_LOAD_CURVE_H_
