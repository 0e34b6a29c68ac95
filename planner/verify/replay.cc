#include "memfit/planner/verify/replay.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/inlined_vector.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/graph/opaque.h"

namespace memfit {
namespace {

// Bytes of a space's arena, or of a storage that stands alone.
struct Extent {
  int64_t memory = 0;
  Region region{ByteRange()};
};

// Widens a range by up to a half, to round numbers. The tiles that interleave in one tensor have
// nearly the same hull, and would otherwise each start a run that all the others occupy.
ByteRange Coarsened(ByteRange range) {
  const int64_t unit = std::bit_floor<uint64_t>((range.end - range.begin) / 4 | 1);
  return {range.begin & -unit, (range.end + unit - 1) & -unit};
}

// Every write leaves a tenant, and damages the tenants that it lands on. A value is intact if the
// tenants that it is a part of, or is joined from, have no damage where it lies.
class Replayer {
 public:
  Replayer(const Plan& plan, const Origins& origins)
      : plan_(plan), origins_(origins), tenants_(plan.graph.values.size()) {}

  absl::Status Run() {
    for (const ValueId input : plan_.graph.inputs) tenants_[input.index()].extent = ExtentOf(input);
    for (const StepId step : plan_.steps.ids()) {
      const absl::Status status = RunStep(step);
      if (!status.ok()) return At(status, Describe(plan_, step));
    }
    for (const Output& output : plan_.graph.outputs) {
      MEMFIT_RETURN_IF_ERROR(At(CheckIntact(output.value), "output '", output.name, "'"));
    }
    return absl::OkStatus();
  }

 private:
  // First the values, by id, then each use of a workspace.
  struct Tenant {
    std::optional<Extent> extent;  // Once it is written.
    StepId step;
    absl::InlinedVector<size_t, 2> damaged_by;
    size_t compared_with = SIZE_MAX;  // The last write that came near it.
  };

  using Address = std::pair<int64_t, int64_t>;  // A memory, and a byte of it.
  using Occupants = absl::InlinedVector<size_t, 2>;

  absl::Status RunStep(StepId id) {
    const Step& step = plan_.steps[id];
    for (const ValueId input : step.inputs) {
      if (input) MEMFIT_RETURN_IF_ERROR(CheckIntact(input));
    }
    writers_.clear();
    for (const StorageId workspace : step.workspaces) {
      writers_.push_back(tenants_.size());
      tenants_.emplace_back();
      const auto [memory, start] = Start(workspace);
      Write(writers_.back(), {memory, Region({start, start + plan_.storages[workspace].bytes})},
            id);
    }
    for (const ValueId output : step.outputs) {
      writers_.push_back(output.index());
      Write(writers_.back(), ExtentOf(output), id);
    }
    for (const size_t writer : writers_)
      MEMFIT_RETURN_IF_ERROR(CheckTenant(writer, tenants_[writer].extent->region));
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] && !IsOverwrittenInPlace(step, i))
        MEMFIT_RETURN_IF_ERROR(CheckIntact(step.inputs[i]));
    }
    return absl::OkStatus();
  }

  // Whether each element of the input is read only by nodes that allow it, and then replaced by the
  // output element of the same index.
  bool IsOverwrittenInPlace(const Step& step, size_t index) const {
    const Node& first = plan_.graph.nodes[step.nodes[0]];
    const ValueId input = step.inputs[index], output = step.outputs[0];
    if (first.op == &OpaqueOp()) return IsAliasedAsDeclared(step, index);
    const TensorType& type = plan_.graph.values[input].type;
    if (!(first.op->elementwise || (first.op->in_place && index == 0) ||
          index >= first.inputs.size()) ||
        type != plan_.graph.values[output].type) {
      return false;
    }
    const Extent from = ExtentOf(input), to = ExtentOf(output);
    return from.memory == to.memory && from.region.hull() == to.region.hull() &&
           SameStrides(type.shape, plan_.placements[input].layout.strides,
                       plan_.placements[output].layout.strides);
  }

  // Whether one output starts where the input does and is allowed to, and nothing else is on it.
  bool IsAliasedAsDeclared(const Step& step, size_t index) const {
    const std::vector<Alias> aliases = DeclaredAliases(plan_.graph.nodes[step.nodes[0]]);
    const Extent from = ExtentOf(step.inputs[index]);
    const auto is_allowed = [&](size_t tenant) {
      const Extent& to = *tenants_[tenant].extent;
      return to.memory != from.memory || !to.region.MayOverlap(from.region) ||
             std::ranges::any_of(aliases, [&](Alias alias) {
               return alias.input == index && step.outputs[alias.output].index() == tenant &&
                      to.region.hull().begin == from.region.hull().begin;
             });
    };
    return !aliases.empty() && std::ranges::all_of(writers_, is_allowed);
  }

  Address Start(StorageId id) const {
    const Storage& storage = plan_.storages[id];
    if (storage.kind == StorageKind::kArena) return {storage.space.index(), storage.offset};
    return {-1 - id.index(), 0};
  }

  Extent ExtentOf(ValueId value) const {
    const auto& [storage, layout] = plan_.placements[value];
    const auto [memory, start] = Start(storage);
    return {memory, Region(plan_.graph.values[value].type, layout, start)};
  }

  void SplitAt(const Address& address) {
    const auto after = occupied_.upper_bound(address);
    Occupants before = after == occupied_.begin() ? Occupants() : std::prev(after)->second;
    occupied_.try_emplace(address, std::move(before));
  }

  // Tenants stay among the occupants where the write has gaps.
  void Write(size_t tenant, const Extent& extent, StepId step) {
    tenants_[tenant].extent = extent;
    tenants_[tenant].step = step;
    const ByteRange hull = extent.region.hull();
    if (hull.begin == hull.end) return;
    const ByteRange filed = IsSolid(tenant) ? hull : Coarsened(hull);
    const Address begin = {extent.memory, filed.begin}, end = {extent.memory, filed.end};
    SplitAt(begin);
    SplitAt(end);
    const auto first = occupied_.find(begin), last = occupied_.find(end);
    for (auto run = first; run != last; ++run) {
      for (const size_t occupant : run->second) {
        Tenant& old = tenants_[occupant];
        if (std::exchange(old.compared_with, tenant) != tenant &&
            extent.region.MayOverlap(old.extent->region)) {
          old.damaged_by.push_back(tenant);
        }
      }
      run->second.push_back(tenant);
    }
    if (IsSolid(tenant)) {
      first->second = {tenant};
      occupied_.erase(std::next(first), last);
    }
  }

  bool IsSolid(size_t tenant) const {
    const ByteRange hull = tenants_[tenant].extent->region.hull();
    return tenant >= plan_.graph.values.size() ||
           plan_.graph.values[ValueId(tenant)].type.bytes() == hull.end - hull.begin;
  }

  absl::Status CheckIntact(ValueId value) const {
    if (plan_.storages[plan_.placements[value].storage].kind == StorageKind::kConstant)
      return absl::OkStatus();
    // Each value, and those of its bytes that matter.
    absl::InlinedVector<std::pair<ValueId, Region>, 2> pending = {{value, ExtentOf(value).region}};
    const Region whole = pending[0].second;
    while (!pending.empty()) {
      const auto [next, region] = std::move(pending.back());
      pending.pop_back();
      const ValueId root = origins_.roots[next];
      const NodeId join = origins_.joins[root];
      if (!join) {
        MEMFIT_RETURN_IF_ERROR(CheckTenant(root.index(), region, &whole));
        continue;
      }
      for (const ValueId part : plan_.graph.nodes[join].inputs) {
        const Region place = ExtentOf(part).region;
        if (place.MayOverlap(region) && place.MayOverlap(whole)) pending.emplace_back(part, place);
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckTenant(size_t tenant, const Region& region,
                           const Region* within = nullptr) const {
    if (!tenants_[tenant].extent)
      return Invalid(NameOf(tenant), " is needed, but has not been computed");
    for (const size_t by : tenants_[tenant].damaged_by) {
      const Region& written = tenants_[by].extent->region;
      if (!written.MayOverlap(region) || (within != nullptr && !written.MayOverlap(*within)))
        continue;
      return Invalid(NameOf(tenant), " is needed, but step ", tenants_[by].step.index(), " writes ",
                     NameOf(by), " over its bytes ",
                     std::max(written.hull().begin, region.hull().begin), " to ",
                     std::min(written.hull().end, region.hull().end));
    }
    return absl::OkStatus();
  }

  std::string NameOf(size_t tenant) const {
    if (tenant >= plan_.graph.values.size()) return "a workspace";
    return absl::StrCat("'", plan_.graph.values[ValueId(tenant)].name, "'");
  }

  const Plan& plan_;
  const Origins& origins_;
  std::vector<Tenant> tenants_;
  std::vector<size_t> writers_;                   // The tenants that the step at hand leaves.
  absl::btree_map<Address, Occupants> occupied_;  // Each run lasts until the next one starts.
};

}  // namespace

absl::Status Replay(const Plan& plan, const Origins& origins) {
  return Replayer(plan, origins).Run();
}

}  // namespace memfit
