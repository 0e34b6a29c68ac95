#include "memfit/graph/io/side_files.h"

#include <sys/resource.h>

#include "memfit/base/internal/input_file.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/location.h"

namespace memfit {
namespace {

// Some exporters write a side file for each tensor. Beyond this many, a side file stays open only
// while half of the process's descriptors are free, and is otherwise read into memory.
constexpr size_t kFilesAlwaysKeptOpen = 8;

// The system gives out the lowest free descriptor, so all those below this one are in use.
bool UsesHalfOfTheDescriptors(const InputFile& file) {
  rlimit limit = {};
  return file.descriptor() >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(file.descriptor()) >= limit.rlim_cur / 2;
}

}  // namespace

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
  if (files_.size() > kFilesAlwaysKeptOpen && UsesHalfOfTheDescriptors(*file))
    MEMFIT_RETURN_IF_ERROR(file->MoveToMemory());
  if (opened_ != nullptr) opened_->push_back(path);
  return file;
}

}  // namespace memfit
