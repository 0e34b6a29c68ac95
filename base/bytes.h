// Byte counts: overflow-checked arithmetic, and parsing and formatting of sizes such as "64KiB".
#ifndef MEMFIT_BASE_BYTES_H_
#define MEMFIT_BASE_BYTES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace memfit {

// CheckedAdd and CheckedMul return nullopt on overflow.
constexpr std::optional<int64_t> CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::nullopt : std::optional(sum);
}

constexpr std::optional<int64_t> CheckedMul(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::nullopt : std::optional(product);
}

// Divides and rounds up. Requires a >= 0 and b > 0.
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b != 0); }

// The least multiple of `alignment` that is at least `bytes`. The result must fit.
constexpr int64_t AlignUp(int64_t bytes, int64_t alignment) {
  return CeilDiv(bytes, alignment) * alignment;
}

// Reads "1048576", "64KiB", "1.5MiB", "2 GB" and the like. A fraction of a byte is dropped.
absl::StatusOr<int64_t> ParseBytes(std::string_view text);

// Returns text such as "512 B" or "1.50 MiB".
std::string FormatBytes(int64_t bytes);

// Returns text with the exact count, such as "1048576 bytes (1.00 MiB)".
std::string DescribeBytes(int64_t bytes);

// A ResourceExhausted error that gives both figures.
absl::Status OutOfMemory(int64_t needed, int64_t available);

}  // namespace memfit

#endif  // MEMFIT_BASE_BYTES_H_
