// What the fuzz targets do with a file. Each gives whether memfit took it, or else a finding: an
// Internal error, a refusal that does not name the file, or a result that memfit refuses itself.
#ifndef MEMFIT_FUZZ_CHECKS_H_
#define MEMFIT_FUZZ_CHECKS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"

namespace memfit::fuzz {

// Reads a graph or a plan. A plan is verified, and everything that shows one is made of it.
absl::StatusOr<bool> CheckGraphFile(const std::string& path, uint8_t choice);

// Reads a tensor, or reads, packs and verifies a table. `choice` picks the capacity.
absl::StatusOr<bool> CheckDataFile(const std::string& path, uint8_t choice);

// Reads a graph, plans it as PlanAsChosen does, and reads the plan back. A small plan for one
// thread of the host is run too.
absl::StatusOr<bool> CheckPlanning(const std::string& path, uint8_t choice);

// `choice` picks the target, the memory mode, the aim, and a pass to leave out.
absl::StatusOr<Plan> PlanAsChosen(const GraphPtr& graph, uint8_t choice);

}  // namespace memfit::fuzz

#endif  // MEMFIT_FUZZ_CHECKS_H_
