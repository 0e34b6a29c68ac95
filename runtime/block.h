// Block, a reference-counted range of bytes on the host or on a device. Tensors and arenas hold
// their memory through it.
#ifndef MEMFIT_RUNTIME_BLOCK_H_
#define MEMFIT_RUNTIME_BLOCK_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "absl/status/statusor.h"
#include "memfit/runtime/allocator.h"
#include "memfit/runtime/place.h"

namespace memfit {

// Copies share the bytes. The last copy to be destroyed frees them, on whichever thread that
// happens.
class Block {
 public:
  Block() = default;

  // Wraps memory that is owned elsewhere. It must stay valid while `owner` lives or, without an
  // owner, while the block is used. A block of const bytes is read-only.
  explicit Block(std::span<std::byte> bytes, Place place = {},
                 std::shared_ptr<const void> owner = nullptr);
  explicit Block(std::span<const std::byte> bytes, Place place = {},
                 std::shared_ptr<const void> owner = nullptr);

  // The block keeps `allocator` alive. `place` is where that allocator's bytes lie.
  static absl::StatusOr<Block> Allocate(std::shared_ptr<Allocator> allocator, int64_t bytes,
                                        int64_t alignment = kDefaultAlignment, Place place = {});

  std::byte* data() const { return data_; }
  int64_t size() const { return size_; }
  Place place() const { return place_; }
  bool read_only() const { return read_only_; }

 private:
  std::shared_ptr<const void> owner_;
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
  Place place_;
  bool read_only_ = false;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_BLOCK_H_
