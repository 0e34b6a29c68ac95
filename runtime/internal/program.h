// Program, the immutable tables that the Executor derives from a Plan and that all its frames
// share: where each operand's address goes, which stream runs each step, and when each storage is
// live.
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

// Identifies a stream on one device. A plan's stream number maps to one such stream on each device
// that its steps run on. All host steps share a single stream.
using StreamId = Id<struct StreamTag>;

struct Program {
  // Entry `index` of a frame's address table, for an operand that is `offset` bytes into a storage.
  struct Slot {
    int32_t index = 0;
    int64_t offset = 0;
  };
  struct StorageInfo {
    std::vector<Slot> slots;
    std::vector<StreamId> device_streams;  // The streams that use it, other than the host's.
    bool touched_by_host = false;
    // Whether any device step uses it. Unlike the two fields above, this is also set for inputs and
    // constants.
    bool touched_by_device = false;
    StepId first;         // The first step that uses it.
    StepId last;          // The last step that uses it. Null for an output, which outlives the run.
    int32_t output = -1;  // Its index among the graph's outputs, or -1.
  };
  struct StepInfo {
    int32_t first_slot = 0;          // Slots for its inputs, outputs and workspaces start here.
    std::vector<StorageId> counted;  // The storages that it uses, except inputs and constants.
    StreamId stream;
    std::vector<StepId> waits;  // Steps on other streams whose events it waits for.
    bool records = false;       // Whether it records an event, because a later step waits for it.
  };
  // A maximal run of consecutive steps that are all on the host, or all on devices.
  struct Segment {
    auto steps() const {
      return std::views::iota(begin.index(), end.index()) |
             std::views::transform([](int32_t index) { return StepId(index); });
    }

    StepId begin, end;
    std::vector<StreamId> streams;  // Empty for a host segment.
  };

  std::shared_ptr<const Plan> plan;
  IdVector<SpaceId, Memory> memories;
  IdVector<SpaceId, int64_t> arena_alignments;
  IdVector<StreamId, std::shared_ptr<Device>> stream_devices;
  IdVector<StorageId, StorageInfo> storages;
  IdVector<StepId, StepInfo> steps;
  std::vector<Segment> segments;
  StepId device_steps_end{0};  // One past the last device step.
  int32_t slot_count = 0;
  bool has_arena = false;         // Whether any step uses a kArena storage.
  bool has_dynamic = false;       // Whether any step uses a kDynamic storage.
  bool has_device_steps = false;  // Whether any step runs off the host.
  // Whether two arena storages overlap while both are live. A plan made by another tool may do
  // that, if the values in them do not clash. A dead storage's bytes may then still be in use.
  bool has_overlaps = false;
};

// `places` maps the names of memory spaces to places. O(n log n) in the size of the plan.
absl::StatusOr<Program> BuildProgram(std::shared_ptr<const Plan> plan, const Context& context,
                                     const std::map<std::string, Place>& places);

inline bool IsHost(const Device& device) { return device.place().kind == DeviceKind::kCpu; }

inline int64_t AlignmentOf(const Plan& plan, const Storage& storage) {
  return std::max(storage.alignment, plan.graph.spaces[storage.space].alignment);
}

// The byte offset, within its storage, of the value's element at index zero.
int64_t OffsetOf(const Plan& plan, ValueId value);

// "node 'conv1'", or "step 3" where it has no name.
std::string NameOfStep(const Plan& plan, StepId step);

// The peak of the bytes that a run holds in `place`, outputs included. Without the arena, each
// storage is counted as a block of its own.
int64_t PeakBytes(const Program& program, Place place, bool with_arena);

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_PROGRAM_H_
