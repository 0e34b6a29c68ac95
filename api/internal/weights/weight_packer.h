// Computes the bytes of a plan's constants on the host: loads or folds them, and packs those that a
// kernel wants in its own format.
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

  // Returns the elements of a constant value that is not packed.
  absl::StatusOr<Literal> Plain(ValueId value) { return evaluator_.Get(value); }

  // Writes a packed value to `destination`, which is as large as the value's storage.
  absl::Status Pack(ValueId value, std::byte* destination);

 private:
  // Returns the stored constant of which `plain` is the transpose, if `packer` can pack directly
  // from that. Otherwise returns a null id.
  ValueId StoredTranspose(const KernelRecipe& packer, ValueId plain) const;

  // Like Plain, but a constant in a file is read into `buffer_`, and is valid only until the next
  // call.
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
