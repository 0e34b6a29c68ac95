// Memory that is backed by files, for an arena that is larger than the process may hold.
#ifndef MEMFIT_RUNTIME_HOST_MAPPED_FILE_ALLOCATOR_H_
#define MEMFIT_RUNTIME_HOST_MAPPED_FILE_ALLOCATOR_H_

#include <map>
#include <memory>
#include <string>
#include <utility>

#include "memfit/base/fork.h"
#include "memfit/runtime/allocator.h"

namespace memfit {

// Each block is a new file, named `path` plus six random characters, which is unlinked as soon as
// it is open. No existing file is touched, and a crash leaves nothing behind. Disk space is
// reserved up front, so a full disk is an error from Allocate, and never a signal during a run.
//
// The child of a fork gets its own copy of each block, in a new file and at the same address.
// Scratch blocks, such as an arena's planes, are not copied, and nor is a block for which the disk
// has no room. The child can only read and free such blocks.
class MappedFileAllocator final : public Allocator {
 public:
  // Fails if no such file can be made.
  static absl::StatusOr<std::shared_ptr<Allocator>> Create(std::string path);

  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;
  void MarkScratch(std::byte* data) override;

 private:
  struct Mapping {
    int64_t bytes = 0;
    bool scratch = false;
    std::byte* copy = nullptr;  // During a fork, the copy that the child will adopt.
  };

  explicit MappedFileAllocator(std::string path) : path_(std::move(path)) {}

  absl::StatusOr<std::byte*> MapNewFile(int64_t bytes, int64_t alignment) const;
  void MakeCopies();
  void DropCopies();
  void AdoptCopies();

  const std::string path_;
  ForkSafeMutex mutex_;
  std::map<std::byte*, Mapping> mappings_;
  const AtFork at_fork_{{.prepare = [this] { MakeCopies(); },
                         .parent = [this] { DropCopies(); },
                         .child = [this] { AdoptCopies(); }}};
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_HOST_MAPPED_FILE_ALLOCATOR_H_
