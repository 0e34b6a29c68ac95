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
#include "memfit/api/internal/weights/file_tables.h"
#include "memfit/planner/plan.h"
#include "memfit/planner/target.h"
#include "memfit/runtime/executor.h"

namespace memfit {

// Each plan has its own graph, so constants are matched across plans by value numbering: two are
// the same if the same ops compute them from the same source constants. A constant's bytes live
// while some plan uses them. Not thread-safe.
class Weights {
 public:
  struct Supplied {
    Constants constants;
    int64_t new_bytes = 0;  // The bytes of the constants that no other plan held.
  };

  // Returns the address of every constant storage of a plan, computing the constants that no other
  // plan holds. The steps must have their recipes. `kernels` are the steps' kernels, or empty if
  // the plan will not run. A kernel that gathers from a table left in its file is replaced by one
  // that reads the file.
  absl::StatusOr<Supplied> Supply(const Plan& plan, const Target& target, Uploader& uploader,
                                  std::span<Kernel> kernels);

  // The total bytes of the constants that live plans use.
  int64_t bytes() const;

 private:
  // Identifies a constant: a source constant's identity, or an op and the numbers of its inputs.
  struct Key {
    friend bool operator==(const Key&, const Key&) = default;

    template <typename H>
    friend H AbslHashValue(H state, const Key& key) {
      return H::combine(std::move(state), key.text, key.attributes);
    }

    std::string text;
    Attributes attributes = {};  // The op's attributes, for a constant that an op computes.
  };

  struct Entry {
    uint64_t number = 0;  // Unique for all time, so that other keys can refer to the entry by it.
    ConstantPtr source;   // Kept alive, because the key may contain its address.
    std::optional<Block> bytes;
    std::shared_ptr<const TableReader> reader;  // For the plans that leave it in its file.
  };
  using Entries = std::vector<std::shared_ptr<Entry>>;

  // Finds or adds the entry for `key`, and appends it to `held`, which keeps it alive.
  Entry& Intern(Key key, Entries& held);

  // Returns the number of each value that depends on constants alone, and 0 for the others.
  IdVector<ValueId, uint64_t> NumberValues(const Graph& graph, Entries& held);

  absl::flat_hash_map<Key, std::weak_ptr<Entry>> entries_;
  uint64_t last_number_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_WEIGHTS_WEIGHTS_H_
