#include "memfit/base/scavenger.h"

#include <chrono>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace memfit {

class ScavengerThread {
 public:
  static ScavengerThread& Get() {
    static auto* const kThread = new ScavengerThread;
    return *kThread;
  }

  void Add(Scavenger& scavenger) {
    const std::lock_guard lock(mutex_);
    if (scavenger.scheduled_at_depth_ == ForkDepth()) return;
    try {
      scheduled_.push_back(&scavenger);
      scavenger.scheduled_at_depth_ = ForkDepth();
      if (!running_) std::thread(&ScavengerThread::Run, this).detach();
      running_ = true;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
      // The process is out of threads or memory. The cache stays as it is, which is no error.
    }
  }

  void Remove(Scavenger& scavenger) {
    std::unique_lock lock(mutex_);
    while (current_ == &scavenger) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(50));
      lock.lock();
    }
    std::erase(scheduled_, &scavenger);
    std::erase(due_, &scavenger);
    scavenger.scheduled_at_depth_ = Scavenger::kNotScheduled;
  }

 private:
  void Run() {
    do {
      std::this_thread::sleep_for(std::chrono::seconds(1));
    } while (CallScheduled());
  }

  // Runs one round. Returns false if nothing was scheduled, in which case the thread ends.
  bool CallScheduled() {
    std::unique_lock lock(mutex_);
    due_.swap(scheduled_);
    running_ = !due_.empty();
    while (!due_.empty()) {
      Scavenger& scavenger = *due_.back();
      due_.pop_back();
      current_ = &scavenger;
      scavenger.scheduled_at_depth_ = Scavenger::kNotScheduled;
      lock.unlock();
      if (scavenger.scavenge_()) Add(scavenger);
      lock.lock();
      current_ = nullptr;
    }
    return running_;
  }

  void ForgetParentsThread() {
    scheduled_.clear();
    due_.clear();
    current_ = nullptr;
    running_ = false;
  }

  ForkSafeMutex mutex_;
  std::vector<Scavenger*> scheduled_;  // For the next round.
  std::vector<Scavenger*> due_;        // In this round.
  const Scavenger* current_ = nullptr;
  bool running_ = false;
  const AtFork at_fork_{{.child = [this] { ForgetParentsThread(); }}};
};

namespace {

// This runs when the library is loaded, because lazy initialisation could be interrupted by a fork.
[[gnu::constructor]] void CreateQueue() { ScavengerThread::Get(); }

}  // namespace

void Scavenger::Cancel() { ScavengerThread::Get().Remove(*this); }

void Scavenger::Enqueue() { ScavengerThread::Get().Add(*this); }

}  // namespace memfit
