// The link from a kernel that the planner chose to one that the executor can launch.
#ifndef MEMFIT_KERNELS_RECIPE_H_
#define MEMFIT_KERNELS_RECIPE_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/literal.h"
#include "memfit/planner/target.h"
#include "memfit/runtime/kernel.h"

namespace memfit {

struct KernelRecipe {
  // Does what is too slow for planning, such as generating code.
  std::function<absl::StatusOr<Kernel>()> build;

  // Writes the constant of the choice's PackedInput in its format.
  std::function<absl::Status(const Literal& constant, std::byte* packed)> pack;

  // If it is given, the same for elements as they lie in a file: perhaps not aligned, and, if they
  // are a matrix, perhaps transposed.
  std::function<void(const std::byte* elements, bool transposed, std::byte* packed)> pack_from_file;
};

// The choice of a kernel that is ready as it is.
KernelChoice Ready(std::string name, Kernel kernel);

// Launches a host kernel once, outside any plan. Every operand of `call` is row-major, and none is
// packed.
absl::StatusOr<std::vector<Literal>> LaunchOnce(const Call& call, const KernelChoice& choice,
                                                Arguments arguments);

}  // namespace memfit

#endif  // MEMFIT_KERNELS_RECIPE_H_
