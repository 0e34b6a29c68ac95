#include "memfit/kernels/cpu/onednn/epilogue.h"

#include <algorithm>
#include <cmath>

#include "memfit/graph/op.h"

namespace memfit::cpu {
namespace {

using dnnl::algorithm;

constexpr size_t kMaxStages = 8;

struct PostOp {
  algorithm kind = algorithm::undef;
  float alpha = 0, beta = 0;
  std::optional<int> operand;  // The input of a binary one.
};

std::optional<PostOp> Activation(const Stage& stage) {
  const std::string_view op = stage.op->name;
  const auto number = [&](std::string_view name) { return stage.attributes.Float(name); };
  if (op == "Relu") return PostOp{algorithm::eltwise_relu};
  if (op == "LeakyRelu") return PostOp{algorithm::eltwise_relu, number("alpha")};
  if (op == "Elu") return PostOp{algorithm::eltwise_elu, number("alpha")};
  if (op == "Abs") return PostOp{algorithm::eltwise_abs};
  if (op == "Neg") return PostOp{algorithm::eltwise_linear, -1};
  if (op == "Tanh") return PostOp{algorithm::eltwise_tanh};
  if (op == "Sigmoid") return PostOp{algorithm::eltwise_logistic};
  if (op == "Swish") return PostOp{algorithm::eltwise_swish, number("alpha")};
  if (op == "Mish") return PostOp{algorithm::eltwise_mish};
  if (op == "HardSwish") return PostOp{algorithm::eltwise_hardswish, 1.0f / 6, 0.5f};
  if (op == "HardSigmoid")
    return PostOp{algorithm::eltwise_hardsigmoid, number("alpha"), number("beta")};
  if (op != "Gelu") return std::nullopt;
  const bool tanh = stage.attributes.String("approximate") == "tanh";
  return PostOp{tanh ? algorithm::eltwise_gelu_tanh : algorithm::eltwise_gelu_erf};
}

std::optional<PostOp> Clip(const Call& call, const Stage& stage) {
  const auto bound = [&](int position, double otherwise) -> std::optional<double> {
    const Argument& argument = stage.arguments[position];
    if (argument.from == Argument::From::kStage) return std::nullopt;
    return argument.from == Argument::From::kNowhere ? otherwise
                                                     : call.inputs[argument.index]->scalar;
  };
  const std::optional<double> low = bound(1, -INFINITY), high = bound(2, INFINITY);
  if (!low || !high || !(*low <= *high)) return std::nullopt;
  return PostOp{algorithm::eltwise_clip, static_cast<float>(*low), static_cast<float>(*high)};
}

std::optional<PostOp> Arithmetic(const Call& call, const Stage& stage) {
  const std::string_view op = stage.op->name;
  const bool swapped = stage.arguments[0].from != Argument::From::kStage;
  const Argument& other = stage.arguments[swapped ? 0 : 1];
  if (other.from != Argument::From::kInput || (swapped && op != "Add" && op != "Mul"))
    return std::nullopt;
  if (const std::optional<float> number = call.inputs[other.index]->scalar;
      number && std::isnormal(*number)) {
    if (op == "Add" || op == "Sub")
      return PostOp{algorithm::eltwise_linear, 1, op == "Add" ? *number : -*number};
    if (op == "Mul" || op == "Div")
      return PostOp{algorithm::eltwise_linear, op == "Mul" ? *number : 1 / *number};
  }
  if (op == "Add") return PostOp{.kind = algorithm::binary_add, .operand = other.index};
  if (op == "Sub") return PostOp{.kind = algorithm::binary_sub, .operand = other.index};
  if (op == "Mul") return PostOp{.kind = algorithm::binary_mul, .operand = other.index};
  return std::nullopt;
}

std::optional<PostOp> PostOpFor(const Call& call, int index) {
  const Stage& stage = call.stages[index];
  const auto reads_previous = [&](const Argument& argument) {
    return argument.from == Argument::From::kStage && argument.index == index - 1;
  };
  if (std::ranges::none_of(stage.arguments, reads_previous)) return std::nullopt;
  if (stage.op->name == "Clip") return Clip(call, stage);
  return stage.arguments.size() == 2 ? Arithmetic(call, stage) : Activation(stage);
}

bool IsWhole(const Operand& operand, const Operand& output) {
  return operand.type.elements() == output.type.elements();
}

bool IsPerChannel(const Operand& operand, const Operand& output, int channel_axis) {
  const int axis = channel_axis - (output.type.rank() - operand.type.rank());
  const int64_t channels = output.shape()[channel_axis];
  return axis >= 0 && operand.shape()[axis] == channels && operand.type.elements() == channels;
}

}  // namespace

bool HasEpilogue(const Call& call, int channel_axis) {
  if (call.stages.size() > kMaxStages) return false;
  for (int i = 1; i < call.stages.size(); ++i) {
    const std::optional<PostOp> post_op = PostOpFor(call, i);
    if (!post_op) return false;
    if (!post_op->operand) continue;
    const Operand &operand = *call.inputs[*post_op->operand], &output = call.outputs[0];
    if (!IsWhole(operand, output) && !IsPerChannel(operand, output, channel_axis)) return false;
  }
  return true;
}

dnnl::primitive_attr AddEpilogue(Call& call, const Desc& output, int channel_axis,
                                 Primitive& primitive) {
  const Operand& result = call.outputs[0];
  Shape channels(output.get_ndims(), 1);
  channels[channel_axis] = output.get_dims()[channel_axis];
  dnnl::post_ops post_ops;
  for (int i = 1; i < call.stages.size(); ++i) {
    const auto [kind, alpha, beta, input] = *PostOpFor(call, i);
    if (!input) {
      post_ops.append_eltwise(kind, alpha, beta);
      continue;
    }
    Operand& operand = *call.inputs[*input];
    const bool whole = IsWhole(operand, result);
    operand.strides = whole ? *ReshapeStrides(result.shape(), result.strides, operand.shape())
                            : DenseStrides(operand.shape());
    if (whole && kind == algorithm::binary_add && !operand.constant && !primitive.addend) {
      primitive.addend = input;
      post_ops.append_sum();
      continue;
    }
    const Desc desc = whole ? output : DescOf(channels, DenseStrides(channels));
    primitive.inputs.push_back(
        {DNNL_ARG_ATTR_MULTIPLE_POST_OP(post_ops.len()) | DNNL_ARG_SRC_1, *input, desc});
    post_ops.append_binary(kind, desc);
  }
  dnnl::primitive_attr attributes = BaseAttributes();
  attributes.set_post_ops(post_ops);
  return attributes;
}

}  // namespace memfit::cpu
