#include "memfit/graph/bindings.h"

#include <set>

#include "absl/strings/str_join.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

absl::Status CheckSymbolsExist(const Graph& source, const Bindings& bindings) {
  std::set<std::string_view> symbols;
  for (const Value& value : source.values) {
    if (!value.declared) continue;
    for (const Dimension& dimension : value.declared->shape) {
      if (!dimension.symbol.empty()) symbols.insert(dimension.symbol);
    }
  }
  for (const auto& [symbol, extent] : bindings) {
    if (symbols.contains(symbol)) continue;
    return Invalid("the graph has no dimension '", symbol, "'; it has ",
                   symbols.empty() ? "only fixed ones" : absl::StrJoin(symbols, ", "));
  }
  return absl::OkStatus();
}

absl::Status CheckAllBound(const Graph& source, const Bindings& bindings) {
  std::set<std::string> flags;
  for (const ValueId input : source.inputs) {
    for (const auto& [extent, symbol] :
         source.values[input].declared.value_or(DeclaredType()).shape) {
      if (!extent && !bindings.contains(symbol)) flags.insert(absl::StrCat("--dim ", symbol, "=N"));
    }
  }
  if (flags.empty()) return absl::OkStatus();
  return Invalid("a dimension of the inputs is not bound; give each its extent, as with ",
                 absl::StrJoin(flags, " "));
}

absl::StatusOr<TensorType> InputType(const Value& input, const TensorType* fed,
                                     Bindings& bindings) {
  if (fed == nullptr) {
    if (!input.declared) return Invalid("it has no declared shape, so a tensor must be fed");
    return Resolve(*input.declared, bindings);
  }
  MEMFIT_RETURN_IF_ERROR(CheckLimits(*fed));
  if (input.declared) MEMFIT_RETURN_IF_ERROR(Match(*input.declared, *fed, bindings));
  return *fed;
}

}  // namespace

absl::StatusOr<TensorType> Resolve(const DeclaredType& declared, const Bindings& bindings) {
  TensorType type{.dtype = declared.dtype};
  for (const auto& [extent, symbol] : declared.shape) {
    const auto bound = bindings.find(symbol);
    if (!extent && bound == bindings.end()) {
      return Invalid("the dimension '", symbol.empty() ? "?" : symbol, "' of ", ToString(declared),
                     " is not bound; give its extent, as with --dim ",
                     symbol.empty() ? "NAME" : symbol, "=N");
    }
    type.shape.push_back(extent ? *extent : bound->second);
  }
  MEMFIT_RETURN_IF_ERROR(CheckLimits(type));
  return type;
}

absl::Status Match(const DeclaredType& declared, const TensorType& type, Bindings& bindings) {
  const auto mismatch = [&](const auto&... why) {
    return Invalid("it is ", ToString(type), ", but is declared as ", ToString(declared), why...);
  };
  if (declared.dtype != type.dtype || declared.shape.size() != type.rank()) return mismatch();
  for (int axis = 0; axis < type.rank(); ++axis) {
    const auto& [extent, symbol] = declared.shape[axis];
    if (extent && *extent != type.shape[axis]) return mismatch();
    if (extent || symbol.empty()) continue;
    const int64_t bound = bindings.try_emplace(symbol, type.shape[axis]).first->second;
    if (bound != type.shape[axis]) return mismatch(" and '", symbol, "' is ", bound);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<TensorType>> BindInputs(
    const Graph& source, const std::optional<std::vector<TensorType>>& fed, Bindings& bindings) {
  if (fed && fed->size() != source.inputs.size()) {
    return Invalid("the graph takes ", source.inputs.size(), " inputs, but gets ", fed->size());
  }
  MEMFIT_RETURN_IF_ERROR(CheckSymbolsExist(source, bindings));
  if (!fed) MEMFIT_RETURN_IF_ERROR(CheckAllBound(source, bindings));
  std::vector<TensorType> types;
  for (size_t i = 0; i < source.inputs.size(); ++i) {
    const Value& input = source.values[source.inputs[i]];
    MEMFIT_ASSIGN_OR_RETURN(
        types.emplace_back(),
        At(InputType(input, fed ? &(*fed)[i] : nullptr, bindings), "input '", input.name, "'"));
  }
  return types;
}

absl::Status CheckBindings(const Graph& source, const Bindings& bindings) {
  for (const auto& [symbol, extent] : bindings) {
    if (extent < 0) return Invalid("the dimension '", symbol, "' cannot be ", extent);
  }
  return CheckSymbolsExist(source, bindings);
}

std::vector<TensorType> InputTypesOf(const Graph& graph) {
  std::vector<TensorType> types;
  types.reserve(graph.inputs.size());
  for (const ValueId input : graph.inputs) types.push_back(graph.values[input].type);
  return types;
}

}  // namespace memfit
