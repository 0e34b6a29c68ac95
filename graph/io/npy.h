// Reads and writes NumPy's .npy files. Errors start with the path.
//
// NumPy lacks bfloat16 and the narrow types. In a file, float32, int8 or uint8 stands in for them.
#ifndef MEMFIT_GRAPH_IO_NPY_H_
#define MEMFIT_GRAPH_IO_NPY_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "memfit/graph/tensor/literal.h"

namespace memfit {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads a file of either byte order, in C or Fortran order. If NumPy lacks the type that is
// `declared` for it, the file may hold the stand-in, which is converted, or the bits that
// numpy.save writes for an array of ml_dtypes.
absl::StatusOr<Literal> ReadNpy(const std::string& path, std::optional<DType> declared = {});

// Returns the contents of a .npy file. The result borrows `elements`, which are row-major.
absl::Cord EncodeNpy(const TensorType& type, std::string_view elements);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_NPY_H_
