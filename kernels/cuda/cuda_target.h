// The planner's Target for one NVIDIA GPU and its host CPU. It needs neither the CUDA Toolkit nor a
// driver: its choice of a kernel depends only on the Call, and a kernel finds its GPU at run time,
// through the stream that it is launched on.
#ifndef MEMFIT_KERNELS_CUDA_CUDA_TARGET_H_
#define MEMFIT_KERNELS_CUDA_CUDA_TARGET_H_

#include "memfit/kernels/cpu/cpu_target.h"
#include "memfit/planner/target.h"

namespace memfit {

class CudaTarget : public Target {
 public:
  // `threads` is for the nodes that stay on the host. With `tf32`, float32 matrix products and
  // convolutions may round their operands to ten bits of mantissa, and use the tensor cores.
  CudaTarget(int threads, bool tf32) : host_(threads), tf32_(tf32) {}

  int threads() const override { return host_.threads(); }
  bool HasKernel(const Op& op) const override;
  const Target* host() const override { return &host_; }
  bool RunsOnDevice(const Call& call) const override;
  bool CanFuse(const Call& call) const override;
  absl::StatusOr<KernelChoice> Choose(Call& call) const override;
  absl::StatusOr<std::vector<Literal>> Evaluate(const Graph& graph, const Node& node,
                                                Arguments arguments) const override {
    return host_.Evaluate(graph, node, arguments);
  }

 private:
  std::optional<KernelChoice> ChooseOnDevice(Call& call) const;

  CpuTarget host_;
  bool tf32_;
};

}  // namespace memfit

#endif  // MEMFIT_KERNELS_CUDA_CUDA_TARGET_H_
