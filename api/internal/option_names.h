// The names by which the command line and the C and Python APIs spell the values of ModelOptions.
#ifndef MEMFIT_API_INTERNAL_OPTION_NAMES_H_
#define MEMFIT_API_INTERNAL_OPTION_NAMES_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"
#include "memfit/runtime/place.h"

namespace memfit {

std::map<std::string, Goal> GoalsByName();
std::map<std::string, MemoryMode> MemoryModesByName();
std::map<std::string, Pass> PassesByName();

// Parses "cpu", "cuda" or "cuda:N", for ModelOptions::device.
absl::StatusOr<Place> ParseDevice(std::string_view name);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_OPTION_NAMES_H_
