#include "memfit/api/internal/control_kernels.h"

#include <algorithm>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "memfit/base/split_mix.h"
#include "memfit/base/status.h"
#include "memfit/graph/bodies.h"
#include "memfit/graph/specialize/outliner.h"

namespace memfit {
namespace {

using ExecutorPtr = std::shared_ptr<const Executor>;

bool IsTrue(const std::byte* condition) { return *condition != std::byte{0}; }

class BranchKernel {
 public:
  // The bodies are in the order of their names, so the one for true is the last.
  BranchKernel(const Attributes& attributes, std::span<const PreparedBody> bodies)
      : then_(BranchOf(attributes, "then_branch", bodies.back())),
        else_(BranchOf(attributes, "else_branch", bodies.front())) {}

  absl::Status operator()(Launch launch) const {
    const bool condition = IsTrue(launch.inputs[0]);
    const PreparedBody& taken = condition ? then_ : else_;
    if (!taken.ok()) return taken.status();
    launch.inputs = launch.inputs.subspan(1);
    return At((*taken)->RunNested(launch), condition ? "then_branch" : "else_branch");
  }

 private:
  static PreparedBody BranchOf(const Attributes& attributes, std::string_view name,
                               const PreparedBody& body) {
    if (!attributes.Has(name)) return Invalid(attributes.String("failure"));
    return At(body, name);
  }

  PreparedBody then_, else_;
};

// The body's operands line up with the step's. Its input i is the step's input i + 1, except for
// the counter, and its output i is the step's output i, except for the condition. So a carried
// value has one index, from 1, among the body's operands and the step's outputs and workspaces.
class RepeatKernel {
 public:
  RepeatKernel(const Attributes& attributes, ExecutorPtr body)
      : body_(std::move(body)),
        first_scan_(1 + attributes.Int("carried")),
        rows_(attributes.Int("rows")),
        inputs_(body_->plan().graph.inputs.size()),
        outputs_(body_->plan().graph.outputs.size()) {
    const Graph& graph = body_->plan().graph;
    for (const Output& output : graph.outputs)
      bytes_.push_back(graph.values[output.value].type.bytes());
  }

  absl::Status operator()(const Launch& launch) {
    const bool scans = first_scan_ < outputs_.size();
    int64_t trips = 0, trip = 0;
    std::memcpy(&trips, launch.inputs[0], sizeof(trips));
    if (scans) trips = std::min(trips, rows_);
    std::byte running = *launch.inputs[1];
    std::ranges::copy(launch.inputs.subspan(1), inputs_.begin());
    inputs_[0] = reinterpret_cast<const std::byte*>(&trip);
    outputs_[0] = &running;
    for (; trip < trips && IsTrue(&running); ++trip) {
      if (absl::Status status = RunTrip(launch, trip); !status.ok())
        return At(std::move(status), "trip ", trip);
    }
    if (scans && trip < rows_) return Invalid("it ended after ", trip, " of ", rows_, " trips");
    std::memcpy(launch.outputs[0], &trip, sizeof(trip));
    for (size_t i = 1; i < first_scan_; ++i) {
      if (inputs_[i] != launch.outputs[i]) std::copy_n(inputs_[i], bytes_[i], launch.outputs[i]);
    }
    return absl::OkStatus();
  }

 private:
  // Carried values alternate between the step's outputs and its workspaces. Rows of scan outputs
  // are written in their places. Each trip draws random numbers of its own.
  absl::Status RunTrip(const Launch& launch, int64_t trip) {
    for (size_t i = 1; i < first_scan_; ++i)
      outputs_[i] = trip % 2 == 0 ? launch.outputs[i] : launch.workspaces[i];
    for (size_t i = first_scan_; i < outputs_.size(); ++i)
      outputs_[i] = launch.outputs[i] + trip * bytes_[i];
    const RandomState random = {launch.random->seed, SplitMix64(launch.random->run, trip)};
    MEMFIT_RETURN_IF_ERROR(body_->RunNested(
        {launch.stream, inputs_, outputs_, launch.workspaces, &random, launch.check}));
    for (size_t i = 1; i < first_scan_; ++i) inputs_[i] = outputs_[i];
    return absl::OkStatus();
  }

  ExecutorPtr body_;
  size_t first_scan_;
  int64_t rows_;
  std::vector<const std::byte*> inputs_;  // The operands of the trip that is running.
  std::vector<std::byte*> outputs_;
  std::vector<int64_t> bytes_;  // The size of each of the body's outputs.
};

}  // namespace

absl::StatusOr<Kernel> MakeControlKernel(const Plan& plan, const Step& step,
                                         std::span<const PreparedBody> bodies) {
  const Node& node = plan.graph.nodes[step.nodes[0]];
  const bool branches = node.op == &BranchOp();
  for (const PreparedBody& body : bodies) {
    if (!body.ok() && !(branches && IsIllFormed(body.status())))
      return At(body.status(), Describe(plan.graph, node));
  }
  if (branches) return Kernel(BranchKernel(node.attributes, bodies));
  return Kernel(RepeatKernel(node.attributes, *bodies[0]));
}

}  // namespace memfit
