// Translates an OpaqueGraph into a graph of Opaque nodes, and plans for that to and from
// Assignments.
#ifndef MEMFIT_PLANNER_EMBED_LOWERING_H_
#define MEMFIT_PLANNER_EMBED_LOWERING_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "memfit/graph/op.h"
#include "memfit/planner/embed/opaque_graph.h"
#include "memfit/planner/planner.h"

namespace memfit {

// The first node makes the inputs, and the last reads the outputs. A workspace is an output that
// nothing reads, and a control edge is a token: a value of no use but to be read.
class Lowering {
 public:
  // `source` must have no mistake, and must outlive this.
  Lowering(const OpaqueGraph& source, bool movable) : Lowering(source, movable, nullptr) {}

  absl::StatusOr<Plan> MakePlan(bool aliases) const;

  // `plan` comes from MakePlan.
  Assignment AssignmentOf(const Plan& plan) const;

  // A plan that says what `given` does, right or wrong, for the verifier. `given` must have an
  // entry for each of the source's values, spaces and operators.
  static absl::StatusOr<Plan> PlanOf(const OpaqueGraph& source, const Assignment& given);

 private:
  // What a node stands for. The first and the last have no operator.
  struct Origin {
    OperatorId op;
    Values outputs;
  };

  // With `given`, values lie in the spaces that it says, whatever their capacity.
  Lowering(const OpaqueGraph& source, bool movable, const Assignment* given);

  ValueId AddValue(std::string name, int64_t bytes, SpaceId space);
  ValueId AddToken(std::string_view name);
  void AddNodes();
  void AddViews(const Values& inputs);
  void AddNode(Operator op, OperatorId id, Values outputs, ValueId token);

  absl::StatusOr<Plan> RunPlanner(PlanOptions options) const;
  const Origin& OriginOf(const Plan& plan, const Step& step) const;

  // None for a view.
  IdVector<ValueId, StorageId> StoragesIn(const Plan& plan) const;

  const OpaqueGraph& source_;
  const bool movable_;
  Graph graph_;  // The caller's values keep their ids in it.

  IdVector<OperatorId, ValueId> tokens_;
  absl::flat_hash_set<ValueId> sliced_;
  // Binding renumbers nodes and keeps their names, so each node is given a name of its own.
  absl::flat_hash_map<std::string, Origin> origins_;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_EMBED_LOWERING_H_
