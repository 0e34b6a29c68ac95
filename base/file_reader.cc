// ReadFile of file.h. It is apart from file.cc, which InputFile itself uses.
#include "memfit/base/file.h"
#include "memfit/base/internal/input_file.h"
#include "memfit/base/status.h"

namespace memfit {

absl::StatusOr<absl::Cord> ReadFile(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<InputFile> file, InputFile::Open(path));
  MEMFIT_ASSIGN_OR_RETURN(std::string contents, file->ReadString(0, file->size()));
  return absl::Cord(std::move(contents));
}

}  // namespace memfit
