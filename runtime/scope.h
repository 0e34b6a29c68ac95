// Scopes are a mark-and-release allocator: everything that a scope allocated, on any device, is
// released at once when it ends.
//
//   ScopeStack stack(context);
//   Scope weights(stack);
//   ...weights.Allocate(type)...
//   while (...) {
//     Scope iteration(stack);  // The mark.
//     ...iteration.Allocate(type, place)...
//   }
#ifndef MEMFIT_RUNTIME_SCOPE_H_
#define MEMFIT_RUNTIME_SCOPE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/runtime/context.h"
#include "memfit/runtime/spill_arena.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

// The memory behind one thread's nested scopes. Each nesting depth has a SpillArena for each place,
// so an inner scope's memory can be resized without moving an outer scope's. It must outlive its
// scopes.
class ScopeStack {
 public:
  explicit ScopeStack(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  // Frees the memory that ended scopes have left for reuse.
  void Release() { idle_.clear(); }

 private:
  friend class Scope;
  using Level = std::map<Place, std::shared_ptr<SpillArena>>;

  std::shared_ptr<Context> context_;
  std::vector<Level> idle_;  // The next scope takes the last level.
};

// A tensor from a scope is valid until the scope ends, and after that for as long as a copy of the
// tensor exists, on any thread. Queued device work that uses its bytes must be done by then.
class Scope {
 public:
  explicit Scope(ScopeStack& stack);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  // The elements are not initialised.
  absl::StatusOr<Tensor> Allocate(TensorType type, Place place = {});

  // The allocator that Allocate uses. The scope does not keep alive the blocks that are taken
  // directly from it.
  absl::StatusOr<std::shared_ptr<SpillArena>> ArenaOf(Place place);

 private:
  ScopeStack& stack_;
  ScopeStack::Level level_;
  std::vector<Block> blocks_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_SCOPE_H_
