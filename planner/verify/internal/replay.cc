#include "memfit/planner/verify/internal/replay.h"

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

// A set of bytes in one memory: a space's arena, or a storage that is outside the arenas.
struct Extent {
  int64_t memory = 0;
  Region region{ByteRange()};
};

// Widens a range by up to a half, to round numbers. The tiles that interleave in one tensor span
// nearly the same range, and would otherwise each split the index of occupants at a new address.
ByteRange Coarsened(ByteRange range) {
  const int64_t unit = std::bit_floor<uint64_t>((range.end - range.begin) / 4 | 1);
  return {range.begin & -unit, (range.end + unit - 1) & -unit};
}

// Every write creates a Definition, and clobbers the earlier ones that it overlaps. A value is
// intact if its own bytes are not clobbered in the definitions that it is a view of or is
// concatenated from.
class Replayer {
 public:
  Replayer(const Plan& plan, const Origins& origins)
      : plan_(plan), origins_(origins), definitions_(plan.graph.values.size()) {}

  absl::Status Run() {
    for (const ValueId input : plan_.graph.inputs)
      definitions_[input.index()].extent = ExtentOf(input);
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
  // One write of a value or a workspace. `definitions_` has the values first, by id, and then one
  // entry for each use of a workspace.
  struct Definition {
    std::optional<Extent> extent;  // Empty until it is written.
    StepId step;
    absl::InlinedVector<size_t, 2> clobbered_by;
    size_t compared_with = SIZE_MAX;  // The last write tested against it, to test each only once.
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
      writers_.push_back(definitions_.size());
      definitions_.emplace_back();
      const auto [memory, start] = Start(workspace);
      Write(writers_.back(), {memory, Region({start, start + plan_.storages[workspace].bytes})},
            id);
    }
    for (const ValueId output : step.outputs) {
      writers_.push_back(output.index());
      Write(writers_.back(), ExtentOf(output), id);
    }
    for (const size_t writer : writers_)
      MEMFIT_RETURN_IF_ERROR(CheckDefinition(writer, definitions_[writer].extent->region));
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
    const auto is_allowed = [&](size_t definition) {
      const Extent& to = *definitions_[definition].extent;
      return to.memory != from.memory || !to.region.MayOverlap(from.region) ||
             std::ranges::any_of(aliases, [&](Alias alias) {
               return alias.input == index && step.outputs[alias.output].index() == definition &&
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

  // Records a write. If it is strided, the earlier definitions stay in `occupied_`, because they
  // may survive in its gaps.
  void Write(size_t definition, const Extent& extent, StepId step) {
    definitions_[definition].extent = extent;
    definitions_[definition].step = step;
    const ByteRange hull = extent.region.hull();
    if (hull.begin == hull.end) return;
    const ByteRange indexed = IsContiguous(definition) ? hull : Coarsened(hull);
    const Address begin = {extent.memory, indexed.begin}, end = {extent.memory, indexed.end};
    SplitAt(begin);
    SplitAt(end);
    const auto first = occupied_.find(begin), last = occupied_.find(end);
    for (auto run = first; run != last; ++run) {
      for (const size_t occupant : run->second) {
        Definition& old = definitions_[occupant];
        if (std::exchange(old.compared_with, definition) != definition &&
            extent.region.MayOverlap(old.extent->region)) {
          old.clobbered_by.push_back(definition);
        }
      }
      run->second.push_back(definition);
    }
    if (IsContiguous(definition)) {
      first->second = {definition};
      occupied_.erase(std::next(first), last);
    }
  }

  bool IsContiguous(size_t definition) const {
    const ByteRange hull = definitions_[definition].extent->region.hull();
    return definition >= plan_.graph.values.size() ||
           plan_.graph.values[ValueId(definition)].type.bytes() == hull.end - hull.begin;
  }

  absl::Status CheckIntact(ValueId value) const {
    if (plan_.storages[plan_.placements[value].storage].kind == StorageKind::kConstant)
      return absl::OkStatus();
    // The values still to check, each with the bytes of it that are read.
    absl::InlinedVector<std::pair<ValueId, Region>, 2> pending = {{value, ExtentOf(value).region}};
    const Region whole = pending[0].second;
    while (!pending.empty()) {
      const auto [next, region] = std::move(pending.back());
      pending.pop_back();
      const ValueId root = origins_.roots[next];
      const NodeId concat = origins_.concats[root];
      if (!concat) {
        MEMFIT_RETURN_IF_ERROR(CheckDefinition(root.index(), region, &whole));
        continue;
      }
      for (const ValueId part : plan_.graph.nodes[concat].inputs) {
        const Region place = ExtentOf(part).region;
        if (place.MayOverlap(region) && place.MayOverlap(whole)) pending.emplace_back(part, place);
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckDefinition(size_t definition, const Region& region,
                               const Region* within = nullptr) const {
    if (!definitions_[definition].extent)
      return Invalid(NameOf(definition), " is needed, but has not been computed");
    for (const size_t by : definitions_[definition].clobbered_by) {
      const Region& written = definitions_[by].extent->region;
      if (!written.MayOverlap(region) || (within != nullptr && !written.MayOverlap(*within)))
        continue;
      return Invalid(NameOf(definition), " is needed, but step ", definitions_[by].step.index(),
                     " writes ", NameOf(by), " over its bytes ",
                     std::max(written.hull().begin, region.hull().begin), " to ",
                     std::min(written.hull().end, region.hull().end));
    }
    return absl::OkStatus();
  }

  std::string NameOf(size_t definition) const {
    if (definition >= plan_.graph.values.size()) return "a workspace";
    return absl::StrCat("'", plan_.graph.values[ValueId(definition)].name, "'");
  }

  const Plan& plan_;
  const Origins& origins_;
  std::vector<Definition> definitions_;
  std::vector<size_t> writers_;  // The definitions that the current step creates.
  // The definitions that may occupy each range of bytes. A range ends where the next starts.
  absl::btree_map<Address, Occupants> occupied_;
};

}  // namespace

absl::Status Replay(const Plan& plan, const Origins& origins) {
  return Replayer(plan, origins).Run();
}

}  // namespace memfit
