// Chooses which storages go into the memory spaces of limited capacity, such as an accelerator's
// SRAM, by the benefits that Opaque nodes declare. It runs just before offsets are assigned.
#ifndef MEMFIT_PLANNER_BUFFERS_SPACES_H_
#define MEMFIT_PLANNER_BUFFERS_SPACES_H_

#include "absl/status/status.h"
#include "memfit/planner/plan.h"

namespace memfit {

// Fills each space that has a capacity, in order, around the storages that are pinned to it. A
// storage can move only if every result in it declares a benefit.
//
// This is a knapsack problem over time, and is solved greedily. Storages are ranked in three ways
// (benefit per byte and step, benefit per byte, and benefit alone), and the selection with the
// greatest total wins. A selection is accepted only if the packer fits it into the capacity.
// Otherwise a smaller one is tried.
absl::Status PlaceByBenefit(Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_SPACES_H_
