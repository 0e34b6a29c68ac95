// Model, the library's main entry point: it loads a graph, plans it for each set of input shapes,
// and runs it.
//
//   auto model = Model::Load("resnet50.onnx");
//   auto image = Tensor::Borrow({1, 3, 224, 224}, pixels);
//   auto outputs = (*model)->Run({*image});
#ifndef MEMFIT_API_MODEL_H_
#define MEMFIT_API_MODEL_H_

#include <atomic>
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
struct PlanEntry;
struct PlanKey;

// An option that is not set takes the value in the saved plan, if one is loaded, or else its
// default.
struct ModelOptions {
  // Sets the options that a plan remembers, so that they give a plan like `plan`.
  void SetFrom(const Plan& plan);

  std::optional<int> threads;        // Default: UsableCores(), which obeys a CPU quota.
  std::optional<MemoryMode> memory;  // Default: kAuto.

  std::optional<Goal> goal;  // Default: kSpeed.

  // A cap on the `working_bytes` of every run. Inputs that no plan fits are refused as OutOfRange,
  // and so is the load if the graph, `bindings` and `bounds` already give their shapes.
  std::optional<int64_t> budget;

  // Fixes symbolic dimensions. The inputs of each run bind the others. The load refuses a symbol
  // that the graph lacks, here or in `bounds`.
  Bindings bindings;

  // An upper bound for each symbol that is not in `bindings`, unless the graph ties it to a bounded
  // one. With bounds, Model::ceiling() gives memory figures that hold for all shapes. A name may
  // also be that of a value with one element, which shapes are computed from. Its bound then gives
  // those shapes theirs.
  Bindings bounds;

  // The number of plans to cache, one for each set of input shapes. The least recently used is
  // dropped first. All plans share the weights and the arena.
  int max_plans = 16;

  // Runs the graph as it is written, on the reference kernels. Very slow; for checking results.
  bool reference = false;

  // Passes to leave out, for seeing what each is worth.
  std::set<Pass> without;

  ExecutorOptions executor;

  // Where to run: on the host, or on the GPU {DeviceKind::kCuda, number}. The GPU is added to the
  // executor's context if it is not there yet. Inputs and outputs stay in host memory, except for
  // those that the graph declares in the space "cuda".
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

  // Seeds the random ops that have no `seed` of their own. Each run draws new numbers, and a model
  // that is loaded again repeats them, run for run. Without a seed they are never repeated.
  std::optional<uint64_t> seed;
};

// Thread-safe: any number of threads may run one model at once. The child of a fork may use or
// drop a model that runs on the CPU, whatever the parent's other threads were doing with it.
class Model {
 public:
  // Reads a graph, an ONNX model or a saved plan. Large constants are read from their file when
  // they are needed, so it stays open while the model lives. If it is modified meanwhile, the calls
  // that need to read it fail.
  static absl::StatusOr<std::unique_ptr<Model>> Load(const std::string& path,
                                                     ModelOptions options = {});
  static absl::StatusOr<std::unique_ptr<Model>> Create(GraphFile file, ModelOptions options = {});

  // Like Create, for a graph that has already passed Validate, as one from ReadGraphFile has.
  static absl::StatusOr<std::unique_ptr<Model>> CreateFromValid(GraphFile file,
                                                                ModelOptions options = {});

  ~Model();

  const Graph& graph() const { return *source_; }

  // Whether the model was loaded from a saved plan whose steps could not be used, because they do
  // not suit this machine, these options or the source graph, so that a new plan took its place.
  bool planned_again() const { return planned_again_; }

  // Whether the model was loaded from a plan that was saved for other input types than `inputs`.
  bool IsSavedForOther(const std::vector<TensorType>& inputs) const {
    return plan_options_.inputs && *plan_options_.inputs != inputs;
  }

  // The bytes of the constants that the model holds at present, for all of its prepared plans.
  int64_t weight_bytes() const;

  // For a model with `bounds`, memory figures that no run exceeds, even when the arena is kept from
  // earlier runs. Inputs beyond the bounds are refused.
  const std::optional<Figures>& ceiling() const { return ceiling_; }

  // Returns the default input types: those of the saved plan, or else the declared ones, with each
  // symbol at its binding, or as near its bound as the graph accepts.
  absl::StatusOr<std::vector<TensorType>> InputTypes() const;

  // Returns the plan for inputs of these types. FiguresOf gives its memory figures. Reads no
  // weights.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(std::span<const TensorType> inputs) const;

  // These call the functions of the same names in planner/planner.h and planner/maximize.h, with
  // this model's kernels and options.
  absl::StatusOr<int64_t> LeastBudget() const;
  absl::StatusOr<Maximum> Maximize(const std::string& symbol) const;

  // Does all that the first run on such inputs would: plans, packs the weights and builds kernels.
  absl::Status Prepare(std::span<const TensorType> inputs) const;

  // Tensors are in the graph's order. Outputs stay valid after later runs, and after the model.
  absl::StatusOr<std::vector<Tensor>> Run(const std::vector<Tensor>& inputs) const;

  // Runs as Executor::Run does: an output that the caller supplies is written in place. If all are
  // supplied, and the plan is static and has run before, memfit allocates nothing.
  absl::StatusOr<RunReport> Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                const RunOptions& options = {}) const;

  // The graph's state tensors. The two Run functions above advance them, one run at a time. States
  // are not passed in `inputs` or `outputs`, but their types come last in InputTypes, PlanFor and
  // Prepare.
  State& state() const { return state_; }

  // Runs with the caller's own state, such as one State(graph().states) for each client. This works
  // for any graph whose last outputs are the next run's last inputs, even if their shapes change.
  absl::StatusOr<RunReport> Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                State& state, const RunOptions& options = {}) const;

 private:
  Model(GraphPtr source, ModelOptions options, const PlanSettings& settings);

  // Restores a saved plan, or plans anew, and puts the result in the cache.
  absl::Status LoadSavedPlan(Plan saved);
  // Prepares the plan if the input shapes are known, and otherwise only packs the weights.
  absl::Status PrepareAtLoad();
  // Returns the cached plan for `key`, which is made if need be. With `prepared`, it has an
  // executor.
  absl::StatusOr<PlanEntry> Obtain(const PlanKey& key, bool prepared) const;
  // Makes the plan for these inputs, and refuses one that exceeds ceiling().
  absl::StatusOr<Plan> MakeWithinBounds(std::vector<TensorType> inputs) const;
  absl::StatusOr<RandomState> NextRandomState() const;
  absl::StatusOr<RunReport> RunPlan(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                    const RunOptions& options) const;

  const GraphPtr source_;
  const ModelOptions options_;
  const std::unique_ptr<const Target> target_;
  PlanOptions plan_options_;
  bool planned_again_ = false;
  std::optional<Figures> ceiling_;
  Bindings largest_shape_;  // Within the bounds.
  const bool random_ = HasRandomOps(*source_);
  mutable std::atomic<uint64_t> random_runs_ = 0;
  mutable State state_{source_->states};
  const std::unique_ptr<PlanCache> plans_;
};

}  // namespace memfit

#endif  // MEMFIT_API_MODEL_H_
