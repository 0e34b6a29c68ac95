// The checks that the fuzz targets run on an input file. Each returns whether memfit accepted the
// file. An error is a bug that the fuzzer has found: an Internal error, a refusal that does not
// name the file, or a result that fails memfit's own checks.
#ifndef MEMFIT_FUZZ_CHECKS_H_
#define MEMFIT_FUZZ_CHECKS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"

namespace memfit::fuzz {

// Reads a graph or a plan, and checks that it can be written and read back. A plan is verified, and
// its figures, report and C header are generated.
absl::StatusOr<bool> CheckGraphFile(const std::string& path, uint8_t choice);

// Reads a tensor, or reads, packs and verifies a table. `choice` picks the capacity.
absl::StatusOr<bool> CheckDataFile(const std::string& path, uint8_t choice);

// Reads a graph, plans it as PlanAsChosen does, and reads the plan back. A small single-threaded
// CPU plan is also run.
absl::StatusOr<bool> CheckPlanning(const std::string& path, uint8_t choice);

// Plans `graph`. The bits of `choice` pick the target, the memory mode, and one further option,
// such as a goal, a budget or a pass to leave out.
absl::StatusOr<Plan> PlanAsChosen(const GraphPtr& graph, uint8_t choice);

}  // namespace memfit::fuzz

#endif  // MEMFIT_FUZZ_CHECKS_H_
