// Made-up inputs, for timing a model when no real ones are at hand.
#ifndef MEMFIT_API_SAMPLES_H_
#define MEMFIT_API_SAMPLES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

// Returns inputs for `plan`, which are the same on every machine. Floats lie in [-1, 1). Integers
// that serve as indices lie inside the axis that they index. Other integers and bools are 1, which
// suits masks and divisors.
absl::StatusOr<std::vector<Tensor>> SampleInputs(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_API_SAMPLES_H_
