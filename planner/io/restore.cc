#include "memfit/planner/io/restore.h"

#include "memfit/base/status.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/io/plan_file.h"

namespace memfit {

namespace {

// Serialises a plan without its offsets, or the options that matter only through its steps.
absl::StatusOr<std::string> Fingerprint(const Plan& plan) {
  MEMFIT_ASSIGN_OR_RETURN(proto::Plan message, ToProto(plan));
  message.clear_threads();
  message.clear_goal();
  message.clear_budget();
  message.clear_without();
  message.clear_arena_bytes();
  for (proto::Storage& storage : *message.mutable_storages()) storage.clear_offset();
  return message.SerializeAsString();
}

bool HaveSameSteps(const Plan& a, const Plan& b) {
  const absl::StatusOr<std::string> fingerprint = Fingerprint(a);
  return fingerprint.ok() && fingerprint == Fingerprint(b);
}

}  // namespace

bool Restore(const Plan& saved, Plan& fresh) {
  if (fresh.storages.size() != saved.storages.size() || !HaveSameSteps(fresh, saved) ||
      (fresh.budget && FiguresOf(saved).working_bytes > *fresh.budget)) {
    return false;
  }
  for (const StorageId id : fresh.storages.ids())
    fresh.storages[id].offset = saved.storages[id].offset;
  fresh.arena_bytes = saved.arena_bytes;
  return true;
}

}  // namespace memfit
