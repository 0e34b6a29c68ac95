// The digest that ties a plan to the graph and the options that it was made for. The planner stores
// it in every plan, and RestorePlan (planner.h) uses a saved plan as it is only if it still
// matches. The digest detects edits and damage, not forgery: memory safety rests on the verifier
// and on the checks in restore.h.
#ifndef MEMFIT_PLANNER_IO_DIGEST_H_
#define MEMFIT_PLANNER_IO_DIGEST_H_

#include <cstdint>
#include <optional>
#include <string_view>

#include "memfit/planner/plan.h"
#include "memfit/planner/schedule/schedule.h"

namespace memfit {

// Part of every digest. Raise it in each release, so that the plans of earlier ones are made anew.
inline constexpr int kPlannerVersion = 1;

// A 64-bit hash that is the same in every process, and before and after a plan is saved and read.
// Adding takes time linear in what is added.
class Digest {
 public:
  // Starts with the planner's version and with PlanOptions::optimize.
  explicit Digest(bool optimize);

  // Adds the schedule's groups and its graph. Of the constants' elements it covers those for which
  // CoversElements is true. The names of values and nodes are left out.
  Digest& AddSchedule(const Schedule& schedule);

  // Adds the plan's graph likewise, and all else that is saved but for the source, the offsets of
  // storages, the arenas' sizes and the digest itself.
  Digest& AddPlan(const Plan& plan);

  // Returns nothing if something could not be hashed: a subgraph or a weight in an attribute, or
  // an int64 constant that is very large or cannot be read.
  std::optional<uint64_t> value() const { return complete_ ? std::optional(state_) : std::nullopt; }

  // Whether a digest covers the elements of a constant of this type. It does for small constants,
  // and for int64 ones, which tiling reads as tables of positions. Weights are never read.
  static bool CoversElements(const TensorType& type);

 private:
  template <typename... Parts>
  void Add(const Parts&... parts) {
    (AddOne(parts), ...);
  }
  template <typename T>
  void AddOne(const T& part);

  void AddWord(uint64_t word);
  void AddBytes(std::string_view bytes);
  void AddElements(const Constant& constant);
  void AddAttribute(const Attribute& attribute);
  void AddGraph(const Graph& graph);

  uint64_t state_ = 0;
  bool complete_ = true;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_IO_DIGEST_H_
