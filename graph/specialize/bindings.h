// Between declared types, which may have symbols, and the types of tensors.
#ifndef MEMFIT_GRAPH_SPECIALIZE_BINDINGS_H_
#define MEMFIT_GRAPH_SPECIALIZE_BINDINGS_H_

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"

namespace memfit {

// The type that `declared` has under `bindings`.
absl::StatusOr<TensorType> Resolve(const DeclaredType& declared, const Bindings& bindings);

// Checks that `type` is an instance of `declared`, and adds the symbols that this binds.
absl::Status Match(const DeclaredType& declared, const TensorType& type, Bindings& bindings);

// The types of a valid graph's inputs: those `fed`, checked against the declared ones, or else the
// declared ones under `bindings`. Adds the symbols that the fed types bind.
absl::StatusOr<std::vector<TensorType>> BindInputs(
    const Graph& source, const std::optional<std::vector<TensorType>>& fed, Bindings& bindings);

// Refuses a symbol that the graph lacks, and a negative extent.
absl::Status CheckBindings(const Graph& source, const Bindings& bindings);

// Of a bound graph.
std::vector<TensorType> InputTypesOf(const Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_BINDINGS_H_
