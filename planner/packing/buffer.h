// A packing problem, stated as plain values. All ranges are half-open.
#ifndef MEMFIT_PLANNER_PACKING_BUFFER_H_
#define MEMFIT_PLANNER_PACKING_BUFFER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/status.h"

namespace memfit {

// From time `lower` to `upper`, a buffer holds only its bytes `window_lower` to `window_upper`:
// by default, none.
struct Gap {
  int64_t lower = 0;
  int64_t upper = 0;
  int64_t window_lower = 0;
  int64_t window_upper = 0;

  bool operator==(const Gap&) const = default;
};

// `size` bytes that stay at one offset from time `lower` to `upper`. A buffer with no bytes or no
// time clashes with nothing, but it still has to end at or below the height.
struct Buffer {
  int64_t lower = 0;
  int64_t upper = 0;
  int64_t size = 0;
  int64_t alignment = 1;               // Divides the offset. Any positive number.
  std::optional<int64_t> offset = {};  // Pins the buffer.
  std::optional<int64_t> hint = {};    // An offset to try first, such as that of an earlier build.
  std::vector<Gap> gaps = {};          // Inside the lifetime, disjoint, in any order.

  bool operator==(const Buffer&) const = default;
};

// Says what is malformed in `buffer`, if anything. The message starts with the field's name.
absl::Status CheckBuffer(const Buffer& buffer);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PACKING_BUFFER_H_
