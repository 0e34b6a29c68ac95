// The input of the packer (pack.h) and of its verifier (verify.h): buffers with lifetimes and
// sizes, as plain values. All ranges are half-open.
#ifndef MEMFIT_PLANNER_PACKING_BUFFER_H_
#define MEMFIT_PLANNER_PACKING_BUFFER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"

namespace memfit {

// A part of a buffer's lifetime, from time `lower` to `upper`, in which it occupies only its bytes
// `window_lower` to `window_upper`. By default it occupies none.
struct Gap {
  int64_t lower = 0;
  int64_t upper = 0;
  int64_t window_lower = 0;
  int64_t window_upper = 0;

  bool operator==(const Gap&) const = default;
};

// A block of `size` bytes that stays at one offset from time `lower` to `upper`. A buffer with a
// size of 0 or an empty lifetime overlaps nothing, but it still has to end at or below the height.
struct Buffer {
  int64_t lower = 0;
  int64_t upper = 0;
  int64_t size = 0;
  int64_t alignment = 1;  // The offset must be a multiple of this. Any positive number.
  std::optional<int64_t> offset = {};  // If set, the buffer is pinned at this offset.
  std::optional<int64_t> hint = {};    // An offset to try first, such as that of an earlier build.
  std::vector<Gap> gaps = {};          // Inside the lifetime, disjoint, in any order.

  bool operator==(const Buffer&) const = default;
};

// Says what is malformed in `buffer`, if anything. The message starts with the field's name.
absl::Status CheckBuffer(const Buffer& buffer);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PACKING_BUFFER_H_
