#include "memfit/kernels/cpu/cpu_target.h"

#include <algorithm>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/simd/routines.h"
#include "memfit/kernels/reference/reference_target.h"

namespace memfit {

namespace {

// Float32 is asked of the first input, and of every operand that is a float.
enum class Takes : uint8_t { kFloat32, kAnyType, kAnyTypeEvenIfEmpty };

struct Tuned {
  std::string_view op;
  cpu::Choice (*choose)(Call&, const cpu::ThreadPoolPtr&);
  Takes takes = Takes::kFloat32;
  bool (*can_fuse)(const Call&) = nullptr;
};

constexpr Tuned kTuned[] = {
    {"ArgMax", cpu::ChooseArg},
    {"ArgMin", cpu::ChooseArg},
    {"Attend", cpu::ChooseAttend},
    {"AveragePool", cpu::ChoosePooling, Takes::kFloat32, cpu::CanFuseIntoPooling},
    {"Concat", cpu::ChooseConcat, Takes::kAnyTypeEvenIfEmpty},
    {"Conv", cpu::ChooseConvolution, Takes::kFloat32, cpu::CanFuseIntoConvolution},
    {"ConvTranspose", cpu::ChooseConvolution, Takes::kFloat32, cpu::CanFuseIntoConvolution},
    {"CumSum", cpu::ChooseCumSum},
    {"FindTrue", cpu::ChooseFindTrue, Takes::kAnyType},
    {"Gather", cpu::ChooseGather, Takes::kAnyTypeEvenIfEmpty},
    {"GatherElements", cpu::ChooseGatherByIndices, Takes::kAnyType},
    {"GatherND", cpu::ChooseGatherByIndices, Takes::kAnyType},
    {"LayerNormalization", cpu::ChooseRowNorm},
    {"LogSoftmax", cpu::ChooseSoftmax},
    {"MatMul", cpu::ChooseMatMul, Takes::kFloat32, cpu::CanFuseEpilogue},
    {"MaxPool", cpu::ChoosePooling, Takes::kFloat32, cpu::CanFuseIntoPooling},
    {"Pad", cpu::ChoosePad, Takes::kAnyTypeEvenIfEmpty},
    {"RMSNormalization", cpu::ChooseRowNorm},
    {"Range", cpu::ChooseRange, Takes::kAnyType},
    {"ReduceMax", cpu::ChooseReduce},
    {"ReduceMean", cpu::ChooseReduce},
    {"ReduceMin", cpu::ChooseReduce},
    {"ReduceProd", cpu::ChooseReduce},
    {"ReduceSum", cpu::ChooseReduce},
    {"Resample", cpu::ChooseResample},
    {"ScatterElements", cpu::ChooseScatter, Takes::kAnyType},
    {"ScatterND", cpu::ChooseScatter, Takes::kAnyType},
    {"Softmax", cpu::ChooseSoftmax},
    {"TopK", cpu::ChooseTopK},
    {"Trilu", cpu::ChooseTrilu, Takes::kAnyType},
};
constexpr Tuned kElementwise = {"", cpu::ChooseElementwise, Takes::kAnyTypeEvenIfEmpty,
                                cpu::CanFuseElementwise};
constexpr Tuned kIntegerSum = {"ReduceSum", cpu::ChooseIntegerSum, Takes::kAnyType};
constexpr Tuned kView = {"", cpu::ChooseViewCopy, Takes::kAnyTypeEvenIfEmpty};

const Tuned* FindTuned(const Op& op) {
  if (op.elementwise) return cpu::FindMapRoutine(op.name) != nullptr ? &kElementwise : nullptr;
  if (op.view != nullptr) return &kView;
  const Tuned* found = std::ranges::find(kTuned, op.name, &Tuned::op);
  return found != std::end(kTuned) ? found : nullptr;
}

const Tuned* FindTuned(const Call& call) {
  const bool counts = call.op().name == kIntegerSum.op && call.stages[0].dtype == DType::kInt64;
  const Tuned* tuned = counts ? &kIntegerSum : FindTuned(call.op());
  if (tuned == nullptr || tuned->takes == Takes::kAnyTypeEvenIfEmpty) return tuned;
  const bool any_type = tuned->takes == Takes::kAnyType;
  const auto suits = [&](const Operand& each) {
    const DType dtype = each.type.dtype;
    return each.type.elements() > 0 && (any_type || dtype == DType::kFloat32 || !IsFloat(dtype));
  };
  const bool fits =
      (any_type || call.inputs[0]->type.dtype == DType::kFloat32) && suits(call.outputs[0]) &&
      std::ranges::all_of(call.inputs, [&](const auto& input) { return !input || suits(*input); });
  return fits ? tuned : nullptr;
}

bool IsPlain(const Operand& operand) { return IsRowMajor(operand.shape(), operand.strides); }

}  // namespace

CpuTarget::CpuTarget(int threads)
    : pool_(std::make_shared<cpu::ThreadPool>(threads)),
      reference_(std::make_shared<ReferenceTarget>()) {
  cpu::KeepToOneDnnInstructionSet();
}

int CpuTarget::threads() const { return pool_->threads(); }

bool CpuTarget::HasKernel(const Op& op) const { return FindTuned(op) != nullptr; }

bool CpuTarget::WidensFloat16(const Op& op) const {
  const Tuned* tuned = FindTuned(op);
  if (op.elementwise) return op.name != "Cast";
  return tuned != nullptr && tuned->takes == Takes::kFloat32;
}

bool CpuTarget::CanFuse(const Call& call) const {
  const Tuned* tuned = FindTuned(call);
  return tuned != nullptr && tuned->can_fuse != nullptr && tuned->can_fuse(call);
}

std::optional<KernelChoice> CpuTarget::ChooseTuned(Call& call) const {
  if (&call.op() != &OpaqueOp() && std::ranges::all_of(call.outputs, [](const Operand& each) {
        return each.type.elements() == 0;
      })) {
    return Ready("cpu/nothing", [](const Launch&) { return absl::OkStatus(); });
  }
  const Tuned* tuned = FindTuned(call);
  return tuned != nullptr ? tuned->choose(call, pool_) : std::nullopt;
}

absl::StatusOr<KernelChoice> CpuTarget::Choose(Call& call) const {
  if (std::optional<KernelChoice> choice = ChooseTuned(call)) return *std::move(choice);
  if (call.stages.size() > 1)
    return absl::UnimplementedError("no kernel computes these nodes together");
  return reference_->Choose(call);
}

absl::StatusOr<std::vector<Literal>> CpuTarget::Evaluate(const Graph& graph, const Node& node,
                                                         Arguments arguments) const {
  const Node* const pointer = &node;
  Call call = CallFor(graph, {&pointer, 1});
  const std::optional<KernelChoice> choice = ChooseTuned(call);
  if (choice && std::ranges::all_of(call.outputs, IsPlain) &&
      std::ranges::all_of(call.inputs,
                          [](const auto& input) { return !input || IsPlain(*input); })) {
    return LaunchOnce(call, *choice, arguments);
  }
  return reference_->Evaluate(graph, node, arguments);
}

}  // namespace memfit
