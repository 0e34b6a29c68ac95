// Usage: shapes MODEL CASE_FOLDER...
//
// Runs one model on inputs of many shapes, in one process and on one thread. Each folder holds
// input_N.npy and the expected output_N.npy, as make_cases.py writes them. Prints a CSV row for
// each.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "memfit/api/model.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

absl::StatusOr<std::vector<Tensor>> ReadNumbered(const std::string& stem, size_t count) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < count; ++i) {
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal, ReadTensorFile(absl::StrCat(stem, i, ".npy")));
    tensors.push_back(Tensor::Share(literal));
  }
  return tensors;
}

// The largest difference, over the largest expected magnitude.
absl::StatusOr<double> Error(const Tensor& got, const Tensor& expected) {
  if (got.type() != expected.type()) return Invalid("an output is ", ToString(got.type()));
  MEMFIT_ASSIGN_OR_RETURN(const auto actual, got.Elements<const float>());
  MEMFIT_ASSIGN_OR_RETURN(const auto wanted, expected.Elements<const float>());
  float difference = 0, magnitude = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    difference =
        std::isnan(actual[i]) ? INFINITY : std::max(difference, std::abs(actual[i] - wanted[i]));
    magnitude = std::max(magnitude, std::abs(wanted[i]));
  }
  return difference / magnitude;
}

double ResidentMebibytes() {
  int64_t size = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> size >> resident;
  return resident * sysconf(_SC_PAGESIZE) / 1048576.0;
}

absl::Status RunCase(const Model& model, const std::string& folder) {
  MEMFIT_ASSIGN_OR_RETURN(const auto inputs,
                          ReadNumbered(folder + "/input_", model.graph().inputs.size()));
  std::vector<TensorType> types(inputs.size());
  std::ranges::transform(inputs, types.begin(), &Tensor::type);
  absl::Time last = absl::Now();
  const auto lap = [&] {
    const absl::Time start = std::exchange(last, absl::Now());
    return absl::ToDoubleMilliseconds(last - start);
  };
  MEMFIT_ASSIGN_OR_RETURN(const auto plan, model.PlanFor(types));
  const double plan_ms = lap();
  MEMFIT_RETURN_IF_ERROR(model.Prepare(types));
  const double prepare_ms = lap();
  MEMFIT_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, model.Run(inputs));
  const double run_ms = lap();
  MEMFIT_ASSIGN_OR_RETURN(const auto expected, ReadNumbered(folder + "/output_", outputs.size()));
  double worst = 0;
  for (size_t i = 0; i < outputs.size(); ++i) {
    MEMFIT_ASSIGN_OR_RETURN(const double error, Error(outputs[i], expected[i]));
    worst = std::max(worst, error);
  }
  absl::PrintF("\"%s\",%.1e,%.2f,%.2f,%.2f,%d,%.1f\n", ToString(types[0].shape), worst, plan_ms,
               prepare_ms, run_ms, FiguresOf(*plan).working_bytes, ResidentMebibytes());
  return worst <= 1e-4 ? absl::OkStatus() : Invalid("the outputs do not match");
}

absl::Status Main(const std::string& path, std::span<char*> folders) {
  MEMFIT_ASSIGN_OR_RETURN(const auto model, Model::Load(path, {.threads = 1}));
  std::cout << "shape,error,plan_ms,prepare_ms,run_ms,working_bytes,resident_mib" << '\n'
            << std::flush;
  for (const char* folder : folders) MEMFIT_RETURN_IF_ERROR(At(RunCase(*model, folder), folder));
  return absl::OkStatus();
}

}  // namespace
}  // namespace memfit

int main(int argc, char** argv) {
  const absl::Status status = argc < 3 ? memfit::Invalid("usage: shapes MODEL CASE_FOLDER...")
                                       : memfit::Main(argv[1], {argv + 2, argv + argc});
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
