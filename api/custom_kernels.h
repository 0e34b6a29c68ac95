// User-defined kernels. An Opaque node selects one by name, with its attribute `kernel`.
#ifndef MEMFIT_API_CUSTOM_KERNELS_H_
#define MEMFIT_API_CUSTOM_KERNELS_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "memfit/planner/target.h"
#include "memfit/runtime/kernel.h"

namespace memfit {

struct CustomKernel {
  // Computes the node on the CPU. The Call gives the operands' types, and all operands are
  // row-major. Concurrent runs call this function concurrently.
  std::function<absl::Status(const Call&, const Launch&)> cpu = {};

  // Computes the node in a model for a GPU, unless the node is pinned to the CPU. It must only
  // enqueue work on `stream`, which is a cudaStream_t, because a static plan is recorded once and
  // then replayed.
  std::function<absl::Status(const Call&, const Launch&, void* stream)> cuda = {};

  // Returns the workspaces that the kernel needs. It is called when a plan is made or loaded. In a
  // Launch, these workspaces follow those that the node declares.
  std::function<std::vector<Workspace>(const Call&)> workspaces = {};
};

using CustomKernels = std::map<std::string, CustomKernel, std::less<>>;

// Returns a target that has `kernels` in addition to those of `target`.
std::unique_ptr<const Target> WithKernels(std::unique_ptr<const Target> target,
                                          CustomKernels kernels);

}  // namespace memfit

#endif  // MEMFIT_API_CUSTOM_KERNELS_H_
