#include "memfit/graph/io/side_files.h"

#include <algorithm>
#include <filesystem>

#include "memfit/base/file.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

bool IsInside(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

absl::StatusOr<absl::Cord> SideFiles::Read(const std::string& path, int64_t offset, int64_t bytes) {
  auto file = files_.find(path);
  if (file == files_.end()) {
    MEMFIT_ASSIGN_OR_RETURN(absl::Cord contents, Open(path));
    file = files_.emplace(path, std::move(contents)).first;
  }
  const int64_t size = file->second.size();
  if (offset < 0 || offset > size || bytes > size - offset) {
    return Invalid("the side file '", path, "' has ", size, " bytes, but ", bytes,
                   " are needed at offset ", offset);
  }
  return file->second.Subcord(offset, bytes);
}

absl::StatusOr<absl::Cord> SideFiles::Open(const std::string& path) const {
  MEMFIT_RETURN_IF_ERROR(At(CheckPath(path), "its side file"));
  std::error_code error;
  const fs::path folder = fs::canonical(fs::absolute(graph_path_, error).parent_path(), error);
  const fs::path linked_folder = fs::canonical(graph_path_, error).parent_path();
  const fs::path file = fs::weakly_canonical(folder / path, error);
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("the side file '", path, "'"));
  if (!IsInside(file, folder) && !IsInside(file, linked_folder)) {
    return Invalid("the side file '", path, "' is outside the graph's folder");
  }
  if (fs::exists(file, error) && !fs::is_regular_file(file, error)) {
    return Invalid("the side file '", path, "' is not a regular file");
  }
  if (opened_ != nullptr) opened_->push_back(file);
  return ReadFile(file);
}

}  // namespace memfit
