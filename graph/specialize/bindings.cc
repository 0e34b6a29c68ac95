#include "memfit/graph/specialize/bindings.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

// Whether exporters write this symbol for any open axis, without meaning that two are equal.
bool IsPlaceholder(std::string_view symbol) {
  constexpr std::string_view kWords[] = {"any",  "dyn", "dynamic", "nil",       "none",
                                         "null", "unk", "unknown", "undefined", "unspecified"};
  int64_t number = 0;
  if (absl::SimpleAtoi(symbol, &number)) return number < 0;
  return std::ranges::count(kWords, absl::AsciiStrToLower(symbol)) > 0 ||
         (!symbol.empty() && std::ranges::all_of(symbol, absl::ascii_ispunct));
}

// Returns the declared type of an input, with each placeholder replaced by a symbol of its own,
// INPUT:AXIS. A placeholder is kept if `given` has an extent for it and none for that symbol.
std::optional<DeclaredType> WithOwnSymbols(const Value& input, const Bindings& given) {
  std::optional<DeclaredType> type = input.declared;
  for (size_t axis = 0; type && axis < type->shape.size(); ++axis) {
    auto& [extent, symbol] = type->shape[axis];
    if (extent || !IsPlaceholder(symbol)) continue;
    std::string own = absl::StrCat(input.name, ":", axis);
    if (given.contains(own) || !given.contains(symbol)) symbol = std::move(own);
  }
  return type;
}

// Binds each placeholder to the largest extent that it has in a fed tensor, so that a bound on the
// placeholder is checked against all its axes.
void BindPlaceholders(const Value& input, const TensorType& fed, const Bindings& given,
                      Bindings& bindings) {
  const std::optional<DeclaredType> own = WithOwnSymbols(input, given);
  for (size_t axis = 0; own && axis < own->shape.size(); ++axis) {
    const std::string& symbol = input.declared->shape[axis].symbol;
    if (own->shape[axis].symbol != symbol && !given.contains(own->shape[axis].symbol))
      bindings[symbol] = std::max(bindings[symbol], fed.shape[axis]);
  }
}

absl::Status CheckSymbolsExist(const Graph& source, const Bindings& bindings) {
  std::set<std::string> symbols;
  const auto collect = [&](const std::optional<DeclaredType>& type) {
    if (!type) return;
    for (const Dimension& dimension : type->shape) {
      if (!dimension.symbol.empty()) symbols.insert(dimension.symbol);
    }
  };
  for (const Value& value : source.values) collect(value.declared);
  for (const ValueId input : source.inputs) collect(WithOwnSymbols(source.values[input], {}));
  for (const auto& [symbol, extent] : bindings) {
    if (symbols.contains(symbol)) continue;
    return Invalid("the graph has no dimension '", symbol, "'; it has ",
                   symbols.empty() ? "only fixed ones" : absl::StrJoin(symbols, ", "));
  }
  return absl::OkStatus();
}

absl::Status CheckAllBound(const Graph& source, const Bindings& bindings) {
  const std::set<std::string> symbols = UnboundSymbols(source, bindings);
  if (symbols.empty()) return absl::OkStatus();
  return Invalid("a dimension of the inputs is not bound; give each its extent, as with --dim ",
                 absl::StrJoin(symbols, "=N --dim "), "=N");
}

absl::StatusOr<TensorType> InputType(const Value& input, const TensorType* fed,
                                     const Bindings& given, Bindings& bindings) {
  const std::optional<DeclaredType> declared = WithOwnSymbols(input, given);
  if (fed == nullptr) {
    if (!declared) return Invalid("it has no declared shape, so a tensor must be fed");
    return Resolve(*declared, bindings);
  }
  MEMFIT_RETURN_IF_ERROR(CheckLimits(*fed));
  if (declared) MEMFIT_RETURN_IF_ERROR(Match(*declared, *fed, bindings));
  BindPlaceholders(input, *fed, given, bindings);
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
  const Bindings given = bindings;
  std::vector<TensorType> types;
  for (size_t i = 0; i < source.inputs.size(); ++i) {
    const Value& input = source.values[source.inputs[i]];
    MEMFIT_ASSIGN_OR_RETURN(types.emplace_back(),
                            At(InputType(input, fed ? &(*fed)[i] : nullptr, given, bindings),
                               "input '", input.name, "'"));
  }
  return types;
}

absl::Status CheckBindings(const Graph& source, const Bindings& bindings) {
  for (const auto& [symbol, extent] : bindings) {
    if (extent < 0) return Invalid("the dimension '", symbol, "' cannot be ", extent);
  }
  return CheckSymbolsExist(source, bindings);
}

std::set<std::string> UnboundSymbols(const Graph& source, const Bindings& bindings) {
  std::set<std::string> symbols;
  for (const ValueId input : source.inputs) {
    for (const auto& [extent, symbol] :
         WithOwnSymbols(source.values[input], bindings).value_or(DeclaredType()).shape) {
      if (!extent && !bindings.contains(symbol)) symbols.insert(symbol);
    }
  }
  return symbols;
}

std::vector<TensorType> InputTypesOf(const Graph& graph) {
  std::vector<TensorType> types;
  types.reserve(graph.inputs.size());
  for (const ValueId input : graph.inputs) types.push_back(graph.values[input].type);
  return types;
}

}  // namespace memfit
