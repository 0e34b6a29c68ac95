// Connects OpaqueGraph to the planner: translates it into a Graph of Opaque nodes, and converts
// between that graph's Plans and Assignments.
#ifndef MEMFIT_PLANNER_EMBED_INTERNAL_LOWERING_H_
#define MEMFIT_PLANNER_EMBED_INTERNAL_LOWERING_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "memfit/graph/op.h"
#include "memfit/planner/embed/opaque_graph.h"
#include "memfit/planner/planner.h"

namespace memfit {

// In the lowered graph, an extra first node produces the inputs and an extra last node reads the
// outputs. A workspace becomes an output that nothing reads. A control edge becomes a token: an
// empty value that one node produces and the other reads.
class Lowering {
 public:
  // `source` must have recorded no error, and must outlive this. If `movable`, the planner may
  // reorder its operators.
  Lowering(const OpaqueGraph& source, bool movable) : Lowering(source, movable, nullptr) {}

  absl::StatusOr<Plan> MakePlan(bool aliases) const;

  // `plan` comes from MakePlan.
  Assignment AssignmentOf(const Plan& plan) const;

  // Returns a plan with the order, waits and addresses of `given`, valid or not, for the verifier.
  // `given` must have an entry for each of the source's values, spaces and operators.
  static absl::StatusOr<Plan> PlanOf(const OpaqueGraph& source, const Assignment& given);

 private:
  // The operator and the values that a node stands for. The first and last nodes have no operator.
  struct Origin {
    OperatorId op;
    Values outputs;
  };

  // If `given` is not null, values are put in the spaces that it names, and capacities are ignored.
  Lowering(const OpaqueGraph& source, bool movable, const Assignment* given);

  ValueId AddValue(std::string name, int64_t bytes, SpaceId space);
  ValueId AddToken(std::string_view name);
  void AddNodes();
  void AddViews(const Values& inputs);
  void AddNode(Operator op, OperatorId id, Values outputs, ValueId token);

  absl::StatusOr<Plan> RunPlanner(PlanOptions options) const;
  const Origin& OriginOf(const Plan& plan, const Step& step) const;

  // Returns the storage of each of the source's values, or a null id for a view.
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

#endif  // MEMFIT_PLANNER_EMBED_INTERNAL_LOWERING_H_
