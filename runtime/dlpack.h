// Tensors to and from other libraries, through DLPack 1, without a copy.
//
// DLPack's structs carry no stream: work that writes a device's tensor must have finished before it
// is handed over. kDLExtDev stands for a kCustom device, and its `data` must be an address.
#ifndef MEMFIT_RUNTIME_DLPACK_H_
#define MEMFIT_RUNTIME_DLPACK_H_

#include "absl/status/statusor.h"
#include "dlpack/dlpack.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

// The result keeps the tensor's block alive until its deleter is called. Its `byte_offset` is 0,
// as most libraries have it, so `data` is aligned for the elements but not to DLPack's 256 bytes.
absl::StatusOr<DLManagedTensorVersioned*> ToDLPack(const Tensor& tensor);

// Always takes `managed` over: its deleter is called once, when the last copy of the result goes or
// before an error is returned. Refuses elements that are not row-major and aligned, since those
// would need a copy.
absl::StatusOr<Tensor> FromDLPack(DLManagedTensorVersioned* managed);

// The same view of elements that stay the caller's, and must outlive its use.
absl::StatusOr<Tensor> BorrowDLPack(const DLTensor& tensor, bool read_only);

DLDataType ToDLPack(DType dtype);

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_DLPACK_H_
