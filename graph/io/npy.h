// NumPy's .npy files. Errors start with the path.
#ifndef MEMFIT_GRAPH_IO_NPY_H_
#define MEMFIT_GRAPH_IO_NPY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "memfit/graph/literal.h"

namespace memfit {

// Takes either byte order, and C or Fortran order.
absl::StatusOr<Literal> ReadNpy(const std::string& path);

// `elements` are row-major.
absl::Status WriteNpy(const std::string& path, const TensorType& type, std::string_view elements);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_NPY_H_
