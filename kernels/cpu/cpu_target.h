// The default target: Highway and oneDNN kernels on the process's one pool of threads.
#ifndef MEMFIT_KERNELS_CPU_CPU_TARGET_H_
#define MEMFIT_KERNELS_CPU_CPU_TARGET_H_

#include <memory>

#include "memfit/base/cores.h"
#include "memfit/planner/target.h"

namespace memfit {

namespace cpu {
class ThreadPool;
}

// What it has no tuned kernel for runs on the reference kernel. Its kernels keep the threads alive.
class CpuTarget : public Target {
 public:
  // `threads` counts the one that runs the plan.
  explicit CpuTarget(int threads = UsableCores());

  int threads() const override;
  bool HasKernel(const Op& op) const override;
  bool LikesTiles() const override { return true; }
  bool WidensFloat16(const Op& op) const override;
  bool CanFuse(const Call& call) const override;
  absl::StatusOr<KernelChoice> Choose(Call& call) const override;
  absl::StatusOr<std::vector<Literal>> Evaluate(const Graph& graph, const Node& node,
                                                Arguments arguments) const override;

 private:
  std::optional<KernelChoice> ChooseTuned(Call& call) const;

  std::shared_ptr<cpu::ThreadPool> pool_;
  std::shared_ptr<const Target> reference_;
};

}  // namespace memfit

#endif  // MEMFIT_KERNELS_CPU_CPU_TARGET_H_
