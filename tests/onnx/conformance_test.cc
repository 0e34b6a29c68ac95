// Runs the node tests of the `onnx` package through Model. Each case must give the expected outputs
// or, if refused_cases.txt lists it, be refused as unsupported. To rewrite that list:
//
//   ./bazelw run //tests/onnx:onnx_test -- --gtest_filter=OnnxConformance.*
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "memfit/api/model.h"
#include "memfit/base/file.h"
#include "memfit/base/internal/testing.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

constexpr char kCases[] = "external/onnx/node_tests_files";
constexpr char kRefusedList[] = "tests/onnx/refused_cases.txt";

using CaseNames = std::set<std::string>;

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
// the scores are numbered in that order. These cases expect the old results. It has also corrected
// the signed cases of QLinearMatMul, whose results wrapped where the op saturates, the aligned
// corners of Resize, and MaxUnpool's indices under an `output_shape`.
bool IsSuperseded(const fs::path& folder) {
  const std::string name = folder.filename();
  if (name.starts_with("test_resize_downsample_scales_") && name.ends_with("_align_corners"))
    return true;
  if (name == "test_maxunpool_export_with_output_shape") return true;
  if (name.starts_with("test_qlinearmatmul_") && absl::StrContains(name, "_int8_")) return true;
  return !name.ends_with("_expanded") && (absl::StrContains(name, "qk_matmul_softcap") ||
                                          absl::StrContains(name, "qk_matmul_bias"));
}

// These cases expect the rounding errors of NumPy's float32 transform, 2e-7 where the result is
// zero. Neither ONNX Runtime nor PyTorch gives those.
bool ExpectsRoundingErrors(const fs::path& folder) {
  return folder.filename() == "test_dft_inverse" || folder.filename() == "test_dft_inverse_opset19";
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
    // A case with random ops expects the numbers of NumPy's generator, so only its types count.
    EXPECT_TRUE(HasRandomOps(model->graph())
                    ? testing::AssertionResult(outputs[i].type() == expected[i].type())
                    : Matches(outputs[i], expected[i]))
        << "output " << i;
  }
  return absl::OkStatus();
}

// Runs every case, checks the outputs of those that run, and returns the names of the others.
CaseNames RunCases(const ModelOptions& options) {
  CaseNames refused;
  int passing = 0, left_out = 0;
  for (const fs::path& folder : std::set<fs::path>(fs::directory_iterator(kCases), {})) {
    if (IsSuperseded(folder) || ExpectsRoundingErrors(folder)) {
      ++left_out;
      continue;
    }
    const std::string name = folder.filename();
    SCOPED_TRACE(name);
    if (const absl::Status status = RunCase(folder, options); status.ok()) {
      ++passing;
    } else {
      EXPECT_THAT(status, FailsWith("support"));
      refused.insert(name);
    }
  }
  std::cout << passing << " pass, " << refused.size() << " are refused, " << left_out
            << " are left out\n";
  return refused;
}

void ExpectListed(const CaseNames& refused) {
  const std::string text(Must(ReadFile(kRefusedList)));
  const CaseNames listed = absl::StrSplit(text, '\n', absl::SkipEmpty());
  for (const std::string& name : refused) {
    EXPECT_TRUE(listed.contains(name)) << name << " is refused, but is not in " << kRefusedList;
  }
  for (const std::string& name : listed) {
    EXPECT_TRUE(refused.contains(name)) << name << " is not refused, but is in " << kRefusedList;
  }
}

TEST(OnnxConformance, NodeTestsOnTheTunedKernels) {
  const CaseNames refused = RunCases({});
  if (const char* checkout = std::getenv("BUILD_WORKSPACE_DIRECTORY")) {
    absl::Cord lines;
    for (const std::string& name : refused) lines.Append(name + "\n");
    EXPECT_OK(WriteFile(absl::StrCat(checkout, "/", kRefusedList), lines));
  } else {
    ExpectListed(refused);
  }
}

TEST(OnnxConformance, NodeTestsOnTheReferenceKernels) {
  ExpectListed(RunCases({.reference = true}));
}

}  // namespace
}  // namespace memfit
