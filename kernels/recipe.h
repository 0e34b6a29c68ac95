// KernelRecipe, the link between planning and execution. A Target returns one with each kernel that
// it chooses. When the plan is prepared, the recipe builds the launchable kernel and packs its
// weights.
#ifndef MEMFIT_KERNELS_RECIPE_H_
#define MEMFIT_KERNELS_RECIPE_H_

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/tensor/literal.h"
#include "memfit/planner/target.h"
#include "memfit/runtime/kernel.h"

namespace memfit {

struct KernelRecipe {
  // Builds the kernel. Work that is too slow for planning, such as code generation, belongs here.
  std::function<absl::StatusOr<Kernel>()> build;

  // Writes the constant input that KernelChoice::packed names in the kernel's own format.
  std::function<absl::Status(const Literal& constant, std::byte* packed)> pack;

  // Optional. Like `pack`, but reads the elements as they lie in a file: they may be unaligned and,
  // if they form a matrix, transposed.
  std::function<void(const std::byte* elements, bool transposed, std::byte* packed)> pack_from_file;
};

// Returns the choice of a kernel that is already built and packs no weights.
KernelChoice Ready(std::string name, Kernel kernel);

// Launches a host kernel once, outside any plan. Every operand of `call` is row-major, and none is
// packed.
absl::StatusOr<std::vector<Literal>> LaunchOnce(const Call& call, const KernelChoice& choice,
                                                Arguments arguments);

}  // namespace memfit

#endif  // MEMFIT_KERNELS_RECIPE_H_
