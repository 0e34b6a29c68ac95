// Executor, the last stage of the pipeline: runs a plan's kernels on the caller's tensors. Model
// (api/model.h) prepares one for each plan.
//
//   auto executor = Executor::Prepare(plan, kernels, constants);
//   std::vector<Tensor> outputs(plan->graph.outputs.size());
//   auto report = (*executor)->Run(inputs, outputs);
#ifndef MEMFIT_RUNTIME_EXECUTOR_H_
#define MEMFIT_RUNTIME_EXECUTOR_H_

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/base/fork.h"
#include "memfit/base/scavenger.h"
#include "memfit/planner/plan.h"
#include "memfit/runtime/arena.h"
#include "memfit/runtime/context.h"
#include "memfit/runtime/kernel.h"
#include "memfit/runtime/run_options.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

class Frame;
struct Program;

struct Constants {
  // Where each kConstant storage starts. The entries of other storages are ignored.
  IdVector<StorageId, const std::byte*> addresses;
  std::shared_ptr<const void> owner;  // Keeps those bytes alive.
};

// Copies of these options share their context and their arena, and so do the plans that are
// prepared with them.
struct ExecutorOptions {
  std::shared_ptr<Context> context = std::make_shared<Context>();
  std::shared_ptr<Arena> arena = std::make_shared<Arena>();

  // Maps the names of memory spaces to places. A space that is not listed is on the host. A step
  // runs on the device whose own memory it touches, or else on the host.
  std::map<std::string, Place> places;

  // If set, this is called for each step, and the kernel that it returns is launched instead of the
  // original. A profiler uses it to wrap each kernel in a timer.
  std::function<Kernel(const Plan&, const Step&, Kernel)> instrument;
};

// A plan that is ready to run. It is immutable, and any number of threads may run it at once. Each
// run gets a Frame with its own copies of the kernels, and idle frames are cached for later runs.
class Executor {
 public:
  // `plan` must have passed the verifier. There is one kernel for each step.
  static absl::StatusOr<std::unique_ptr<const Executor>> Prepare(
      std::shared_ptr<const Plan> plan, std::vector<Kernel> kernels, Constants constants = {},
      const ExecutorOptions& options = {});

  ~Executor();

  const Plan& plan() const;

  // Runs the steps and waits for them. Tensors are in the graph's order. An output that is a null
  // Tensor is allocated, and stays valid for as long as the caller keeps it. Any other output is
  // bound: the run writes into it, and refuses it if it overlaps another tensor of the run.
  //
  // Once the arena exists, a static run on the host with every output bound allocates nothing.
  //
  // If memory runs out, the run frees the caches and starts again. As a last resort it runs without
  // the arena, unless the plan is kStatic or kNoReuse. A kernel may therefore be launched more than
  // once. A failed run leaks nothing and allocates no output, but may have written to the bound
  // ones.
  absl::StatusOr<RunReport> Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                const RunOptions& options = {}) const;

  // Runs a sub-plan (see CanBeSubPlan) from the kernel of its step. `launch` has the plan's inputs
  // and outputs, which are not checked, and its first workspace is the arena. This allocates
  // nothing, unless more threads run the plan at once than there are cached frames.
  absl::Status RunNested(const Launch& launch) const;

 private:
  using Frames = std::list<std::unique_ptr<Frame>>;  // Moving a list's node allocates nothing.

  Executor();
  absl::StatusOr<Frames> TakeFrame() const;
  void GiveBack(Frames& frame) const;
  bool DropUnusedFrames();

  std::unique_ptr<const Program> program_;
  Constants constants_;
  std::vector<Kernel> kernels_;  // Copied into each frame, and never launched from here.
  std::shared_ptr<Arena> arena_;
  mutable ForkSafeMutex mutex_;
  mutable Frames idle_frames_;  // The most recently used first.
  // How many idle frames no run has taken since the scavenger's last visit.
  mutable size_t unused_frames_ = 0;
  mutable Scavenger scavenger_{[this] { return DropUnusedFrames(); }};
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_EXECUTOR_H_
