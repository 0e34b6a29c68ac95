// StreamCache, a stream-ordered allocator: a block may be freed while queued work still uses it.
// Over a pool of pinned memory it acts like PyTorch's caching host allocator, and over a device's
// pool like cudaFreeAsync.
//
//   std::byte* staging = *cache.Allocate(bytes, 64);
//   ...fill it...
//   stream.Copy(on_device, staging + 16, bytes - 16);
//   cache.RecordUse(staging + 16, stream);
//   cache.Free(staging, bytes, 64);  // Returns at once. Nobody gets the block until the copy ends.
#ifndef MEMFIT_RUNTIME_STREAM_CACHE_H_
#define MEMFIT_RUNTIME_STREAM_CACHE_H_

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <utility>

#include "memfit/base/fork.h"
#include "memfit/runtime/allocator.h"
#include "memfit/runtime/device.h"

namespace memfit {

// The cache polls events. It blocks the host only in Drain, which it calls when upstream is out of
// memory and from its destructor.
class StreamCache final : public Allocator {
 public:
  explicit StreamCache(std::shared_ptr<Allocator> upstream) : upstream_(std::move(upstream)) {}
  ~StreamCache() override { Drain(); }

  // Returns a block that no queued work uses.
  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;

  // Returns a block that only work yet to be enqueued on `streams` may use. If queued work still
  // uses the block, `streams` are made to wait for that work. Call RecordUse for one of them before
  // freeing it.
  absl::StatusOr<std::byte*> AllocateFor(std::span<Stream* const> streams, int64_t bytes,
                                         int64_t alignment);

  // Declares that the work queued so far on `stream` uses the block that contains `inside`.
  absl::Status RecordUse(const std::byte* inside, Stream& stream);

  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

  // Waits for the work that uses freed blocks, and gives them back upstream.
  void Drain();

 private:
  struct Use {
    std::shared_ptr<Device> device;
    std::unique_ptr<Event> event;
  };
  struct Entry {
    std::byte* data = nullptr;
    int64_t bytes = 0;
    int64_t alignment = 0;
    std::list<Use> uses;
  };

  static void ForgetFinishedUses(Entry& entry);
  void GiveBackFinished();

  const std::shared_ptr<Allocator> upstream_;
  ForkSafeMutex mutex_;
  std::map<const std::byte*, Entry> in_use_;
  std::list<Entry> freed_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_STREAM_CACHE_H_
