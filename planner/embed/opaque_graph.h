// The planner for a compiler that has operators and kernels of its own. It links none of memfit's.
//
//   OpaqueGraph graph;
//   const ValueId x = graph.AddInput({"x", 4096});
//   const auto conv = graph.Add({.name = "conv", .inputs = {x}, .outputs = {{"y", 8192}}});
//   graph.AddOutput(conv.outputs[0]);
//   absl::StatusOr<Assignment> plan = graph.Assign();  // plan->addresses[x].offset
#ifndef MEMFIT_PLANNER_EMBED_OPAQUE_GRAPH_H_
#define MEMFIT_PLANNER_EMBED_OPAQUE_GRAPH_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/opaque.h"
#include "memfit/planner/plan.h"

namespace memfit {

using OperatorId = Id<struct OperatorTag>;

// A buffer for the planner to place. Leave out those that have an address already, such as weights.
struct OpaqueValue {
  std::string name = {};  // For messages.
  int64_t bytes = 0;
  int64_t alignment = 1;  // A power of two. The space's alignment applies as well.
  SpaceId space{0};
  // If above 0, the value may move to a space that has a capacity, and gains this much there, in a
  // unit of your choice. Otherwise it is pinned to `space`.
  int64_t benefit = 0;
};

struct Operator {
  std::string name = {};
  std::vector<ValueId> inputs = {};
  std::vector<OpaqueValue> outputs = {};
  std::vector<OpaqueValue> workspaces = {};  // Needed only while the operator runs.
  std::vector<Alias> aliases = {};           // The inputs that its outputs may overwrite.
  int32_t stream = 0;                        // From 0 to 63.
  std::vector<OperatorId> after = {};        // Control edges.
};

struct Address {
  friend bool operator==(const Address&, const Address&) = default;

  SpaceId space{0};
  int64_t offset = 0;
};

// A plan, in the caller's terms.
struct Assignment {
  std::vector<OperatorId> order;  // The order in which the operators are launched.
  IdVector<ValueId, Address> addresses;
  // The operators of other streams that each must wait for. May be empty if there are none.
  IdVector<OperatorId, std::vector<OperatorId>> waits;
  IdVector<SpaceId, int64_t> arena_bytes;
};

struct AssignOptions {
  // Whether operators may run in another order than they were added in, if all are on stream 0.
  bool reorder = false;
  bool alias = true;
};

// Ids count from 0 in the order of adding. A mistake, such as an id that does not exist yet, is
// reported by the calls that return a status.
class OpaqueGraph {
 public:
  struct Added {
    OperatorId id;
    std::vector<ValueId> outputs, workspaces;
  };

  explicit OpaqueGraph(std::vector<Space> spaces = {Space{}})
      : spaces_(spaces.begin(), spaces.end()) {}

  // An input is in its place before the first operator, and an output stays after the last.
  ValueId AddInput(OpaqueValue value);
  void AddOutput(ValueId value);

  // Every operator runs, whether or not its outputs are read.
  Added Add(Operator op);

  // A range of another value's bytes, which keeps that value alive.
  ValueId AddView(ValueId base, int64_t offset, int64_t bytes);

  // A space that is too small for what is pinned to it is OutOfRange.
  absl::StatusOr<Assignment> Assign(const AssignOptions& options = {}) const;

  // Checks an assignment from anywhere. A clash is reported with the two values, the step, counted
  // from 1, and the bytes. The address of a view is not read.
  absl::Status Verify(const Assignment& assignment) const;

  // Returns the result of Assign as a Plan, for saving, a report or a C header. Its first step
  // stands for the inputs, and its last for the outputs.
  absl::StatusOr<Plan> MakePlan(const AssignOptions& options = {}) const;

 private:
  friend class Lowering;

  struct Entry {
    OpaqueValue value;
    ValueId base;  // For a view, the underlying value, which is not itself a view.
    int64_t offset = 0;
  };

  ValueId AddValue(Entry entry);
  bool Exists(ValueId value, std::string_view user);
  absl::Status CheckShape(const Assignment& given) const;

  IdVector<SpaceId, Space> spaces_;
  IdVector<ValueId, Entry> values_;
  IdVector<OperatorId, std::pair<Operator, Added>> operators_;
  std::vector<ValueId> inputs_, outputs_;
  absl::Status status_;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_EMBED_OPAQUE_GRAPH_H_
