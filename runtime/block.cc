#include "memfit/runtime/block.h"

#include <bit>
#include <utility>

#include "memfit/base/status.h"

namespace memfit {

Block::Block(std::span<std::byte> bytes, Place place, std::shared_ptr<const void> owner)
    : owner_(std::move(owner)),
      data_(bytes.data() == nullptr ? NoBytes(kDefaultAlignment) : bytes.data()),
      size_(bytes.data() == nullptr ? 0 : bytes.size()),
      place_(place) {}

Block::Block(std::span<const std::byte> bytes, Place place, std::shared_ptr<const void> owner)
    : Block(std::span(const_cast<std::byte*>(bytes.data()), bytes.size()), place,
            std::move(owner)) {
  read_only_ = true;
}

absl::StatusOr<Block> Block::Allocate(std::shared_ptr<Allocator> allocator, int64_t bytes,
                                      int64_t alignment, Place place) {
  if (bytes < 0) return Invalid("a block cannot have ", bytes, " bytes");
  if (alignment > kMaxAllocation || alignment < 1 || !std::has_single_bit<uint64_t>(alignment)) {
    return Invalid("the alignment ", alignment, " is not a power of two up to 2^56");
  }
  if (bytes > kMaxAllocation) return OutOfMemory(bytes, kMaxAllocation);
  if (bytes == 0) return Block(std::span(NoBytes(alignment), 0), place);
  MEMFIT_ASSIGN_OR_RETURN(std::byte* const data, allocator->Allocate(bytes, alignment));
  auto free = [allocator = std::move(allocator), bytes, alignment](std::byte* unused) {
    allocator->Free(unused, bytes, alignment);
  };
  return Block(std::span(data, bytes), place, std::shared_ptr<std::byte>(data, std::move(free)));
}

}  // namespace memfit
