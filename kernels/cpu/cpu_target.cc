#include "memfit/kernels/cpu/cpu_target.h"

#include <algorithm>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/simd/routines.h"
#include "memfit/kernels/cpu/vision/kernels.h"
#include "memfit/kernels/elementwise_ops.h"
#include "memfit/kernels/recipe.h"
#include "memfit/kernels/reference/reference_target.h"

namespace memfit {

namespace {

using cpu::Reduction;
using cpu::WindowOp;

// The operands that a tuned kernel accepts. kFloat32 requires float32 of the first input and of
// every operand that is a float. kFloat32OrIntegers lets the first input be integers or bools too.
// Only kAnyTypeEvenIfEmpty allows an empty operand.
enum class Accepts : uint8_t { kFloat32, kFloat32OrIntegers, kAnyType, kAnyTypeEvenIfEmpty };

// One op's row in the table of tuned kernels.
struct KernelEntry {
  std::string_view op;
  cpu::Choice (*choose)(Call&, const cpu::ThreadPoolPtr&);
  Accepts accepts = Accepts::kFloat32;
  bool (*can_fuse)(const Call&) = nullptr;  // Null if the kernel takes no fused stages.
  // The row to use instead if the result has one of `other_types`.
  const KernelEntry* other = nullptr;
  TypeSet other_types = 0;
};

constexpr KernelEntry kByteMaxPool = {"", With<cpu::ChoosePooling, WindowOp::kMax>,
                                      Accepts::kAnyType};
constexpr KernelEntry kKernels[] = {
    {"ArgMax", With<cpu::ChooseArg, /*largest=*/true>, Accepts::kFloat32OrIntegers},
    {"ArgMin", With<cpu::ChooseArg, /*largest=*/false>, Accepts::kFloat32OrIntegers},
    {"Attend", cpu::ChooseAttend},
    {"AveragePool", With<cpu::ChoosePooling, WindowOp::kMean>, Accepts::kFloat32,
     cpu::CanFuseIntoPooling},
    {"Concat", cpu::ChooseConcat, Accepts::kAnyTypeEvenIfEmpty},
    {"Conv", With<cpu::ChooseConvolution, /*transposed=*/false>, Accepts::kFloat32,
     cpu::CanFuseIntoConvolution},
    {"ConvTranspose", With<cpu::ChooseConvolution, /*transposed=*/true>, Accepts::kFloat32,
     cpu::CanFuseIntoTransposedConvolution},
    {"CumSum", cpu::ChooseCumSum, Accepts::kFloat32OrIntegers},
    {"DFT", cpu::ChooseDft, Accepts::kAnyType},
    {"DequantizeBlocks", cpu::ChooseDequantizeBlocks, Accepts::kAnyType},
    {"FindTrue", cpu::ChooseFindTrue, Accepts::kAnyType},
    {"FindUnique", cpu::ChooseFindUnique, Accepts::kAnyTypeEvenIfEmpty},
    {"Gather", cpu::ChooseGather, Accepts::kAnyTypeEvenIfEmpty},
    {"GatherElements", cpu::ChooseGatherByIndices, Accepts::kAnyType},
    {"GatherND", cpu::ChooseGatherByIndices, Accepts::kAnyType},
    {"GridSample", cpu::ChooseGridSample},
    {"LayerNormalization", With<cpu::ChooseRowNorm, /*centred=*/true>},
    {"LogSoftmax", With<cpu::ChooseSoftmax, /*logarithm=*/true>},
    {"MatMul", cpu::ChooseMatMul, Accepts::kFloat32, cpu::CanFuseEpilogue},
    {"MaxPool", With<cpu::ChoosePooling, WindowOp::kMax>, Accepts::kFloat32,
     cpu::CanFuseIntoPooling, &kByteMaxPool, SetOf(DType::kInt8, DType::kUint8)},
    {"MixedConv", With<cpu::ChooseConvolution, /*transposed=*/false>, Accepts::kAnyType,
     cpu::CanFuseIntoConvolution},
    {"MixedConvTranspose", With<cpu::ChooseConvolution, /*transposed=*/true>, Accepts::kAnyType,
     cpu::CanFuseIntoTransposedConvolution},
    {"MixedMatMul", cpu::ChooseMatMul, Accepts::kAnyType, cpu::CanFuseEpilogue},
    {"Multinomial", cpu::ChooseMultinomial},
    {"PackBits", cpu::ChoosePackBits, Accepts::kAnyType},
    {"Pad", cpu::ChoosePad, Accepts::kAnyTypeEvenIfEmpty},
    {"QuantizedConv", cpu::ChooseQuantizedConvolution, Accepts::kAnyType,
     cpu::CanFuseIntegerEpilogue},
    {"QuantizedMatMul", cpu::ChooseQuantizedMatMul, Accepts::kAnyType, cpu::CanFuseIntegerEpilogue},
    {"RMSNormalization", With<cpu::ChooseRowNorm, /*centred=*/false>},
    {"RandomNormal", With<cpu::ChooseNoise, /*normal=*/true>, Accepts::kAnyType},
    {"RandomUniform", With<cpu::ChooseNoise, /*normal=*/false>, Accepts::kAnyType},
    {"Range", cpu::ChooseRange, Accepts::kAnyType},
    {"Recur", cpu::ChooseRecur},
    {"ReduceMax", With<cpu::ChooseReduce, Reduction::kMax, /*mean=*/false>,
     Accepts::kFloat32OrIntegers},
    {"ReduceMean", With<cpu::ChooseReduce, Reduction::kSum, /*mean=*/true>},
    {"ReduceMin", With<cpu::ChooseReduce, Reduction::kMin, /*mean=*/false>,
     Accepts::kFloat32OrIntegers},
    {"ReduceProd", With<cpu::ChooseReduce, Reduction::kProduct, /*mean=*/false>,
     Accepts::kFloat32OrIntegers},
    {"ReduceSum", With<cpu::ChooseReduce, Reduction::kSum, /*mean=*/false>,
     Accepts::kFloat32OrIntegers},
    {"Resample", cpu::ChooseResample},
    {"STFT", cpu::ChooseStft, Accepts::kAnyType},
    {"RoiAlign", cpu::ChooseRoiAlign},
    {"ScatterElements", cpu::ChooseScatter, Accepts::kAnyType},
    {"ScatterND", cpu::ChooseScatter, Accepts::kAnyType},
    {"SelectBoxes", cpu::ChooseSelectBoxes, Accepts::kAnyTypeEvenIfEmpty},
    {"Softmax", With<cpu::ChooseSoftmax, /*logarithm=*/false>},
    {"TopK", cpu::ChooseTopK, Accepts::kFloat32OrIntegers},
    {"Trilu", cpu::ChooseTrilu, Accepts::kAnyType},
    {"UnpackBits", cpu::ChooseUnpackBits, Accepts::kAnyType},
};
constexpr KernelEntry kElementwise = {"", cpu::ChooseElementwise, Accepts::kAnyTypeEvenIfEmpty,
                                      cpu::CanFuseElementwise};
constexpr KernelEntry kView = {"", cpu::ChooseViewCopy, Accepts::kAnyTypeEvenIfEmpty};

const KernelEntry* FindKernel(const Op& op) {
  if (op.elementwise) return &kElementwise;
  if (op.view != nullptr) return &kView;
  const KernelEntry* found = std::ranges::find(kKernels, op.name, &KernelEntry::op);
  return found != std::end(kKernels) ? found : nullptr;
}

// Returns null if the op has no tuned kernel, or none for the call's element types and sizes.
const KernelEntry* FindKernel(const Call& call) {
  const KernelEntry* entry = FindKernel(call.op());
  if (entry != nullptr && (entry->other_types & SetOf(call.stages[0].dtype))) entry = entry->other;
  if (entry == nullptr || entry->accepts == Accepts::kAnyTypeEvenIfEmpty) return entry;
  const bool any_type = entry->accepts == Accepts::kAnyType;
  const auto suits = [&](const Operand& each) {
    const DType dtype = each.type.dtype;
    return each.type.elements() > 0 && (any_type || dtype == DType::kFloat32 || !IsFloat(dtype));
  };
  const bool fits =
      (entry->accepts != Accepts::kFloat32 || call.inputs[0]->type.dtype == DType::kFloat32) &&
      suits(call.outputs[0]) &&
      std::ranges::all_of(call.inputs, [&](const auto& input) { return !input || suits(*input); });
  return fits ? entry : nullptr;
}

bool HasRowMajorStrides(const Operand& operand) {
  return IsRowMajor(operand.shape(), operand.strides);
}

}  // namespace

CpuTarget::CpuTarget(int threads)
    : pool_(std::make_shared<cpu::ThreadPool>(threads)),
      reference_(std::make_shared<ReferenceTarget>()) {
  cpu::KeepToOneDnnInstructionSet();
}

int CpuTarget::threads() const { return pool_->threads(); }

bool CpuTarget::HasKernel(const Op& op) const { return FindKernel(op) != nullptr; }

bool CpuTarget::WidensFloat16(const Op& op) const {
  const KernelEntry* entry = FindKernel(op);
  if (op.elementwise) return ElementwiseKindOf(op) != ElementwiseKind::kCast;
  return entry != nullptr &&
         (entry->accepts == Accepts::kFloat32 || entry->accepts == Accepts::kFloat32OrIntegers);
}

bool CpuTarget::CanFuse(const Call& call) const {
  const KernelEntry* entry = FindKernel(call);
  return entry != nullptr && entry->can_fuse != nullptr && entry->can_fuse(call);
}

std::optional<KernelChoice> CpuTarget::ChooseTuned(Call& call) const {
  if (&call.op() != &OpaqueOp() && std::ranges::all_of(call.outputs, [](const Operand& each) {
        return each.type.elements() == 0;
      })) {
    return Ready("cpu/nothing", [](const Launch&) { return absl::OkStatus(); });
  }
  const KernelEntry* entry = FindKernel(call);
  return entry != nullptr ? entry->choose(call, pool_) : std::nullopt;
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
  if (choice && std::ranges::all_of(call.outputs, HasRowMajorStrides) &&
      std::ranges::all_of(call.inputs,
                          [](const auto& input) { return !input || HasRowMajorStrides(*input); })) {
    return LaunchOnce(call, *choice, arguments);
  }
  return reference_->Evaluate(graph, node, arguments);
}

}  // namespace memfit
