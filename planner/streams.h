// Plans over several streams.
//
// Only the flow of data makes a step wait. Reuse of the arena never does: a storage is instead kept
// until every step that is still to come is ordered after its last use. So the streams stay as
// independent as the graph is, and the arena pays for it. Both passes cost steps times streams.
#ifndef MEMFIT_PLANNER_STREAMS_H_
#define MEMFIT_PLANNER_STREAMS_H_

#include <cstdint>

#include "memfit/planner/plan.h"

namespace memfit {

// Sets each step's waits, so that no storage is written while another stream may touch it. The
// steps' values must have their storages.
void AddWaits(Plan& plan);

// For each step, the index from which on all steps start after it has ended. That is where the life
// of a storage that it touches ends. On one stream it is the next index.
IdVector<StepId, int32_t> ReuseHorizons(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_STREAMS_H_
