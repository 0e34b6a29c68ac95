// The default Target, which chooses a CPU kernel for each step: memfit's own, written with Highway,
// or oneDNN's. All run on the process's one set of worker threads.
#ifndef MEMFIT_KERNELS_CPU_CPU_TARGET_H_
#define MEMFIT_KERNELS_CPU_CPU_TARGET_H_

#include <memory>

#include "memfit/base/cores.h"
#include "memfit/planner/target.h"

namespace memfit {

namespace cpu {
class ThreadPool;
}

// A call that has no tuned kernel runs on the reference kernel. The kernels share ownership of the
// thread pool, so they may outlive the target.
class CpuTarget : public Target {
 public:
  // `threads` includes the thread that runs the plan.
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
