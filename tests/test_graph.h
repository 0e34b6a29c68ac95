// TestGraph builds a graph, and the tensors to feed it, in a few lines.
//
//   TestGraph g;
//   const ValueId x = g.Input({2, 3});
//   g.Output(g("Softmax", {g("Neg", {x})}, {{"axis", 0}}));
#ifndef MEMFIT_TESTS_TEST_GRAPH_H_
#define MEMFIT_TESTS_TEST_GRAPH_H_

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "memfit/graph/graph.h"
#include "memfit/graph/op.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

using Numbers = std::vector<double>;

Tensor TensorOf(const TensorType& type, const Numbers& numbers);
Numbers NumbersOf(const Tensor& tensor);

// Values are named "v0", "v1" and so on. It also makes the test's random choices, which the seed
// alone decides.
class TestGraph {
 public:
  explicit TestGraph(uint64_t seed = 0) : seed_(seed), random_(seed) {}

  // Without numbers, the elements are random: floats in [-1, 1), and others from 0 up.
  ValueId Input(Shape shape, DType dtype = DType::kFloat32);
  ValueId Input(Shape shape, const Numbers& numbers, DType dtype = DType::kFloat32);
  ValueId Constant(Shape shape, double low = -1, double high = 1);
  ValueId Constant(Shape shape, const Numbers& numbers, DType dtype = DType::kFloat32);
  ValueId Scalar(double number) { return Constant({}, Numbers{number}); }

  // Adds an input or a constant, at random.
  ValueId InputOrConstant(Shape shape);

  // A random view, which has this shape but is perhaps transposed, sliced, reversed or broadcast.
  ValueId StridedInput(const Shape& shape, DType dtype = DType::kFloat32);

  ValueId operator()(std::string_view op, Values inputs, Attributes attributes = {});
  Values Many(std::string_view op, Values inputs, Attributes attributes, int outputs);
  ValueId Opaque(Values inputs, const TensorType& type, std::vector<Workspace> workspaces = {});
  ValueId Reshape(ValueId value, Shape shape);
  ValueId Slice(ValueId value, int axis, int64_t start, int64_t end, int64_t step = 1);

  void Output(ValueId value);

  // The shape is not known for the results of ops that only expand into others.
  Shape shape(ValueId value) const { return graph_.values[value].type.shape; }

  int64_t Between(int64_t low, int64_t high) { return low + random_() % (high - low + 1); }
  bool OneIn(int count) { return Between(1, count) == 1; }
  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Between(0, choices.size() - 1)];
  }
  Ints Several(int count, int64_t low, int64_t high);
  Ints Permutation(int count);

  // Returns a random shape that broadcasts to `shape`: some leading axes are dropped, and some
  // others become 1.
  Shape BroadcastableTo(const Shape& shape);

  Graph& graph() { return graph_; }
  GraphPtr Share() const { return std::make_shared<Graph>(graph_); }
  const std::vector<Tensor>& inputs() const { return inputs_; }

  // The seed and a listing, for the message of a failure.
  std::string Describe() const;

 private:
  ValueId AddValue(TensorType type, ConstantPtr constant = nullptr);
  ValueId Feed(Tensor tensor);

  uint64_t seed_;
  std::mt19937_64 random_;
  Graph graph_;
  std::vector<Tensor> inputs_;
};

}  // namespace memfit

#endif  // MEMFIT_TESTS_TEST_GRAPH_H_
