// Target is the planner's interface to a machine: which kernels it has, and what layouts, workspace
// and time they need. The backends in kernels/ implement it.
#ifndef MEMFIT_PLANNER_TARGET_H_
#define MEMFIT_PLANNER_TARGET_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/evaluator.h"
#include "memfit/planner/call.h"
#include "memfit/planner/plan.h"

namespace memfit {

// A constant input that the kernel wants repacked into its own format, such as a weight matrix.
struct PackedInput {
  int input = 0;
  std::string format;  // Equal constants packed in the same format must give equal bytes.
  int64_t bytes = 0;
};

struct KernelChoice {
  std::string name;
  std::vector<Workspace> workspaces;
  std::optional<PackedInput> packed;
  // The inputs that the kernel can overwrite in place with its output, element for element.
  std::vector<int> may_overwrite;
  std::shared_ptr<const KernelRecipe> recipe;
  // The estimated time of one launch, by which the planner compares tilings. Without it, the kernel
  // is assumed to be memory-bound.
  std::optional<double> nanoseconds;
  KernelKind kind = KernelKind::kOther;
  // See Step::bodies. The planner chooses such kernels itself, so a target leaves this empty.
  std::vector<std::shared_ptr<const Plan>> bodies;
};

// The base class describes a machine whose kernels take row-major operands and need no workspace,
// and which cannot evaluate nodes. That is enough to plan a graph of Opaque nodes. Answers must
// depend only on the arguments, so that planning is repeatable. Methods may be called from several
// threads.
class Target {
 public:
  virtual ~Target() = default;

  // How many threads the kernels' workspaces are for.
  virtual int threads() const { return 1; }

  // Asked only of ops that can be expanded into other ops. They are expanded unless this is true.
  virtual bool HasKernel(const Op& op) const;

  // For a target with a GPU, the target for the nodes that stay on the host. Otherwise null.
  virtual const Target* host() const { return nullptr; }

  // Whether the GPU has a kernel for a call of one stage, whatever its strides.
  virtual bool RunsOnDevice(const Call& /*call*/) const { return false; }

  // Whether launches are so cheap, and caches so small, that tiling can cost no time. If not, the
  // planner tiles only for Goal::kMemory or a budget.
  virtual bool LikesTiles() const { return false; }

  // Whether float16 nodes of this op are better computed in float32, between casts.
  virtual bool WidensFloat16(const Op& /*op*/) const { return false; }

  // Whether one kernel can compute all the stages of `call`. The call's strides are not chosen yet.
  virtual bool CanFuse(const Call& call) const;

  // Picks the kernel for a call, which comes with the inputs' present strides and row-major
  // outputs. Where the kernel wants other strides it sets them, to dense ones, and the planner
  // inserts the copies. The kernel for CopyOp must take the strides as they come. If a call of
  // several stages is Unimplemented after all, each gets a step of its own.
  virtual absl::StatusOr<KernelChoice> Choose(Call& call) const;

  // Computes a node on the host, for shapes that depend on constants and for folding.
  virtual absl::StatusOr<std::vector<Literal>> Evaluate(const Graph& graph, const Node& node,
                                                        Arguments arguments) const;

  // Returns Evaluate as a function object, which must not outlive this target.
  EvaluateNode evaluator() const;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_TARGET_H_
