#include "memfit/planner/analysis/streams.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"

namespace memfit {
namespace {

// A step, or none, for each stream.
using PerStream = absl::InlinedVector<StepId, 4>;

int32_t StreamCount(const Plan& plan) {
  int32_t count = 1;
  for (const Step& step : plan.steps) count = std::max(count, step.stream + 1);
  return count;
}

struct Uses {
  StepId write;
  std::vector<StepId> reads;  // The reads since that write.
};

// Returns the steps that `id` must follow (read after write, write after write and write after
// read), and records its own accesses in `uses`.
std::vector<StepId> Hazards(const Plan& plan, StepId id, IdVector<StorageId, Uses>& uses) {
  const Step& step = plan.steps[id];
  std::vector<StepId> hazards;
  for (const ValueId input : step.inputs) {
    if (!input) continue;
    Uses& earlier = uses[plan.placements[input].storage];
    hazards.push_back(earlier.write);
    earlier.reads.push_back(id);
  }
  std::vector<StorageId> written = step.workspaces;
  for (const ValueId output : step.outputs) {
    if (output) written.push_back(plan.placements[output].storage);
  }
  for (const StorageId storage : written) {
    const Uses earlier = std::exchange(uses[storage], {.write = id});
    hazards.push_back(earlier.write);
    hazards.insert(hazards.end(), earlier.reads.begin(), earlier.reads.end());
  }
  std::erase_if(hazards, [&](StepId hazard) { return !hazard || hazard == id; });
  return hazards;
}

}  // namespace

void AddWaits(Plan& plan) {
  const int32_t streams = StreamCount(plan);
  if (streams == 1) return;
  IdVector<StorageId, Uses> uses(plan.storages.size());
  // Vector clocks, for each step and for the end of each stream: the last step of every stream that
  // is known to come before it.
  IdVector<StepId, PerStream> clocks(plan.steps.size());
  std::vector<PerStream> ends(streams, PerStream(streams));
  for (const StepId id : plan.steps.ids()) {
    Step& step = plan.steps[id];
    PerStream& clock = ends[step.stream];
    std::vector<StepId> hazards = Hazards(plan, id, uses);
    // Waiting for a later step often covers an earlier.
    std::ranges::sort(hazards, std::greater());
    step.waits.clear();
    for (const StepId hazard : hazards) {
      if (hazard <= clock[plan.steps[hazard].stream]) continue;
      step.waits.push_back(hazard);
      for (int32_t s = 0; s < streams; ++s) clock[s] = std::max(clock[s], clocks[hazard][s]);
    }
    clock[step.stream] = id;
    clocks[id] = clock;
  }
}

IdVector<StepId, int32_t> ReuseHorizons(const Plan& plan) {
  const int32_t streams = StreamCount(plan);
  IdVector<StepId, StepId> previous;
  PerStream last(streams);
  for (const StepId id : plan.steps.ids())
    previous.Add(std::exchange(last[plan.steps[id].stream], id));

  // For each step, the last step of every stream that does not follow it. Whatever follows a step
  // follows its predecessors too, so this flows backwards.
  IdVector<StepId, PerStream> not_after(plan.steps.size(), last);
  IdVector<StepId, int32_t> horizons(plan.steps.size());
  for (int32_t index = plan.steps.size() - 1; index >= 0; --index) {
    const StepId id(index);
    PerStream& own = not_after[id];
    own[plan.steps[id].stream] = previous[id];
    horizons[id] = std::max(id, std::ranges::max(own)).index() + 1;
    const auto pass_to = [&](StepId earlier) {
      for (int32_t s = 0; s < streams; ++s)
        not_after[earlier][s] = std::min(not_after[earlier][s], own[s]);
    };
    if (previous[id]) pass_to(previous[id]);
    std::ranges::for_each(plan.steps[id].waits, pass_to);
  }
  return horizons;
}

}  // namespace memfit
