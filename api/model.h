// Loads a graph, plans it and runs it.
//
//   auto model = Model::Load("resnet50.onnx");
//   auto image = Tensor::Borrow({1, 3, 224, 224}, pixels);
//   auto outputs = (*model)->Run({*image});
#ifndef MEMFIT_API_MODEL_H_
#define MEMFIT_API_MODEL_H_

#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/api/custom_kernels.h"
#include "memfit/api/graph_file.h"
#include "memfit/graph/op.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/maximize.h"
#include "memfit/planner/planner.h"
#include "memfit/runtime/executor.h"
#include "memfit/runtime/state.h"

namespace memfit {

class PlanCache;

// What is left out is as a saved plan has it, or else has its default.
struct ModelOptions {
  std::optional<int> threads;        // Default: UsableCores(), which obeys a CPU quota.
  std::optional<MemoryMode> memory;  // Default: kAuto.

  std::optional<Goal> goal;  // Default: kSpeed.

  // A cap on the `working_bytes` of every run. Inputs that no plan fits are refused as OutOfRange,
  // and so is the load if the graph, `bindings` and `bounds` already give their shapes.
  std::optional<int64_t> budget;

  // Fixes symbolic dimensions. The inputs of each run bind the others. The load refuses a symbol
  // that the graph lacks, here or in `bounds`.
  Bindings bindings;

  // The largest extent of each other symbol, if one figure is wanted for all shapes: see ceiling().
  Bindings bounds;

  // Plans are kept for this many sets of input shapes, those used last. They share the weights and
  // the arena.
  int max_plans = 16;

  // Runs the graph as it is written, on the reference kernels. Very slow; for checking results.
  bool reference = false;

  // Passes to leave out, for seeing what each is worth.
  std::set<Pass> without;

  ExecutorOptions executor;

  // The host, or a GPU: {DeviceKind::kCuda, number}. That is added to the executor's context,
  // unless it is there. Tensors stay the host's, but for those that the graph declares in the space
  // "cuda".
  Place device;

  // Lets a GPU round the float32 operands of matrix products and convolutions to TF32.
  bool tf32 = false;

  CustomKernels kernels;

  // Fewer than `max_plans` plans are kept, down to two, if their tables and the constants that they
  // do not share take more than about this.
  int64_t max_plan_bytes = int64_t{96} << 20;

  // Whether the load plans and packs the weights, so that the first run is quick and forked workers
  // share the weights. Turn it off for a model that is only to be planned: no weights are then
  // read.
  bool prepare = true;
};

// Thread-safe: any number of threads may run one model at once. The child of a fork may use or
// drop a model that runs on the CPU, whatever the parent's other threads were doing with it.
class Model {
 public:
  // Reads a graph, an ONNX model or a saved plan. Its files stay open. If one is modified, a call
  // that needs it fails with an error that names it.
  static absl::StatusOr<std::unique_ptr<Model>> Load(const std::string& path,
                                                     ModelOptions options = {});
  static absl::StatusOr<std::unique_ptr<Model>> Create(GraphFile file, ModelOptions options = {});

  ~Model();

  const Graph& graph() const { return *source_; }

  // Whether this is a saved plan that did not suit this machine or these options, and was made
  // anew.
  bool planned_again() const { return planned_again_; }

  // Whether this is a saved plan for other inputs than these, which so get a plan of their own.
  bool IsSavedForOther(const std::vector<TensorType>& inputs) const {
    return plan_options_.inputs && *plan_options_.inputs != inputs;
  }

  // The constants that it holds now, for all of its prepared plans.
  int64_t weight_bytes() const;

  // With `bounds`: figures that no run exceeds, also while the arena is kept from earlier runs.
  // Inputs past the bounds are refused.
  const std::optional<Figures>& ceiling() const { return ceiling_; }

  // The types of the inputs where no tensor says otherwise: as saved, or as declared, with each
  // symbol at its binding or its bound.
  absl::StatusOr<std::vector<TensorType>> InputTypes() const;

  // The plan for inputs of these types; FiguresOf gives its cost. Reads no weights.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(std::span<const TensorType> inputs) const;

  // As in planner/planner.h and planner/maximize.h, for this model's kernels and options.
  absl::StatusOr<int64_t> LeastBudget() const;
  absl::StatusOr<Maximum> Maximize(const std::string& symbol) const;

  // Does all that the first run on such inputs would: plans, packs the weights and builds kernels.
  absl::Status Prepare(std::span<const TensorType> inputs) const;

  // Tensors are in the graph's order. Outputs stay valid after later runs, and after the model.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs) const;

  // The same, as Executor::Run: outputs that are not none are written in place. If all are, and the
  // plan is static and has run before, memfit allocates nothing.
  absl::StatusOr<RunReport> Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                const RunOptions& options = {}) const;

  // The graph's states, which the runs above advance, taking turns. They are in neither `inputs`
  // nor `outputs` there, but their types come last in InputTypes, PlanFor and Prepare.
  State& state() const { return state_; }

  // The same run on a state of the caller's, such as State(graph().states) for each client. It
  // serves any graph whose last outputs are the next run's last inputs, even as their shapes
  // change.
  absl::StatusOr<RunReport> Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                State& state, const RunOptions& options = {}) const;

 private:
  // Returns the heap's free pages to the system when it is destroyed.
  struct HeapTrimmer {
    ~HeapTrimmer();
  };

  Model(GraphPtr source, ModelOptions options);

  absl::Status Adopt(const Plan& saved);
  absl::Status PrepareWhatIsKnown();
  absl::StatusOr<Plan> MakeWithinBounds(std::vector<TensorType> inputs) const;
  absl::StatusOr<RunReport> RunPlan(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                    const RunOptions& options) const;

  HeapTrimmer heap_trimmer_;  // It comes first, so that it is destroyed last.
  const GraphPtr source_;
  const ModelOptions options_;
  const std::unique_ptr<const Target> target_;
  PlanOptions plan_options_;
  bool planned_again_ = false;
  std::optional<Figures> ceiling_;
  mutable State state_{source_->states};
  const std::unique_ptr<PlanCache> plans_;
};

}  // namespace memfit

#endif  // MEMFIT_API_MODEL_H_
