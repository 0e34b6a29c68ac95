#include "memfit/base/internal/input_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <mutex>
#include <string_view>
#include <thread>

#include "absl/hash/hash.h"
#include "memfit/base/bytes.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

constexpr int64_t kSmallFileBytes = 64 << 10;
// Files up to this size are read into memory too if descriptors are scarce. A process may load many
// models, and some exporters write a side file for each tensor.
constexpr int64_t kMediumFileBytes = 64 << 20;
constexpr int64_t kMaxStreamBytes = 1 << 30;
// A chunk has one checksum, which is taken while the chunk is still in the cache.
constexpr int64_t kChunkBytes = 256 << 10;
constexpr int64_t kNanosecondsPerSecond = 1'000'000'000;

// A time after the year 2262 wraps around, which does no harm to a test for equality.
int64_t Nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kNanosecondsPerSecond +
                              time.tv_nsec);
}

// Timestamps advance in ticks, so a write in the same tick as the last one would leave them as they
// are. This waits for the end of the tick of `ctime`, after which every write shows. File systems
// that store whole seconds have ticks of up to two.
void WaitForNextTick(int64_t ctime) {
  timespec resolution = {}, now = {};
  clock_getres(CLOCK_REALTIME_COARSE, &resolution);
  const int64_t tick = ctime % kNanosecondsPerSecond == 0 ? 2 * kNanosecondsPerSecond : 1;
  // The limit is for a file whose server's clock is ahead of ours.
  const auto limit = std::chrono::steady_clock::now() +
                     std::chrono::nanoseconds(tick + 2 * Nanoseconds(resolution));
  while (clock_gettime(CLOCK_REALTIME_COARSE, &now) == 0 && Nanoseconds(now) - tick < ctime &&
         std::chrono::steady_clock::now() < limit) {
    std::this_thread::sleep_for(std::chrono::microseconds(250));
  }
}

// The system gives out the lowest free descriptor, so all those below `fd` are in use.
bool UsesHalfOfTheDescriptors(int fd) {
  rlimit limit = {};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 && static_cast<rlim_t>(fd) >= limit.rlim_cur / 2;
}

size_t ChecksumOf(std::span<const char> bytes) {
  return absl::HashOf(std::string_view(bytes.data(), bytes.size()));
}

}  // namespace

absl::StatusOr<std::shared_ptr<InputFile>> InputFile::Open(const std::string& path) {
  MEMFIT_RETURN_IF_ERROR(CheckPath(path));
  const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (fd < 0) return LastFileError(path);
  std::shared_ptr<InputFile> file(new InputFile(path, fd));
  struct stat info = {};
  if (fstat(fd, &info) != 0) return LastFileError(path);
  if (!S_ISREG(info.st_mode) || info.st_size <= kSmallFileBytes) {
    MEMFIT_RETURN_IF_ERROR(file->ReadStream());
    return file;
  }
  file->size_ = info.st_size;
  file->mtime_ = Nanoseconds(info.st_mtim);
  file->ctime_ = Nanoseconds(info.st_ctim);
  WaitForNextTick(file->ctime_);
  if (file->size_ <= kMediumFileBytes && UsesHalfOfTheDescriptors(fd))
    MEMFIT_RETURN_IF_ERROR(file->MoveToMemory());
  return file;
}

InputFile::~InputFile() {
  if (fd_ >= 0) close(fd_);
}

absl::Status InputFile::MoveToMemory() {
  MEMFIT_ASSIGN_OR_RETURN(contents_, ReadString(0, size_));
  close(std::exchange(fd_, -1));
  return absl::OkStatus();
}

absl::Status InputFile::Read(int64_t offset, std::span<char> bytes) const {
  for (int64_t done = 0; done < std::ssize(bytes); done += kChunkBytes) {
    const Part chunk{offset + done,
                     bytes.subspan(done, std::min(kChunkBytes, std::ssize(bytes) - done))};
    MEMFIT_RETURN_IF_ERROR(ReadParts(1, [&](int64_t) { return chunk; }));
    if (fd_ < 0) continue;
    const size_t checksum = ChecksumOf(chunk.bytes);
    const std::lock_guard lock(mutex_);
    const auto first = checksums_.try_emplace({chunk.offset, chunk.bytes.size()}, checksum).first;
    if (first->second != checksum) return Changed();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> InputFile::ReadString(int64_t offset, int64_t size) const {
  std::string bytes(size, '\0');
  MEMFIT_RETURN_IF_ERROR(Read(offset, bytes));
  return bytes;
}

absl::Status InputFile::Checksum(int64_t offset, int64_t size) const {
  std::string chunk;
  for (int64_t done = 0; done < size; done += kChunkBytes) {
    chunk.resize(std::min(kChunkBytes, size - done));
    MEMFIT_RETURN_IF_ERROR(Read(offset + done, chunk));
  }
  return absl::OkStatus();
}

absl::Status InputFile::ReadParts(int64_t count, absl::FunctionRef<Part(int64_t)> part) const {
  for (int64_t trusted = ctime_;;) {
    for (int64_t i = 0; i < count;) {
      Part run = part(i);
      while (++i < count) {
        const Part next = part(i);
        if (next.offset != run.offset + std::ssize(run.bytes) ||
            next.bytes.data() != run.bytes.data() + run.bytes.size())
          break;
        run.bytes = {run.bytes.data(), run.bytes.size() + next.bytes.size()};
      }
      MEMFIT_RETURN_IF_ERROR(ReadUnchecked(run));
    }
    if (fd_ < 0) return absl::OkStatus();
    MEMFIT_ASSIGN_OR_RETURN(const int64_t ctime, Stat());
    if (ctime == trusted) {
      ctime_ = ctime;
      return absl::OkStatus();
    }
    // The ctime has changed, so compare the checksums and read the parts again. The next Stat then
    // confirms that the file did not change during either.
    WaitForNextTick(ctime);
    MEMFIT_RETURN_IF_ERROR(CompareChecksums());
    trusted = ctime;
  }
}

absl::Status InputFile::ReadStream() {
  absl::Cord stream;  // A string would need twice the memory as it grows.
  std::string chunk(kSmallFileBytes, '\0');
  while (const ssize_t count = TEMP_FAILURE_RETRY(read(fd_, chunk.data(), chunk.size()))) {
    if (count < 0) return LastFileError(path_);
    if (static_cast<int64_t>(stream.size()) + count > kMaxStreamBytes) {
      return Invalid(path_, ": it is above the limit of ", FormatBytes(kMaxStreamBytes),
                     " for a pipe or a device; save it as a file");
    }
    stream.Append(std::string_view(chunk.data(), count));
  }
  absl::CopyCordToString(stream, &contents_);
  size_ = std::ssize(contents_);
  close(std::exchange(fd_, -1));
  return absl::OkStatus();
}

absl::Status InputFile::ReadUnchecked(Part part) const {
  auto [offset, bytes] = part;
  if (fd_ < 0) {
    contents_.copy(bytes.data(), bytes.size(), offset);
    return absl::OkStatus();
  }
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(fd_, bytes.data(), bytes.size(), offset));
    if (count <= 0) return count < 0 ? LastFileError(path_) : Changed();
    offset += count;
    bytes = bytes.subspan(count);
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> InputFile::Stat() const {
  struct stat info = {};
  if (fstat(fd_, &info) != 0) return LastFileError(path_);
  if (info.st_size != size_ || Nanoseconds(info.st_mtim) != mtime_) return Changed();
  return Nanoseconds(info.st_ctim);
}

absl::Status InputFile::CompareChecksums() const {
  const auto checksums = [&] {
    const std::lock_guard lock(mutex_);
    return checksums_;
  }();
  std::string chunk;
  for (const auto& [range, checksum] : checksums) {
    chunk.resize(range.second);
    MEMFIT_RETURN_IF_ERROR(ReadUnchecked({range.first, chunk}));
    if (ChecksumOf(chunk) != checksum) return Changed();
  }
  return absl::OkStatus();
}

absl::Status InputFile::Changed() const {
  return absl::FailedPreconditionError(
      absl::StrCat(path_, ": the file has been modified since it was opened; load it again"));
}

}  // namespace memfit
