// Synchronisation and liveness for plans that run on several streams. Both come just before offsets
// are assigned.
//
// Only a dependency through a storage makes a step wait. Reuse of the arena never does: a storage
// instead stays live until every remaining step is ordered after its last use. So the streams stay
// as independent as the graph allows, at the price of a larger arena. Both functions take O(steps *
// streams), using vector clocks.
#ifndef MEMFIT_PLANNER_ANALYSIS_STREAMS_H_
#define MEMFIT_PLANNER_ANALYSIS_STREAMS_H_

#include <cstdint>

#include "memfit/planner/plan.h"

namespace memfit {

// Sets each step's waits, so that no storage is written while another stream may touch it. The
// steps' values must have their storages.
void AddWaits(Plan& plan);

// Returns, for each step, the first index from which all steps are certain to start after it has
// ended. A storage that the step uses must stay live until there. On one stream it is the next
// index.
IdVector<StepId, int32_t> ReuseHorizons(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_ANALYSIS_STREAMS_H_
