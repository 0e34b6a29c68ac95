#include "memfit/planner/buffers/buffer_assigner.h"

#include <algorithm>
#include <bit>

#include "memfit/base/status.h"
#include "memfit/planner/buffers/coalesce.h"
#include "memfit/planner/buffers/declared_aliases.h"
#include "memfit/planner/buffers/in_place.h"
#include "memfit/planner/buffers/lower.h"
#include "memfit/planner/buffers/tile_sharing.h"

namespace memfit {
namespace {

// Keeps the four highest bits, so that steps with nearly the same workspace limit share a kernel.
int64_t RoundDown(int64_t bytes) {
  const int spare = std::max<int>(std::bit_width(static_cast<uint64_t>(bytes)), 4) - 4;
  return bytes >> spare << spare;
}

// Selects kernels with less workspace at the steps whose live bytes exceed `limit`. If some step
// cannot get that low, the limit rises to what it can reach, since trimming the others further
// would cost time and not lower the peak.
void TrimWorkspaces(AliasAnalysis& analysis, KernelCache& kernel_cache, int64_t limit) {
  if (analysis.profile().Peak() <= limit) return;
  const IdVector<StepId, BufferAssignment::StepInfo>& step_info = analysis.assignment().step_info;
  const auto others = [&](StepId id) {
    return analysis.profile().At(id.index()) - step_info[id].kernel->workspace_bytes();
  };
  std::vector<StepId> over;
  for (const StepId id : step_info.ids()) {
    if (analysis.assignment().plan.steps[id].nodes.empty() ||
        analysis.profile().At(id.index()) <= limit)
      continue;
    limit = std::max(
        limit,
        others(id) + kernel_cache.WithLessWorkspace(step_info[id].kernel, 0)->workspace_bytes());
    over.push_back(id);
  }
  for (const StepId id : over) {
    const int64_t workspace_limit = limit - others(id);
    if (step_info[id].kernel->workspace_bytes() > workspace_limit)
      analysis.SetKernel(
          id, kernel_cache.WithLessWorkspace(step_info[id].kernel, RoundDown(workspace_limit)));
  }
}

}  // namespace

absl::StatusOr<BufferAssignment> BufferAssigner::Assign(const Schedule& schedule,
                                                        int64_t limit) const {
  MEMFIT_ASSIGN_OR_RETURN(BufferAssignment assignment,
                          LowerToSteps(schedule, folding, kernel_cache, views));
  if (aliases) ShareInPlace(assignment);
  AliasAnalysis analysis(assignment);
  if (aliases) {
    ShareDeclared(analysis);
    Coalesce(analysis, kernel_cache, 0);
    ShareTileByTile(analysis);
  }
  TrimWorkspaces(analysis, kernel_cache, limit);
  assignment.Compact();
  return assignment;
}

void BufferAssigner::ElideCopiesUnderPeak(BufferAssignment& assignment) const {
  if (!aliases) return;
  AliasAnalysis analysis(assignment);
  Coalesce(analysis, kernel_cache, analysis.profile().Peak());
  assignment.Compact();
}

absl::StatusOr<BufferAssignment> BufferAssigner::AssignWithoutAliasing(
    const Schedule& schedule, const BufferAssignment& aliased) const {
  MEMFIT_ASSIGN_OR_RETURN(BufferAssignment assignment,
                          LowerToSteps(schedule, folding, kernel_cache, views));
  absl::flat_hash_map<ValueId, int64_t> workspace_limits;
  for (const StepId id : aliased.step_info.ids())
    workspace_limits[aliased.plan.steps[id].outputs[0]] =
        aliased.step_info[id].kernel->call.workspace_limit;
  for (const StepId id : assignment.step_info.ids()) {
    const auto workspace_limit = workspace_limits.find(assignment.plan.steps[id].outputs[0]);
    if (workspace_limit != workspace_limits.end())
      assignment.SetKernel(id, kernel_cache.WithLessWorkspace(assignment.step_info[id].kernel,
                                                              workspace_limit->second));
  }
  assignment.Compact();
  return assignment;
}

}  // namespace memfit
