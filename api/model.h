// Loads a graph, plans it and runs it.
//
//   auto model = Model::Load("resnet50.onnx");
//   auto image = Tensor::Borrow({1, 3, 224, 224}, pixels);
//   auto outputs = (*model)->Run({*image});
#ifndef MEMFIT_API_MODEL_H_
#define MEMFIT_API_MODEL_H_

#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/api/graph_file.h"
#include "memfit/api/weights.h"
#include "memfit/planner/figures.h"
#include "memfit/planner/planner.h"
#include "memfit/runtime/executor.h"
#include "memfit/runtime/state.h"

namespace memfit {

// What is left out is as a saved plan has it, or else has its default.
struct ModelOptions {
  std::optional<int> threads;        // Default: the cores that this process may use.
  std::optional<MemoryMode> memory;  // Default: kAuto.

  // Fixes symbolic dimensions. The inputs of each run bind the others.
  Bindings bindings;

  // Plans are kept for this many sets of input shapes, those used last. They share the weights and
  // the arena.
  int max_plans = 16;

  // Runs the graph as it is written, on the reference kernels. Very slow; for checking results.
  bool reference = false;

  ExecutorOptions executor;
};

// Thread-safe: any number of threads may run one model at once.
class Model {
 public:
  // Reads a graph, an ONNX model or a saved plan. Large files stay mapped, and must not be
  // rewritten in place while the model lives.
  static absl::StatusOr<std::unique_ptr<Model>> Load(const std::string& path,
                                                     ModelOptions options = {});
  static absl::StatusOr<std::unique_ptr<Model>> Create(GraphFile file, ModelOptions options = {});

  const Graph& graph() const { return *source_; }

  // Whether this is a saved plan that did not suit this machine or these options, and was made
  // anew.
  bool planned_again() const { return planned_again_; }

  // The types of the inputs where no tensor says otherwise: as saved, or as declared and bound.
  absl::StatusOr<std::vector<TensorType>> InputTypes() const;

  // The plan for inputs of these types; FiguresOf gives its cost. Reads no weights.
  absl::StatusOr<std::shared_ptr<const Plan>> PlanFor(std::span<const TensorType> inputs) const;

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
  // A plan, and its executor once it has been prepared.
  struct Entry {
    std::shared_ptr<const Plan> plan;
    std::shared_ptr<const Executor> executor;
  };
  using TypeOfInput = absl::FunctionRef<const TensorType&(size_t)>;

  Model(GraphPtr source, ModelOptions options);

  absl::Status Adopt(const Plan& saved);
  absl::StatusOr<RunReport> RunPlan(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                    const RunOptions& options) const;
  absl::StatusOr<Entry> Obtain(size_t inputs, TypeOfInput type_of, bool prepared) const;
  Entry Find(size_t inputs, TypeOfInput type_of) const;
  void Remember(Entry entry) const;
  absl::StatusOr<std::shared_ptr<const Executor>> MakeExecutor(
      const std::shared_ptr<const Plan>& plan) const;

  const GraphPtr source_;
  const ModelOptions options_;
  const std::unique_ptr<const Target> target_;
  PlanOptions plan_options_;
  bool planned_again_ = false;

  mutable State state_{source_->states};
  mutable std::mutex planning_mutex_;  // Held while a plan or an executor is made.
  mutable Weights weights_;
  mutable std::mutex entries_mutex_;
  mutable std::list<Entry> entries_;  // The one used last comes first.
};

}  // namespace memfit

#endif  // MEMFIT_API_MODEL_H_
