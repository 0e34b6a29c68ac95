// Helpers for implementing the C API: checking pointers, parsing options, and converting statuses
// and exceptions to memfit_error.
#ifndef MEMFIT_C_INTERNAL_BOUNDARY_H_
#define MEMFIT_C_INTERNAL_BOUNDARY_H_

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/flags/marshalling.h"
#include "absl/functional/function_ref.h"
#include "memfit/base/status.h"
#include "memfit/c/error.h"

namespace memfit::c {

// A pointer argument that must not be null, unless it points to an array whose `count` is 0.
struct Required {
  template <typename T>
  Required(std::string_view name, T* pointer, size_t count = 1)
      : name(name), pointer(static_cast<const void*>(pointer)), count(count) {}

  std::string_view name;
  const void* pointer;
  size_t count;
};

absl::Status CheckPointers(std::initializer_list<Required> pointers);

// Checks the pointers and runs `body`. Converts its error, or an exception, to a memfit_error.
memfit_error* Guard(std::initializer_list<Required> pointers,
                    absl::FunctionRef<absl::Status()> body);

using Setter = std::function<absl::Status(std::string_view value)>;

// Hands the value of each option to the setter of its name.
absl::Status ReadOptions(const char* const* options,
                         const std::map<std::string_view, Setter>& setters);

// Returns a setter that parses a number, a bool or a duration. `field` may be a std::optional.
template <typename T>
Setter Into(T& field) {
  return [&field](std::string_view value) {
    std::string unused;
    return absl::ParseFlag(value, &field, &unused) ? absl::OkStatus()
                                                   : Invalid("'", value, "' is not a valid value");
  };
}

// Returns a setter that parses a size such as 64KiB.
Setter IntoBytes(std::optional<int64_t>& field);

}  // namespace memfit::c

#endif  // MEMFIT_C_INTERNAL_BOUNDARY_H_
