#include "memfit/runtime/host/mapped_file_allocator.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "memfit/base/internal/pages.h"
#include "memfit/base/status.h"

namespace memfit {

absl::StatusOr<std::shared_ptr<Allocator>> MappedFileAllocator::Create(std::string path) {
  std::shared_ptr<Allocator> allocator(new MappedFileAllocator(std::move(path)));
  MEMFIT_ASSIGN_OR_RETURN(std::byte* const probe, allocator->Allocate(1, 1));
  allocator->Free(probe, 1, 1);
  return allocator;
}

absl::StatusOr<std::byte*> MappedFileAllocator::Allocate(int64_t bytes, int64_t alignment) {
  MEMFIT_ASSIGN_OR_RETURN(std::byte* const data, MapNewFile(bytes, alignment));
  const std::lock_guard lock(mutex_);
  mappings_[data] = {bytes};
  return data;
}

void MappedFileAllocator::Free(std::byte* data, int64_t bytes, int64_t /*alignment*/) {
  const std::lock_guard lock(mutex_);
  mappings_.erase(data);
  UnmapPages(data, bytes);
}

void MappedFileAllocator::MarkScratch(std::byte* data) {
  const std::lock_guard lock(mutex_);
  mappings_.at(data).scratch = true;
}

absl::StatusOr<std::byte*> MappedFileAllocator::MapNewFile(int64_t bytes, int64_t alignment) const {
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

// The copies are made before the fork, since the parent may write to its blocks at once after it.
void MappedFileAllocator::MakeCopies() {
  for (auto& [data, mapping] : mappings_) {
    mapping.copy = mapping.scratch ? nullptr : MapNewFile(mapping.bytes, 1).value_or(nullptr);
    if (mapping.copy != nullptr) std::memcpy(mapping.copy, data, mapping.bytes);
  }
}

void MappedFileAllocator::DropCopies() {
  for (const auto& [data, mapping] : mappings_) {
    if (mapping.copy != nullptr) UnmapPages(mapping.copy, mapping.bytes);
  }
}

void MappedFileAllocator::AdoptCopies() {
  for (const auto& [data, mapping] : mappings_) {
    const bool adopted =
        mapping.copy != nullptr && mremap(mapping.copy, mapping.bytes, mapping.bytes,
                                          MREMAP_MAYMOVE | MREMAP_FIXED, data) == data;
    if (!adopted) mprotect(data, mapping.bytes, PROT_READ);
  }
}

}  // namespace memfit
