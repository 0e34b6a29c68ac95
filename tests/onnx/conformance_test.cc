// Runs the node tests of the `onnx` package through Model. Each case must give the expected outputs
// or be refused as unsupported.
#include <cmath>
#include <filesystem>
#include <iostream>
#include <map>
#include <set>

#include "absl/strings/match.h"
#include "memfit/api/model.h"
#include "memfit/base/internal/testing.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

constexpr char kCases[] = "external/onnx/node_tests_files";

absl::StatusOr<std::vector<Tensor>> ReadNumbered(const fs::path& folder, std::string_view stem) {
  std::vector<Tensor> tensors;
  for (fs::path path; fs::exists(path = folder / absl::StrCat(stem, "_", tensors.size(), ".pb"));) {
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal, ReadTensorFile(path));
    tensors.push_back(Tensor::Share(literal));
  }
  return tensors;
}

// The tolerances are those of ONNX's own runner.
testing::AssertionResult Matches(const Tensor& got, const Tensor& expected) {
  if (got.type() != expected.type()) {
    return testing::AssertionFailure()
           << ToString(got.type()) << " is not " << ToString(expected.type());
  }
  return VisitDType(got.type().dtype, [&]<typename T>(T) {
    const std::span<const T> actual = Must(got.Elements<const T>()),
                             wanted = Must(expected.Elements<const T>());
    for (size_t i = 0; i < actual.size(); ++i) {
      const double a = actual[i], b = wanted[i];
      const bool close = std::isfinite(b) ? std::abs(a - b) <= 1e-7 + 1e-3 * std::abs(b)
                                          : std::isnan(a) && std::isnan(b);
      if (actual[i] == wanted[i] || (IsFloat(got.type().dtype) && close)) continue;
      return testing::AssertionFailure() << "element " << i << " is " << a << ", not " << b;
    }
    return testing::AssertionSuccess();
  });
}

// ONNX has since corrected Attention without a new opset: the soft cap comes before the mask, and
// the scores are numbered in that order. These cases expect the old results.
bool IsSuperseded(const fs::path& folder) {
  const std::string name = folder.filename();
  return !name.ends_with("_expanded") && (absl::StrContains(name, "qk_matmul_softcap") ||
                                          absl::StrContains(name, "qk_matmul_bias"));
}

absl::Status RunCase(const fs::path& folder, const ModelOptions& options) {
  MEMFIT_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model,
                          Model::Load(folder / "model.onnx", options));
  MEMFIT_ASSIGN_OR_RETURN(const std::vector<Tensor> inputs,
                          ReadNumbered(folder / "test_data_set_0", "input"));
  MEMFIT_ASSIGN_OR_RETURN(const std::vector<Tensor> outputs, model->Run(inputs));
  const std::vector<Tensor> expected = Must(ReadNumbered(folder / "test_data_set_0", "output"));
  EXPECT_EQ(outputs.size(), expected.size());
  for (size_t i = 0; i < std::min(outputs.size(), expected.size()); ++i) {
    EXPECT_TRUE(Matches(outputs[i], expected[i])) << "output " << i;
  }
  return absl::OkStatus();
}

int CountPassing(const ModelOptions& options) {
  int passing = 0, refused = 0, superseded = 0;
  for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(kCases), {})) {
    if (IsSuperseded(folder)) {
      ++superseded;
      continue;
    }
    SCOPED_TRACE(folder.filename().string());
    const absl::Status status = RunCase(folder, options);
    ++(status.ok() ? passing : refused);
    EXPECT_TRUE(status.ok() || absl::StrContains(status.message(), "support")) << status;
  }
  std::cout << passing << " pass, " << refused << " are refused, " << superseded
            << " are superseded\n";
  return passing;
}

TEST(OnnxConformance, NodeTestsOnTheTunedKernels) { EXPECT_GE(CountPassing({}), 1195); }

TEST(OnnxConformance, NodeTestsOnTheReferenceKernels) {
  EXPECT_GE(CountPassing({.reference = true}), 1195);
}

}  // namespace
}  // namespace memfit
