// The attributes of a node: its named, constant settings, as in ONNX.
#ifndef MEMFIT_GRAPH_ATTRIBUTES_H_
#define MEMFIT_GRAPH_ATTRIBUTES_H_

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "memfit/graph/tensor/constant.h"

namespace memfit {

struct Graph;

using GraphPtr = std::shared_ptr<const Graph>;
using Ints = Shape;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;
using Attribute =
    std::variant<int64_t, float, std::string, Ints, Floats, ConstantPtr, GraphPtr, Strings>;

// Names an attribute's kind for messages, as in "an integer" or "a list of floats".
std::string_view KindName(const Attribute& attribute);

// A map from names to attributes, sorted by name. Once a graph is bound, its nodes have every
// attribute that has a default, and of the kind that their op declares. So the typed getters treat
// a missing attribute or a wrong kind as a bug.
class Attributes {
 public:
  using Entry = std::pair<std::string, Attribute>;

  Attributes() = default;
  Attributes(std::initializer_list<Entry> entries);

  const Attribute* Find(std::string_view name) const;
  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  void Set(std::string_view name, Attribute value);
  void Erase(std::string_view name);

  template <typename T>
  const T& Get(std::string_view name) const {
    return std::get<T>(Require(name));
  }
  int64_t Int(std::string_view name) const { return Get<int64_t>(name); }
  float Float(std::string_view name) const { return Get<float>(name); }
  const std::string& String(std::string_view name) const { return Get<std::string>(name); }
  const Ints& List(std::string_view name) const { return Get<Ints>(name); }

  // Tensors and graphs are equal when they are the same object, and floats when their bits are.
  friend bool operator==(const Attributes& a, const Attributes& b);

  // Makes Attributes usable with absl::HashOf and in the keys of Abseil's hash tables.
  template <typename H>
  friend H AbslHashValue(H state, const Attributes& attributes) {
    return H::combine(std::move(state), attributes.entries_);
  }

  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  const Attribute& Require(std::string_view name) const;

  std::vector<Entry> entries_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_ATTRIBUTES_H_
