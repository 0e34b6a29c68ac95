// Relates declared types, whose dimensions may be symbols, to the concrete types of tensors.
#ifndef MEMFIT_GRAPH_SPECIALIZE_BINDINGS_H_
#define MEMFIT_GRAPH_SPECIALIZE_BINDINGS_H_

#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "memfit/graph/graph.h"

namespace memfit {

// The type that `declared` has under `bindings`.
absl::StatusOr<TensorType> Resolve(const DeclaredType& declared, const Bindings& bindings);

// Checks that `type` is an instance of `declared`, and adds the symbols that this binds.
absl::Status Match(const DeclaredType& declared, const TensorType& type, Bindings& bindings);

// Returns the types of a valid graph's inputs. If `fed` is given, its types are checked against the
// declared ones, and the symbols that they bind are added to `bindings`. Otherwise the declared
// types are resolved under `bindings`.
absl::StatusOr<std::vector<TensorType>> BindInputs(
    const Graph& source, const std::optional<std::vector<TensorType>>& fed, Bindings& bindings);

// Returns the symbols of the inputs that `bindings` gives no extent.
std::set<std::string> UnboundSymbols(const Graph& source, const Bindings& bindings);

// Returns the types of a bound graph's inputs.
std::vector<TensorType> InputTypesOf(const Graph& graph);

// Checks that no extent is negative, and that `source` has every symbol of `bindings`.
absl::Status CheckBindings(const Graph& source, const Bindings& bindings);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_SPECIALIZE_BINDINGS_H_
