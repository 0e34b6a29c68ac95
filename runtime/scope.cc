#include "memfit/runtime/scope.h"

#include "memfit/base/status.h"

namespace memfit {

Scope::Scope(ScopeStack& stack) : stack_(stack) {
  if (stack.idle_.empty()) return;
  level_ = std::move(stack.idle_.back());
  stack.idle_.pop_back();
}

Scope::~Scope() {
  blocks_.clear();
  for (const auto& [place, arena] : level_) arena->EndCycle();
  stack_.idle_.push_back(std::move(level_));
}

absl::StatusOr<Tensor> Scope::Allocate(TensorType type, Place place) {
  MEMFIT_ASSIGN_OR_RETURN(std::shared_ptr<SpillArena> arena, ArenaOf(place));
  MEMFIT_ASSIGN_OR_RETURN(Tensor tensor,
                          Tensor::Allocate(std::move(type), std::move(arena), place));
  blocks_.push_back(tensor.block());
  return tensor;
}

absl::StatusOr<std::shared_ptr<SpillArena>> Scope::ArenaOf(Place place) {
  if (const auto found = level_.find(place); found != level_.end()) return found->second;
  MEMFIT_ASSIGN_OR_RETURN(const Memory memory, stack_.context_->Find(place));
  return level_[place] = std::make_shared<SpillArena>(memory.direct);
}

}  // namespace memfit
