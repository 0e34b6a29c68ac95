#include "memfit/runtime/internal/frame.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "memfit/base/status.h"
#include "memfit/runtime/internal/asan.h"
#include "memfit/runtime/internal/checker.h"
#include "memfit/runtime/scope.h"

namespace memfit {

absl::StatusOr<std::unique_ptr<Frame>> Frame::Create(
    const Program& program, std::vector<Kernel> kernels,
    const IdVector<StorageId, const std::byte*>& constants) {
  std::unique_ptr<Frame> frame(new Frame(program, std::move(kernels)));
  MEMFIT_RETURN_IF_ERROR(frame->streams_.Open());
  frame->PrepareLaunches();
  for (const StorageId id : program.plan->storages.ids()) {
    const Storage& storage = program.plan->storages[id];
    if (storage.kind != StorageKind::kConstant || program.storages[id].slots.empty()) continue;
    const std::byte* const address = constants.contains(id) ? constants[id] : nullptr;
    if (address == nullptr && storage.bytes > 0) {
      return Invalid("constant storage ", id.index(), " has no address");
    }
    frame->Bind(id, address == nullptr ? NoBytes(storage.alignment) : address);
  }
  return frame;
}

Frame::Frame(const Program& program, std::vector<Kernel> kernels)
    : program_(program),
      plan_(*program.plan),
      kernels_(std::move(kernels)),
      slots_(program.slot_count),
      streams_(program),
      planes_(program.memories.size()),
      addresses_(program.storages.size()),
      references_(program.storages.size()),
      blocks_(program.storages.size()),
      results_(plan_.graph.outputs.size()) {}

void Frame::PrepareLaunches() {
  for (const StepId id : plan_.steps.ids()) {
    const Step& step = plan_.steps[id];
    std::byte** const inputs = slots_.data() + program_.steps[id].first_slot;
    std::byte** const outputs = inputs + step.inputs.size();
    launches_.push_back({.stream = &streams_[program_.steps[id].stream],
                         .inputs = {inputs, step.inputs.size()},
                         .outputs = {outputs, step.outputs.size()},
                         .workspaces = {outputs + step.outputs.size(), step.workspaces.size()},
                         .random = &random_});
  }
}

void Frame::UsePlane(SpaceId space, std::span<std::byte> plane) {
  if (plane.data() == planes_[space].data() && plane.size() == planes_[space].size()) return;
  planes_[space] = plane;
  for (const StorageId id : plan_.storages.ids()) {
    const Storage& storage = plan_.storages[id];
    if (storage.space == space && InPlane(storage)) Bind(id, plane.data() + storage.offset);
  }
}

absl::StatusOr<int64_t> Frame::Run(const Attempt& attempt) {
  exhausted_space_ = {};
  replayed_ = false;
  held_ = peak_ = 0;
  random_ = attempt.options.random.value_or(RandomState());
  for (const std::span<std::byte> plane : planes_) AddHeldBytes(plane.size());
  MEMFIT_RETURN_IF_ERROR(check_overlaps_(program_, attempt.inputs, attempt.outputs, planes_));
  BindInputsAndOutputs(attempt);
  absl::Cleanup unwind = [&] { Unwind(attempt); };
  MEMFIT_RETURN_IF_ERROR(RunSteps(attempt));
  std::move(unwind).Cancel();
  for (size_t i = 0; i < results_.size(); ++i) {
    if (results_[i]) attempt.outputs[i] = std::exchange(results_[i], {});
  }
  return peak_;
}

absl::Status Frame::RunNested(const Launch& launch) {
  const SpaceId space(0);
  UsePlane(space, std::span(launch.workspaces[0], plan_.arena_bytes[space]));
  for (size_t i = 0; i < launch.inputs.size(); ++i)
    Bind(plan_.placements[plan_.graph.inputs[i]].storage, launch.inputs[i]);
  for (size_t i = 0; i < launch.outputs.size(); ++i)
    Bind(plan_.placements[plan_.graph.outputs[i].value].storage, launch.outputs[i]);
  random_ = *launch.random;
  if (!launch.check) return RunStatic();
  for (const StepId step : program_.steps.ids()) {
    const int32_t i = step.index();
    MEMFIT_RETURN_IF_ERROR(At(LaunchChecked(program_, step, kernels_[i], launches_[i], addresses_),
                              NameOfStep(plan_, step)));
  }
  return absl::OkStatus();
}

void Frame::BindInputsAndOutputs(const Attempt& attempt) {
  for (size_t i = 0; i < attempt.inputs.size(); ++i) {
    const StorageId id = plan_.placements[plan_.graph.inputs[i]].storage;
    if (id) Bind(id, attempt.inputs[i].data());
  }
  for (size_t i = 0; i < attempt.outputs.size(); ++i) {
    const StorageId id = plan_.placements[plan_.graph.outputs[i].value].storage;
    if (attempt.outputs[i]) Bind(id, attempt.outputs[i].data());
  }
}

bool Frame::IsStatic(const Attempt& attempt) const {
  if (program_.has_dynamic || attempt.options.check) return false;
  return !program_.has_arena || std::ranges::all_of(planes_.ids(), [&](SpaceId space) {
    return planes_[space].data() != nullptr &&
           std::ssize(planes_[space]) >= plan_.arena_bytes[space];
  });
}

absl::Status Frame::RunSteps(const Attempt& attempt) {
  if (!IsStatic(attempt) || (kHasAsan && !program_.has_device_steps)) return RunCounted(attempt);
  MEMFIT_RETURN_IF_ERROR(AcquireAllOutputs(attempt));
  if (!program_.has_device_steps) return RunStatic();
  if (warm_ && captures_left_ > 0 && recordings_.empty()) Record();
  replayed_ = !recordings_.empty();
  if (replayed_) return RunStatic();
  MEMFIT_RETURN_IF_ERROR(RunCounted(attempt));
  warm_ = true;
  return absl::OkStatus();
}

absl::Status Frame::RunHostSegment(const Program::Segment& segment) {
  const Launch* launch = &launches_[segment.begin.index()];
  for (const Kernel& kernel :
       std::span(kernels_).first(segment.end.index()).subspan(segment.begin.index())) {
    if (absl::Status status = kernel(*launch); !status.ok()) [[unlikely]] {
      return At(std::move(status), NameOfStep(plan_, StepId(launch - launches_.data())));
    }
    ++launch;
  }
  return absl::OkStatus();
}

absl::Status Frame::RunStatic() {
  for (size_t i = 0; i < program_.segments.size(); ++i) {
    const Program::Segment& segment = program_.segments[i];
    MEMFIT_RETURN_IF_ERROR(segment.streams.empty() ? RunHostSegment(segment)
                                                   : streams_.Replay(segment, *recordings_[i]));
  }
  return absl::OkStatus();
}

// A capture runs nothing, so if one fails the steps can still be launched one by one.
void Frame::Record() {
  const auto launch = [&](StepId step) { return kernels_[step.index()](launches_[step.index()]); };
  for (const Program::Segment& segment : program_.segments) {
    std::unique_ptr<Recording>& recording = recordings_.emplace_back();
    if (segment.streams.empty()) continue;
    const auto on_same_device = [&](StreamId stream) {
      return program_.stream_devices[stream] == program_.stream_devices[segment.streams[0]];
    };
    if (std::ranges::all_of(segment.streams, on_same_device)) {
      recording = streams_.Capture(segment, launch).value_or(nullptr);
    }
    if (recording != nullptr) continue;
    --captures_left_;
    return recordings_.clear();
  }
}

// The streams are joined right after the last device step, so that the host steps after it need no
// waits of their own.
absl::Status Frame::RunCounted(const Attempt& attempt) {
  MarkPlanes(/*live=*/false);
  const absl::Cleanup unmark = [&] { MarkPlanes(/*live=*/true); };
  for (const StepId step : program_.steps.ids()) {
    MEMFIT_RETURN_IF_ERROR(RunCounted(step, attempt));
    if (step.index() + 1 == program_.device_steps_end.index())
      MEMFIT_RETURN_IF_ERROR(streams_.Join());
  }
  return AcquireAllOutputs(attempt);
}

absl::Status Frame::RunCounted(StepId step, const Attempt& attempt) {
  const std::vector<StorageId>& counted = program_.steps[step].counted;
  for (const StorageId id : counted) {
    if (references_[id] == 0) MEMFIT_RETURN_IF_ERROR(Acquire(id, attempt));
  }
  if (absl::Status status = Enqueue(step, attempt); !status.ok()) {
    return At(std::move(status), NameOfStep(plan_, step));
  }
  for (const StorageId id : counted) {
    if (references_[id] == 0) continue;  // An output, which is not counted.
    if (--references_[id] == 0) MEMFIT_RETURN_IF_ERROR(Release(id, attempt));
  }
  return absl::OkStatus();
}

absl::Status Frame::Enqueue(StepId step, const Attempt& attempt) {
  const bool joined = step >= program_.device_steps_end;
  if (!joined) MEMFIT_RETURN_IF_ERROR(streams_.WaitFor(step));
  const Launch& launch = launches_[step.index()];
  const Kernel& kernel = kernels_[step.index()];
  MEMFIT_RETURN_IF_ERROR(attempt.options.check
                             ? LaunchChecked(program_, step, kernel, launch, addresses_)
                             : kernel(launch));
  return joined ? absl::OkStatus() : streams_.Signal(step);
}

void Frame::Unwind(const Attempt& attempt) {
  streams_.JoinAfterError();
  for (const StorageId id : blocks_.ids()) {
    references_[id] = 0;
    if (blocks_[id] != nullptr) Free(id, attempt);
  }
  std::ranges::fill(results_, Tensor());
}

void Frame::Bind(StorageId id, const std::byte* address) {
  if (std::exchange(addresses_[id], address) == address) return;
  if (program_.storages[id].touched_by_device) {
    warm_ = false;
    recordings_.clear();
  }
  for (const Program::Slot& slot : program_.storages[id].slots) {
    // Inputs and constants are only ever in slots that a Launch shows as const.
    slots_[slot.index] = const_cast<std::byte*>(address) + slot.offset;
  }
}

bool Frame::InPlane(const Storage& storage) const {
  const std::span<std::byte> plane = planes_[storage.space];
  return storage.kind == StorageKind::kArena && plane.data() != nullptr &&
         storage.offset + storage.bytes <= std::ssize(plane);
}

// Device steps run asynchronously, after their storages' reference counts have dropped. So dead
// bytes are marked for AddressSanitizer only in plans without device steps.
void Frame::MarkPlanes(bool live) const {
  if (program_.has_device_steps || program_.has_overlaps) return;
  for (const std::span<std::byte> plane : planes_) MarkForAsan(plane, live);
}

void Frame::MarkStorage(const Storage& storage, bool live) const {
  if (program_.has_device_steps || program_.has_overlaps || !InPlane(storage)) return;
  MarkForAsan(planes_[storage.space].subspan(storage.offset, storage.bytes), live);
}

absl::Status Frame::Acquire(StorageId id, const Attempt& attempt) {
  const Storage& storage = plan_.storages[id];
  if (storage.kind == StorageKind::kOutput) return AcquireOutput(id, attempt);
  references_[id] = storage.references;
  MarkStorage(storage, /*live=*/true);
  return InPlane(storage) ? absl::OkStatus() : AllocateBlock(id, attempt);
}

absl::Status Frame::AllocateBlock(StorageId id, const Attempt& attempt) {
  const Storage& storage = plan_.storages[id];
  const int64_t alignment = AlignmentOf(plan_, storage);
  if (storage.bytes == 0) {
    Bind(id, NoBytes(alignment));
    return absl::OkStatus();
  }
  const absl::StatusOr<std::byte*> block = AllocateFromSpace(id, alignment, attempt);
  if (!block.ok()) {
    exhausted_space_ = storage.space;
    return block.status();
  }
  AddHeldBytes(storage.bytes);
  Bind(id, blocks_[id] = *block);
  return absl::OkStatus();
}

absl::StatusOr<std::byte*> Frame::AllocateFromSpace(StorageId id, int64_t alignment,
                                                    const Attempt& attempt) {
  const int64_t bytes = plan_.storages[id].bytes;
  const Memory& memory = program_.memories[plan_.storages[id].space];
  const Program::StorageInfo& info = program_.storages[id];
  if (attempt.bypass_pool) return memory.direct->Allocate(bytes, alignment);
  if (info.device_streams.empty()) return memory.pool->AllocateBriefly(bytes, alignment);
  if (info.touched_by_host) return memory.cache->Allocate(bytes, alignment);
  absl::InlinedVector<Stream*, 4> users;
  for (const StreamId stream : info.device_streams) users.push_back(&streams_[stream]);
  return memory.cache->AllocateFor(users, bytes, alignment);
}

absl::Status Frame::AcquireOutput(StorageId id, const Attempt& attempt) {
  const int32_t number = program_.storages[id].output;
  if (attempt.outputs[number] || results_[number]) return absl::OkStatus();
  const Storage& storage = plan_.storages[id];
  const Memory& memory = program_.memories[storage.space];
  std::shared_ptr<Allocator> allocator = memory.pool;
  if (attempt.bypass_pool) allocator = memory.direct;
  if (attempt.options.scope != nullptr) {
    MEMFIT_ASSIGN_OR_RETURN(allocator, attempt.options.scope->ArenaOf(memory.place));
  }
  absl::StatusOr<Block> block = Block::Allocate(std::move(allocator), storage.bytes,
                                                AlignmentOf(plan_, storage), memory.place);
  if (!block.ok()) {
    exhausted_space_ = storage.space;
    return block.status();
  }
  AddHeldBytes(storage.bytes);
  Bind(id, block->data());
  const TensorType& type = plan_.graph.values[plan_.graph.outputs[number].value].type;
  MEMFIT_ASSIGN_OR_RETURN(results_[number], Tensor::View(type, *std::move(block)));
  return absl::OkStatus();
}

absl::Status Frame::AcquireAllOutputs(const Attempt& attempt) {
  for (const Output& output : plan_.graph.outputs) {
    MEMFIT_RETURN_IF_ERROR(AcquireOutput(plan_.placements[output.value].storage, attempt));
  }
  return absl::OkStatus();
}

// A count of zero means that the last use is enqueued, not that it has run.
absl::Status Frame::Release(StorageId id, const Attempt& attempt) {
  const Storage& storage = plan_.storages[id];
  MarkStorage(storage, /*live=*/false);
  if (blocks_[id] == nullptr) return absl::OkStatus();
  for (const StreamId user : program_.storages[id].device_streams) {
    if (program_.storages[id].last >= program_.device_steps_end) break;  // Already joined.
    Stream& stream = streams_[user];
    MEMFIT_RETURN_IF_ERROR(attempt.bypass_pool ? stream.Synchronize()
                                               : program_.memories[storage.space].cache->RecordUse(
                                                     blocks_[id], stream));
  }
  Free(id, attempt);
  return absl::OkStatus();
}

void Frame::Free(StorageId id, const Attempt& attempt) {
  const Storage& storage = plan_.storages[id];
  std::byte* const block = std::exchange(blocks_[id], nullptr);
  AllocatorOf(id, attempt).Free(block, storage.bytes, AlignmentOf(plan_, storage));
  AddHeldBytes(-storage.bytes);
}

Allocator& Frame::AllocatorOf(StorageId id, const Attempt& attempt) const {
  const Memory& memory = program_.memories[plan_.storages[id].space];
  if (attempt.bypass_pool) return *memory.direct;
  if (program_.storages[id].device_streams.empty()) return *memory.pool;
  return *memory.cache;
}

void Frame::AddHeldBytes(int64_t bytes) {
  held_ += bytes;
  peak_ = std::max(peak_, held_);
}

}  // namespace memfit
