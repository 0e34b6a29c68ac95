// Liveness analysis: the range of steps during which each storage of a plan is in use. Aliasing,
// tiling and packing all start from it.
#ifndef MEMFIT_PLANNER_ANALYSIS_LIFETIMES_H_
#define MEMFIT_PLANNER_ANALYSIS_LIFETIMES_H_

#include <cstdint>

#include "memfit/planner/analysis/memory_profile.h"
#include "memfit/planner/plan.h"

namespace memfit {

// The half-open range of steps from the first that reads or writes a storage to the last. `touches`
// counts the steps that do.
struct Lifetime {
  int32_t begin = 0;
  int32_t end = 0;
  int32_t touches = 0;
};

IdVector<StorageId, Lifetime> Lifetimes(const Plan& plan);

// Like Lifetimes, but each lasts until no other stream can still be using the storage. Offsets must
// be assigned by these.
IdVector<StorageId, Lifetime> ArenaLifetimes(const Plan& plan);

// Returns the live bytes of all the arenas together at each step, according to Lifetimes.
MemoryProfile ArenaProfile(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_ANALYSIS_LIFETIMES_H_
