// The map from a tile of an op's output to the parts of its inputs that the tile needs.
#ifndef MEMFIT_GRAPH_FOOTPRINT_H_
#define MEMFIT_GRAPH_FOOTPRINT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "memfit/graph/attributes.h"
#include "memfit/graph/tensor/tensor_type.h"

namespace memfit {

// The half-open range of positions along one axis, whichever axis that is.
struct Span {
  int64_t count() const { return end - begin; }

  friend bool operator==(const Span&, const Span&) = default;

  int64_t begin = 0;
  int64_t end = 0;
};

// Output position `o` reads the input's positions from (o * stride + low) / divisor to
// (o * stride + high) / divisor along `axis`, both rounded down, and all of its other axes.
struct Footprint {
  static constexpr int kWhole = -1;

  // What a range of output positions reads. It may reach past the input, into padding.
  Span Of(Span output) const {
    const auto down = [&](int64_t n) { return n / divisor - (n % divisor < 0); };
    return {down(output.begin * stride + low), down((output.end - 1) * stride + high) + 1};
  }

  int axis = kWhole;  // kWhole: every tile reads all of the input.
  int64_t stride = 1;
  int64_t low = 0;
  int64_t high = 0;
  int64_t divisor = 1;
  bool crops = true;  // Otherwise a tile must begin and end on a multiple of `divisor`.
  // The input is a constant table of int64 positions in the first input, cut on axis 0. A tile gets
  // them counted from the start of its own part of that.
  bool positions = false;
};

// One for each input. None if the op cannot be tiled along that axis.
using Footprints = std::vector<Footprint>;

// A bound node of one output, which is to be cut along `axis` of that output.
struct Cut {
  const Shape& shape(int input) const { return inputs[input]->shape; }

  const Attributes& attributes;
  std::span<const TensorType* const> inputs;   // Null for one that is left out.
  std::span<const Constant* const> constants;  // Of the inputs that are stored ones, and else null.
  const TensorType& output;
  int axis = 0;
};

// One tile of a cut node.
struct Tile {
  Span output;
  Span wanted;  // Of the first input, by its footprint.
  Span given;   // The part of that which exists.
};

// Each input is cut where it has the output's axis, counting from the last, and is not broadcast.
Footprints BroadcastFootprints(const Cut& cut);

// For an op whose output row `o` reads the rows of its first input that row `o` of its second
// lists, as in resizing and in padding by reflection. Any further inputs are cut like that table.
// The first is read whole unless the table is constant and follows a line closely.
Footprints TableFootprints(const Cut& cut);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_FOOTPRINT_H_
