// One mapping that a plan's packed weights are cut from.
#ifndef MEMFIT_API_INTERNAL_WEIGHTS_WEIGHT_BUFFER_H_
#define MEMFIT_API_INTERNAL_WEIGHTS_WEIGHT_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "memfit/graph/tensor/literal.h"

namespace memfit {

// It asks for huge pages, since faults on small ones are most of the time that loading takes, and
// kernels stream weights faster from them. It also keeps the weights out of the heap, where the
// temporaries between them would leave holes. The mapping lives while any part does.
class WeightBuffer {
 public:
  void Expect(int64_t bytes);

  // One of the parts that were expected, aligned to 64 bytes.
  absl::StatusOr<Literal> Take(int64_t bytes);

 private:
  std::shared_ptr<std::byte> pages_;
  int64_t size_ = 0, used_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_WEIGHTS_WEIGHT_BUFFER_H_
