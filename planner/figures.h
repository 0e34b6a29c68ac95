// The memory figures of a finished plan, as the API and the command line report them.
#ifndef MEMFIT_PLANNER_FIGURES_H_
#define MEMFIT_PLANNER_FIGURES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "memfit/planner/plan.h"

namespace memfit {

// The figures cover the plan's deferred graph too, if that has a bound.
Figures FiguresOf(const Plan& plan);

// Returns figures that hold for both `a` and `b`, even when one keeps the other's arena.
Figures Covering(const Figures& a, const Figures& b);

// Returns the total size of a bound graph's outputs.
int64_t OutputBytes(const Graph& graph);

// A storage's size, with a description of its contents for messages.
struct NamedStorage {
  std::string name;
  int64_t bytes = 0;
};

// Returns the outputs, and the arena and dynamic storages that are live at the first step where the
// live bytes peak. The largest come first.
std::vector<NamedStorage> StoragesAtPeak(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_FIGURES_H_
