// Splits a problem into parts that can be packed independently, with no loss of height. Pack does
// this before it runs any heuristic.
#ifndef MEMFIT_PLANNER_PACKING_INTERNAL_PARTITION_H_
#define MEMFIT_PLANNER_PACKING_INTERNAL_PARTITION_H_

#include <cstdint>
#include <vector>

#include "memfit/planner/packing/internal/problem.h"

namespace memfit::packing {

struct Part {
  std::vector<int32_t> items;  // Indices in the whole problem, ascending.
  int64_t base;                // The address that the part's offsets are relative to.
};

struct Partition {
  std::vector<Part> parts;
  Offsets offsets;  // Final offsets of the items that are in no part; 0 for the others.
};

// Splits `problem` at the times that no lifetime crosses. With `peel`, items that are live
// throughout a part are taken out and stacked under it, which often lets the rest be split again.
Partition PartitionProblem(const Problem& problem, bool peel);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_INTERNAL_PARTITION_H_
