// Releasing everything that one iteration allocated, on every device, at once.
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

// The memory of one thread's scopes. Each depth has a SpillArena for each place, so an inner scope
// learns its size without moving what an outer one holds. It must outlive its scopes.
class ScopeStack {
 public:
  explicit ScopeStack(std::shared_ptr<Context> context) : context_(std::move(context)) {}

  // Frees the planes that ended scopes have left for the next ones.
  void Release() { idle_.clear(); }

 private:
  friend class Scope;
  using Level = std::map<Place, std::shared_ptr<SpillArena>>;

  std::shared_ptr<Context> context_;
  std::vector<Level> idle_;  // The one for the next scope is last.
};

// What it allocates is valid until it ends, and after that for as long as a copy of the tensor
// exists, on any thread. Queued work that uses the bytes must be done by then.
class Scope {
 public:
  explicit Scope(ScopeStack& stack);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  // The elements are not initialised.
  absl::StatusOr<Tensor> Allocate(TensorType type, Place place = {});

  // The allocator behind that. What comes straight from it is not held until the scope ends.
  absl::StatusOr<std::shared_ptr<SpillArena>> ArenaOf(Place place);

 private:
  ScopeStack& stack_;
  ScopeStack::Level level_;
  std::vector<Block> blocks_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_SCOPE_H_
