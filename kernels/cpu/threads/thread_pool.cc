#include "memfit/kernels/cpu/threads/thread_pool.h"

#include <algorithm>
#include <utility>

#include "memfit/base/cores.h"
#include "memfit/kernels/cpu/threads/job_queue.h"
#include "memfit/kernels/cpu/threads/workers.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kElementsPerThread = 16384;

}  // namespace

ThreadPool::ThreadPool(int threads) : ThreadPool(threads, threads > 1 ? UsableCores() : 1) {}

ThreadPool::ThreadPool(int threads, int cores)
    : threads_(std::max(threads, 1)),
      queue_(threads > 1 ? &Workers::Get().Open(threads - 1, cores) : nullptr) {}

ThreadPool::~ThreadPool() {
  if (queue_ != nullptr) Workers::Get().Close(*queue_);
}

bool ThreadPool::InJob() { return in_job; }

void ThreadPool::Run(int parts, absl::FunctionRef<void(int)> part) {
  const bool was_in_job = std::exchange(in_job, true);
  if (parts <= 1 || queue_ == nullptr || !queue_->TryAcquire()) {
    for (int i = 0; i < parts; ++i) part(i);
  } else {
    if (queue_->LacksWorkers()) [[unlikely]]
      Workers::Get().Recruit(*queue_);
    queue_->RunAndRelease(parts, part);
  }
  in_job = was_in_job;
}

int ThreadPool::PartsFor(int64_t elements) const {
  return std::clamp<int64_t>(elements / kElementsPerThread, 1, threads());
}

void ThreadPool::Split(int64_t count, int64_t elements,
                       absl::FunctionRef<void(int64_t, int64_t)> range) {
  const int64_t parts = std::min<int64_t>(PartsFor(elements), count);
  if (parts <= 1) return range(0, count);
  Run(parts, [&](int part) { range(count * part / parts, count * (part + 1) / parts); });
}

}  // namespace memfit::cpu
