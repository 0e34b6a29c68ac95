#include "memfit/base/file.h"

#include <cerrno>

#include "memfit/base/internal/input_file.h"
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

absl::StatusOr<absl::Cord> ReadFile(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<InputFile> file, InputFile::Open(path));
  MEMFIT_ASSIGN_OR_RETURN(std::string contents, file->ReadString(0, file->size()));
  return absl::Cord(std::move(contents));
}

}  // namespace memfit
