// Tests the promises that the CPU's kernels make to the planner: they keep fixed strides and leave
// the gaps between elements untouched, stay within the workspace limit, and pack weights in one
// format whatever that limit is.
#include <cstring>
#include <tuple>

#include "hwy/targets.h"
#include "memfit/kernels/cpu/cpu_target.h"
#include "memfit/kernels/recipe.h"
#include "memfit/tests/kernels/tuned_kernels.h"

namespace memfit {
namespace {

using testing::StartsWith;

constexpr float kGap = -12345;

// A strided tensor's memory, with kGap in the gaps between its elements. It is deliberately not
// aligned to a vector.
class GappedTensor {
 public:
  explicit GappedTensor(const Operand& operand)
      : operand_(operand),
        floats_(BytesSpanned(operand.type, {operand.strides})->end / 4 + 1, kGap) {}

  std::byte* data() { return reinterpret_cast<std::byte*>(floats_.data() + 1); }

  float& operator[](int64_t index) {
    int64_t offset = 1;
    for (int axis = operand_.type.rank() - 1; axis >= 0; index /= operand_.shape()[axis--])
      offset += index % operand_.shape()[axis] * operand_.strides[axis];
    return floats_[offset];
  }

  int64_t gaps_written() const {
    return std::ssize(floats_) - std::ranges::count(floats_, kGap) - operand_.type.elements();
  }

 private:
  Operand operand_;
  std::vector<float> floats_;
};

// All the nodes of a graph as one call, whose inputs are the graph's.
class OneCall {
 public:
  // `weights` is the input that counts as a constant, if any.
  OneCall(TestGraph& g, ValueId result, int weights = -1) {
    g.Output(result);
    expected_ = ReferenceOutputs(g);
    const auto model = ModelOf(g, {.reference = true});
    const auto plan = Must(model->PlanFor(Must(model->InputTypes())));
    const Graph& graph = plan->graph;
    std::vector<const Node*> nodes;
    for (const Node& node : graph.nodes) nodes.push_back(&node);
    std::vector<ValueId> inputs;
    call = CallFor(graph, nodes, &inputs);
    for (const ValueId input : inputs) {
      const auto found = std::ranges::find(graph.inputs, input);
      tensors_.push_back(input ? g.inputs()[found - graph.inputs.begin()] : Tensor());
    }
    if (weights >= 0) call.inputs[weights]->constant = true;
  }

  // Chooses a kernel and runs it. Expects the reference kernels' result, and untouched gaps.
  Tensor Run(Call& chosen, KernelChoice& choice, int threads = 1) const {
    choice = Must(CpuTarget(threads).Choose(chosen));
    std::vector<GappedTensor> inputs;
    std::vector<const std::byte*> addresses(tensors_.size());
    for (size_t i = 0; i < tensors_.size(); ++i) {
      if (!chosen.inputs[i]) continue;
      GappedTensor& input = inputs.emplace_back(*chosen.inputs[i]);
      const Numbers numbers = NumbersOf(tensors_[i]);
      for (size_t j = 0; j < numbers.size(); ++j) input[j] = numbers[j];
      addresses[i] = input.data();
    }
    const auto bytes = [](int64_t count) {
      return Must(Literal::Allocate({DType::kUint8, {count}}));
    };
    const Literal packed = bytes(choice.packed ? choice.packed->bytes : 0);
    if (choice.packed) {
      const Tensor& tensor = tensors_[choice.packed->input];
      const Literal plain = Must(Literal::Allocate(tensor.type()));
      std::memcpy(plain.data(), tensor.data(), tensor.type().bytes());
      EXPECT_OK(choice.recipe->pack(plain, packed.data()));
      addresses[choice.packed->input] = packed.data();
    }
    const Literal workspace = bytes(choice.workspaces.empty() ? 0 : choice.workspaces[0].bytes);
    GappedTensor output(chosen.outputs[0]);
    std::byte* const written[] = {output.data(), workspace.data()};
    EXPECT_OK(Must(choice.recipe->build())({nullptr, addresses, {written, 1}, {written + 1, 1}}));
    EXPECT_EQ(output.gaps_written(), 0);
    Numbers numbers(expected_[0].type().elements());
    for (size_t j = 0; j < numbers.size(); ++j) numbers[j] = output[j];
    Tensor result = TensorOf(expected_[0].type(), numbers);
    ExpectClose({result}, expected_);
    return result;
  }

  Call call;

 private:
  std::vector<Tensor> tensors_, expected_;
};

// Makes the operand a slice of a tensor that is wider along `axis`, its innermost.
void FixStrides(Operand& operand, int axis, int64_t more) {
  Shape wider = operand.shape();
  wider[axis] += more;
  const int rank = wider.size();
  operand.strides = DenseStrides(wider, axis == rank - 1 ? RowMajor(rank) : ChannelsLast(rank));
  operand.fixed_strides = true;
}

// Fixes the strides of the output, and the inputs of its rank that are not constant.
void ExpectGapsKept(TestGraph& g, const OneCall& one, int axis, const std::string& kernel) {
  ForEachInstructionSet([&] {
    std::vector<Tensor> results;
    for (const int64_t more : {int64_t{0}, g.Between(1, 20)}) {
      Call call = one.call;
      FixStrides(call.outputs[0], axis, more);
      for (std::optional<Operand>& input : call.inputs) {
        if (input && !input->constant && input->type.rank() == call.outputs[0].type.rank())
          FixStrides(*input, axis, 2 * more);
      }
      const Call asked = call;
      KernelChoice choice;
      results.push_back(one.Run(call, choice));
      EXPECT_THAT(choice.name, StartsWith(kernel));
      EXPECT_TRUE(call == asked) << "an operand lost its fixed strides";
    }
    ExpectSameBits({results[1]}, {results[0]});
  });
}

ValueId WithEpilogue(TestGraph& g, ValueId x) {
  if (g.OneIn(2)) x = g("Add", {x, g.Input(g.shape(x))});
  x = g(g.OneOf({"Relu", "HardSwish"}), {x});
  return g.OneIn(3) ? g("Mul", {x, g.Input(g.shape(x))}) : x;
}

TEST(GapsTest, Windows) {
  ForSeeds(40, [](TestGraph& g) {
    const int64_t channels = g.OneOf({3, 19}), taps = g.Between(1, 3), kind = g.Between(0, 3);
    const ValueId x = g.Input({g.Between(1, 2), channels, g.Between(3, 4), g.Between(3, 11)});
    Attributes attributes = {{"kernel_shape", Ints{taps, taps}},
                             {"strides", g.Several(2, 1, 2)},
                             {"pads", g.Several(4, 0, taps / 2)}};
    Values inputs = {x};
    if (kind == 0) inputs.push_back(g.Input({17, channels, taps, taps}));
    if (kind == 1) inputs.push_back(g.Input({channels, 5, taps, taps}));
    if (kind == 2) inputs.push_back(g.Input({channels, 1, taps, taps}));
    if (kind == 2) attributes.Set("group", channels);
    const char* const ops[] = {"Conv", "ConvTranspose", "Conv",
                               g.OneOf({"MaxPool", "AveragePool"})};
    OneCall one(g, WithEpilogue(g, g(ops[kind], inputs, attributes)), kind < 3 ? 1 : -1);
    ExpectGapsKept(g, one, 1, "cpu/");
  });
}

TEST(GapsTest, Matrices) {
  ForSeeds(40, [](TestGraph& g) {
    const int64_t rows = g.OneOf({1, 7, 30}), columns = g.OneOf({2, 16, 35});
    const ValueId x = g.Input({2, rows, columns});
    switch (g.Between(0, 4)) {
      case 0:
        return ExpectGapsKept(g, {g, WithEpilogue(g, g("MatMul", {x, g.Input({columns, 21})})), 1},
                              2, "cpu/matmul");
      case 1:
        return ExpectGapsKept(g, {g, WithEpilogue(g, g("MatMul", {x, g.Input({2, columns, 32})}))},
                              2, "cpu/matmul");
      case 2:
        return ExpectGapsKept(g, {g, WithEpilogue(g, x)}, 2, "cpu/elementwise");
      case 3:
        return ExpectGapsKept(g, {g, g("LayerNormalization", {x, g.Input({columns})})}, 2,
                              "cpu/normalize");
      default:
        return ExpectGapsKept(g,
                              {g, g("Attend", {x, g.Input({2, columns, 9}), g.Input({2, 9, 5})})},
                              2, "cpu/attend");
    }
  });
}

// Runs a convolution under several workspace limits. With AVX-512 it expects `kernel` under the
// largest. Returns whether any run used a Winograd kernel.
bool RunUnderWorkspaceLimits(TestGraph& g, const Shape& image, const Shape& weights,
                             const std::string& kernel) {
  const int64_t down = weights[2] / 2, across = weights[3] / 2;
  const ValueId x = g(
      "Conv", {g.Input(image), g.Input(weights), g.Input({weights[0]})},
      {{"pads", Ints{down, g.Between(0, across), down, across}}, {"group", image[1] / weights[1]}});
  const OneCall one(g, WithEpilogue(g, x), 1);
  bool used_winograd = false;
  ForEachInstructionSet([&] {
    std::string format;
    for (const int64_t room : {0, 90'000, 2'000'000}) {
      Call call = one.call;
      call.workspace_limit = room;
      FixStrides(call.outputs[0], 1, 3);
      KernelChoice choice;
      one.Run(call, choice, room > 90'000 && !kernel.empty() ? 1 : g.OneOf({1, 3}));
      EXPECT_LE(choice.workspaces.empty() ? 0 : choice.workspaces[0].bytes, room);
      EXPECT_TRUE(room == 0 || choice.packed->format == format);
      format = choice.packed->format;
      const bool widest = hwy::SupportedTargets() == HWY_AVX3;
      EXPECT_THAT(choice.name, StartsWith(room > 90'000 && widest ? kernel : ""));
      used_winograd |= choice.name.starts_with("cpu/winograd");
    }
  });
  return used_winograd;
}

class WinogradTest : public testing::Test {
 protected:
  void SetUp() override {
    if (!HasWinogradKernel()) GTEST_SKIP() << "Winograd needs AVX2";
  }
};

TEST_F(WinogradTest, EveryVariantUnderAnyWorkspaceLimitOnTheSameWeights) {
  const std::tuple<Shape, Shape, const char*> cases[] = {
      {{1, 35, 11, 15}, {46, 35, 3, 3}, "4x4"}, {{1, 67, 2, 43}, {64, 67, 3, 3}, "2x4"},
      {{2, 16, 4, 8}, {32, 16, 5, 5}, "2x2"},   {{1, 80, 2, 63}, {64, 80, 1, 3}, "1x4"},
      {{1, 80, 63, 2}, {64, 80, 3, 1}, "4x1"},  {{1, 64, 2, 47}, {64, 64, 1, 7}, "1x2"},
      {{1, 64, 47, 2}, {64, 64, 7, 1}, "2x1"}};
  uint64_t seed = 0;
  std::string untested;
  for (const auto& [image, weights, variant] : cases) {
    SCOPED_TRACE(variant);
    TestGraph g(++seed);
    if (!RunUnderWorkspaceLimits(g, image, weights, absl::StrCat("cpu/winograd", variant)))
      absl::StrAppend(&untested, " ", variant);
  }
  if (!untested.empty()) GTEST_SKIP() << "the direct kernel was chosen instead of" << untested;
}

TEST_F(WinogradTest, TailsGroupsAndBatches) {
  bool used_winograd = false;
  ForSeeds(6, [&](TestGraph& g) {
    const int64_t groups = g.Between(1, 2), in = g.Between(17, 40),
                  out = g.Between(25, 80 / groups);
    used_winograd |=
        RunUnderWorkspaceLimits(g, {3 - groups, groups * in, g.Between(3, 8), g.Between(11, 16)},
                                {groups * out, in, 3, 3}, "");
  });
  if (!used_winograd) GTEST_SKIP() << "the direct kernel was chosen every time";
}

}  // namespace
}  // namespace memfit
