#include "memfit/base/fork.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <ranges>
#include <thread>
#include <utility>

#include "absl/log/check.h"

namespace memfit {

std::atomic<int> internal::fork_depth = 0;

namespace {

using Handlers = AtFork::Handlers;

// This state is global because the handlers of pthread_atfork take no argument.
std::atomic<int> pending_forks = 0;
std::atomic<int> guarded_threads = 0;
thread_local int own_guards = 0;
std::mutex handlers_mutex;

std::list<Handlers>& AllHandlers() {
  static auto* const kAll = new std::list<Handlers>;
  return *kAll;
}

void CallEach(std::function<void()> Handlers::* function, std::list<Handlers>::iterator end) {
  for (const Handlers& each : std::ranges::subrange(AllHandlers().begin(), end)) {
    if (each.*function) (each.*function)();
  }
}

// Takes all the locks or none. Allocators stack in any order, so waiting for one lock while holding
// another could deadlock.
bool TryLockAll() {
  handlers_mutex.lock();
  const auto refused = std::ranges::find_if(
      AllHandlers(), [](const Handlers& each) { return each.try_lock && !each.try_lock(); });
  if (refused == AllHandlers().end()) return true;
  CallEach(&Handlers::unlock, refused);
  handlers_mutex.unlock();
  return false;
}

void UnlockAll() {
  CallEach(&Handlers::unlock, AllHandlers().end());
  handlers_mutex.unlock();
}

void BeforeFork() {
  ++pending_forks;
  while (guarded_threads > (own_guards > 0 ? 1 : 0) || !TryLockAll())
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  CallEach(&Handlers::prepare, AllHandlers().end());
}

void InParent() {
  CallEach(&Handlers::parent, AllHandlers().end());
  UnlockAll();
  --pending_forks;
  pending_forks.notify_all();
}

void InChild() {
  ++internal::fork_depth;
  pending_forks = 0;
  guarded_threads = own_guards > 0 ? 1 : 0;
  CallEach(&Handlers::child, AllHandlers().end());
  UnlockAll();
}

// This runs when the library is loaded, because lazy initialisation could be interrupted by a fork.
[[gnu::constructor]] void InstallHandlers() {
  AllHandlers();
  CHECK_EQ(pthread_atfork(BeforeFork, InParent, InChild), 0);
}

}  // namespace

ForkGuard::ForkGuard() {
  if (own_guards++ > 0) return;
  ++guarded_threads;
  while (const int forks = pending_forks) {
    --guarded_threads;
    pending_forks.wait(forks);
    ++guarded_threads;
  }
}

ForkGuard::~ForkGuard() {
  if (--own_guards == 0) --guarded_threads;
}

AtFork::AtFork(Handlers handlers) {
  const std::lock_guard lock(handlers_mutex);
  entry_ = AllHandlers().insert(AllHandlers().end(), std::move(handlers));
}

AtFork::~AtFork() {
  const std::lock_guard lock(handlers_mutex);
  AllHandlers().erase(entry_);
}

}  // namespace memfit
