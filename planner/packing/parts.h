// Divides a problem into parts that can be packed on their own, with no loss of height.
#ifndef MEMFIT_PLANNER_PACKING_PARTS_H_
#define MEMFIT_PLANNER_PACKING_PARTS_H_

#include <cstdint>
#include <vector>

#include "memfit/planner/packing/problem.h"

namespace memfit::packing {

struct Part {
  std::vector<int32_t> items;  // In order.
  int64_t base;                // Its offsets count from here.
};

struct Division {
  std::vector<Part> parts;
  Offsets offsets;  // Of the items that are in no part; 0 for the others.
};

// Parts share no time. With `peel`, items that live throughout a part are stacked under it, which
// often lets the rest fall apart in turn.
Division Divide(const Problem& problem, bool peel);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_PARTS_H_
