// GoogleTest assertions on absl::Status.
#ifndef MEMFIT_BASE_INTERNAL_TESTING_H_
#define MEMFIT_BASE_INTERNAL_TESTING_H_

#include <string>
#include <utility>

#include "absl/log/check.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "memfit/base/status.h"

namespace memfit {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Returns the value of `result`, and aborts the test program if it is an error.
template <typename T>
T Must(absl::StatusOr<T> result) {
  CHECK_OK(result.status());
  return *std::move(result);
}

// Matches an error whose message contains `text`.
inline auto FailsWith(const std::string& text) {
  return testing::ResultOf(
      "the message", [](const auto& result) { return std::string(StatusOf(result).message()); },
      testing::AllOf(testing::Not(testing::IsEmpty()), testing::HasSubstr(text)));
}

}  // namespace memfit

#define EXPECT_OK(...) EXPECT_EQ(::memfit::StatusOf(__VA_ARGS__), absl::OkStatus())
#define ASSERT_OK(...) ASSERT_EQ(::memfit::StatusOf(__VA_ARGS__), absl::OkStatus())

#endif  // MEMFIT_BASE_INTERNAL_TESTING_H_
