// Chooses the input shapes from which a figure for all shapes is computed. A graph need not accept
// every extent: one may have to be a multiple of 32, or the sum of two others. No file declares
// such rules, so they are found by trying shapes.
#ifndef MEMFIT_PLANNER_SEARCH_SHAPE_SAMPLES_H_
#define MEMFIT_PLANNER_SEARCH_SHAPE_SAMPLES_H_

#include <set>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"

namespace memfit {

// The extents that a graph's symbols may take.
struct ShapeRange {
  Bindings bounds;
  std::set<std::string> unbounded;  // The graph must tie each of these to a bounded one.
  Bindings fixed;                   // These are not varied, but others may be tied to them.
};

// Accepted shapes within a range. Each gives an extent to every symbol that is not fixed.
struct ShapeSamples {
  // The shapes that no tied extents can grow from. There are several if extents compete for one
  // bound, as the terms of a sum do.
  std::set<Bindings> maximal;
  std::set<Bindings> all;  // With the maximal ones.
  bool exhaustive = false;
};

// `check` returns InvalidArgument for a shape that the graph does not accept, and is called at most
// once for a shape. If there are at most 64 shapes, all are sampled. Otherwise each extent in turn
// goes from its least to its largest, while the others are at their least or at their largest.
absl::StatusOr<ShapeSamples> SampleShapes(const ShapeRange& range,
                                          absl::FunctionRef<absl::Status(const Bindings&)> check);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_SEARCH_SHAPE_SAMPLES_H_
