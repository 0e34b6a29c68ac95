// Finds where a plan of a quantised model computes in float, for the summary of the plan.
#ifndef MEMFIT_PLANNER_ANALYSIS_DEQUANTIZED_READERS_H_
#define MEMFIT_PLANNER_ANALYSIS_DEQUANTIZED_READERS_H_

#include <vector>

#include "memfit/planner/plan.h"

namespace memfit {

// Returns the nodes that read the float result of a step that dequantises, directly or through
// views, copies and the Concats that join tiles. Element-wise nodes and views are left out. A tiled
// node appears once for each tile.
std::vector<NodeId> DequantizedReaders(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_ANALYSIS_DEQUANTIZED_READERS_H_
