#include "memfit/kernels/cpu/common/kernels.h"

namespace memfit::cpu {

AxisOrder OrderOfInputs(const Call& call) {
  const int rank = call.outputs[0].type.rank();
  const Operand* largest = nullptr;
  for (const std::optional<Operand>& input : call.inputs) {
    if (!input || input->constant || input->type.rank() != rank) continue;
    if (largest == nullptr || input->type.elements() > largest->type.elements()) largest = &*input;
  }
  return largest != nullptr ? OrderOf(largest->shape(), largest->strides) : RowMajor(rank);
}

void WantDenseParameters(Call& call) {
  for (size_t i = 2; i < call.stages[0].arguments.size(); ++i) {
    if (call.inputs[i]) call.inputs[i]->strides = DenseStrides(call.inputs[i]->shape());
  }
}

}  // namespace memfit::cpu
