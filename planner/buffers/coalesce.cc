#include "memfit/planner/buffers/coalesce.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

namespace memfit {
namespace {

// Maps positions in a copy's source storage, which one dense tensor fills, to the positions that
// the copy writes them to.
class LayoutMap {
 public:
  LayoutMap(const Shape& shape, const Strides& from, const Layout& to) : offset_(to.offset) {
    const AxisOrder order = OrderOf(shape, from);
    for (const int axis : order | std::views::reverse) {
      if (shape[axis] == 1) continue;
      if (!runs_.empty() && to.strides[axis] == runs_.back().extent * runs_.back().stride) {
        runs_.back().extent *= shape[axis];
      } else {
        runs_.push_back({shape[axis], to.strides[axis]});
      }
    }
  }

  // Returns the layout in the destination of a tensor that has `layout` in the source storage, or
  // nothing if no strides can describe it.
  std::optional<Layout> Apply(const Shape& shape, Layout layout) const {
    const bool empty = ElementCount(shape) == 0;
    if (empty || runs_.empty() || (runs_.size() == 1 && runs_[0].stride == 1)) {
      layout.offset = offset_ + (empty ? 0 : layout.offset);
      return layout;
    }
    // A position is a mixed-radix number with one digit for each run. Strides can be mapped one by
    // one if summing them over the tensor never carries from one digit to the next.
    Shape reached(runs_.size());
    const auto moved = [&](int64_t position, int64_t times) {
      int64_t address = 0;
      for (size_t i = 0; i < runs_.size(); position /= runs_[i++].extent) {
        reached[i] += times * (position % runs_[i].extent);
        address += runs_[i].stride * (position % runs_[i].extent);
      }
      return address;
    };
    layout.offset = offset_ + moved(layout.offset, 1);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) continue;
      if (layout.strides[axis] < 0) return std::nullopt;
      layout.strides[axis] = moved(layout.strides[axis], shape[axis] - 1);
    }
    const bool carries = !std::ranges::equal(reached, runs_, std::less(), {}, &Run::extent);
    return carries ? std::nullopt : std::optional(layout);
  }

 private:
  // Adjacent axes that are contiguous in both the source and the destination, merged into one.
  struct Run {
    int64_t extent, stride;
  };

  std::vector<Run> runs_;  // From the innermost out.
  int64_t offset_;
};

// One attempt to remove one copy. It changes the plan only if every check passes.
class CopyElision {
 public:
  CopyElision(AliasAnalysis& analysis, StepId copy)
      : analysis_(analysis),
        copy_(copy),
        source_(plan_.steps[copy].inputs[0]),
        result_(plan_.steps[copy].outputs[0]),
        from_(plan_.placements[source_].storage),
        into_(plan_.placements[result_].storage) {}

  void Try(KernelCache& kernel_cache, int64_t limit) {
    if (!analysis_.CanMerge(from_, into_) || !FillsItsStorage() || !StaysIntact()) return;
    const auto [apart, merged] = analysis_.PeaksIfMerged(from_, into_);
    if (merged > std::max(apart, limit) || !MoveValues() || !ChooseKernels(kernel_cache)) return;
    for (auto& [value, layout] : layouts_) plan_.placements[value].layout = std::move(layout);
    for (auto& [step, kernel] : kernels_) analysis_.SetKernel(step, std::move(kernel));
    analysis_.RemoveCopy(copy_);
    analysis_.Merge(from_, into_);
  }

 private:
  bool FillsItsStorage() const {
    const TensorType& type = plan_.graph.values[source_].type;
    return type.elements() > 0 && type.bytes() == plan_.storages[from_].bytes &&
           IsDense(type.shape, plan_.placements[source_].layout.strides);
  }

  // Whether the source and the destination can share bytes: the source's storage is not written
  // after the copy, and the destination's bytes are not otherwise in use while the source is live.
  // No Opaque node may use the source, because it relies on the alignment of a storage of its own.
  bool StaysIntact() const {
    const auto disturbs_copy = [&](const AliasAnalysis::Access& access) {
      return (access.writes() && access.step > copy_) ||
             plan_.graph.nodes[plan_.steps[access.step].nodes[0]].op == &OpaqueOp();
    };
    const Lifetime lifetime = analysis_.lifetime(from_);
    const Region place = analysis_.RegionOf(result_);
    const auto disturbs_source = [&](const AliasAnalysis::Access& access) {
      const int32_t step = access.step.index();
      return step >= lifetime.begin && step < lifetime.end &&
             (access.step < copy_ || (access.step > copy_ && access.writes())) &&
             place.MayOverlap(analysis_.RegionOf(access.value));
    };
    return std::ranges::none_of(analysis_.accesses(from_), disturbs_copy) &&
           std::ranges::none_of(analysis_.accesses(into_), disturbs_source);
  }

  bool MoveValues() {
    const LayoutMap layout_map(plan_.graph.values[source_].type.shape,
                               plan_.placements[source_].layout.strides,
                               plan_.placements[result_].layout);
    for (const ValueId value : analysis_.values(from_)) {
      std::optional<Layout> layout =
          layout_map.Apply(plan_.graph.values[value].type.shape, plan_.placements[value].layout);
      if (!layout) return false;
      layouts_[value] = *std::move(layout);
    }
    return true;
  }

  bool ChooseKernels(KernelCache& kernel_cache) {
    const IdVector<StepId, BufferAssignment::StepInfo>& step_info =
        analysis_.assignment().step_info;
    std::map<StepId, Call> calls;
    for (const AliasAnalysis::Access& access : analysis_.accesses(from_)) {
      const Strides& strides = layouts_[access.value].strides;
      if (access.step == copy_ || strides == plan_.placements[access.value].layout.strides)
        continue;
      Call& call =
          calls.try_emplace(access.step, step_info[access.step].kernel->call).first->second;
      const Values& outputs = plan_.steps[access.step].outputs;
      Operand& operand =
          access.writes() ? call.outputs[std::ranges::find(outputs, access.value) - outputs.begin()]
                          : *call.inputs[access.input];
      operand.strides = strides;
    }
    double gain = step_info[copy_].kernel->nanoseconds;
    for (auto& [step, call] : calls) {
      const SelectedKernel& old = *step_info[step].kernel;
      const SelectedKernelPtr kernel =
          kernel_cache.ChooseReplacement(old, WithFixedStrides(std::move(call)));
      if (!kernel || kernel->workspace_bytes() > old.workspace_bytes()) return false;
      gain += old.nanoseconds - kernel->nanoseconds;
      kernels_[step] = kernel;
    }
    return gain >= 0;
  }

  AliasAnalysis& analysis_;
  Plan& plan_ = analysis_.assignment().plan;
  const StepId copy_;
  const ValueId source_, result_;
  const StorageId from_, into_;
  std::map<ValueId, Layout> layouts_;
  std::map<StepId, SelectedKernelPtr> kernels_;
};

}  // namespace

void Coalesce(AliasAnalysis& analysis, KernelCache& kernel_cache, int64_t limit) {
  const Plan& plan = analysis.assignment().plan;
  // Backwards, so that a nested Concat moves into the outer one before its own inputs move into it.
  for (const StepId id : plan.steps.ids() | std::views::reverse) {
    const std::vector<NodeId>& nodes = plan.steps[id].nodes;
    if (nodes.size() == 1 && plan.graph.nodes[nodes[0]].op == &CopyOp())
      CopyElision(analysis, id).Try(kernel_cache, limit);
  }
}

}  // namespace memfit
