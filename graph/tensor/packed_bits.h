// Converts elements of fewer than 8 bits between the form of a tensor, one in each byte, and the
// form of a file, where they are packed as in ONNX: the first element is in the lowest bits.
#ifndef MEMFIT_GRAPH_TENSOR_PACKED_BITS_H_
#define MEMFIT_GRAPH_TENSOR_PACKED_BITS_H_

#include <span>
#include <string_view>

#include "memfit/graph/tensor/dtype.h"

namespace memfit {

// Writes the packed form of `elements`, which may start at `packed` too. The last byte is filled up
// with zeros.
void PackSubByte(DType dtype, std::string_view elements, char* packed);

// Fills `elements`, whose last bytes hold their packed form on entry.
void UnpackSubByteInPlace(DType dtype, std::span<char> elements);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_TENSOR_PACKED_BITS_H_
