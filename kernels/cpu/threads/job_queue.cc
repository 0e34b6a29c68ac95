#include "memfit/kernels/cpu/threads/job_queue.h"

#include <thread>

#include "hwy/cache_control.h"

namespace memfit::cpu {
namespace {

// Workers spin this long after a job, because the next step is usually microseconds away.
constexpr std::chrono::microseconds kSpinTime(1000);

// Returns whether `done` became true before the deadline. It yields now and then, in case the
// thread that it waits for needs this core.
template <typename Done>
bool SpinUntil(const Done& done, std::chrono::steady_clock::time_point deadline) {
  do {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
      hwy::Pause();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

}  // namespace

void JobQueue::RunAndRelease(int parts, absl::FunctionRef<void(int)> part) {
  femode_t mode{};
  fegetmode(&mode);
  float_mode_ = mode;
  job_ = &part;
  unfinished_.store(parts - 1, std::memory_order_relaxed);
  unclaimed_ = parts - 1;
  Wake();
  part(0);
  while (TakePart()) {
  }
  SpinUntil([&] { return unfinished_.load(std::memory_order_acquire) == 0; },
            Clock::time_point::max());
  busy_.store(false, std::memory_order_release);
}

bool JobQueue::TakePart() {
  int part = unclaimed_.load(std::memory_order_relaxed);
  do {
    if (part == 0) return false;
  } while (!unclaimed_.compare_exchange_weak(part, part - 1, std::memory_order_acquire));
  // Otherwise a caller that flushes denormals would get results that depend on who ran each part.
  fesetmode(&float_mode_);
  (*job_)(part);
  unfinished_.fetch_sub(1, std::memory_order_release);
  return true;
}

bool JobQueue::Spin(absl::FunctionRef<bool()> leaves) const {
  return SpinUntil([&] { return unclaimed_ != 0 || leaves(); }, Clock::now() + kSpinTime);
}

void JobQueue::Sleep(absl::FunctionRef<bool()> leaves) {
  const uint32_t seen = wakeups_;
  ++sleepers_;
  if (unclaimed_ == 0 && !leaves()) wakeups_.wait(seen);
  --sleepers_;
}

void JobQueue::Wake() {
  if (sleepers_ == 0) return;
  ++wakeups_;
  wakeups_.notify_all();
}

void JobQueue::ResetAfterFork() {
  unclaimed_ = unfinished_ = sleepers_ = workers_ = 0;
  busy_ = false;
  next_recruiting_ = {};
}

}  // namespace memfit::cpu
