#include "memfit/c/internal/boundary.h"

#include <exception>
#include <new>
#include <ranges>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "memfit/base/bytes.h"

struct memfit_error {
  memfit_code code;
  std::string message;
};

namespace memfit::c {
namespace {

// Reporting a failed allocation must not allocate, so this error is shared and never freed.
memfit_error* OutOfMemory() {
  static const memfit_error error{MEMFIT_OUT_OF_MEMORY, "out of memory"};
  return const_cast<memfit_error*>(&error);
}

memfit_code CodeOf(const absl::Status& status) {
  if (absl::IsInvalidArgument(status)) return MEMFIT_INVALID;
  if (absl::IsNotFound(status)) return MEMFIT_NOT_FOUND;
  if (absl::IsUnimplemented(status)) return MEMFIT_UNSUPPORTED;
  if (absl::IsOutOfRange(status)) return MEMFIT_NO_FIT;
  return absl::IsResourceExhausted(status) ? MEMFIT_OUT_OF_MEMORY : MEMFIT_FAILED;
}

}  // namespace

absl::Status CheckPointers(std::initializer_list<Required> pointers) {
  for (const auto& [name, pointer, count] : pointers) {
    if (pointer == nullptr && count > 0) return Invalid("`", name, "` is null");
  }
  return absl::OkStatus();
}

memfit_error* Guard(std::initializer_list<Required> pointers,
                    absl::FunctionRef<absl::Status()> body) {
  try {
    absl::Status status = CheckPointers(pointers);
    if (status.ok()) status = body();
    return status.ok() ? nullptr : new memfit_error{CodeOf(status), std::string(status.message())};
  } catch (const std::bad_alloc&) {
    return OutOfMemory();
  } catch (const std::exception& error) {
    return Guard({}, [&] { return absl::InternalError(error.what()); });
  }
}

absl::Status ReadOptions(const char* const* options,
                         const std::map<std::string_view, Setter>& setters) {
  for (; options != nullptr && *options != nullptr; ++options) {
    const std::pair<std::string_view, std::string_view> option =
        absl::StrSplit(*options, absl::MaxSplits('=', 1));
    const auto setter = setters.find(option.first);
    if (setter == setters.end()) {
      return Invalid("there is no option '", option.first, "', only ",
                     absl::StrJoin(std::views::keys(setters), ", "));
    }
    if (option.second.empty()) return Invalid(option.first, ": the value is missing");
    MEMFIT_RETURN_IF_ERROR(At(setter->second(option.second), option.first));
  }
  return absl::OkStatus();
}

Setter IntoBytes(std::optional<int64_t>& field) {
  return [&field](std::string_view value) {
    MEMFIT_ASSIGN_OR_RETURN(field, ParseBytes(value));
    return absl::OkStatus();
  };
}

}  // namespace memfit::c

memfit_code memfit_error_code(const memfit_error* error) {
  return error != nullptr ? error->code : MEMFIT_OK;
}

const char* memfit_error_message(const memfit_error* error) {
  return error != nullptr ? error->message.c_str() : "";
}

void memfit_error_free(memfit_error* error) {
  if (error != memfit::c::OutOfMemory()) delete error;
}
