// The CUDA kernels (see grid.h) that move elements: strided copies, concatenation, gathers and
// resampling. ../moves.cc sets them up.
#ifndef MEMFIT_KERNELS_CUDA_GRIDS_MOVE_H_
#define MEMFIT_KERNELS_CUDA_GRIDS_MOVE_H_

#include "memfit/kernels/cuda/grids/view.h"

namespace memfit::cuda {

// Copies one element of `width` bytes. A null source gives zero.
MEMFIT_DEVICE void Move(int width, std::byte* to, int64_t at, std::byte* from, int64_t offset) {
  const auto move = [&](auto zero) {
    using Word = decltype(zero);
    ElementAt<Word>(to, at) = from == nullptr ? zero : ElementAt<Word>(from, offset);
  };
  if (width == 4) return move(uint32_t{});
  if (width == 2) return move(uint16_t{});
  width == 1 ? move(uint8_t{}) : move(uint64_t{});
}

// A strided copy. Addresses: the destination, and the source, or null to fill with zeros.
struct Copy {
  static constexpr int kAddresses = 2;

  MEMFIT_DEVICE void operator()(Addresses at, int64_t position) const {
    Move(width, at[0], to(position), at[1], from(position));
  }

  int64_t count = 0;
  int width = 0;
  View to, from;
};

// Concatenates up to kParts inputs, the "parts", in one launch. Their slice of the output is
// treated as rows, and each part gives every row one contiguous run of elements. The whole
// description is in the kernel's parameters, so there is no table in device memory to keep alive.
// Addresses: the output's slice, then the parts.
struct Concat {
  static constexpr int kParts = 128;
  static constexpr int kAddresses = 1 + kParts;

  MEMFIT_DEVICE void operator()(Addresses at, int64_t position) const {
    int64_t row = position;
    const int64_t column = row_length.DivMod(row);
    int part = 0;
    for (int step = kParts / 2; step > 0; step /= 2) {
      if (part + step < parts && starts[part + step] <= column) part += step;
    }
    Move(width, at[0], to(position), at[1 + part], row * pitches[part] + column - starts[part]);
  }

  int64_t count = 0;
  int width = 0;
  int parts = 0;
  Divisor row_length;
  View to;
  int64_t starts[kParts] = {};   // The column at which each part's run begins.
  int64_t pitches[kParts] = {};  // Each part's stride from one row to the next.
};

// The record in which a stream's kernels report an index that is out of range. The host can read
// it.
struct Fault {
  int64_t index = 0;
  int64_t extent = 0;
  int32_t raised = 0;
};

// Makes a negative `index` count from the end. If it is out of range, records a Fault and returns
// false. Threads that fail at the same time may each write the record.
MEMFIT_DEVICE bool WrapOrFault(int64_t& index, int64_t extent, std::byte* fault_address) {
  if (index >= -extent && index < extent) {
    if (index < 0) index += extent;
    return true;
  }
  Fault& fault = ElementAt<Fault>(fault_address, 0);
  if (fault.raised == 0) fault = {index, extent, 1};
  return false;
}

// The operands that Gather and Resample share. The view `data` leaves out the indexed axis.
struct Selection {
  View to, data;
  Elements indices;
  int64_t extent = 0, stride = 0;  // The indexed axis of the data.
};

// Gather and GatherElements. An index that is out of range gives zero. Addresses: the output, the
// data, the indices and the Fault.
struct Gather {
  static constexpr int kAddresses = 4;

  MEMFIT_DEVICE void operator()(Addresses at, int64_t position) const {
    int64_t index = LoadInteger(pick.indices.dtype, at[2], pick.indices.view(position));
    if (!WrapOrFault(index, pick.extent, at[3]))
      return Move(width, at[0], pick.to(position), nullptr, 0);
    Move(width, at[0], pick.to(position), at[1], pick.data(position) + index * pick.stride);
  }

  int64_t count = 0;
  int width = 0;
  Selection pick;
};

// Resamples one axis: each output is a weighted sum of `taps` gathered elements. Addresses: as for
// Gather, and then the weights. Weights and indices have the same layout, with the taps innermost.
struct Resample {
  static constexpr int kAddresses = 5;

  MEMFIT_DEVICE void operator()(Addresses at, int64_t position) const {
    const int64_t first = pick.indices.view(position), base = pick.data(position);
    float sum = 0;
    for (int64_t tap = first; tap < first + taps; ++tap) {
      int64_t index = ElementAt<int64_t>(at[2], tap);
      const float weight = LoadReal(dtype, at[4], tap);
      if (WrapOrFault(index, pick.extent, at[3]) && weight != 0) {
        sum += weight * LoadReal(dtype, at[1], base + index * pick.stride);
      }
    }
    StoreReal(dtype, at[0], pick.to(position), sum);
  }

  int64_t count = 0;
  DType dtype = DType::kFloat32;
  int64_t taps = 0;
  Selection pick;
};

}  // namespace memfit::cuda

#endif  // MEMFIT_KERNELS_CUDA_GRIDS_MOVE_H_
