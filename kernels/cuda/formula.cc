#include "memfit/kernels/cuda/formula.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "memfit/graph/op.h"
#include "memfit/kernels/elementwise_ops.h"

namespace memfit::cuda {
namespace {

// One op's row in the table of opcodes.
struct OpcodeEntry {
  std::string_view op;
  Code code;
  // Whether the op also runs on integers. An op that can divide by zero does not: it stays on the
  // host, which reports the error.
  bool for_integers = false;
};

// clang-format off
constexpr OpcodeEntry kOpcodes[] = {
    {"Abs", Code::kAbs, true}, {"Add", Code::kAdd, true}, {"And", Code::kAnd, true},
    {"Atan", Code::kAtan},
    {"Cast", Code::kSame, true}, {"Ceil", Code::kCeil}, {"Clip", Code::kAtLeast, true},
    {"Cos", Code::kCos}, {"Div", Code::kDiv}, {"Elu", Code::kElu}, {"Equal", Code::kEqual, true},
    {"Erf", Code::kErf}, {"Exp", Code::kExp}, {"Floor", Code::kFloor}, {"Gelu", Code::kGelu},
    {"Greater", Code::kGreater, true}, {"GreaterOrEqual", Code::kGreaterOrEqual, true},
    {"HardSigmoid", Code::kHardSigmoid}, {"HardSwish", Code::kHardSwish}, {"IsInf", Code::kIsInf},
    {"IsNaN", Code::kIsNaN}, {"LeakyRelu", Code::kLeakyRelu}, {"Less", Code::kLess, true},
    {"LessOrEqual", Code::kLessOrEqual, true}, {"Log", Code::kLog}, {"Max", Code::kMax, true},
    {"Min", Code::kMin, true}, {"Mish", Code::kMish}, {"Mod", Code::kMod}, {"Mul", Code::kMul, true},
    {"Neg", Code::kNeg, true}, {"Not", Code::kNot, true}, {"Or", Code::kOr, true},
    {"PRelu", Code::kPRelu}, {"Pow", Code::kPow}, {"Reciprocal", Code::kReciprocal},
    {"Relu", Code::kRelu, true}, {"Round", Code::kRound}, {"Selu", Code::kSelu},
    {"Sigmoid", Code::kSigmoid}, {"Sign", Code::kSign, true}, {"Sin", Code::kSin},
    {"Softplus", Code::kSoftplus}, {"Sqrt", Code::kSqrt}, {"Sub", Code::kSub, true},
    {"Swish", Code::kSwish}, {"Tanh", Code::kTanh}, {"Where", Code::kWhere, true},
    {"Xor", Code::kXor, true},
};
// clang-format on

// Every integer up to this magnitude is exact in float32.
constexpr double kExactInFloat = 1 << 24;

// Emits the stages in postfix order, by recursion from the last one. Each method returns false if
// the stack machine lacks an op or a type, or would exceed a limit.
class Compiler {
 public:
  Compiler(const Call& call, const Walk& walk, const std::optional<Head>& head, bool integers)
      : call_(call), output_(call.outputs[0]), walk_(walk), head_(head) {
    result_.integers = integers;
    result_.formula.output = {output_.type.dtype, walk(output_.strides)};
    result_.slots = {OutputSlot()};
  }

  std::optional<CompiledFormula> Run() && {
    return PushStage(call_.stages.size() - 1) ? std::optional(std::move(result_)) : std::nullopt;
  }

 private:
  bool Supports(DType dtype) const {
    if (dtype == DType::kBool) return true;
    return result_.integers ? dtype == DType::kInt32 || dtype == DType::kInt64 : IsReal(dtype);
  }

  bool Emit(Instruction instruction) {
    Formula& formula = result_.formula;
    depth_ += 1 - ArityOf(instruction.code);
    if (depth_ > Formula::kDepth || formula.length == Formula::kInstructions) return false;
    formula.program[formula.length++] = instruction;
    return true;
  }

  bool Load(int input, const Strides& strides) {
    const auto known = std::ranges::find(loaded_, input);
    const uint8_t operand = known - loaded_.begin();
    if (operand == Formula::kOperands) return false;
    if (known == loaded_.end()) {
      loaded_.push_back(input);
      result_.slots.push_back(InputSlot(input));
      result_.formula.operands[operand] = {call_.inputs[input]->type.dtype, walk_(strides)};
    }
    return Emit({.code = Code::kLoad, .operand = operand});
  }

  bool PushInput(const Stage& stage, int index) {
    const Operand& input = *call_.inputs[index];
    const DType dtype = input.type.dtype;
    const ElementwiseKind kind = ElementwiseKindOf(*stage.op);
    const bool converts =
        !IsFloat(dtype) && dtype != DType::kUint64 && kind == ElementwiseKind::kCast;
    const bool exponent = kind == ElementwiseKind::kPow && !IsFloat(dtype) && input.scalar &&
                          std::abs(*input.scalar) <= kExactInFloat;
    if (!Supports(dtype) && !converts && !exponent) return false;
    if (input.scalar && !result_.integers && !converts) {
      return Emit({.code = Code::kNumber, .alpha = static_cast<float>(*input.scalar)});
    }
    return Load(index, BroadcastStrides(input.shape(), input.strides, output_.shape()));
  }

  bool Push(const Stage& stage, size_t position) {
    const Argument& argument = stage.arguments[position];
    if (argument.from == Argument::From::kInput) return PushInput(stage, argument.index);
    return PushStage(argument.index);
  }

  bool PushHead() {
    if (!Emit({Code::kHead})) return false;
    if (!head_->addend) return true;
    return Load(*head_->addend, head_->addend_strides) &&
           (head_->addend_scale == 1 ||
            (Emit({.code = Code::kNumber, .alpha = head_->addend_scale}) && Emit({Code::kMul}))) &&
           Emit({Code::kAdd});
  }

  bool PushStage(int index) {
    const Stage& stage = call_.stages[index];
    if (!Supports(stage.dtype)) return false;
    if (!(head_ && index == head_->stage ? PushHead() : PushOp(stage))) return false;
    // Within a launch, float16 is rounded only where the graph casts to it.
    result_.formula.program[result_.formula.length - 1].narrows |=
        (stage.dtype == DType::kFloat16 &&
         ElementwiseKindOf(*stage.op) == ElementwiseKind::kCast) ||
        stage.dtype == DType::kInt32;
    return true;
  }

  bool PushOp(const Stage& stage) {
    const OpcodeEntry* entry = std::ranges::find(kOpcodes, stage.op->name, &OpcodeEntry::op);
    if (entry == std::end(kOpcodes) || (result_.integers && !entry->for_integers)) return false;
    const auto [alpha, beta] = CoefficientsOf(stage);
    Instruction op{.code = entry->code, .alpha = alpha, .beta = beta};
    if (op.code == Code::kSame && stage.dtype == DType::kBool) op.code = Code::kNonZero;
    if (op.code == Code::kGelu && stage.attributes.String("approximate") == "tanh") {
      op.code = Code::kGeluTanh;
    }
    if (!Push(stage, 0)) return false;
    if (ArityOf(op.code) == 1) return Emit(op);
    if (ArityOf(op.code) == 3) return Push(stage, 1) && Push(stage, 2) && Emit(op);
    // Max and Min take any number of operands, and Clip two bounds, which may be left out.
    for (size_t i = 1; i < stage.arguments.size(); ++i) {
      if (stage.arguments[i].from == Argument::From::kNowhere) continue;
      if (i == 2 && op.code == Code::kAtLeast) op.code = Code::kAtMost;
      const bool again = i == 1 && stage.arguments[1] == stage.arguments[0];
      if (!(again ? Emit({Code::kDup}) : Push(stage, i)) || !Emit(op)) return false;
    }
    return true;
  }

  const Call& call_;
  const Operand& output_;
  const Walk& walk_;
  const std::optional<Head>& head_;
  CompiledFormula result_;
  std::vector<int> loaded_;  // For each operand of the formula, the index of the call's input.
  int depth_ = 0;
};

}  // namespace

std::optional<CompiledFormula> Compile(const Call& call, const Walk& walk,
                                       const std::optional<Head>& head) {
  // The head's result may be stored in the output before the epilogue, so their types must match.
  if (head && call.outputs[0].type.dtype != call.stages[0].dtype) return std::nullopt;
  std::optional<CompiledFormula> reals = Compiler(call, walk, head, /*integers=*/false).Run();
  return reals || head ? reals : Compiler(call, walk, head, /*integers=*/true).Run();
}

std::optional<CompiledFormula> Compile(const Call& call, const AxisOrder& order,
                                       const std::optional<Head>& head) {
  const Shape& shape = call.outputs[0].shape();
  return Compile(call, [&](const Strides& strides) { return ViewOf(shape, strides, order); }, head);
}

void AddEpilogue(const Call& call, const Head& head, std::vector<GpuLaunch>& launches) {
  const Operand& output = call.outputs[0];
  const CompiledFormula finish = *Compile(call, OrderOf(output.shape(), output.strides), head);
  if (finish.is_identity()) return;
  launches.push_back({Map<float>::Of(output.type.elements(), true, finish.formula), finish.slots});
}

}  // namespace memfit::cuda
