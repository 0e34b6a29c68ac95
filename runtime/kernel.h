// Kernel, the interface between the executor and the backends in kernels/.
#ifndef MEMFIT_RUNTIME_KERNEL_H_
#define MEMFIT_RUNTIME_KERNEL_H_

#include <cstddef>
#include <functional>
#include <span>

#include "absl/status/status.h"

namespace memfit {

class Stream;
struct RandomState;

// The addresses of one step's operands, in the step's order. Each is that of the element at index
// zero, or null for an input that is left out. The spans are valid only during the call.
struct Launch {
  Stream* stream = nullptr;  // Where to enqueue the work. Host kernels run synchronously.
  std::span<const std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::span<std::byte* const> workspaces;
  const RandomState* random = nullptr;  // The run's. Null outside a run, as in folding.
  bool check = false;                   // RunOptions::check, for a kernel that runs a sub-plan.
};

// One step's computation, prepared for its shapes and strides. A launch allocates nothing. Each
// concurrent run calls its own copy, so a kernel may keep state that it holds by value.
using Kernel = std::function<absl::Status(const Launch&)>;

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_KERNEL_H_
