// Makes the bytes of a plan's constants, on the host.
#ifndef MEMFIT_API_INTERNAL_WEIGHTS_WEIGHT_PACKER_H_
#define MEMFIT_API_INTERNAL_WEIGHTS_WEIGHT_PACKER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "memfit/graph/evaluator.h"
#include "memfit/kernels/recipe.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/target.h"

namespace memfit {

// Not thread-safe.
class WeightPacker {
 public:
  // The plan's steps must have their recipes. Both arguments must outlive this.
  WeightPacker(const Plan& plan, const Target& target);

  // For a value whose storage has no format.
  absl::StatusOr<Literal> Plain(ValueId value) { return evaluator_.Get(value); }

  // For one that has. `room` is as large as that storage.
  absl::Status Pack(ValueId value, std::byte* room);

 private:
  // The stored constant that `plain` is the transpose of, if the packer can take that instead.
  ValueId StoredTranspose(const KernelRecipe& packer, ValueId plain) const;

  // As Plain. A constant of a file is read into the buffer, and is valid until the next call.
  absl::StatusOr<Literal> Borrow(ValueId value);

  const Plan& plan_;
  const IdVector<StorageId, const KernelRecipe*> packers_;
  const IdVector<ValueId, NodeId> producers_;
  Evaluator evaluator_;
  std::shared_ptr<std::byte> buffer_;
  int64_t buffer_bytes_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_WEIGHTS_WEIGHT_PACKER_H_
