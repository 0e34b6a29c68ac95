// The CPU kernels for SelectBoxes and FindUnique.
#include "memfit/kernels/reference/selection.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/vision/kernels.h"
#include "memfit/kernels/cpu/vision/routines.h"

namespace memfit::cpu {
namespace {

using reference::Box;
using reference::Candidate;
using reference::SuppressionLimits;

// Greedy suppression, in which threads divide the lists: one for each class of each image. A list
// takes a pass over its scores, and then time and memory by its candidates and survivors alone.
class BoxSelector {
 public:
  BoxSelector(const Call& call, ThreadPoolPtr pool)
      : pool_(std::move(pool)),
        classes_(call.inputs[1]->shape()[1]),
        boxes_(call.inputs[1]->shape()[2]),
        capacity_(call.attributes().Int("capacity")),
        lists_(capacity_ > 0 ? call.inputs[1]->shape()[0] * classes_ : 0),
        parts_(std::min<int64_t>(pool_->PartsFor(kWorkPerBox * lists_ * boxes_), lists_)),
        centred_(call.attributes().Int("center_point_box") != 0) {}

  int64_t workspace_bytes() const { return parts_ * part_bytes(); }

  // Each part writes its rows where no other can reach, and the gaps are closed afterwards.
  void Run(const Launch& launch) const {
    const SuppressionLimits limits(launch, capacity_);
    Row* const out = reinterpret_cast<Row*>(launch.outputs[0]);
    const auto first_list = [&](int64_t part) { return lists_ * part / parts_; };
    const auto rows_of = [&](int64_t part) { return out + first_list(part) * limits.per_class; };
    const int parts = limits.per_class > 0 ? parts_ : 0;
    pool_->Run(parts, [&](int part) {
      const Scratch scratch = ScratchOf(launch, part);
      int64_t rows = 0;
      for (int64_t list = first_list(part); list < first_list(part + 1); ++list)
        rows += Select(launch, limits, list, scratch, rows_of(part) + rows);
      *scratch.rows = rows;
    });
    int64_t total = 0;
    for (int part = 0; part < parts; ++part) {
      const int64_t rows = *ScratchOf(launch, part).rows;
      std::memmove(out + total, rows_of(part), rows * sizeof(Row));
      total += rows;
    }
    *reinterpret_cast<int64_t*>(launch.outputs[1]) = total;
  }

 private:
  static constexpr int64_t kWorkPerBox = 8, kLine = 64;

  struct Row {
    int64_t image, label, box;
  };

  // One part's share of the workspace.
  struct Scratch {
    int64_t* rows;
    BoxBlock* survivors;
    Candidate* candidates;
  };

  int64_t survivor_bytes() const { return CeilDiv(capacity_, kBoxBlock) * sizeof(BoxBlock); }
  int64_t part_bytes() const {
    return kLine + survivor_bytes() + AlignUp(boxes_ * sizeof(Candidate), kLine);
  }

  Scratch ScratchOf(const Launch& launch, int part) const {
    std::byte* const start = launch.workspaces[0] + part * part_bytes();
    return {reinterpret_cast<int64_t*>(start), reinterpret_cast<BoxBlock*>(start + kLine),
            reinterpret_cast<Candidate*>(start + kLine + survivor_bytes())};
  }

  // Writes the rows of one list, and returns their number. The candidates are in a heap, so that
  // those which are never reached are never sorted.
  int64_t Select(const Launch& launch, const SuppressionLimits& limits, int64_t list,
                 const Scratch& scratch, Row* out) const {
    const int64_t image = list / classes_;
    const float* const scores = AsFloats(launch.inputs[1]) + list * boxes_;
    Candidate *const heap = scratch.candidates, *end = heap;
    for (int64_t box = 0; box < boxes_; ++box) {
      *end = {scores[box], box};
      end += limits.Admits(scores[box]);
    }
    const auto worse = [](const Candidate& a, const Candidate& b) { return b.Precedes(a); };
    std::make_heap(heap, end, worse);
    int64_t kept = 0;
    while (end != heap && kept < limits.per_class) {
      std::pop_heap(heap, end--, worse);
      const float* const n = AsFloats(launch.inputs[0]) + (image * boxes_ + end->box) * 4;
      const Box box = Box::From({n[0], n[1], n[2], n[3]}, centred_);
      if (IsSuppressed(box, std::span(scratch.survivors, CeilDiv(kept, kBoxBlock)), limits.iou))
        continue;
      BoxBlock& block = scratch.survivors[kept / kBoxBlock];
      if (kept % kBoxBlock == 0) block = {};
      block.Set(kept % kBoxBlock, box);
      out[kept++] = {image, list % classes_, end->box};
    }
    return kept;
  }

  ThreadPoolPtr pool_;
  int64_t classes_, boxes_, capacity_, lists_;
  int parts_;
  bool centred_;
};

}  // namespace

Choice ChooseSelectBoxes(Call& call, const ThreadPoolPtr& pool) {
  for (Operand* operand : {&*call.inputs[0], &*call.inputs[1], &call.outputs.front()})
    operand->strides = DenseStrides(operand->shape());
  const BoxSelector selector(call, pool);
  KernelChoice choice = ChoiceFromRunner("cpu/select_boxes", selector);
  if (selector.workspace_bytes() > 0)
    choice.workspaces = {{selector.workspace_bytes(), alignof(Candidate)}};
  return choice;
}

Choice ChooseFindUnique(Call& call, const ThreadPoolPtr& /*pool*/) {
  KernelChoice choice =
      Ready("cpu/unique", [kept = std::make_shared<const Call>(call)](const Launch& launch) {
        return reference::FindUnique({*kept, launch});
      });
  choice.workspaces = {{reference::FindUniqueWorkspace(call), alignof(int64_t)}};
  return choice;
}

}  // namespace memfit::cpu
