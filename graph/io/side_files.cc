#include "memfit/graph/io/side_files.h"

#include "memfit/base/internal/input_file.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/location.h"

namespace memfit {

absl::StatusOr<FileRange> SideFiles::Find(const std::string& location, int64_t offset,
                                          int64_t bytes) {
  std::shared_ptr<const InputFile>& file = files_[location];
  if (!file) {
    MEMFIT_ASSIGN_OR_RETURN(file, Open(location));
  }
  const int64_t size = file->size();
  if (offset < 0 || offset > size || bytes > size - offset) {
    return Invalid("the side file '", location, "' has ", size, " bytes, but ", bytes,
                   " are needed at offset ", offset);
  }
  return FileRange{file, offset, bytes};
}

Constant::Elements SideFiles::Inline(const google::protobuf::Message& tensor,
                                     const absl::Cord& field) const {
  // Of a field that is given twice, the last counts.
  const auto found = field.empty() ? unread_.find(&tensor) : unread_.end();
  if (found == unread_.end()) return field;
  return found->second;
}

absl::StatusOr<std::shared_ptr<const InputFile>> SideFiles::Open(const std::string& location) {
  MEMFIT_ASSIGN_OR_RETURN(const std::string path, ResolveLocation(graph_path_, location));
  MEMFIT_ASSIGN_OR_RETURN(std::shared_ptr<InputFile> file, InputFile::Open(path));
  if (opened_ != nullptr) opened_->push_back(path);
  return file;
}

}  // namespace memfit
