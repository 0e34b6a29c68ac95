// The options of one run, and the report that it returns.
#ifndef MEMFIT_RUNTIME_RUN_OPTIONS_H_
#define MEMFIT_RUNTIME_RUN_OPTIONS_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/status/status.h"

namespace memfit {

class Arena;
class Scope;

// What decides the numbers that the random ops draw in one run.
struct RandomState {
  uint64_t seed = 0;  // For the nodes that have no `seed` of their own.
  uint64_t run = 0;   // How many runs came before this one.
};

// The arena and the scope must outlive the run.
struct RunOptions {
  // Replaces the arena that the plan was prepared with.
  Arena* arena = nullptr;

  // Allocates the unbound outputs. The default is the context's pool.
  Scope* scope = nullptr;

  // Guards every operand of every step, and poisons dead bytes. If a kernel writes out of bounds or
  // changes an input, the run fails with an error that names it. This is slow, and the copies that
  // it makes are not counted in `working_bytes`.
  bool check = false;

  // Gives the run these random numbers, whatever other runs there are. Without it, a Model gives
  // each run its next ones (see ModelOptions::seed), and an Executor uses RandomState{}.
  std::optional<RandomState> random;
};

// Where a run kept its values and workspaces.
enum class MemoryUse : uint8_t {
  kStatic,   // In the arena.
  kDynamic,  // In reference-counted blocks.
  kMixed,    // Some in each.
};

constexpr std::string_view Name(MemoryUse use) {
  return use == MemoryUse::kStatic ? "static" : use == MemoryUse::kDynamic ? "dynamic" : "mixed";
}

struct RunReport {
  MemoryUse memory = MemoryUse::kStatic;

  // Why the run could not have all of the arena that its plan asks for. OK if it could.
  absl::Status fallback;

  // The peak of the bytes that the run held, as requested from the allocators: its part of the
  // arena, dynamic blocks, and the outputs that the caller had not bound.
  int64_t working_bytes = 0;

  // Whether the device's work was replayed from a recording, and not launched step by step.
  bool replayed = false;

  bool fell_back() const { return !fallback.ok(); }
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_RUN_OPTIONS_H_
