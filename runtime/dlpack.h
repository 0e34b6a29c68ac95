// Tensors to and from other libraries, through DLPack 1, without a copy.
//
// DLPack's structs carry no stream: work that writes a device's tensor must have finished before it
// is handed over. kDLExtDev stands for a kCustom device, and its `data` must be an address.
//
// Elements of fewer than 8 bits must be padded to a byte each, which the tensor's flags state. A
// signed one is sign-extended.
#ifndef MEMFIT_RUNTIME_DLPACK_H_
#define MEMFIT_RUNTIME_DLPACK_H_

#include "absl/status/statusor.h"
#include "dlpack/dlpack.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

// The result keeps the tensor's block alive until its deleter is called. Its `byte_offset` is 0, as
// in most libraries, so `data` is aligned for the elements but not to DLPack's 256 bytes.
absl::StatusOr<DLManagedTensorVersioned*> ToDLPack(const Tensor& tensor);

// Always takes ownership of `managed`: its deleter is called once, when the last copy of the result
// is destroyed or before an error is returned. Refuses a tensor that is not row-major and aligned,
// since that would need a copy.
absl::StatusOr<Tensor> FromDLPack(DLManagedTensorVersioned* managed);

// Like FromDLPack, but without taking ownership. The elements must outlive the result's use.
// `padded` stands for the flag that a DLTensor lacks.
absl::StatusOr<Tensor> BorrowDLPack(const DLTensor& tensor, bool read_only, bool padded = false);

DLDataType ToDLPack(DType dtype);

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_DLPACK_H_
