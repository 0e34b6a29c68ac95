// Tests the parts of the C API that python/memfit_test.py and examples/c_api.c do not reach.
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "memfit/c/model.h"
#include "memfit/c/pack.h"
#include "memfit/c/plan.h"

namespace {

using testing::AllOf;
using testing::Each;
using testing::HasSubstr;
using testing::Pair;

std::pair<int, std::string> Take(memfit_error* error) {
  const std::unique_ptr<memfit_error, decltype(&memfit_error_free)> owner(error, memfit_error_free);
  return {memfit_error_code(error), memfit_error_message(error)};
}

const auto kOk = Pair(MEMFIT_OK, "");

auto IsInvalid(const std::string& text) { return Pair(MEMFIT_INVALID, HasSubstr(text)); }

TEST(CApi, RefusesNullPointersAndBadOptions) {
  const memfit_buffers none{}, one{.count = 1};
  memfit_packing packing;
  int64_t offset = 0;
  const auto pack = [&](const memfit_buffers* buffers, const char* option) {
    const char* const options[] = {option, nullptr};
    return Take(memfit_pack(buffers, options, nullptr, nullptr, &offset, &packing));
  };
  EXPECT_THAT(pack(&none, nullptr), kOk);
  EXPECT_THAT(pack(nullptr, nullptr), IsInvalid("`buffers` is null"));
  EXPECT_THAT(pack(&one, nullptr), IsInvalid("`lower` is null"));
  EXPECT_THAT(pack(&none, "capacity"), IsInvalid("capacity: the value is missing"));
  EXPECT_THAT(pack(&none, "timeout=soon"), IsInvalid("timeout: 'soon'"));
  EXPECT_THAT(Take(memfit_model_load(nullptr, nullptr, nullptr)), IsInvalid("`path` is null"));
  size_t count = 1;
  EXPECT_EQ(memfit_model_inputs(nullptr, &count), nullptr);
  EXPECT_EQ(count, 0);
  EXPECT_EQ(memfit_model_outputs(nullptr, nullptr), nullptr);
}

TEST(CApi, ReportsATableThatIsTooLargeToHold) {
  int64_t cell = 0;
  const memfit_buffers buffers{.count = SIZE_MAX, .lower = &cell, .upper = &cell, .size = &cell};
  memfit_packing packing;
  EXPECT_EQ(Take(memfit_pack(&buffers, nullptr, nullptr, nullptr, &cell, &packing)).first,
            MEMFIT_FAILED);
}

// `made` is written on stream 1 and read through a view on stream 0.
class CGraph : public testing::Test {
 protected:
  void Build(int64_t capacity) {
    const memfit_space spaces[] = {{.name = "dram"}, {.name = "sram", .capacity = capacity}};
    const memfit_value input{.name = "x", .bytes = 256};
    const memfit_value made{.name = "made", .bytes = 512, .space = 1}, y{.name = "y", .bytes = 64};
    const memfit_operator first{
        .inputs = &x_, .input_count = 1, .outputs = &made, .output_count = 1, .stream = 1};
    const memfit_operator second{
        .inputs = &view_, .input_count = 1, .outputs = &y, .output_count = 1};
    ASSERT_THAT(Take(memfit_graph_create(spaces, 2, &graph_)), kOk);
    ASSERT_THAT(Take(memfit_graph_add_input(graph_, &input, &x_)), kOk);
    ASSERT_THAT(Take(memfit_graph_add_operator(graph_, &first, &made_)), kOk);
    ASSERT_THAT(Take(memfit_graph_add_view(graph_, made_, 128, 64, &view_)), kOk);
    ASSERT_THAT(Take(memfit_graph_add_operator(graph_, &second, &y_)), kOk);
    ASSERT_THAT(Take(memfit_graph_add_output(graph_, y_)), kOk);
    ASSERT_THAT(Take(memfit_graph_add_output(graph_, x_)), kOk);
  }

  ~CGraph() override {
    memfit_assignment_free(found_);
    memfit_graph_free(graph_);
  }

  memfit_graph* graph_ = nullptr;
  memfit_assignment* found_ = nullptr;
  int32_t x_ = -1, made_ = -1, view_ = -1, y_ = -1;
};

TEST_F(CGraph, AssignsAndVerifies) {
  Build(512);
  ASSERT_THAT(Take(memfit_graph_assign(graph_, nullptr, &found_)), kOk);
  EXPECT_EQ(found_->arena_bytes[1], 512);
  EXPECT_EQ(found_->addresses[view_].space, 1);
  EXPECT_EQ(found_->addresses[view_].offset, 128);
  ASSERT_EQ(found_->wait_count, 1);
  EXPECT_EQ(found_->waits[0].waiter, 1);
  EXPECT_THAT(Take(memfit_graph_verify(graph_, found_)), kOk);

  memfit_assignment racing = *found_;
  racing.wait_count = 0;
  EXPECT_THAT(Take(memfit_graph_verify(graph_, &racing)), IsInvalid("made"));

  std::vector addresses(found_->addresses, found_->addresses + found_->value_count);
  addresses[y_] = addresses[x_];
  memfit_assignment clashing = *found_;
  clashing.addresses = addresses.data();
  EXPECT_THAT(Take(memfit_graph_verify(graph_, &clashing)),
              AllOf(IsInvalid("'x'"), IsInvalid("'y'")));
}

TEST_F(CGraph, ReportsASpaceThatIsTooSmall) {
  Build(511);
  EXPECT_THAT(Take(memfit_graph_assign(graph_, nullptr, &found_)),
              Pair(MEMFIT_NO_FIT, HasSubstr("sram")));
}

TEST(CApi, RunsAModelWithAState) {
  memfit_model* model = nullptr;
  ASSERT_THAT(Take(memfit_model_load("examples/runtime/running_sum.txtpb", nullptr, &model)), kOk);
  size_t count = 0;
  const memfit_port& port = *memfit_model_inputs(model, &count);
  EXPECT_EQ(count, 1);
  std::vector<float> x(port.shape[0], -2), y(x.size());
  DLTensor input{x.data(), {kDLCPU}, port.ndim, port.dtype, const_cast<int64_t*>(port.shape)};
  DLTensor output = input;
  output.data = y.data();
  EXPECT_THAT(Take(memfit_model_run_into(model, &input, 1, &output, 1)), kOk);
  EXPECT_THAT(y, Each(2));

  DLManagedTensorVersioned* results[2] = {};
  EXPECT_THAT(Take(memfit_model_run(model, &input, 1, results, 2)), IsInvalid("outputs"));
  ASSERT_THAT(Take(memfit_model_run(model, &input, 1, results, 1)), kOk);
  memfit_model_free(model);
  EXPECT_EQ(static_cast<float*>(results[0]->dl_tensor.data)[0], 4);
  results[0]->deleter(results[0]);
}

}  // namespace
