// Helpers that run test graphs and compare the results. A difference is a GoogleTest failure.
#ifndef MEMFIT_TESTS_RUNS_H_
#define MEMFIT_TESTS_RUNS_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "memfit/api/model.h"
#include "memfit/base/internal/testing.h"
#include "memfit/tests/test_graph.h"

namespace memfit {

inline constexpr MemoryMode kMemoryModes[] = {MemoryMode::kAuto, MemoryMode::kStatic,
                                              MemoryMode::kDynamic, MemoryMode::kNoReuse};

struct Outcome {
  std::shared_ptr<const Plan> plan;  // Null if the run failed.
  std::vector<Tensor> outputs;
};

// An element may be off by `relative` times its magnitude, plus `absolute`, plus `of_largest` times
// the largest finite magnitude. NaN matches only NaN, and an infinity only itself.
struct Tolerance {
  double relative = 0;
  double absolute = 1e-6;
  double of_largest = 1e-5;
};

std::unique_ptr<Model> ModelOf(const TestGraph& graph, ModelOptions options = {});

// Runs twice in a row, and then with every operand guarded and dead bytes poisoned. Expects the
// same bits each time, untouched inputs, a sound plan, and the working bytes that it predicts.
Outcome RunRepeatedly(const Model& model, const std::vector<Tensor>& inputs);

// RunRepeatedly for each of kMemoryModes, which must give the same bits.
std::vector<Outcome> RunInEveryMode(const TestGraph& graph, ModelOptions options = {.threads = 1});

// The outputs of the graph as it is written, on the reference kernels.
std::vector<Tensor> ReferenceOutputs(const TestGraph& graph);

void ExpectSameBits(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected);
void ExpectClose(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected,
                 const Tolerance& tolerance = {});

// Calls `test` with an empty graph for each of `count` seeds, and stops at the first that fails.
// $MEMFIT_TEST_SEEDS multiplies the count, for a longer search.
void ForSeeds(int count, const std::function<void(TestGraph&)>& test);

// The names of the steps' kernels, with spaces between.
std::string KernelsOf(const Plan& plan);

}  // namespace memfit

#endif  // MEMFIT_TESTS_RUNS_H_
