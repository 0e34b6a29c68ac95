// NumPy's .npy files. Errors start with the path.
#ifndef MEMFIT_GRAPH_IO_NPY_H_
#define MEMFIT_GRAPH_IO_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "memfit/graph/tensor/literal.h"

namespace memfit {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Takes either byte order, and C or Fortran order.
absl::StatusOr<Literal> ReadNpy(const std::string& path);

// The bytes of a file. They borrow `elements`, which are row-major.
absl::Cord EncodeNpy(const TensorType& type, std::string_view elements);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_NPY_H_
