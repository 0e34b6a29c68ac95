#include "memfit/runtime/host/mapped_file_allocator.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "memfit/base/status.h"
#include "memfit/runtime/host/pages.h"

namespace memfit {

absl::StatusOr<std::shared_ptr<Allocator>> MappedFileAllocator::Create(std::string path) {
  std::shared_ptr<Allocator> allocator(new MappedFileAllocator(std::move(path)));
  MEMFIT_ASSIGN_OR_RETURN(std::byte* const probe, allocator->Allocate(1, 1));
  allocator->Free(probe, 1, 1);
  return allocator;
}

absl::StatusOr<std::byte*> MappedFileAllocator::Allocate(int64_t bytes, int64_t alignment) {
  // Going past `ulimit -f` would end the process with a signal.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && static_cast<rlim_t>(bytes) > limit.rlim_cur) {
    return At(OutOfMemory(bytes, limit.rlim_cur), path_, ": under the limit on a file's size");
  }
  std::string name = path_ + ".XXXXXX";
  const int file = mkostemp(name.data(), O_CLOEXEC);
  if (file < 0) return absl::ErrnoToStatus(errno, path_);
  const absl::Cleanup close_file = [file] { close(file); };
  unlink(name.c_str());
  if (const int error = posix_fallocate(file, 0, bytes); error != 0) {
    return absl::ErrnoToStatus(error, absl::StrCat(path_, ": reserving ", DescribeBytes(bytes)));
  }
  return At(MapPages(bytes, alignment, file), path_);
}

void MappedFileAllocator::Free(std::byte* data, int64_t bytes, int64_t /*alignment*/) {
  UnmapPages(data, bytes);
}

}  // namespace memfit
