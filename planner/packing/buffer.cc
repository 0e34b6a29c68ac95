#include "memfit/planner/packing/buffer.h"

#include <algorithm>

#include "memfit/base/bytes.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

absl::Status CheckGaps(const Buffer& buffer) {
  std::vector<Gap> gaps = buffer.gaps;
  std::ranges::sort(gaps, {}, [](const Gap& gap) { return std::pair(gap.lower, gap.upper); });
  int64_t time = buffer.lower;
  for (const Gap& gap : gaps) {
    const auto bad = [&](const auto&... cause) {
      return Invalid("gaps: the gap [", gap.lower, ", ", gap.upper, ") ", cause...);
    };
    if (gap.upper < gap.lower) return bad("ends before it starts");
    if (gap.lower < buffer.lower || gap.upper > buffer.upper) {
      return bad("is not inside the lifetime [", buffer.lower, ", ", buffer.upper, ")");
    }
    if (gap.lower < time) return bad("overlaps another, which ends at ", time);
    if (gap.window_lower < 0 || gap.window_upper < gap.window_lower ||
        gap.window_upper > buffer.size) {
      return bad("holds bytes ", gap.window_lower, ":", gap.window_upper,
                 ", which are not a part of the buffer's ", buffer.size);
    }
    time = gap.upper;
  }
  return absl::OkStatus();
}

absl::Status CheckPin(const Buffer& buffer, int64_t offset) {
  if (offset < 0) return Invalid("offset: ", offset, " is negative");
  if (offset % buffer.alignment != 0) {
    return Invalid("offset: ", offset, " is not a multiple of the alignment ", buffer.alignment);
  }
  if (!CheckedAdd(offset, buffer.size)) {
    return Invalid("offset: ", offset, " plus the size ", buffer.size, " overflows 64 bits");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckBuffer(const Buffer& buffer) {
  if (buffer.upper < buffer.lower) {
    return Invalid("upper: the lifetime [", buffer.lower, ", ", buffer.upper,
                   ") ends before it starts");
  }
  if (buffer.size < 0) return Invalid("size: ", buffer.size, " is negative");
  if (buffer.alignment < 1) return Invalid("alignment: ", buffer.alignment, " is not positive");
  if (buffer.offset) MEMFIT_RETURN_IF_ERROR(CheckPin(buffer, *buffer.offset));
  return CheckGaps(buffer);
}

}  // namespace memfit
