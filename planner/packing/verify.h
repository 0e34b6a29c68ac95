// Checks a packing, whoever made it. It shares no reasoning about overlap with the packer: it
// replays time, and tracks which buffer holds each range of bytes.
#ifndef MEMFIT_PLANNER_PACKING_VERIFY_H_
#define MEMFIT_PLANNER_PACKING_VERIFY_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "memfit/planner/packing/buffer.h"

namespace memfit {

struct VerifyPackingOptions {
  std::optional<int64_t> capacity = {};
  // What an error calls the buffer with this index. By default, "buffer 7".
  std::function<std::string(size_t)> name = {};
};

// Returns the height of the packing, or an error for the first fault: a malformed buffer, a broken
// pin or alignment, an exceeded capacity, or two buffers that overlap, with the time and the bytes.
// Takes O(n log n).
absl::StatusOr<int64_t> VerifyPacking(std::span<const Buffer> buffers,
                                      std::span<const int64_t> offsets,
                                      const VerifyPackingOptions& options = {});

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PACKING_VERIFY_H_
