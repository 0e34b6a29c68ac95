// Tensor, the type of a run's inputs and outputs.
#ifndef MEMFIT_RUNTIME_TENSOR_H_
#define MEMFIT_RUNTIME_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "memfit/base/status.h"
#include "memfit/graph/tensor/literal.h"
#include "memfit/graph/tensor/tensor_type.h"
#include "memfit/runtime/block.h"

namespace memfit {

// A typed, row-major view of a block, aligned for its elements. Copies share the elements and keep
// the block alive. A default-constructed tensor is null and converts to false. A tensor with no
// elements converts to true.
class Tensor {
 public:
  Tensor() = default;

  // Refuses a view that is misaligned or that does not lie inside the block.
  static absl::StatusOr<Tensor> View(TensorType type, Block block, int64_t byte_offset = 0);

  // The elements are not initialised. Without an allocator they come from the system.
  static absl::StatusOr<Tensor> Allocate(TensorType type,
                                         std::shared_ptr<Allocator> allocator = nullptr,
                                         Place place = {});

  // A view of exactly the caller's `elements`, such as a vector, which must outlive its use. It is
  // read-only if they are const.
  template <std::ranges::contiguous_range Elements>
    requires std::ranges::borrowed_range<Elements>
  static absl::StatusOr<Tensor> Borrow(Shape shape, Elements&& elements) {
    const std::span span(elements);
    const TensorType type{DTypeOf<std::ranges::range_value_t<Elements>>(), std::move(shape)};
    if constexpr (std::is_const_v<typename decltype(span)::element_type>) {
      return ViewWhole(type, Block(std::as_bytes(span)));
    } else {
      return ViewWhole(type, Block(std::as_writable_bytes(span)));
    }
  }

  // A read-only view that keeps the literal's elements alive.
  static Tensor Share(const Literal& literal);

  explicit operator bool() const { return block_.data() != nullptr; }
  const TensorType& type() const { return type_; }
  const Block& block() const { return block_; }
  Place place() const { return block_.place(); }
  std::byte* data() const { return block_.data() + offset_; }
  std::span<const std::byte> bytes() const {
    return {data(), static_cast<size_t>(*this ? type_.bytes() : 0)};
  }

  // Refuses the wrong type, memory that the host cannot address, and a T that is not const where
  // the block is read-only.
  template <typename T>
  absl::StatusOr<std::span<T>> Elements() const {
    MEMFIT_RETURN_IF_ERROR(CheckAccess(DTypeOf<std::remove_const_t<T>>(), !std::is_const_v<T>));
    return std::span(reinterpret_cast<T*>(data()), type_.elements());
  }

 private:
  Tensor(TensorType type, Block block, int64_t offset)
      : type_(std::move(type)), block_(std::move(block)), offset_(offset) {}

  static absl::StatusOr<Tensor> ViewWhole(const TensorType& type, Block block);
  absl::Status CheckAccess(DType dtype, bool writes) const;

  TensorType type_;
  Block block_;
  int64_t offset_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_TENSOR_H_
