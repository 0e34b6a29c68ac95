#include "memfit/runtime/tensor.h"

#include "memfit/runtime/host/host_allocator.h"

namespace memfit {

absl::StatusOr<Tensor> Tensor::View(TensorType type, Block block, int64_t byte_offset) {
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  if (block.data() == nullptr) return Invalid("the block is none");
  if (byte_offset < 0 || type.bytes() > block.size() - byte_offset) {
    return Invalid(ToString(type), " takes ", type.bytes(), " bytes, which do not fit at offset ",
                   byte_offset, " of a block of ", block.size());
  }
  const int64_t width = ByteWidth(type.dtype);
  if (PaddingBefore(block.data() + byte_offset, width) != 0) {
    return Invalid("the address of ", ToString(type), " is not a multiple of ", width);
  }
  return Tensor(std::move(type), std::move(block), byte_offset);
}

absl::StatusOr<Tensor> Tensor::ViewWhole(const TensorType& type, Block block) {
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  if (type.bytes() != block.size()) {
    return Invalid(ToString(type), " takes ", type.bytes(), " bytes, but ", block.size(),
                   " were given");
  }
  return View(type, std::move(block));
}

absl::StatusOr<Tensor> Tensor::Allocate(TensorType type, std::shared_ptr<Allocator> allocator,
                                        Place place) {
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  if (allocator == nullptr) {
    if (place != Place{}) return Invalid("a tensor on ", ToString(place), " needs an allocator");
    allocator = std::make_shared<HostAllocator>();
  }
  MEMFIT_ASSIGN_OR_RETURN(
      Block block, Block::Allocate(std::move(allocator), type.bytes(), kDefaultAlignment, place));
  return Tensor(std::move(type), std::move(block), 0);
}

Tensor Tensor::Share(const Literal& literal) {
  const std::span<const std::byte> bytes(literal.data(), literal.type().bytes());
  return {literal.type(), Block(bytes, {}, std::make_shared<Literal>(literal)), 0};
}

absl::Status Tensor::CheckAccess(DType dtype, bool writes) const {
  if (!*this) return Invalid("the tensor is none");
  if (dtype != type_.dtype) return Invalid(ToString(type_), " cannot be read as ", Name(dtype));
  if (!place().on_host()) return Invalid("the host cannot address a tensor on ", ToString(place()));
  if (writes && block_.read_only()) return Invalid("the tensor is read-only");
  return absl::OkStatus();
}

}  // namespace memfit
