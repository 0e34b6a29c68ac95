// A model's constants, computed and packed once for all of its plans.
#ifndef MEMFIT_API_INTERNAL_WEIGHTS_WEIGHTS_H_
#define MEMFIT_API_INTERNAL_WEIGHTS_WEIGHTS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "memfit/api/internal/devices.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/target.h"
#include "memfit/runtime/executor.h"

namespace memfit {

// Each plan has a graph of its own, so a constant is known by the way it is made: the same ops on
// the same source constants. Its bytes live while some plan borrows them. Not thread-safe.
class Weights {
 public:
  // Every constant storage of a plan whose steps have their recipes. `kernels` are those of the
  // steps, or none if the plan will not be run. Those that gather from a table which is left in its
  // file are replaced.
  absl::StatusOr<Constants> Supply(const Plan& plan, const Target& target, Uploader& uploader,
                                   std::span<Kernel> kernels);

  // What the plans that are alive borrow, together.
  int64_t bytes() const;

 private:
  struct Entry {
    uint64_t number = 0;  // Never used again, so that it can stand for the entry in other keys.
    ConstantPtr source;   // Keeps the address in the key taken.
    std::optional<Block> bytes;
    std::optional<Block> placeholder;  // From OpenTable, for the plans that read it from its file.
  };
  using Entries = std::vector<std::shared_ptr<Entry>>;

  Entry& Intern(const std::string& key, Entries& held);

  // The number of each value that depends on constants alone, or 0.
  IdVector<ValueId, uint64_t> Identify(const Graph& graph, Entries& held);

  absl::flat_hash_map<std::string, std::weak_ptr<Entry>> entries_;
  uint64_t last_number_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_WEIGHTS_WEIGHTS_H_
