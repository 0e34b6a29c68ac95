#include "memfit/base/file.h"

#include <cerrno>

#include "memfit/base/status.h"

namespace memfit {

// The code OutOfRange is reserved for plans that do not fit, so no file error may have it.
absl::Status LastFileError(const std::string& path) {
  absl::Status status = absl::ErrnoToStatus(errno, path);
  return absl::IsOutOfRange(status) ? absl::UnavailableError(status.message()) : std::move(status);
}

absl::Status CheckPath(const std::string& path) {
  if (path.empty()) return Invalid("the name of a file is empty");
  const size_t nul = path.find('\0');
  return nul == std::string::npos ? absl::OkStatus()
                                  : Invalid(path.substr(0, nul), ": the path goes on after a NUL");
}

}  // namespace memfit
