#include "memfit/tests/runs.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "absl/strings/numbers.h"
#include "memfit/planner/verify/verify.h"

namespace memfit {
namespace {

std::vector<Tensor> CopiesOf(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> copies;
  for (const Tensor& tensor : tensors) {
    copies.push_back(Must(Tensor::Allocate(tensor.type())));
    std::memcpy(copies.back().data(), tensor.data(), tensor.type().bytes());
  }
  return copies;
}

void ExpectSound(const Plan& plan) {
  EXPECT_OK(Verify(plan));
  const Figures figures = FiguresOf(plan);
  EXPECT_GE(figures.arena_bytes, figures.lower_bound_bytes);
  if (plan.memory == MemoryMode::kDynamic) {
    EXPECT_EQ(figures.arena_bytes, 0);
  } else {
    EXPECT_EQ(std::ranges::count(plan.storages, StorageKind::kDynamic, &Storage::kind), 0);
  }
}

void RunAndCheck(const Model& model, const std::vector<Tensor>& inputs, Outcome& outcome) {
  const std::vector<Tensor> originals = CopiesOf(inputs);
  Types types;
  for (const Tensor& input : inputs) types.push_back(input.type());
  const absl::StatusOr<std::shared_ptr<const Plan>> plan = model.PlanFor(types);
  ASSERT_OK(plan);
  SCOPED_TRACE("kernels: " + KernelsOf(**plan));
  ExpectSound(**plan);
  for (int run = 0; run < 3; ++run) {
    std::vector<Tensor> outputs(model.graph().outputs.size());
    const absl::StatusOr<RunReport> report = model.Run(inputs, outputs, {.check = run == 2});
    ASSERT_OK(report);
    EXPECT_OK(report->fallback);
    EXPECT_EQ(report->working_bytes, FiguresOf(**plan).working_bytes) << "run " << run;
    if (run == 0) outcome.outputs = CopiesOf(outputs);
    ExpectSameBits(outputs, outcome.outputs);
    ExpectSameBits(inputs, originals);
  }
  outcome.plan = *plan;
}

bool IsClose(double actual, double expected, double margin) {
  if (std::isnan(expected)) return std::isnan(actual);
  return actual == expected || (std::isfinite(expected) && std::abs(actual - expected) <= margin);
}

void ExpectClose(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  ASSERT_EQ(ToString(actual.type()), ToString(expected.type()));
  const Numbers got = NumbersOf(actual), wanted = NumbersOf(expected);
  double largest = 0;
  for (const double number : wanted) {
    if (std::isfinite(number)) largest = std::max(largest, std::abs(number));
  }
  const double floor = tolerance.absolute + tolerance.of_largest * largest;
  for (size_t i = 0; i < wanted.size(); ++i) {
    const double margin = floor + tolerance.relative * std::abs(wanted[i]);
    if (IsClose(got[i], wanted[i], IsFloat(actual.type().dtype) ? margin : 0)) continue;
    FAIL() << "element " << i << " is " << got[i] << ", and not " << wanted[i];
  }
}

}  // namespace

std::unique_ptr<Model> ModelOf(const TestGraph& graph, ModelOptions options) {
  if (options.budget) options.prepare = false;  // PlanFor or Run then gives the refusal.
  return Must(Model::Create({graph.Share()}, std::move(options)));
}

Outcome RunRepeatedly(const Model& model, const std::vector<Tensor>& inputs) {
  Outcome outcome;
  RunAndCheck(model, inputs, outcome);
  return outcome;
}

std::vector<Outcome> RunInEveryMode(const TestGraph& graph, ModelOptions options) {
  std::vector<Outcome> outcomes;
  for (const MemoryMode mode : kMemoryModes) {
    SCOPED_TRACE(absl::StrCat("memory mode ", static_cast<int>(mode)));
    options.memory = mode;
    outcomes.push_back(RunRepeatedly(*ModelOf(graph, options), graph.inputs()));
    ExpectSameBits(outcomes.back().outputs, outcomes[0].outputs);
  }
  return outcomes;
}

std::vector<Tensor> ReferenceOutputs(const TestGraph& graph) {
  absl::StatusOr<std::vector<Tensor>> outputs =
      ModelOf(graph, {.memory = MemoryMode::kNoReuse, .reference = true})->Run(graph.inputs());
  EXPECT_OK(outputs);
  return std::move(outputs).value_or(std::vector<Tensor>());
}

void ExpectSameBits(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    ASSERT_EQ(ToString(actual[i].type()), ToString(expected[i].type()));
    EXPECT_EQ(std::memcmp(actual[i].data(), expected[i].data(), actual[i].type().bytes()), 0)
        << "the bits of tensor " << i << " differ";
  }
}

void ExpectClose(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                 const Tolerance& tolerance) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    SCOPED_TRACE(absl::StrCat("output ", i));
    ExpectClose(actual[i], expected[i], tolerance);
  }
}

void ForSeeds(int count, const std::function<void(TestGraph&)>& test) {
  int factor = 1;
  if (const char* text = std::getenv("MEMFIT_TEST_SEEDS")) CHECK(absl::SimpleAtoi(text, &factor));
  for (int seed = 0; seed < count * factor && !testing::Test::HasFailure(); ++seed) {
    TestGraph graph(seed);
    test(graph);
    EXPECT_FALSE(testing::Test::HasFailure()) << graph.Describe();
  }
}

std::string KernelsOf(const Plan& plan) {
  std::string names;
  for (const Step& step : plan.steps)
    absl::StrAppend(&names, names.empty() ? "" : " ", step.kernel);
  return names;
}

}  // namespace memfit
