// Shorthand for making and passing on absl::Status.
#ifndef MEMFIT_BASE_STATUS_H_
#define MEMFIT_BASE_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace memfit {

// An InvalidArgument error whose message is `parts`, joined.
template <typename... Parts>
[[gnu::cold]] absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Puts "PLACE: " before the message of an error.
template <typename... Parts>
absl::Status At(absl::Status status, const Parts&... place) {
  if (status.ok()) return status;
  return absl::Status(status.code(), absl::StrCat(place..., ": ", status.message()));
}

template <typename T, typename... Parts>
absl::StatusOr<T> At(absl::StatusOr<T> result, const Parts&... place) {
  if (result.ok()) return result;
  return At(result.status(), place...);
}

}  // namespace memfit

#define MEMFIT_RETURN_IF_ERROR(...)                                        \
  do {                                                                     \
    if (absl::Status memfit_status = (__VA_ARGS__); !memfit_status.ok()) { \
      return memfit_status;                                                \
    }                                                                      \
  } while (false)

#define MEMFIT_JOIN_TOKENS(a, b) a##b
#define MEMFIT_UNIQUE_NAME(a, b) MEMFIT_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define MEMFIT_ASSIGN_OR_RETURN(target, ...)                                \
  auto MEMFIT_UNIQUE_NAME(memfit_result, __LINE__) = (__VA_ARGS__);         \
  if (!MEMFIT_UNIQUE_NAME(memfit_result, __LINE__).ok()) {                  \
    return std::move(MEMFIT_UNIQUE_NAME(memfit_result, __LINE__)).status(); \
  }                                                                         \
  target = *std::move(MEMFIT_UNIQUE_NAME(memfit_result, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)

#endif  // MEMFIT_BASE_STATUS_H_
