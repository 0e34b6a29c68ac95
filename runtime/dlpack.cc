#include "memfit/runtime/dlpack.h"

#include <cstdint>
#include <memory>
#include <utility>

#include "memfit/graph/tensor/layout.h"

namespace memfit {
namespace {

struct Export {
  DLManagedTensorVersioned managed{};
  Block block;
  Shape shape;
  Strides strides;
};

absl::StatusOr<DType> Decode(DLDataType type) {
  for (const DType dtype : kDTypes) {
    const DLDataType known = ToDLPack(dtype);
    if (type.code == known.code && type.bits == known.bits && type.lanes == 1) return dtype;
  }
  return Invalid("the type with code ", type.code, ", ", type.bits, " bits and ", type.lanes,
                 " lanes is not supported");
}

// In DLPack the host's memory has the number 0, also where it is pinned for some device.
DLDevice Encode(Place place) {
  const bool cuda = place.kind == DeviceKind::kCuda;
  if (place.on_host()) return {cuda ? kDLCUDAHost : kDLCPU, 0};
  return {cuda ? kDLCUDA : kDLExtDev, place.number};
}

absl::StatusOr<Place> Decode(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
      return Place{};
    case kDLCUDA:
    case kDLCUDAHost:
      return Place{DeviceKind::kCuda, device.device_id, device.device_type == kDLCUDAHost};
    case kDLExtDev:
      return Place{DeviceKind::kCustom, device.device_id};
    default:
      return Invalid("the device type ", device.device_type, " is not supported");
  }
}

absl::StatusOr<TensorType> TypeOf(const DLTensor& tensor) {
  if (tensor.ndim < 0 || tensor.ndim > kMaxRank) {
    return Invalid("the rank ", tensor.ndim, " is not between 0 and ", kMaxRank);
  }
  if (tensor.ndim > 0 && tensor.shape == nullptr) return Invalid("the shape is null");
  MEMFIT_ASSIGN_OR_RETURN(const DType dtype, Decode(tensor.dtype));
  TensorType type{dtype, Shape(tensor.shape, tensor.shape + tensor.ndim)};
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  // Before DLPack 1.2, no strides meant row-major ones.
  if (tensor.strides == nullptr || type.elements() == 0) return type;
  const Strides strides(tensor.strides, tensor.strides + tensor.ndim);
  if (!IsRowMajor(type.shape, strides)) {
    return Invalid("the strides ", ToString(strides), " of ", ToString(type), " are not row-major");
  }
  return type;
}

absl::StatusOr<Tensor> Import(const DLTensor& tensor, bool read_only, bool padded,
                              const std::shared_ptr<const void>& owner) {
  MEMFIT_ASSIGN_OR_RETURN(const TensorType type, TypeOf(tensor));
  if (IsSubByte(type.dtype) && !padded)
    return Invalid("packed ", Name(type.dtype), " is not supported: each element needs a byte");
  MEMFIT_ASSIGN_OR_RETURN(const Place place, Decode(tensor.device));
  std::span<std::byte> bytes;
  if (type.bytes() > 0) {
    if (tensor.data == nullptr) return Invalid("the address of ", ToString(type), " is null");
    const uintptr_t room = UINTPTR_MAX - reinterpret_cast<uintptr_t>(tensor.data);
    if (tensor.byte_offset > room || type.bytes() > room - tensor.byte_offset) {
      return Invalid("the byte offset ", tensor.byte_offset, " is past the end of memory");
    }
    bytes = std::span(static_cast<std::byte*>(tensor.data) + tensor.byte_offset, type.bytes());
  }
  return Tensor::View(
      type, read_only ? Block(std::as_bytes(bytes), place, owner) : Block(bytes, place, owner));
}

}  // namespace

DLDataType ToDLPack(DType dtype) {
  return {InfoOf(dtype).dlpack_code, static_cast<uint8_t>(BitWidth(dtype)), 1};
}

absl::StatusOr<DLManagedTensorVersioned*> ToDLPack(const Tensor& tensor) {
  if (!tensor) return Invalid("DLPack: the tensor is none");
  const TensorType& type = tensor.type();
  auto* const owner = new Export{{}, tensor.block(), type.shape, DenseStrides(type.shape)};
  owner->managed = {
      .version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION},
      .manager_ctx = owner,
      .deleter =
          [](DLManagedTensorVersioned* self) { delete static_cast<Export*>(self->manager_ctx); },
      .flags = (tensor.block().read_only() ? DLPACK_FLAG_BITMASK_READ_ONLY : 0) |
               (IsSubByte(type.dtype) ? DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED : 0),
      .dl_tensor = {.data = type.bytes() == 0 ? nullptr : tensor.data(),
                    .device = Encode(tensor.place()),
                    .ndim = type.rank(),
                    .dtype = ToDLPack(type.dtype),
                    .shape = owner->shape.data(),
                    .strides = owner->strides.data(),
                    .byte_offset = 0}};
  return &owner->managed;
}

absl::StatusOr<Tensor> FromDLPack(DLManagedTensorVersioned* managed) {
  if (managed == nullptr) return Invalid("DLPack: the tensor is null");
  const auto release = [](DLManagedTensorVersioned* unused) {
    if (unused->deleter != nullptr) unused->deleter(unused);
  };
  const std::shared_ptr<const void> owner(managed, release);
  if (managed->version.major != DLPACK_MAJOR_VERSION) {
    return Invalid("DLPack: version ", managed->version.major, " is not supported");
  }
  const bool read_only = (managed->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
  const bool padded = (managed->flags & DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED) != 0;
  return At(Import(managed->dl_tensor, read_only, padded, owner), "DLPack");
}

absl::StatusOr<Tensor> BorrowDLPack(const DLTensor& tensor, bool read_only, bool padded) {
  return Import(tensor, read_only, padded, nullptr);
}

}  // namespace memfit
