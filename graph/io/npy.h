// Reads and writes NumPy's .npy files. Errors start with the path.
#ifndef MEMFIT_GRAPH_IO_NPY_H_
#define MEMFIT_GRAPH_IO_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "memfit/graph/tensor/literal.h"

namespace memfit {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads a file of either byte order, in C or Fortran order.
absl::StatusOr<Literal> ReadNpy(const std::string& path);

// Returns the contents of a .npy file. The result borrows `elements`, which are row-major.
absl::Cord EncodeNpy(const TensorType& type, std::string_view elements);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_NPY_H_
