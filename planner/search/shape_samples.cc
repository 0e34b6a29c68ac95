#include "memfit/planner/search/shape_samples.h"

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "absl/strings/str_join.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

constexpr int64_t kMaxExhaustiveShapes = 64;
constexpr int64_t kMaxGap = 256;  // Between an accepted extent and the next.
constexpr int64_t kNoBound = kMaxTensorBytes;

// Symbols whose extents must change together, such as `past` and `total` where total = past + new.
// A symbol that is tied to no other is a direction by itself.
using Direction = std::set<std::string>;

Bindings Moved(Bindings shape, const Direction& direction, int64_t distance) {
  for (const std::string& symbol : direction) shape[symbol] += distance;
  return shape;
}

bool Overlap(const Direction& a, const Direction& b) {
  return std::ranges::any_of(a, [&](const std::string& symbol) { return b.contains(symbol); });
}

bool AreFew(const Bindings& bounds) {
  int64_t shapes = 1;
  return std::ranges::all_of(bounds, [&](const auto& bound) {
    return bound.second <= kMaxExhaustiveShapes && (shapes *= bound.second) <= kMaxExhaustiveShapes;
  });
}

std::set<Bindings> AllShapes(const Bindings& bounds) {
  std::set<Bindings> shapes = {bounds};
  for (const auto& [symbol, bound] : bounds) {
    for (Bindings shape : std::set(shapes)) {
      for (shape[symbol] = 1; shape[symbol] < bound; ++shape[symbol]) shapes.insert(shape);
    }
  }
  return shapes;
}

absl::Status LackOfBounds(const std::set<std::string>& symbols) {
  return Invalid("a dimension of the inputs is not bound; give each its extent with --dim, or a ",
                 "bound, as with --max-dim ", absl::StrJoin(symbols, "=N --max-dim "), "=N");
}

class Sampler {
 public:
  Sampler(const ShapeRange& range, absl::FunctionRef<absl::Status(const Bindings&)> check)
      : range_(range), bounds_(range.bounds), check_(check) {
    for (const std::string& symbol : range.unbounded) bounds_[symbol] = kNoBound;
  }

  absl::StatusOr<ShapeSamples> Run() && {
    MEMFIT_ASSIGN_OR_RETURN(Bindings largest, AnyShape());
    MEMFIT_RETURN_IF_ERROR(FindDirections(largest));
    for (const Direction& direction : directions_) {
      const std::optional<Bindings> raised =
          Highest(largest, direction, RoomIn(largest, direction));
      if (!raised) return ErrorAt(Moved(largest, direction, RoomIn(largest, direction)));
      largest = *raised;
    }
    Bindings least = largest;
    for (const Direction& direction : directions_) least = Lowered(least, direction);
    samples_.all = {largest};
    for (const Direction& direction : directions_) SampleAlong(direction, least, largest);
    samples_.all.insert(samples_.maximal.begin(), samples_.maximal.end());
    samples_.exhaustive = AreFew(bounds_);
    if (samples_.exhaustive) {
      for (const Bindings& shape : AllShapes(bounds_)) {
        if (Accepts(shape)) samples_.all.insert(shape);
      }
    }
    return std::move(samples_);
  }

 private:
  const absl::Status& Check(const Bindings& shape) {
    const auto [known, is_new] = checked_.try_emplace(shape);
    if (is_new) known->second = check_(shape);
    return known->second;
  }

  bool Accepts(const Bindings& shape) { return Check(shape).ok(); }

  absl::Status ErrorAt(const Bindings& shape) {
    return At(Check(shape), "with ", absl::StrJoin(shape, ", ", absl::PairFormatter("=")));
  }

  Bindings AllAt(int64_t extent) const {
    Bindings shape = bounds_;
    for (auto& [symbol, bound] : shape) bound = std::min(bound, extent);
    return shape;
  }

  // Finds an accepted shape within the bounds. Extents of 1 come last, since broadcasting lets a
  // graph accept them where it accepts no others.
  absl::StatusOr<Bindings> AnyShape() {
    Bindings first = range_.unbounded.empty() ? bounds_ : AllAt(2);
    if (Accepts(first)) return first;
    if (!absl::IsInvalidArgument(Check(first))) return ErrorAt(first);
    std::vector<int64_t> extents;
    for (const auto& [symbol, extent] : range_.fixed) {
      if (extent > 1) extents.insert(extents.end(), {extent, extent + 2});
    }
    for (int64_t extent = 2; extent <= kMaxGap; ++extent) extents.push_back(extent);
    extents.push_back(1);
    for (const int64_t extent : extents) {
      if (Accepts(AllAt(extent))) return AllAt(extent);
      for (const auto& [symbol, bound] : bounds_) {
        Bindings shape = AllAt(2);
        shape[symbol] = std::min(extent, bound);
        if (Accepts(shape)) return shape;
      }
    }
    return range_.unbounded.empty() ? ErrorAt(first) : LackOfBounds(range_.unbounded);
  }

  // Doubling an extent keeps it a multiple.
  bool CanMove(const Bindings& shape, const Direction& direction) {
    return Accepts(Moved(shape, direction, 1)) ||
           Accepts(Moved(shape, direction, shape.at(*direction.begin())));
  }

  // Tries `symbol` with each other one, then with all the `tied` ones, and then with all but one.
  Direction DirectionOf(const std::string& symbol, const Bindings& shape, const Direction& tied) {
    for (const auto& [other, extent] : shape) {
      if (CanMove(shape, {symbol, other})) return {symbol, other};
    }
    if (CanMove(shape, tied)) return tied;
    for (const std::string& other : tied) {
      Direction rest = tied;
      if (other != symbol && rest.erase(other) > 0 && CanMove(shape, rest)) return rest;
    }
    return {symbol};
  }

  absl::Status FindDirections(const Bindings& shape) {
    Direction tied;
    for (const auto& [symbol, extent] : shape) {
      if (CanMove(shape, {symbol})) {
        directions_.push_back({symbol});
      } else {
        tied.insert(symbol);
      }
    }
    for (const std::string& symbol : tied) {
      if (std::ranges::none_of(directions_, std::bind_front(Overlap, Direction{symbol})))
        directions_.push_back(DirectionOf(symbol, shape, tied));
    }
    // A sum that may exceed its terms must rise after them, or it would leave them no room.
    std::ranges::stable_sort(directions_, std::greater(), &Direction::size);
    std::set<std::string> open;
    for (const Direction& direction : directions_) {
      if (std::ranges::includes(range_.unbounded, direction)) open.insert(*direction.begin());
    }
    return open.empty() ? absl::OkStatus() : LackOfBounds(open);
  }

  // How far `shape` can move before it passes a bound.
  int64_t RoomIn(const Bindings& shape, const Direction& direction) const {
    int64_t room = kNoBound;
    for (const std::string& symbol : direction)
      room = std::min(room, bounds_.at(symbol) - shape.at(symbol));
    return room;
  }

  // Moves `shape` by `distance`, or by as little less as the graph accepts.
  std::optional<Bindings> Highest(const Bindings& shape, const Direction& direction,
                                  int64_t distance) {
    for (int64_t each = distance; each >= std::max<int64_t>(distance - kMaxGap, 0); --each) {
      if (Bindings moved = Moved(shape, direction, each); Accepts(moved)) return moved;
    }
    return std::nullopt;
  }

  Bindings Raised(const Bindings& shape, const Direction& direction) {
    return Highest(shape, direction, RoomIn(shape, direction)).value_or(shape);
  }

  // A tied extent may go down to 0, since that leaves the most room for the others.
  Bindings Lowered(const Bindings& shape, const Direction& direction) {
    int64_t room = kNoBound;
    for (const std::string& symbol : direction)
      room = std::min(room, shape.at(symbol) - (direction.size() > 1 ? 0 : 1));
    for (int64_t each = room; each > std::max<int64_t>(room - kMaxGap, 0); --each) {
      if (Bindings moved = Moved(shape, direction, -each); Accepts(moved)) return moved;
    }
    return shape;
  }

  void SampleAlong(const Direction& direction, const Bindings& least, const Bindings& largest) {
    std::vector<Direction> rivals;  // The other directions that compete for one of its bounds.
    for (const Direction& other : directions_) {
      if (other != direction && Overlap(other, direction)) rivals.push_back(other);
    }
    Bindings start = largest;
    for (const Direction& rival : rivals) start = Lowered(start, rival);
    start = Lowered(start, direction);
    const auto filled = [&](Bindings shape) {
      for (const Direction& rival : rivals) shape = Raised(shape, rival);
      return shape;
    };
    const auto add = [&](int64_t distance) {
      if (const auto shape = Highest(start, direction, distance))
        samples_.all.insert(filled(*shape));
    };
    const int64_t room = RoomIn(start, direction), most = RoomIn(least, direction);
    samples_.maximal.insert(filled(Raised(start, direction)));
    for (const int64_t distance : {room / 2, room - 1, room}) add(distance);
    // A small shape may need more memory than a large one, by being too small to tile.
    for (int64_t next = 1; next <= room; next += std::max<int64_t>(next / 2, 1)) add(next - 1);
    for (const int64_t distance : {int64_t{0}, most / 2, most - 1, most}) {
      if (const auto shape = Highest(least, direction, distance)) samples_.all.insert(*shape);
    }
  }

  const ShapeRange& range_;
  Bindings bounds_;  // Of every symbol that is varied.
  const absl::FunctionRef<absl::Status(const Bindings&)> check_;
  std::map<Bindings, absl::Status> checked_;
  std::vector<Direction> directions_;
  ShapeSamples samples_;
};

}  // namespace

absl::StatusOr<ShapeSamples> SampleShapes(const ShapeRange& range,
                                          absl::FunctionRef<absl::Status(const Bindings&)> check) {
  return Sampler(range, check).Run();
}

}  // namespace memfit
