// The CPU kernels for PackBits and UnpackBits.
#include <algorithm>

#include "memfit/graph/tensor/packed_bits.h"
#include "memfit/kernels/cpu/common/kernels.h"

namespace memfit::cpu {
namespace {

void WantRowMajor(Call& call) {
  for (Operand* operand : {&*call.inputs[0], call.outputs.data()})
    operand->strides = DenseStrides(operand->shape());
}

}  // namespace

Choice ChoosePackBits(Call& call, const ThreadPoolPtr& /*pool*/) {
  WantRowMajor(call);
  return Ready("cpu/pack_bits", [type = call.inputs[0]->type](const Launch& launch) {
    PackSubByte(type.dtype, {reinterpret_cast<const char*>(launch.inputs[0]), size_t(type.bytes())},
                reinterpret_cast<char*>(launch.outputs[0]));
    return absl::OkStatus();
  });
}

Choice ChooseUnpackBits(Call& call, const ThreadPoolPtr& /*pool*/) {
  WantRowMajor(call);
  return Ready("cpu/unpack_bits", [type = call.outputs[0].type](const Launch& launch) {
    const int64_t packed = type.stored_bytes();
    std::copy_n(launch.inputs[0], packed, launch.outputs[0] + type.bytes() - packed);
    UnpackSubByteInPlace(type.dtype,
                         std::span(reinterpret_cast<char*>(launch.outputs[0]), type.bytes()));
    return absl::OkStatus();
  });
}

}  // namespace memfit::cpu
