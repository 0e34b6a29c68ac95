#include "memfit/kernels/cpu/threads/workers.h"

#include <algorithm>
#include <chrono>
#include <mutex>

namespace memfit::cpu {
namespace {

// A queue that found too few workers waits this long to look again, so that short steps do not each
// take the lock.
constexpr std::chrono::microseconds kRecruitingInterval(100);

}  // namespace

Workers& Workers::Get() {
  static auto* const kWorkers = new Workers;
  return *kWorkers;
}

namespace {

// Creates the singleton as the library is loaded. If that were left to its first use, a fork could
// interrupt it.
[[gnu::constructor]] void CreateWorkers() { Workers::Get(); }

}  // namespace

JobQueue& Workers::Open(int wanted_workers, int cores) {
  const std::lock_guard lock(mutex_);
  const auto closed = std::ranges::find(queues_, 0, &JobQueue::wanted_workers_);
  JobQueue& queue = closed != queues_.end() ? *closed : queues_.emplace_back();
  queue.wanted_workers_ = wanted_workers;
  queue.cores_ = cores;
  queue.next_recruiting_ = {};
  while (std::ssize(workers_) < wanted_workers && Start(queue)) {
  }
  return queue;
}

void Workers::Close(JobQueue& queue) {
  std::list<Worker> ended;
  std::unique_lock lock(mutex_);
  queue.wanted_workers_ = 0;
  if (std::ranges::count(queues_, 0, &JobQueue::wanted_workers_) == std::ssize(queues_))
    ended.swap(workers_);
  for (Worker& worker : workers_) {
    if (worker.queue == &queue) Move(worker, &unassigned_);
  }
  for (Worker& worker : ended) Move(worker, nullptr);
  lock.unlock();
  for (const Worker& worker : ended) pthread_join(worker.thread, nullptr);
}

void Workers::Recruit(JobQueue& queue) {
  const JobQueue::Clock::time_point now = JobQueue::Clock::now();
  if (now < queue.next_recruiting_) return;
  const std::lock_guard lock(mutex_);
  const auto take_from = [&](const auto& can_spare) {
    for (Worker& worker : workers_) {
      if (queue.LacksWorkers() && can_spare(*worker.queue)) Move(worker, &queue);
    }
  };
  take_from([&](const JobQueue& other) { return &other == &unassigned_; });
  take_from([](const JobQueue& other) { return !other.busy_; });
  if (!queue.LacksWorkers()) return;
  const int callers =
      std::ranges::count_if(queues_, [](const JobQueue& each) { return each.busy_.load(); });
  const int most = std::max(queue.wanted_workers_, queue.cores_ - callers);
  while (queue.LacksWorkers() && std::ssize(workers_) < most && Start(queue)) {
  }
  take_from([&](const JobQueue& other) { return other.workers_ > queue.workers_ + 1; });
  if (queue.LacksWorkers()) queue.next_recruiting_ = now + kRecruitingInterval;
}

// Returns false if the process may start no more threads. The existing ones then run all the parts.
bool Workers::Start(JobQueue& queue) {
  const auto work = [](void* self) -> void* {
    Get().Work(*static_cast<Worker*>(self));
    return nullptr;
  };
  Worker& worker = workers_.emplace_back();
  worker.queue = &queue;
  if (pthread_create(&worker.thread, nullptr, work, &worker) != 0) {
    workers_.pop_back();
    return false;
  }
  ++queue.workers_;
  return true;
}

void Workers::Move(Worker& worker, JobQueue* to) {
  JobQueue& from = *worker.queue.exchange(to);
  --from.workers_;
  if (to != nullptr) ++to->workers_;
  from.Wake();
}

void Workers::Work(Worker& worker) {
  in_job = true;
  while (JobQueue* const queue = worker.queue) {
    const auto moved = [&] { return worker.queue != queue; };
    if (!queue->TakePart() && !queue->Spin(moved) && !MoveToUnclaimedParts(worker))
      queue->Sleep(moved);
  }
}

// Moves an idle worker to a queue that lacks workers and has parts left, and returns whether there
// was one. Its job may have started while this worker was busy elsewhere.
bool Workers::MoveToUnclaimedParts(Worker& worker) {
  const std::lock_guard lock(mutex_);
  const auto needy = std::ranges::find_if(
      queues_, [](const JobQueue& each) { return each.LacksWorkers() && each.unclaimed_ > 0; });
  if (needy == queues_.end() || worker.queue == nullptr) return false;
  Move(worker, &*needy);
  return true;
}

void Workers::ResetAfterFork() {
  workers_.clear();
  for (JobQueue& queue : queues_) queue.ResetAfterFork();
  unassigned_.ResetAfterFork();
}

}  // namespace memfit::cpu
