// Liveness analysis: the range of steps during which each storage of a plan is in use. Aliasing,
// tiling and packing all start from it.
#ifndef MEMFIT_PLANNER_ANALYSIS_LIFETIMES_H_
#define MEMFIT_PLANNER_ANALYSIS_LIFETIMES_H_

#include <cstdint>
#include <initializer_list>

#include "absl/functional/function_ref.h"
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

// Returns the live bytes at each step. `bytes_of` gives the bytes that a storage counts for, which
// is 0 for one to leave out. A graph output stays live to the last step.
MemoryProfile LiveBytes(const Plan& plan, const IdVector<StorageId, Lifetime>& lifetimes,
                        absl::FunctionRef<int64_t(const Storage&)> bytes_of);

// Like the above, for the storages of these kinds in all the spaces, according to Lifetimes.
MemoryProfile LiveBytes(const Plan& plan, std::initializer_list<StorageKind> kinds);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_ANALYSIS_LIFETIMES_H_
