// Checks the tensors that a caller passes to Executor::Run, before any kernel is launched.
#ifndef MEMFIT_RUNTIME_INTERNAL_OPERANDS_H_
#define MEMFIT_RUNTIME_INTERNAL_OPERANDS_H_

#include <cstddef>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "memfit/runtime/internal/program.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

// Refuses a wrong count, type, shape or place, and an output that is read-only.
absl::Status CheckOperands(const Program& program, std::span<const Tensor> inputs,
                           std::span<const Tensor> outputs);

// Refuses a bound output or a plane of the arena that shares bytes with any other operand. It keeps
// its scratch between calls, and costs n log n in the operands.
class OverlapCheck {
 public:
  absl::Status operator()(const Program& program, std::span<const Tensor> inputs,
                          std::span<const Tensor> outputs,
                          const IdVector<SpaceId, std::span<std::byte>>& planes);

 private:
  struct Extent {
    Place place;
    uintptr_t begin = 0;
    uintptr_t end = 0;
    size_t operand = 0;  // The index among the inputs, outputs and planes, in that order.
  };

  std::vector<Extent> extents_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_OPERANDS_H_
