// What a command has found, as lines for a person and as JSON for a program.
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

// What a run has found.
struct Measured {
  RunReport report;
  int64_t weight_bytes = 0;
};

class Summary {
 public:
  Json& json() { return json_; }
  void AddLine(std::string_view label, std::string_view text);

  // The plan's memory, or what was measured where that says more.
  void AddMemory(const Plan& plan, const std::optional<Measured>& measured = {});

  // What each pass saved.
  void AddPasses(const Plan& plan);

  // The figures that hold for every shape up to the bounds, if the model has any.
  void AddCeiling(const Model& model);

  void Print(bool as_json) const;

 private:
  void AddDynamicValues(const Plan& plan, bool measured);
  void AddGpuSteps(const Plan& plan);
  void AddSlowSteps(const Plan& plan);

  Json json_ = Json::object();
  std::string lines_;
};

ModelOptions OptionsOf(const GraphFlags& flags, const ExecutorOptions& executor = {});

// Gives notice if `file` is a saved plan that was made anew.
absl::StatusOr<std::unique_ptr<Model>> CreateModel(GraphFile file, const GraphFlags& flags,
                                                   const ExecutorOptions& executor = {});

}  // namespace memfit

#endif  // MEMFIT_CLI_SUMMARY_H_
