// The memory figures of a finished plan, as the API and the command line report them.
#ifndef MEMFIT_PLANNER_FIGURES_H_
#define MEMFIT_PLANNER_FIGURES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "memfit/planner/plan.h"

namespace memfit {

struct Figures {
  int64_t arena_bytes = 0;        // Summed over the spaces.
  int64_t lower_bound_bytes = 0;  // The most arena bytes that are live at one step.
  int64_t no_reuse_bytes = 0;     // The arena if no result or workspace shared bytes with another.
  int64_t weight_bytes = 0;
  // The most bytes that a run holds at once, beyond the weights and the caller's inputs: the arena,
  // dynamic blocks and outputs.
  int64_t working_bytes = 0;
};

Figures FiguresOf(const Plan& plan);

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
