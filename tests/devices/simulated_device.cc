#include "memfit/tests/devices/simulated_device.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "memfit/base/status.h"
#include "memfit/tests/devices/emulation.h"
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

// Returns the queues that have work to run before `goal`.
std::vector<Queue*> MarkNeeded(Point goal) {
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

// What a capture collects: a queue, which never runs, for each stream that takes part.
struct Tape {
  std::deque<Queue> queues;
  bool open = true;
};

struct SimulatedRecording final : Recording {
  std::shared_ptr<Tape> tape;
};

class Simulator final : public SimulatedDevice {
 public:
  Simulator(uint32_t seed, Place place)
      : place_(place), memory_(std::make_shared<SimulatedMemory>(place.number)), random_(seed) {}

  Place place() const override { return place_; }
  std::shared_ptr<Allocator> memory() override { return memory_; }
  std::shared_ptr<Allocator> pinned_memory() override { return pinned_; }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override;
  absl::StatusOr<std::unique_ptr<Event>> NewEvent() override;

  Counts counts() const override {
    const std::lock_guard lock(mutex_);
    Counts counts = counts_;
    counts.allocations = memory_->allocations() + pinned_->allocations();
    return counts;
  }

  int64_t Count(int64_t Counts::* count) {
    const std::lock_guard lock(mutex_);
    return (counts_.*count)++;
  }

  SimulatedMemory& address_space() { return *memory_; }
  std::mt19937& random() { return random_; }  // For work that is running.
  bool IsPageable(const std::byte* address) {
    return SimulatedMemory::IsHosts(address) && !pinned_->Holds(address);
  }

  // Enqueues a copy of the tape's work, on queues of its own, between what `queue` does now and
  // next.
  void Play(const Tape& tape, Queue& queue) {
    const Point start = EndOf(queue);
    const std::lock_guard lock(mutex_);
    std::map<const Queue*, Queue*> copies = {{nullptr, nullptr}};
    for (const Queue& original : tape.queues) copies[&original] = &queues_.emplace_back();
    for (const Queue& original : tape.queues) {
      std::deque<Work>& pending = copies[&original]->pending = original.pending;
      for (Work& work : pending) work.after.queue = copies[work.after.queue];
    }
    Queue* const origin = copies[&tape.queues[0]];
    origin->pending.front().after = start;
    queue.pending.push_back({.after = {origin, std::ssize(origin->pending)}});
  }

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
    ++counts_.host_waits;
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
  const Place place_;
  const std::shared_ptr<SimulatedPinnedMemory> pinned_ = std::make_shared<SimulatedPinnedMemory>();
  const std::shared_ptr<SimulatedMemory> memory_;
  mutable std::mutex mutex_;
  std::mt19937 random_;
  std::deque<Queue> queues_;
  Counts counts_;
  absl::Status error_;
};

absl::StatusOr<std::vector<std::byte*>> Translate(const auto& addresses, SimulatedMemory& memory) {
  std::vector<std::byte*> translated;
  for (const std::byte* address : addresses) {
    MEMFIT_ASSIGN_OR_RETURN(translated.emplace_back(), memory.Translate(address, 0));
  }
  return translated;
}

struct SimulatedEvent final : Event {
  explicit SimulatedEvent(Simulator& device)
      : simulator(device), number(device.Count(&Simulator::Counts::events)) {}

  bool Done() override { return simulator.Poll(PointFor(/*host=*/true)); }
  absl::Status Synchronize() override {
    if (tape != nullptr) return Invalid("the host cannot wait for a captured event");
    return simulator.BlockUntil(PointFor(/*host=*/true));
  }

  Point PointFor(bool host) const {
    const auto [first, end] = simulator.faults.lost_events;
    return host == simulator.faults.lost_to_host && number >= first && number < end ? Point()
                                                                                    : point;
  }

  Simulator& simulator;
  const int64_t number;
  Point point;
  std::shared_ptr<Tape> tape;  // If it was last recorded in a capture.
};

class SimulatedStream final : public cuda::GpuStream {
 public:
  SimulatedStream(Simulator& simulator, Queue& queue) : simulator_(simulator), queue_(queue) {}

  Device& device() override { return simulator_; }
  cuda::Fault& fault() override { return fault_; }

  absl::Status Copy(std::byte* to, const std::byte* from, int64_t bytes) override {
    if (bytes > 0 && (simulator_.IsPageable(to) || simulator_.IsPageable(from))) {
      simulator_.Count(&Simulator::Counts::pageable_copies);
    }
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
    own->point = simulator_.EndOf(queue());
    own->tape = IsCapturing() ? tape_ : nullptr;
    return absl::OkStatus();
  }

  absl::Status Wait(Event& event) override {
    const SimulatedEvent* const own = AsOwn(event);
    if (own == nullptr) return event.Synchronize();
    if (own->tape != nullptr && own->tape->open && !IsCapturing()) JoinCapture(own->tape);
    if (own->tape != (IsCapturing() ? tape_ : nullptr)) return Invalid("a wait crosses a capture");
    simulator_.Enqueue(queue(), {.after = own->PointFor(/*host=*/false)});
    return absl::OkStatus();
  }

  absl::Status Synchronize() override {
    if (IsCapturing()) return Invalid("the host cannot wait for a stream that is being captured");
    return simulator_.BlockUntil(simulator_.EndOf(queue_));
  }

  absl::StatusOr<std::unique_ptr<Recording>> Capture(
      absl::FunctionRef<absl::Status()> enqueue) override {
    auto recording = std::make_unique<SimulatedRecording>();
    JoinCapture(recording->tape = std::make_shared<Tape>());
    simulator_.Enqueue(queue(), {});  // A replay makes this wait for what is before it.
    const absl::Status status = enqueue();
    MarkNeeded(simulator_.EndOf(queue()));
    tape_->open = false;
    MEMFIT_RETURN_IF_ERROR(status);
    if (simulator_.faults.captures_fail) return Invalid("the capture was told to fail");
    for (const Queue& each : tape_->queues) {
      if (each.needed < std::ssize(each.pending))
        return Invalid("a captured stream did not rejoin");
    }
    return recording;
  }

  absl::Status Replay(Recording& recording) override {
    simulator_.Play(*static_cast<SimulatedRecording&>(recording).tape, queue_);
    return absl::OkStatus();
  }

  absl::Status Enqueue(const cuda::Grid& grid, cuda::Addresses at) override {
    return Launch(
        grid, {at, std::visit([](const auto& each) -> size_t { return each.kAddresses; }, grid)});
  }
  absl::Status Enqueue(const cuda::Gemm& product, cuda::Addresses at) override {
    return CallLibrary(product, {at, 5});
  }
  absl::Status Enqueue(const cuda::Convolution& convolution, cuda::Addresses at) override {
    return CallLibrary(convolution, {at, 4});
  }

  absl::Status EnqueueCustom(absl::FunctionRef<absl::Status(void*)> work) override {
    return work(this);
  }

  void Enqueue(std::function<absl::Status(SimulatedMemory&)> work) {
    simulator_.Enqueue(
        queue(), {.run = std::bind_front(std::move(work), std::ref(simulator_.address_space()))});
  }

 private:
  bool IsCapturing() const { return tape_ != nullptr && tape_->open; }
  Queue& queue() const { return IsCapturing() ? *taped_ : queue_; }

  void JoinCapture(std::shared_ptr<Tape> tape) {
    tape_ = std::move(tape);
    taped_ = &tape_->queues.emplace_back();
  }

  absl::Status CallLibrary(const auto& work, std::span<std::byte* const> at) {
    if (simulator_.faults.libraries_decline) return absl::UnimplementedError("it has no algorithm");
    if (PaddingBefore(at[3], cuda::kAlignment) != 0) return Invalid("the workspace is misaligned");
    return Launch(work, at);
  }

  absl::Status Launch(const auto& work, std::span<std::byte* const> at) {
    simulator_.Count(&Simulator::Counts::launches);
    for (const std::byte* address : at) {
      // Null and NoBytes lie in the first page.
      if (SimulatedMemory::IsHosts(address) && reinterpret_cast<uintptr_t>(address) >= 4096 &&
          address != reinterpret_cast<std::byte*>(&fault_)) {
        return Invalid("a kernel was given the host's memory");
      }
    }
    Enqueue([work, addresses = std::vector(at.begin(), at.end()),
             &random = simulator_.random()](SimulatedMemory& memory) {
      MEMFIT_ASSIGN_OR_RETURN(const std::vector<std::byte*> translated,
                              Translate(addresses, memory));
      return Emulate(work, translated.data(), random);
    });
    return absl::OkStatus();
  }

  SimulatedEvent* AsOwn(Event& event) const {
    auto* const simulated = dynamic_cast<SimulatedEvent*>(&event);
    return simulated != nullptr && &simulated->simulator == &simulator_ ? simulated : nullptr;
  }

  Simulator& simulator_;
  Queue& queue_;
  std::shared_ptr<Tape> tape_;  // Of the last capture that it took part in,
  Queue* taped_ = nullptr;      // and its queue there.
  cuda::Fault fault_;
};

absl::StatusOr<std::unique_ptr<Stream>> Simulator::NewStream() {
  const std::lock_guard lock(mutex_);
  return std::make_unique<SimulatedStream>(*this, queues_.emplace_back());
}

absl::StatusOr<std::unique_ptr<Event>> Simulator::NewEvent() {
  return std::make_unique<SimulatedEvent>(*this);
}

}  // namespace

std::shared_ptr<SimulatedDevice> SimulatedDevice::Create(uint32_t seed, Place place) {
  return std::make_shared<Simulator>(seed, place);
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
      MEMFIT_ASSIGN_OR_RETURN(const std::vector<std::byte*> translated,
                              Translate(operands, memory));
      const std::span all(translated);
      return host_kernel({nullptr, all.first(inputs), all.subspan(inputs, outputs),
                          all.subspan(inputs + outputs)});
    });
    return absl::OkStatus();
  };
}

}  // namespace memfit
