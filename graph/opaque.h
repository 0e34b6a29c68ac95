// Reads the attributes of Opaque nodes. Such a node stands for a kernel that memfit does not know,
// and only declares its outputs, its workspaces and how they may be placed.
#ifndef MEMFIT_GRAPH_OPAQUE_H_
#define MEMFIT_GRAPH_OPAQUE_H_

#include <cstdint>
#include <vector>

#include "absl/status/status.h"
#include "memfit/graph/graph.h"

namespace memfit {

// An output that may start where an input does, if no later step reads that input.
struct Alias {
  friend bool operator==(const Alias&, const Alias&) = default;

  int output = 0;
  int input = 0;
};

// The aliases that `node` allows, and the alignment that it needs for an output. These and the two
// functions below require a node that has passed CheckDeclarations. For a node that is not Opaque
// they return no aliases, 1, 0 and true.
std::vector<Alias> DeclaredAliases(const Node& node);
int64_t DeclaredAlignment(const Node& node, size_t output);

// The gain from moving an output out of its own space into one with a capacity, such as a small
// fast memory. With 0 the output stays where it is.
int64_t DeclaredBenefit(const Node& node, size_t output);

// Whether `node` has no side effects, so that it may be reordered, or dropped if it is unused.
bool IsMovable(const Node& node);

// Checks the attributes that the functions above read. `node` must have passed CheckSignature.
absl::Status CheckDeclarations(const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPAQUE_H_
