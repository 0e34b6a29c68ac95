// A plan, laid out as the tables that a run reads. Internal to the executor.
#ifndef MEMFIT_RUNTIME_INTERNAL_PROGRAM_H_
#define MEMFIT_RUNTIME_INTERNAL_PROGRAM_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <ranges>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/planner/plan.h"
#include "memfit/runtime/context.h"

namespace memfit {

// A stream of one device. A plan's stream has a lane on each device that its steps run on.
using LaneId = Id<struct LaneTag>;

struct Program {
  // One entry of a frame's table of addresses: that of an operand, `offset` bytes into a storage.
  struct Slot {
    int32_t index = 0;
    int64_t offset = 0;
  };
  struct StorageInfo {
    std::vector<Slot> slots;
    std::vector<LaneId> queues;  // The lanes that touch it, other than the host's.
    bool touched_by_host = false;
    bool queued = false;  // Whether any such lane does. It alone is set for inputs and constants.
    StepId first;         // The first step that touches it,
    StepId last;          // and the last. None for an output, which outlives the run.
    int32_t output = -1;  // Its number among the graph's outputs.
  };
  struct StepInfo {
    int32_t first_slot = 0;          // Its inputs, outputs and workspaces follow each other.
    std::vector<StorageId> counted;  // Those that it touches, but for inputs and constants.
    LaneId lane;
    std::vector<StepId> waits;  // Steps of other lanes, which record an event for it.
    bool records = false;
  };
  // Steps in a row that are all the host's, or all queued.
  struct Segment {
    auto steps() const {
      return std::views::iota(begin.index(), end.index()) |
             std::views::transform([](int32_t index) { return StepId(index); });
    }

    StepId begin, end;
    std::vector<LaneId> lanes;  // None for the host's.
  };

  std::shared_ptr<const Plan> plan;
  IdVector<SpaceId, Memory> memories;
  IdVector<SpaceId, int64_t> arena_alignments;
  IdVector<LaneId, std::shared_ptr<Device>> lanes;
  IdVector<StorageId, StorageInfo> storages;
  IdVector<StepId, StepInfo> steps;
  std::vector<Segment> segments;
  StepId queues_end{0};  // The steps from here on are the host's.
  int32_t slot_count = 0;
  bool has_arena = false;    // Whether any storage is of that kind.
  bool has_dynamic = false;  // Likewise.
  bool has_queues = false;   // Whether any lane is not the host's.
  // Whether two storages lie on each other while both are live, as they may in a plan that was made
  // elsewhere if the values in them do not clash. The bytes of a dead one may then be in use.
  bool has_overlaps = false;
};

// `places` is by the name of a space. O(n log n) in the size of the plan.
absl::StatusOr<Program> Lower(std::shared_ptr<const Plan> plan, const Context& context,
                              const std::map<std::string, Place>& places);

inline bool IsHost(const Device& device) { return device.place().kind == DeviceKind::kCpu; }

inline int64_t AlignmentOf(const Plan& plan, const Storage& storage) {
  return std::max(storage.alignment, plan.graph.spaces[storage.space].alignment);
}

// Of the value's element at index zero in its storage, in bytes.
int64_t OffsetOf(const Plan& plan, ValueId value);

// "node 'conv1'", or "step 3" where it has no name.
std::string NameOfStep(const Plan& plan, StepId step);

// The most bytes that a run holds in `place`, outputs included.
int64_t PeakBytes(const Program& program, Place place, bool with_arena);

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_PROGRAM_H_
