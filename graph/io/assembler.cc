#include "memfit/graph/io/assembler.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/dedup_constants.h"
#include "memfit/graph/validate.h"

namespace memfit {

ValueId Assembler::Find(std::string_view name) {
  if (name.empty()) return {};
  ValueId& id = ids_[name];
  if (!id) id = graph_.values.Add({.name = std::string(name)});
  return id;
}

absl::StatusOr<ValueId> Assembler::Require(std::string_view name, std::string_view role) {
  if (name.empty()) return Invalid(role, " has no name");
  return Find(name);
}

absl::Status Assembler::AddConstant(std::string_view name, absl::StatusOr<ConstantPtr> constant) {
  MEMFIT_ASSIGN_OR_RETURN(const ValueId id, Require(name, "a constant"));
  if (graph_.values[id].constant) return Invalid("the constant '", name, "' is given twice");
  MEMFIT_ASSIGN_OR_RETURN(graph_.values[id].constant,
                          At(std::move(constant), "constant '", name, "'"));
  return absl::OkStatus();
}

std::vector<std::string> Assembler::Unassigned() const {
  const IdVector<ValueId, NodeId> producers = Producers(graph_);
  IdVector<ValueId, bool> is_input(graph_.values.size());
  for (const ValueId input : graph_.inputs) is_input[input] = true;
  std::vector<std::string> names;
  for (const ValueId id : graph_.values.ids()) {
    const Value& value = graph_.values[id];
    if (!producers[id] && !is_input[id] && !value.constant) names.push_back(value.name);
  }
  return names;
}

absl::StatusOr<Graph> Assembler::Finish() && {
  for (const ValueId id : graph_.inputs) {
    Value& input = graph_.values[id];
    for (size_t axis = 0; input.declared && axis < input.declared->shape.size(); ++axis) {
      auto& [extent, symbol] = input.declared->shape[axis];
      if (!extent && symbol.empty()) symbol = absl::StrCat(input.name, ":", axis);
    }
  }
  MEMFIT_RETURN_IF_ERROR(SortNodes(graph_));
  ShareEqualConstants(graph_);
  return std::move(graph_);
}

void Unsupported::Add(std::string op) {
  // A name with white space around it is quoted, or the space would not show in the message.
  ops_.insert(absl::StripAsciiWhitespace(op) == op ? std::move(op) : absl::StrCat("'", op, "'"));
}

absl::Status Unsupported::status() const {
  if (ops_.empty()) return absl::OkStatus();
  return absl::UnimplementedError(absl::StrCat("unsupported operator", ops_.size() > 1 ? "s" : "",
                                               ": ", absl::StrJoin(ops_, ", ")));
}

}  // namespace memfit
