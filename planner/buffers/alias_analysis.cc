#include "memfit/planner/buffers/alias_analysis.h"

#include <algorithm>
#include <utility>

namespace memfit {
namespace {

template <typename T>
void MoveAll(std::vector<T>& from, std::vector<T>& into) {
  if (from.size() > into.size()) from.swap(into);
  into.insert(into.end(), from.begin(), from.end());
  from.clear();
}

}  // namespace

AliasAnalysis::AliasAnalysis(BufferAssignment& assignment)
    : assignment_(assignment),
      plan_(assignment.plan),
      profile_(LiveBytes(plan_, {StorageKind::kArena})),
      lifetimes_(Lifetimes(plan_)),
      values_(plan_.storages.size()),
      accesses_(plan_.storages.size()) {
  for (const ValueId value : plan_.placements.ids()) {
    if (const StorageId id = plan_.placements[value].storage) values_[id].push_back(value);
  }
  for (const StepId id : plan_.steps.ids()) {
    const Step& step = plan_.steps[id];
    for (int i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i])
        accesses_[plan_.placements[step.inputs[i]].storage].push_back({id, step.inputs[i], i});
    }
    for (const ValueId output : step.outputs)
      accesses_[plan_.placements[output].storage].push_back({id, output});
  }
}

Region AliasAnalysis::RegionOf(ValueId value) const {
  return {plan_.graph.values[value].type, plan_.placements[value].layout};
}

bool AliasAnalysis::CanMerge(StorageId from, StorageId into) const {
  const Storage &a = plan_.storages[from], &b = plan_.storages[into];
  if (from == into || a.kind != StorageKind::kArena || a.space != b.space) return false;
  if (b.kind != StorageKind::kOutput) return b.kind == StorageKind::kArena;
  // The caller aligns an output only for its own elements.
  const auto is_wider = [&](ValueId value) {
    return ByteWidth(plan_.graph.values[value].type.dtype) > b.alignment;
  };
  return a.bytes <= b.bytes && !assignment_.aligned.contains(from) &&
         std::ranges::none_of(values_[from], is_wider);
}

AliasAnalysis::Peaks AliasAnalysis::PeaksIfMerged(StorageId from, StorageId into) {
  const int32_t begin = std::min(lifetimes_[from].begin, lifetimes_[into].begin);
  const int32_t end = std::max(lifetimes_[from].end, lifetimes_[into].end);
  const Storage &a = plan_.storages[from], &b = plan_.storages[into];
  Peaks peaks{.apart = profile_.Peak(begin, end)};
  for (const StorageId id : {from, into}) AddToProfile(id, -1);
  peaks.merged =
      profile_.Peak(begin, end) + (b.kind == StorageKind::kArena ? std::max(a.bytes, b.bytes) : 0);
  for (const StorageId id : {from, into}) AddToProfile(id, 1);
  return peaks;
}

void AliasAnalysis::Merge(StorageId from, StorageId into) {
  for (const StorageId id : {from, into}) AddToProfile(id, -1);
  Storage& storage = plan_.storages[into];
  storage.bytes = std::max(storage.bytes, plan_.storages[from].bytes);
  if (storage.kind == StorageKind::kArena)
    storage.alignment = std::max(storage.alignment, plan_.storages[from].alignment);
  if (assignment_.aligned.contains(from)) assignment_.aligned.insert(into);
  const Lifetime old = std::exchange(lifetimes_[from], {});
  Lifetime& lifetime = lifetimes_[into];
  lifetime = {std::min(lifetime.begin, old.begin), std::max(lifetime.end, old.end)};
  AddToProfile(into, 1);
  for (const ValueId value : values_[from]) plan_.placements[value].storage = into;
  MoveAll(values_[from], values_[into]);
  MoveAll(accesses_[from], accesses_[into]);
}

void AliasAnalysis::RemoveCopy(StepId id) {
  for (const StorageId storage : StoragesOf(plan_, plan_.steps[id])) {
    if (accesses_.contains(storage))
      std::erase_if(accesses_[storage], [&](const Access& access) { return access.step == id; });
  }
  profile_.Add(id.index(), id.index() + 1, -assignment_.step_info[id].kernel->workspace_bytes());
  plan_.steps[id] = {};
}

void AliasAnalysis::SetKernel(StepId id, SelectedKernelPtr kernel) {
  profile_.Add(id.index(), id.index() + 1,
               kernel->workspace_bytes() - assignment_.step_info[id].kernel->workspace_bytes());
  assignment_.SetKernel(id, std::move(kernel));
}

void AliasAnalysis::AddToProfile(StorageId id, int sign) {
  const Storage& storage = plan_.storages[id];
  if (storage.kind == StorageKind::kArena)
    profile_.Add(lifetimes_[id].begin, lifetimes_[id].end, sign * storage.bytes);
}

}  // namespace memfit
