#include "memfit/graph/attributes.h"

#include <algorithm>
#include <bit>

#include "absl/log/check.h"

namespace memfit {

std::string_view KindName(const Attribute& attribute) {
  static constexpr std::string_view kNames[] = {
      "an integer",       "a float",  "a string", "a list of integers",
      "a list of floats", "a tensor", "a graph",  "a list of strings"};
  return kNames[attribute.index()];
}

Attributes::Attributes(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) Set(name, value);
}

const Attribute* Attributes::Find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

void Attributes::Set(std::string_view name, Attribute value) {
  const auto place = std::ranges::lower_bound(entries_, name, std::less(), &Entry::first);
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, name, std::move(value));
  }
}

void Attributes::Erase(std::string_view name) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.first == name; });
}

bool operator==(const Attributes& a, const Attributes& b) {
  const auto same_bits = [](float x, float y) {
    return std::bit_cast<uint32_t>(x) == std::bit_cast<uint32_t>(y);
  };
  return std::ranges::equal(a, b, [&](const Attributes::Entry& x, const Attributes::Entry& y) {
    if (x.first != y.first || x.second.index() != y.second.index()) return false;
    if (const auto* real = std::get_if<float>(&x.second))
      return same_bits(*real, std::get<float>(y.second));
    const auto* reals = std::get_if<Floats>(&x.second);
    return reals ? std::ranges::equal(*reals, std::get<Floats>(y.second), same_bits)
                 : x.second == y.second;
  });
}

const Attribute& Attributes::Require(std::string_view name) const {
  const Attribute* attribute = Find(name);
  CHECK(attribute != nullptr) << name;
  return *attribute;
}

}  // namespace memfit
