// Typed indices, and the vector that they index.
#ifndef MEMFIT_BASE_ID_H_
#define MEMFIT_BASE_ID_H_

#include <compare>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

namespace memfit {

// An index that can be used only with containers of its own tag. The default id is null, and
// converts to false.
template <typename Tag>
class Id {
 public:
  constexpr Id() = default;
  constexpr explicit Id(int32_t index) : index_(index) {}

  constexpr int32_t index() const { return index_; }
  constexpr explicit operator bool() const { return index_ >= 0; }
  friend constexpr auto operator<=>(Id, Id) = default;

  template <typename H>
  friend H AbslHashValue(H state, Id id) {
    return H::combine(std::move(state), id.index_);
  }

 private:
  int32_t index_ = -1;
};

// A vector indexed by `Key`, which is an Id.
template <typename Key, typename T>
class IdVector : private std::vector<T> {
  using Base = std::vector<T>;

 public:
  using Base::Base, Base::begin, Base::end, Base::size, Base::empty, Base::resize;
  using typename Base::value_type, typename Base::const_iterator;

  decltype(auto) operator[](Key key) { return Base::operator[](key.index()); }
  decltype(auto) operator[](Key key) const { return Base::operator[](key.index()); }
  bool contains(Key key) const { return key && static_cast<size_t>(key.index()) < size(); }

  Key Add(T item) {
    Base::push_back(std::move(item));
    return Key(size() - 1);
  }

  // The keys of the current items, in order. Items that are added later are not included.
  auto ids() const {
    return std::views::iota(0, static_cast<int32_t>(size())) |
           std::views::transform([](int32_t index) { return Key(index); });
  }

  friend bool operator==(const IdVector& a, const IdVector& b) {
    return static_cast<const Base&>(a) == static_cast<const Base&>(b);
  }
};

}  // namespace memfit

#endif  // MEMFIT_BASE_ID_H_
