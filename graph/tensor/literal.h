// A tensor's elements on the host, outside any run: weights, and the values that planning reads.
#ifndef MEMFIT_GRAPH_TENSOR_LITERAL_H_
#define MEMFIT_GRAPH_TENSOR_LITERAL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/tensor/tensor_type.h"

namespace memfit {

// A row-major tensor in host memory. Copies share the elements, so write only before sharing.
class Literal {
 public:
  // The elements are aligned to 64 bytes, and are not initialised.
  static absl::StatusOr<Literal> Allocate(TensorType type);

  // `data` is aligned for the elements.
  Literal(TensorType type, std::shared_ptr<std::byte> data)
      : type_(std::move(type)), data_(std::move(data)) {}

  const TensorType& type() const { return type_; }
  std::byte* data() const { return data_.get(); }
  std::string_view bytes() const {
    return {reinterpret_cast<const char*>(data()), static_cast<size_t>(type_.bytes())};
  }

  // The elements, converted to T.
  template <typename T>
  std::vector<T> As() const {
    return VisitDType(type_.dtype, [&]<typename Stored>(Stored) {
      const auto* first = reinterpret_cast<const Stored*>(data());
      return std::vector<T>(first, first + type_.elements());
    });
  }

 private:
  TensorType type_;
  std::shared_ptr<std::byte> data_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_LITERAL_H_
