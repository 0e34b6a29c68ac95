#include "memfit/base/internal/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <system_error>

#include "absl/strings/str_cat.h"
#include "memfit/base/bytes.h"

namespace memfit {
namespace {

absl::Status Refused(int64_t bytes) {
  const std::string cause = std::generic_category().message(errno);
  return absl::ResourceExhaustedError(
      absl::StrCat("the system refused ", DescribeBytes(bytes), ": ", cause));
}

}  // namespace

absl::StatusOr<std::byte*> MapPages(int64_t bytes, int64_t alignment, int file) {
  const int64_t page = sysconf(_SC_PAGESIZE);
  const int64_t most = std::numeric_limits<int64_t>::max() - page - alignment;
  if (bytes > most) return OutOfMemory(bytes, most);
  const int64_t length = AlignUp(bytes, page);
  const int64_t slack = alignment > page ? alignment - page : 0;
  // Reserve an oversized address range, which counts against no memory limit, and then map the
  // pages at an aligned address inside it.
  void* const range = mmap(nullptr, length + slack, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (range == MAP_FAILED) return Refused(bytes);
  const auto address = reinterpret_cast<intptr_t>(range);
  const int64_t before = AlignUp(address, alignment) - address;
  std::byte* const data = static_cast<std::byte*>(range) + before;
  constexpr int kAccess = PROT_READ | PROT_WRITE;
  const int flags =
      MAP_SHARED | MAP_FIXED | (file == kSharedZeros ? MAP_ANONYMOUS | MAP_NORESERVE : 0);
  const bool mapped = file == kNoFile
                          ? mprotect(data, length, kAccess) == 0
                          : mmap(data, length, kAccess, flags, std::max(file, -1), 0) == data;
  if (!mapped) {
    absl::Status status = Refused(bytes);
    munmap(range, length + slack);
    return status;
  }
  if (before > 0) munmap(range, before);
  if (slack > before) munmap(data + length, slack - before);
  return data;
}

void UnmapPages(std::byte* data, int64_t bytes) { munmap(data, bytes); }

}  // namespace memfit
