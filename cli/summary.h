// Summary collects a command's results, both as text lines and as the object that --json prints.
// This file also turns the flags of `run` and `plan` into a Model.
#ifndef MEMFIT_CLI_SUMMARY_H_
#define MEMFIT_CLI_SUMMARY_H_

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/api/model.h"
#include "memfit/cli/graph_commands.h"
#include "memfit/cli/json.h"

namespace memfit {

// The figures measured in an actual run.
struct Measured {
  RunReport report;
  int64_t weight_bytes = 0;
};

class Summary {
 public:
  Json& json() { return json_; }
  void AddLine(std::string_view label, std::string_view text);

  // Adds the plan's memory figures. Measured figures, if given, replace the predicted ones.
  void AddMemory(const Plan& plan, const std::optional<Measured>& measured = {});

  // Adds the nodes that compute in float on dequantised values, and not on the quantised ones.
  void AddDequantizedNodes(const Plan& plan);

  // Adds the peak after each pass, and what the pass saved.
  void AddPasses(const Plan& plan);

  // Adds the figures that hold for every shape within --max-dim, if that was given.
  void AddUpperBounds(const Model& model);

  void Print(bool as_json) const;

 private:
  void AddDynamicValues(const Plan& plan, bool measured);
  void AddBoundedValues(const Plan& plan);
  void AddSubPlans(const Plan& plan);
  void AddGpuSteps(const Plan& plan);
  void AddReferenceSteps(const Plan& plan);

  Json json_ = Json::object();
  std::string lines_;
};

ModelOptions OptionsOf(const GraphFlags& flags, const ExecutorOptions& executor = {});

// Creates the model of a file from ReadGraphFile, and prints a notice if that is a saved plan that
// had to be planned again.
absl::StatusOr<std::unique_ptr<Model>> CreateModel(GraphFile file, const GraphFlags& flags,
                                                   const ExecutorOptions& executor = {});

}  // namespace memfit

#endif  // MEMFIT_CLI_SUMMARY_H_
