// A step on the GPU is a list of pieces, each of them one launch.
#ifndef MEMFIT_KERNELS_CUDA_PIECES_H_
#define MEMFIT_KERNELS_CUDA_PIECES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "memfit/kernels/cuda/gpu_stream.h"
#include "memfit/planner/target.h"

namespace memfit::cuda {

// Where one of a piece's addresses comes from. The default is null.
struct Slot {
  enum class From : uint8_t { kNowhere, kInput, kOutput, kWorkspace, kFault };

  // So many elements of `dtype` further on.
  Slot Plus(int64_t elements, DType dtype) const {
    return {from, index, offset + elements * ByteWidth(dtype)};
  }

  From from = From::kNowhere;
  int index = 0;
  int64_t offset = 0;
};

inline Slot InputSlot(int index) { return {Slot::From::kInput, index}; }
inline Slot OutputSlot(int index = 0) { return {Slot::From::kOutput, index}; }
inline Slot WorkspaceSlot(int index) { return {Slot::From::kWorkspace, index}; }

struct Piece {
  std::variant<Grid, Product, Convolution> work;
  std::vector<Slot> slots;  // Any further addresses are null.
};

struct Pieces {
  std::string name;
  std::vector<Piece> pieces;
  // What computes the whole step instead, if a library declines one of `pieces`.
  std::vector<Piece> otherwise;
  std::vector<Workspace> workspaces;
  std::vector<int> may_overwrite;
  double operations = 0;  // Multiplications and additions, where they may outweigh the bytes.
  std::optional<double> nanoseconds;  // A better estimate than those give.
};

// The kernel that enqueues them, with a rough time for a GPU of the A100's class.
KernelChoice ChoiceOf(Pieces pieces, const Call& call);

// Walks `shape` with its axes in `order`, from the outermost in. Others stay at zero.
View ViewOf(const Shape& shape, const Strides& strides, const AxisOrder& order);

// Gives the call's output dense strides in `order`, unless they are pinned. Returns the order that
// they then have, which is the one to walk in.
AxisOrder LayOutput(Call& call, const AxisOrder& order);

inline bool IsReal(DType dtype) { return dtype == DType::kFloat32 || dtype == DType::kFloat16; }

inline bool Has(const Call& call, size_t input) {
  return input < call.stages[0].arguments.size() && call.inputs[input];
}

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_PIECES_H_
