#include "memfit/kernels/reference/reference_target.h"

#include "memfit/base/status.h"
#include "memfit/kernels/recipe.h"

namespace memfit {

ReferenceTarget::ReferenceTarget() {
  using namespace reference;
  for (const auto family :
       {ConversionKernels, ElementwiseKernels, IndexingKernels, MovementKernels,
        NormalizationKernels, ProductKernels, RecurrentKernels, RandomKernels, ReductionKernels,
        SignalKernels, SamplingKernels, SelectionKernels, WindowKernels}) {
    for (const Entry& entry : family()) kernels_.emplace(entry.op, entry);
  }
}

absl::StatusOr<KernelChoice> ReferenceTarget::Choose(Call& call) const {
  const auto found = kernels_.find(call.op().name);
  if (found == kernels_.end()) return Target::Choose(call);
  const reference::Entry& entry = found->second;
  KernelChoice choice = Ready(absl::StrCat("reference/", entry.op),
                              [run = entry.run, kept = std::make_shared<const Call>(call)](
                                  const Launch& launch) { return run({*kept, launch}); });
  choice.kind = KernelKind::kReference;
  if (entry.workspace_bytes != nullptr)
    choice.workspaces = {{entry.workspace_bytes(call), alignof(reference::Real)}};
  return choice;
}

absl::StatusOr<std::vector<Literal>> ReferenceTarget::Evaluate(const Graph& graph, const Node& node,
                                                               Arguments arguments) const {
  const Node* const pointer = &node;
  Call call = CallFor(graph, {&pointer, 1});
  MEMFIT_ASSIGN_OR_RETURN(const KernelChoice choice, Choose(call));
  if (!choice.recipe) return Target::Evaluate(graph, node, arguments);
  return LaunchOnce(call, choice, arguments);
}

}  // namespace memfit
