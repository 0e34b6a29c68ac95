#include "memfit/api/custom_kernels.h"

#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/graph/validate.h"
#include "memfit/kernels/cuda/gpu_stream.h"
#include "memfit/kernels/recipe.h"

namespace memfit {
namespace {

absl::Status LaunchCustom(const CustomKernel& kernel, const Call& call, const Launch& launch) {
  if (!call.outputs[0].on_device) return kernel.cpu(call, launch);
  auto* const stream = dynamic_cast<cuda::GpuStream*>(launch.stream);
  if (stream == nullptr) return Invalid("its stream is not a GPU's");
  return stream->EnqueueCustom([&](void* handle) { return kernel.cuda(call, launch, handle); });
}

// Answers for the Opaque nodes that name a custom kernel, and forwards all else to the base target.
class ExtendedTarget : public Target {
 public:
  ExtendedTarget(std::unique_ptr<const Target> base, CustomKernels kernels)
      : base_(std::move(base)), kernels_(std::move(kernels)) {}

  int threads() const override { return base_->threads(); }
  bool HasKernel(const Op& op) const override { return base_->HasKernel(op); }
  bool LikesTiles() const override { return base_->LikesTiles(); }
  bool WidensFloat16(const Op& op) const override { return base_->WidensFloat16(op); }
  const Target* host() const override { return base_->host(); }
  bool CanFuse(const Call& call) const override { return base_->CanFuse(call); }
  absl::StatusOr<std::vector<Literal>> Evaluate(const Graph& graph, const Node& node,
                                                Arguments arguments) const override {
    return base_->Evaluate(graph, node, arguments);
  }

  bool RunsOnDevice(const Call& call) const override {
    const CustomKernel* kernel = Find(call);
    return kernel != nullptr ? kernel->cuda != nullptr : base_->RunsOnDevice(call);
  }

  absl::StatusOr<KernelChoice> Choose(Call& call) const override {
    const CustomKernel* kernel = Find(call);
    if (kernel == nullptr) return base_->Choose(call);
    const std::string& name = call.attributes().String("kernel");
    const bool on_device = call.outputs[0].on_device;
    if (on_device ? !kernel->cuda : !kernel->cpu)
      return Invalid("the custom kernel '", name, "' has no function for ",
                     on_device ? "CUDA" : "the CPU");
    MEMFIT_RETURN_IF_ERROR(Target::Choose(call).status());  // Makes the operands row-major.
    KernelChoice choice =
        Ready(absl::StrCat("custom/", name), std::bind_front(LaunchCustom, *kernel, call));
    choice.kind = KernelKind::kCustom;
    if (kernel->workspaces) choice.workspaces = kernel->workspaces(call);
    for (const Workspace& workspace : choice.workspaces)
      MEMFIT_RETURN_IF_ERROR(CheckWorkspace(workspace));
    return choice;
  }

 private:
  const CustomKernel* Find(const Call& call) const {
    const auto found = &call.op() == &OpaqueOp() ? kernels_.find(call.attributes().String("kernel"))
                                                 : kernels_.end();
    return found != kernels_.end() ? &found->second : nullptr;
  }

  const std::unique_ptr<const Target> base_;
  const CustomKernels kernels_;
};

}  // namespace

std::unique_ptr<const Target> WithKernels(std::unique_ptr<const Target> target,
                                          CustomKernels kernels) {
  return std::make_unique<ExtendedTarget>(std::move(target), std::move(kernels));
}

}  // namespace memfit
