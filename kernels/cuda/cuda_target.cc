#include "memfit/kernels/cuda/cuda_target.h"

#include <algorithm>

#include "memfit/graph/op.h"
#include "memfit/kernels/cuda/kernels.h"
#include "memfit/kernels/recipe.h"
#include "memfit/runtime/device.h"

namespace memfit {
namespace {

using cuda::Rows;

// The latency and bandwidth of a copy between host and device: a guess for PCI Express 4.
constexpr double kTransferNanoseconds = 8000;
constexpr double kTransferBytesPerNanosecond = 25;

struct KernelEntry {
  std::string_view op;
  cuda::Choice (*choose)(Call&, const cuda::Settings&);
  bool fuses = false;     // Whether the kernel takes fused element-wise stages.
  bool any_type = false;  // Otherwise the first input must be float32 or float16.
};

constexpr KernelEntry kKernels[] = {
    {"ArgMax", With<cuda::ChooseRows, Rows::Kind::kArgMax>},
    {"ArgMin", With<cuda::ChooseRows, Rows::Kind::kArgMin>},
    {"Attend", cuda::ChooseAttend},
    {"AveragePool", With<cuda::ChoosePooling, /*averages=*/true>},
    {"Concat", cuda::ChooseConcat, false, true},
    {"Conv", With<cuda::ChooseConvolution, /*transposed=*/false>, true},
    {"ConvTranspose", With<cuda::ChooseConvolution, /*transposed=*/true>, true},
    {"Gather", With<cuda::ChooseGather, /*slices=*/true>, false, true},
    {"GatherElements", With<cuda::ChooseGather, /*slices=*/false>, false, true},
    // Gemm has its own entry because its expansion would compute float16 in float32.
    {"Gemm", cuda::ChooseGemm, true},
    {"LayerNormalization", With<cuda::ChooseRows, Rows::Kind::kLayerNorm>},
    {"LogSoftmax", With<cuda::ChooseRows, Rows::Kind::kLogSoftmax>},
    {"MatMul", cuda::ChooseGemm, true},
    {"MaxPool", With<cuda::ChoosePooling, /*averages=*/false>},
    {"Pad", cuda::ChoosePad, false, true},
    {"RMSNormalization", With<cuda::ChooseRows, Rows::Kind::kRmsNorm>},
    {"ReduceMax", With<cuda::ChooseRows, Rows::Kind::kMax>},
    {"ReduceMean", With<cuda::ChooseRows, Rows::Kind::kMean>},
    {"ReduceMin", With<cuda::ChooseRows, Rows::Kind::kMin>},
    {"ReduceProd", With<cuda::ChooseRows, Rows::Kind::kProduct>},
    {"ReduceSum", With<cuda::ChooseRows, Rows::Kind::kSum>},
    {"Resample", cuda::ChooseResample},
    {"Softmax", With<cuda::ChooseRows, Rows::Kind::kSoftmax>},
};
constexpr KernelEntry kElementwise = {"", cuda::ChooseElementwise, true, true};
constexpr KernelEntry kView = {"", cuda::ChooseViewCopy, false, true};

const KernelEntry* FindKernel(const Op& op) {
  if (op.elementwise) return &kElementwise;
  if (op.view != nullptr) return &kView;
  const KernelEntry* found = std::ranges::find(kKernels, op.name, &KernelEntry::op);
  return found != std::end(kKernels) ? found : nullptr;
}

bool HasHostOnlyType(const Call& call) {
  TypeSet types = 0;
  for (const auto& input : call.inputs) types |= input ? SetOf(input->type.dtype) : 0;
  for (const Operand& output : call.outputs) types |= SetOf(output.type.dtype);
  return (types & (kNarrow | SetOf(DType::kBFloat16))) != 0;
}

bool IsTransfer(const Call& call) {
  return &call.op() == &CopyOp() && call.inputs[0]->on_device != call.outputs[0].on_device;
}

KernelChoice ChooseTransfer(Call& call) {
  Operand& output = call.outputs[0];
  call.inputs[0]->strides = output.strides = DenseStrides(output.shape());
  const int64_t bytes = output.type.bytes();
  KernelChoice choice =
      Ready(output.on_device ? "cuda/upload" : "cuda/download", [bytes](const Launch& launch) {
        return launch.stream->Copy(launch.outputs[0], launch.inputs[0], bytes);
      });
  choice.kind = KernelKind::kCuda;
  choice.nanoseconds = kTransferNanoseconds + bytes / kTransferBytesPerNanosecond;
  return choice;
}

}  // namespace

// An op that reads narrow weights runs on the host, because its expansion would widen them.
bool CudaTarget::HasKernel(const Op& op) const {
  const bool reads_narrow = op.dequantizes || std::ranges::any_of(op.inputs, &InputSpec::stored);
  return FindKernel(op) != nullptr || (reads_narrow && host_.HasKernel(op));
}

bool CudaTarget::RunsOnDevice(const Call& call) const {
  Call trial = call;
  return ChooseOnDevice(trial).has_value();
}

bool CudaTarget::CanFuse(const Call& call) const {
  return call.outputs[0].on_device ? RunsOnDevice(call) : host_.CanFuse(call);
}

absl::StatusOr<KernelChoice> CudaTarget::Choose(Call& call) const {
  if (IsTransfer(call)) return ChooseTransfer(call);
  if (!call.outputs[0].on_device) return host_.Choose(call);
  std::optional<KernelChoice> choice = ChooseOnDevice(call);
  if (!choice) return absl::UnimplementedError("there is no CUDA kernel for it");
  choice->kind = KernelKind::kCuda;
  return *std::move(choice);
}

std::optional<KernelChoice> CudaTarget::ChooseOnDevice(Call& call) const {
  const KernelEntry* entry = FindKernel(call.op());
  if (entry == nullptr || (call.stages.size() > 1 && !entry->fuses) || HasHostOnlyType(call) ||
      !(entry->any_type || cuda::IsReal(call.inputs[0]->type.dtype))) {
    return std::nullopt;
  }
  const auto is_empty = [](const Operand& output) { return output.type.elements() == 0; };
  if (std::ranges::all_of(call.outputs, is_empty)) {
    if (call.stages.size() > 1) return std::nullopt;
    return cuda::ChoiceOf({.name = "cuda/nothing"}, call);
  }
  return entry->choose(call, {.tf32 = tf32_});
}

}  // namespace memfit
