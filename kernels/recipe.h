// KernelRecipe, the link between planning and execution. A Target returns one with each kernel that
// it chooses. When the plan is prepared, the recipe builds the launchable kernel and packs its
// weights.
#ifndef MEMFIT_KERNELS_RECIPE_H_
#define MEMFIT_KERNELS_RECIPE_H_

#include <cstddef>
#include <functional>
#include <optional>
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

  // Whether this is the CPU's kernel for Gather. A model may replace that with a kernel that reads
  // the rows from the table's file.
  bool gathers_on_host = false;
};

// Returns the choice of a kernel that is already built and packs no weights.
KernelChoice Ready(std::string name, Kernel kernel);

// Binds the last arguments of a chooser that serves several ops, so that each op's row in a
// target's table of kernels can state what differs: `With<ChooseSoftmax, /*logarithm=*/true>`.
template <auto kChoose, auto... kArguments, typename Context>
std::optional<KernelChoice> With(Call& call, const Context& context) {
  return kChoose(call, context, kArguments...);
}

// Launches a host kernel once, outside any plan. Every operand of `call` is row-major, and none is
// packed.
absl::StatusOr<std::vector<Literal>> LaunchOnce(const Call& call, const KernelChoice& choice,
                                                Arguments arguments);

}  // namespace memfit

#endif  // MEMFIT_KERNELS_RECIPE_H_
