// Finds the largest batch size, sequence length or other symbolic extent whose plan fits a budget,
// by planning it repeatedly. An extent is called valid if the graph can be bound with it.
#ifndef MEMFIT_PLANNER_MAXIMIZE_H_
#define MEMFIT_PLANNER_MAXIMIZE_H_

#include <cstdint>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/planner/planner.h"

namespace memfit {

// A search ends once this many valid extents after its best one are all over the budget.
inline constexpr int kExtentsBeyond = 3;

struct Maximum {
  int64_t extent = 0;
  // The next valid extent, which is over the budget. Empty if none was found: then the graph sets
  // the limit, and not the budget.
  std::optional<int64_t> next;
};

// Runs an exponential and then a binary search, which plans about 2 log2(extent) times. `options`
// needs a budget and the other symbols' extents; its `inputs` are not used.
//
// MakePlan succeeds at the extent returned, and at none of the next kExtentsBeyond valid ones. That
// is the largest extent that fits if memory grows with the extent. It may not, because kernels and
// tiles change with the shape: a larger extent may fit again, and a smaller one may not.
//
// Invalid extents are skipped. The search starts at the first valid one among 1 to 1024 and the
// powers of two. It crosses gaps of up to 64 invalid extents, or of twice that first extent if that
// is more (2048 at most). The error is OutOfRange if the smallest extents are all over the budget.
absl::StatusOr<Maximum> Maximize(const GraphPtr& source, const Target& target, PlanOptions options,
                                 const std::string& symbol);

// The search of Maximize, over any function. `plan_at` is called at most once for each extent. It
// returns OutOfRange if the extent is over the budget, and Internal to abort the search. Any other
// error means that the extent is invalid.
absl::StatusOr<Maximum> LargestFit(absl::FunctionRef<absl::Status(int64_t extent)> plan_at);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_MAXIMIZE_H_
