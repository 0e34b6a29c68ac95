// A Call describes one step to a Target, which chooses a kernel for it. It holds ops, attributes
// and the operands' types and strides, but no graph and no addresses.
#ifndef MEMFIT_PLANNER_CALL_H_
#define MEMFIT_PLANNER_CALL_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "memfit/graph/graph.h"
#include "memfit/graph/tensor/layout.h"

namespace memfit {

struct Operand {
  const Shape& shape() const { return type.shape; }

  friend bool operator==(const Operand&, const Operand&) = default;

  TensorType type;
  Strides strides;
  bool constant = false;
  std::optional<double> scalar;  // The value of a constant with one element.

  // Whether the planner needs these strides kept, though they may leave gaps, as in a slice of a
  // larger tensor. If the kernel sets other strides, the planner discards that choice and copies.
  bool fixed_strides = false;

  bool on_device = false;  // Whether it is in GPU memory.
};

// The source of one input of a stage: an input of the call, an earlier stage's result, or nothing
// if that optional input is omitted.
struct Argument {
  enum class From : uint8_t { kNowhere, kInput, kStage };

  friend bool operator==(const Argument&, const Argument&) = default;

  From from = From::kNowhere;
  int index = 0;
};

// One node of a step.
struct Stage {
  friend bool operator==(const Stage&, const Stage&) = default;

  const Op* op = nullptr;
  Attributes attributes;
  std::vector<Argument> arguments;
  DType dtype = DType::kFloat32;  // The element type of the stage's first result.
};

// The first stage's arguments are the call's first inputs, in order. Any further stages are fused
// element-wise ops with the first stage's shape. Each stage's result is read by exactly one later
// stage, except the last stage's, which is the output.
struct Call {
  const Op& op() const { return *stages[0].op; }
  const Attributes& attributes() const { return stages[0].attributes; }

  friend bool operator==(const Call&, const Call&) = default;

  std::vector<Stage> stages;
  std::vector<std::optional<Operand>> inputs;  // Empty for an omitted optional input.
  std::vector<Operand> outputs;

  // The bytes of workspace, over all threads, that the kernel may use to run faster. A kernel that
  // cannot do with so few takes the least that it can. The format of its packed input should not
  // depend on this limit.
  int64_t workspace_limit = kMaxTensorBytes;
};

struct CallHash {
  size_t operator()(const Call& call) const;
};

// Returns the call that computes `nodes`, with every operand row-major and none marked constant.
// `inputs`, if given, receives the values that the call reads.
Call CallFor(const Graph& graph, std::span<const Node* const> nodes,
             std::vector<ValueId>* inputs = nullptr);

// Returns `call` with the strides of its outputs, and of its inputs that are not constant, fixed.
Call WithFixedStrides(Call call);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_CALL_H_
