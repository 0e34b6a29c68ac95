#include "memfit/planner/verify/internal/races.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "memfit/base/status.h"

namespace memfit {
namespace {

// Replays the steps, and keeps for each range of bytes its last writer and its readers since then.
class RaceFinder {
 public:
  explicit RaceFinder(const Plan& plan)
      : plan_(plan), arenas_(plan.graph.spaces.size()), others_(plan.storages.size()) {}

  absl::Status Replay(StepId id) {
    const Step& step = plan_.steps[id];
    Finished& finished = finished_on_[step.stream];
    for (const StepId wait : step.waits) {
      for (const auto& [stream, last] : finished_by_[wait]) {
        finished[stream] = std::max(finished[stream], last);
      }
    }
    finished[step.stream] = id;
    finished_by_.Add(finished);
    for (const ValueId value : step.inputs) MEMFIT_RETURN_IF_ERROR(TouchValue(id, value, false));
    for (const ValueId value : step.outputs) MEMFIT_RETURN_IF_ERROR(TouchValue(id, value, true));
    for (const StorageId workspace : step.workspaces) {
      MEMFIT_RETURN_IF_ERROR(
          At(Touch(id, workspace, {0, plan_.storages[workspace].bytes}, true), "a workspace"));
    }
    return absl::OkStatus();
  }

 private:
  using Finished = std::map<int32_t, StepId>;  // A vector clock: the last step of each stream.
  struct Touches {
    StepId writer;
    Finished readers;
  };
  // Ranges of bytes, by their start. Each ends where the next starts.
  using Runs = std::map<int64_t, Touches>;

  static Runs::iterator SplitAt(Runs& runs, int64_t offset) {
    const auto after = runs.upper_bound(offset);
    return runs.try_emplace(after, offset,
                            after == runs.begin() ? Touches{} : std::prev(after)->second);
  }

  absl::Status TouchValue(StepId id, ValueId value, bool writes) {
    if (!value) return absl::OkStatus();
    const auto& [storage, layout] = plan_.placements[value];
    // Even a value of no bytes, such as a control edge, must be read after it is produced.
    if (writes) producers_[value] = id;
    MEMFIT_RETURN_IF_ERROR(At(RequireOrder(producers_[value], id, plan_.storages[storage].offset),
                              "value '", plan_.graph.values[value].name, "'"));
    const StorageKind kind = plan_.storages[storage].kind;
    if (kind == StorageKind::kInput || kind == StorageKind::kConstant) return absl::OkStatus();
    const ByteRange range = *BytesSpanned(plan_.graph.values[value].type, layout);
    return At(Touch(id, storage, range, writes), "value '", plan_.graph.values[value].name, "'");
  }

  absl::Status Touch(StepId id, StorageId storage_id, ByteRange range, bool writes) {
    if (range.begin == range.end) return absl::OkStatus();
    const Storage& storage = plan_.storages[storage_id];
    const bool in_arena = storage.kind == StorageKind::kArena;
    Runs& runs = in_arena ? arenas_[storage.space] : others_[storage_id];
    const int64_t base = in_arena ? storage.offset : 0;
    const auto begin = SplitAt(runs, base + range.begin), end = SplitAt(runs, base + range.end);
    for (auto run = begin; run != end; ++run) {
      Touches& touches = run->second;
      MEMFIT_RETURN_IF_ERROR(RequireOrder(touches.writer, id, run->first));
      touches.readers[plan_.steps[id].stream] = id;
      if (!writes) continue;
      for (const auto& [stream, reader] : touches.readers) {
        MEMFIT_RETURN_IF_ERROR(RequireOrder(reader, id, run->first));
      }
    }
    if (writes) {
      runs.erase(std::next(begin), end);
      begin->second = {.writer = id};
    }
    return absl::OkStatus();
  }

  absl::Status RequireOrder(StepId earlier, StepId id, int64_t offset) {
    if (!earlier) return absl::OkStatus();
    const int32_t stream = plan_.steps[earlier].stream;
    if (earlier <= finished_on_[plan_.steps[id].stream][stream]) return absl::OkStatus();
    return Invalid("no event separates it from step ", earlier.index(), " on stream ", stream,
                   ", which uses the same bytes at offset ", offset);
  }

  const Plan& plan_;
  std::map<int32_t, Finished> finished_on_;  // Each stream's current clock.
  IdVector<StepId, Finished> finished_by_;   // The clock at each step.
  IdVector<SpaceId, Runs> arenas_;
  IdVector<StorageId, Runs> others_;
  IdVector<ValueId, StepId> producers_ = IdVector<ValueId, StepId>(plan_.graph.values.size());
};

absl::Status CheckStreamAndWaits(const Step& step, StepId id) {
  if (step.stream < 0 || step.stream >= kMaxStreams) {
    return Invalid("the stream ", step.stream, " is not from 0 to ", kMaxStreams - 1);
  }
  for (const StepId wait : step.waits) {
    if (!wait || wait >= id)
      return Invalid("it waits for step ", wait.index(), ", which is not earlier");
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckRaces(const Plan& plan) {
  for (const StepId id : plan.steps.ids()) {
    MEMFIT_RETURN_IF_ERROR(At(CheckStreamAndWaits(plan.steps[id], id), "step ", id.index()));
  }
  if (std::ranges::all_of(plan.steps, [](const Step& step) { return step.stream == 0; })) {
    return absl::OkStatus();
  }
  RaceFinder finder(plan);
  for (const StepId id : plan.steps.ids()) {
    MEMFIT_RETURN_IF_ERROR(
        At(finder.Replay(id), "step ", id.index(), " on stream ", plan.steps[id].stream));
  }
  return absl::OkStatus();
}

}  // namespace memfit
