#include "memfit/runtime/internal/program.h"

#include <algorithm>
#include <utility>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

void AssignSlots(Program& program, StepId id) {
  const Plan& plan = *program.plan;
  const Step& step = plan.steps[id];
  program.steps[id].first_slot = program.slot_count;
  for (const auto* values : {&step.inputs, &step.outputs}) {
    for (const ValueId value : *values) {
      const int32_t index = program.slot_count++;
      if (!value) continue;
      program.storages[plan.placements[value].storage].slots.push_back(
          {index, OffsetOf(plan, value)});
    }
  }
  for (const StorageId workspace : step.workspaces) {
    program.storages[workspace].slots.push_back({program.slot_count++, 0});
  }
}

// A step runs on the device whose memory it touches, if there is one.
const std::shared_ptr<Device>& DeviceOf(const Program& program,
                                        const std::vector<StorageId>& storages,
                                        const Memory& host) {
  for (const StorageId storage : storages) {
    const Memory& memory = program.memories[program.plan->storages[storage].space];
    if (!memory.place.on_host()) return memory.device;
  }
  return host.device;
}

void RecordAccess(Program& program, StepId step, StorageId id) {
  const StorageKind kind = program.plan->storages[id].kind;
  const StreamId stream = program.steps[step].stream;
  program.storages[id].touched_by_device |= !IsHost(*program.stream_devices[stream]);
  if (kind == StorageKind::kInput || kind == StorageKind::kConstant) return;
  program.has_arena |= kind == StorageKind::kArena;
  program.has_dynamic |= kind == StorageKind::kDynamic;
  program.steps[step].counted.push_back(id);
  Program::StorageInfo& storage = program.storages[id];
  if (!storage.first) storage.first = step;
  if (kind != StorageKind::kOutput) storage.last = step;
  if (IsHost(*program.stream_devices[stream])) {
    storage.touched_by_host = true;
  } else if (std::ranges::count(storage.device_streams, stream) == 0) {
    storage.device_streams.push_back(stream);
  }
}

// Makes `step` wait for `earlier`. No event is needed within one stream, which is in order, or
// after a host step, which is done when its launch returns.
void OrderAfter(Program& program, StepId step, StepId earlier) {
  const StreamId stream = program.steps[earlier].stream;
  if (stream == program.steps[step].stream || IsHost(*program.stream_devices[stream])) return;
  program.steps[step].waits.push_back(earlier);
  program.steps[earlier].records = true;
}

void AddSteps(Program& program, const Memory& host) {
  const Plan& plan = *program.plan;
  std::map<std::pair<const Device*, int32_t>, StreamId> streams;
  std::map<int32_t, StepId> last_of_stream;
  for (const StepId id : plan.steps.ids()) {
    const Step& step = plan.steps[id];
    const std::vector<StorageId> storages = StoragesOf(plan, step);
    const std::shared_ptr<Device>& device = DeviceOf(program, storages, host);
    StreamId& stream = streams[{device.get(), IsHost(*device) ? 0 : step.stream}];
    if (!stream) stream = program.stream_devices.Add(device);
    program.has_device_steps |= !IsHost(*device);
    program.steps[id].stream = stream;
    AssignSlots(program, id);
    for (const StorageId storage : storages) RecordAccess(program, id, storage);
    if (const StepId last = std::exchange(last_of_stream[step.stream], id)) {
      OrderAfter(program, id, last);
    }
    for (const StepId earlier : step.waits) OrderAfter(program, id, earlier);
  }
}

void FindSegments(Program& program) {
  for (const StepId id : program.steps.ids()) {
    const StreamId stream = program.steps[id].stream;
    const bool on_host = IsHost(*program.stream_devices[stream]);
    if (program.segments.empty() || program.segments.back().streams.empty() != on_host) {
      program.segments.push_back({.begin = id});
    }
    Program::Segment& segment = program.segments.back();
    segment.end = StepId(id.index() + 1);
    if (on_host) continue;
    program.device_steps_end = segment.end;
    if (std::ranges::count(segment.streams, stream) == 0) segment.streams.push_back(stream);
  }
}

bool HasOverlaps(const Program& program) {
  std::map<std::pair<SpaceId, int64_t>, int64_t> live;  // Maps end offsets to start offsets.
  for (const StepId step : program.steps.ids()) {
    for (const bool starting : {true, false}) {
      for (const StorageId id : program.steps[step].counted) {
        const Storage& storage = program.plan->storages[id];
        if (storage.kind != StorageKind::kArena || storage.bytes == 0) continue;
        const std::pair end(storage.space, storage.offset + storage.bytes);
        if (!starting && program.storages[id].last == step) live.erase(end);
        if (!starting || program.storages[id].first != step) continue;
        const auto next = live.upper_bound({storage.space, storage.offset});
        if (next != live.end() && next->first.first == storage.space && next->second < end.second)
          return true;
        live[end] = storage.offset;
      }
    }
  }
  return false;
}

// The executor frees by these counts, so a plan that was never verified must not mislead it.
absl::Status CheckReferences(const Program& program) {
  const Plan& plan = *program.plan;
  IdVector<StorageId, int32_t> touches(plan.storages.size());
  for (const Program::StepInfo& step : program.steps) {
    for (const StorageId id : step.counted) ++touches[id];
  }
  for (const StorageId id : plan.storages.ids()) {
    const Storage& storage = plan.storages[id];
    if (storage.kind != StorageKind::kArena && storage.kind != StorageKind::kDynamic) continue;
    if (touches[id] != storage.references) {
      return Invalid("storage ", id.index(), " has ", storage.references, " references, but ",
                     touches[id], " steps touch it");
    }
  }
  return absl::OkStatus();
}

absl::Status NumberOutputs(Program& program) {
  const Plan& plan = *program.plan;
  int32_t number = 0;
  for (const Output& output : plan.graph.outputs) {
    const StorageId id = plan.placements[output.value].storage;
    if (!id || plan.storages[id].kind != StorageKind::kOutput || program.storages[id].output >= 0 ||
        plan.storages[id].bytes != plan.graph.values[output.value].type.bytes()) {
      return Invalid("output '", output.name, "' does not fill a storage of its own");
    }
    program.storages[id].output = number++;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Program> BuildProgram(std::shared_ptr<const Plan> shared_plan,
                                     const Context& context,
                                     const std::map<std::string, Place>& places) {
  Program program;
  program.plan = std::move(shared_plan);
  const Plan& plan = *program.plan;
  for (const SpaceId space : plan.graph.spaces.ids()) {
    const std::string& name = plan.graph.spaces[space].name;
    const Place place = places.contains(name) ? places.at(name) : Place{};
    MEMFIT_ASSIGN_OR_RETURN(Memory memory, At(context.Find(place), "space '", name, "'"));
    program.memories.Add(std::move(memory));
    program.arena_alignments.Add(ArenaAlignment(plan, space));
  }
  program.storages.resize(plan.storages.size());
  program.steps.resize(plan.steps.size());
  AddSteps(program, context.host());
  FindSegments(program);
  program.has_overlaps = HasOverlaps(program);
  MEMFIT_RETURN_IF_ERROR(CheckReferences(program));
  MEMFIT_RETURN_IF_ERROR(NumberOutputs(program));
  return program;
}

int64_t OffsetOf(const Plan& plan, ValueId value) {
  const TensorType& type = plan.graph.values[value].type;
  return type.elements() == 0 ? 0 : plan.placements[value].layout.offset * ByteWidth(type.dtype);
}

std::string NameOfStep(const Plan& plan, StepId step) {
  const std::vector<NodeId>& nodes = plan.steps[step].nodes;
  return nodes.empty() ? absl::StrCat("step ", step.index())
                       : Describe(plan.graph, plan.graph.nodes[nodes[0]]);
}

int64_t PeakBytes(const Program& program, Place place, bool with_arena) {
  const Plan& plan = *program.plan;
  const auto bytes_of = [&](StorageId id) {
    const Storage& storage = plan.storages[id];
    const bool in_arena = with_arena && storage.kind == StorageKind::kArena;
    return in_arena || program.memories[storage.space].place != place ? 0 : storage.bytes;
  };
  int64_t held = 0;
  for (const SpaceId space : plan.arena_bytes.ids()) {
    if (with_arena && program.memories[space].place == place) held += plan.arena_bytes[space];
  }
  int64_t peak = held;
  for (const StepId step : program.steps.ids()) {
    int64_t dying = 0;
    for (const StorageId id : program.steps[step].counted) {
      if (program.storages[id].first == step) held += bytes_of(id);
      if (program.storages[id].last == step) dying += bytes_of(id);
    }
    peak = std::max(peak, held);
    held -= dying;
  }
  return peak;
}

}  // namespace memfit
