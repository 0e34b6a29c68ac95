#include "memfit/tests/devices/simulated_device.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "memfit/base/status.h"
#include "memfit/runtime/host/host_allocator.h"
#include "memfit/tests/devices/simulated_memory.h"

namespace memfit {
namespace {

struct Queue;

// The moment when a queue has run `count` pieces of work.
struct Point {
  Queue* queue = nullptr;
  int64_t count = 0;
};

struct Work {
  Point after;
  std::function<absl::Status()> run;
};

struct Queue {
  std::deque<Work> pending;
  int64_t done = 0;
  int64_t needed = 0;  // How much must have run before the host may go on.
};

bool Reached(Point point) { return point.queue == nullptr || point.queue->done >= point.count; }

class Simulator final : public SimulatedDevice {
 public:
  Simulator(uint32_t seed, int32_t number)
      : number_(number), memory_(std::make_shared<SimulatedMemory>(number)), random_(seed) {}

  Place place() const override { return {DeviceKind::kCustom, number_}; }
  std::shared_ptr<Allocator> memory() override { return memory_; }
  std::shared_ptr<Allocator> pinned_memory() override { return std::make_shared<HostAllocator>(); }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override;
  absl::StatusOr<std::unique_ptr<Event>> NewEvent() override;

  int64_t host_waits() const override {
    const std::lock_guard lock(mutex_);
    return host_waits_;
  }

  SimulatedMemory& address_space() { return *memory_; }

  void Enqueue(Queue& queue, Work work) {
    const std::lock_guard lock(mutex_);
    queue.pending.push_back(std::move(work));
  }

  Point EndOf(Queue& queue) {
    const std::lock_guard lock(mutex_);
    return {&queue, queue.done + std::ssize(queue.pending)};
  }

  bool Poll(Point point) {
    const std::lock_guard lock(mutex_);
    return Reached(point);
  }

  absl::Status BlockUntil(Point point) {
    const std::lock_guard lock(mutex_);
    ++host_waits_;
    std::vector<Queue*> turns = MarkNeeded(point);
    std::ranges::shuffle(turns, random_);
    while (!Reached(point)) {
      // Long turns let one stream get far ahead of another, which is what shows a race.
      if (random_() % 8 == 0) std::ranges::shuffle(turns, random_);
      Queue& queue = **std::ranges::find_if(turns, [](const Queue* candidate) {
        return candidate->done < candidate->needed && Reached(candidate->pending.front().after);
      });
      if (const Work& work = queue.pending.front(); work.run && error_.ok()) error_ = work.run();
      queue.pending.pop_front();
      ++queue.done;
    }
    return error_;
  }

 private:
  // Returns the queues that have work to run before `goal`.
  static std::vector<Queue*> MarkNeeded(Point goal) {
    std::vector<Queue*> queues;
    for (std::vector<Point> goals = {goal}; !goals.empty();) {
      const auto [queue, count] = goals.back();
      goals.pop_back();
      if (queue == nullptr || count <= queue->needed) continue;
      if (queue->needed == queue->done) queues.push_back(queue);
      for (; queue->needed < count; ++queue->needed) {
        goals.push_back(queue->pending[queue->needed - queue->done].after);
      }
    }
    return queues;
  }

  const int32_t number_;
  const std::shared_ptr<SimulatedMemory> memory_;
  mutable std::mutex mutex_;
  std::mt19937 random_;
  std::deque<Queue> queues_;
  int64_t host_waits_ = 0;
  absl::Status error_;
};

struct SimulatedEvent final : Event {
  explicit SimulatedEvent(Simulator& device) : simulator(device) {}

  bool Done() override { return simulator.Poll(point); }
  absl::Status Synchronize() override { return simulator.BlockUntil(point); }

  Simulator& simulator;
  Point point;
};

class SimulatedStream final : public Stream {
 public:
  SimulatedStream(Simulator& simulator, Queue& queue) : simulator_(simulator), queue_(queue) {}

  Device& device() override { return simulator_; }

  absl::Status Copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    Enqueue([=](SimulatedMemory& memory) {
      MEMFIT_ASSIGN_OR_RETURN(const std::byte* const source, memory.Translate(from, bytes));
      MEMFIT_ASSIGN_OR_RETURN(std::byte* const target, memory.Translate(to, bytes));
      std::copy_n(source, bytes, target);
      return absl::OkStatus();
    });
    return absl::OkStatus();
  }

  absl::Status Record(Event& event) override {
    SimulatedEvent* const own = AsOwn(event);
    if (own == nullptr) return Invalid("the event is another device's");
    own->point = simulator_.EndOf(queue_);
    return absl::OkStatus();
  }

  absl::Status Wait(Event& event) override {
    const SimulatedEvent* const own = AsOwn(event);
    if (own == nullptr) return event.Synchronize();
    simulator_.Enqueue(queue_, {.after = own->point});
    return absl::OkStatus();
  }

  absl::Status Synchronize() override { return simulator_.BlockUntil(simulator_.EndOf(queue_)); }

  void Enqueue(std::function<absl::Status(SimulatedMemory&)> work) {
    simulator_.Enqueue(
        queue_, {.run = std::bind_front(std::move(work), std::ref(simulator_.address_space()))});
  }

 private:
  SimulatedEvent* AsOwn(Event& event) const {
    auto* const simulated = dynamic_cast<SimulatedEvent*>(&event);
    return simulated != nullptr && &simulated->simulator == &simulator_ ? simulated : nullptr;
  }

  Simulator& simulator_;
  Queue& queue_;
};

absl::StatusOr<std::unique_ptr<Stream>> Simulator::NewStream() {
  const std::lock_guard lock(mutex_);
  return std::make_unique<SimulatedStream>(*this, queues_.emplace_back());
}

absl::StatusOr<std::unique_ptr<Event>> Simulator::NewEvent() {
  return std::make_unique<SimulatedEvent>(*this);
}

}  // namespace

std::shared_ptr<SimulatedDevice> SimulatedDevice::Create(uint32_t seed, int32_t number) {
  return std::make_shared<Simulator>(seed, number);
}

Kernel OnSimulator(Kernel host_kernel) {
  return [host_kernel = std::move(host_kernel)](const Launch& launch) {
    auto* const stream = dynamic_cast<SimulatedStream*>(launch.stream);
    if (stream == nullptr) return Invalid("the stream is not a simulated one");
    std::vector<const std::byte*> operands(launch.inputs.begin(), launch.inputs.end());
    operands.insert(operands.end(), launch.outputs.begin(), launch.outputs.end());
    operands.insert(operands.end(), launch.workspaces.begin(), launch.workspaces.end());
    stream->Enqueue([=, inputs = launch.inputs.size(),
                     outputs = launch.outputs.size()](SimulatedMemory& memory) {
      std::vector<std::byte*> translated;
      for (const std::byte* operand : operands) {
        MEMFIT_ASSIGN_OR_RETURN(translated.emplace_back(), memory.Translate(operand, 0));
      }
      const std::span all(translated);
      return host_kernel({nullptr, all.first(inputs), all.subspan(inputs, outputs),
                          all.subspan(inputs + outputs)});
    });
    return absl::OkStatus();
  };
}

}  // namespace memfit
