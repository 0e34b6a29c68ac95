// A bump allocator for a plan's packed weights, which takes all of them from one memory mapping.
#ifndef MEMFIT_API_INTERNAL_WEIGHTS_WEIGHT_BUFFER_H_
#define MEMFIT_API_INTERNAL_WEIGHTS_WEIGHT_BUFFER_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "memfit/graph/tensor/literal.h"

namespace memfit {

// The mapping uses huge pages, because page faults on small ones would take most of the loading
// time, and kernels stream weights faster from huge ones. It also keeps the weights out of the
// heap, where the temporaries between them would leave holes. Each part keeps the mapping alive.
class WeightBuffer {
 public:
  // Reserves room for a part. All calls must come before the first Take.
  void Expect(int64_t bytes);

  // Returns one of the parts that were reserved, aligned to 64 bytes.
  absl::StatusOr<Literal> Take(int64_t bytes);

 private:
  std::shared_ptr<std::byte> pages_;
  int64_t size_ = 0, used_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_WEIGHTS_WEIGHT_BUFFER_H_
