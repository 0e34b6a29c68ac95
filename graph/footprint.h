// Footprints map a tile of an op's output to the parts of its inputs that the tile reads. The ops
// define them (Op::footprints), and the planner's tiling pass follows them through a graph.
#ifndef MEMFIT_GRAPH_FOOTPRINT_H_
#define MEMFIT_GRAPH_FOOTPRINT_H_

#include <cstdint>
#include <span>
#include <vector>

#include "memfit/graph/attributes.h"
#include "memfit/graph/tensor/tensor_type.h"

namespace memfit {

// A half-open range of positions along one axis.
struct Span {
  int64_t count() const { return end - begin; }

  friend bool operator==(const Span&, const Span&) = default;

  int64_t begin = 0;
  int64_t end = 0;
};

// The part of one input that each output position reads. Output position `o` reads the input's
// positions from (o * stride + low) / divisor to (o * stride + high) / divisor along `axis`, both
// rounded down, and all of its other axes.
struct Footprint {
  static constexpr int kWhole = -1;

  // Returns the input positions that `output` reads. They may extend past the input, into padding.
  Span Of(Span output) const {
    const auto down = [&](int64_t n) { return n / divisor - (n % divisor < 0); };
    return {down(output.begin * stride + low), down((output.end - 1) * stride + high) + 1};
  }

  int axis = kWhole;  // kWhole: every tile reads all of the input.
  int64_t stride = 1;
  int64_t low = 0;
  int64_t high = 0;
  int64_t divisor = 1;
  // Whether the op can drop surplus outputs. If not, a tile must begin and end on a multiple of
  // `divisor`.
  bool crops = true;
  // Whether the input is a constant table of int64 positions in the first input, which is cut on
  // axis 0. A tile gets those positions relative to the start of its own part of the first input.
  bool positions = false;
};

// One footprint for each input, or an empty list if the op cannot be tiled along the given axis.
using Footprints = std::vector<Footprint>;

// The argument of Op::footprints: a bound node of one output, which is to be cut into tiles along
// `axis` of that output.
struct Cut {
  const Shape& shape(int input) const { return inputs[input]->shape; }

  const Attributes& attributes;
  std::span<const TensorType* const> inputs;   // Null for an omitted input.
  std::span<const Constant* const> constants;  // Null unless the input is a constant.
  const TensorType& output;
  int axis = 0;
};

// One tile of a cut node.
struct Tile {
  Span output;
  Span wanted;  // The range of the first input that its footprint asks for.
  Span given;   // The part of `wanted` that lies inside the input. The rest is padding.
};

// The footprints of an element-wise op. With the shapes aligned at their last axes, each input is
// cut on the output's axis, unless it lacks that axis or is broadcast along it.
Footprints BroadcastFootprints(const Cut& cut);

// The footprints of an op whose output row `o` reads those rows of its first input that are listed
// in row `o` of its second, as in resizing and in padding by reflection. Any further inputs are cut
// like that table. The first input is read whole, unless the table is constant and close to a
// linear function of `o`.
Footprints TableFootprints(const Cut& cut);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_FOOTPRINT_H_
