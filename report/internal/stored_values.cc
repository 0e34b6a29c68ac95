#include "memfit/report/internal/stored_values.h"

#include <algorithm>

#include "absl/strings/strip.h"
#include "memfit/planner/analysis/enclosing_concats.h"

namespace memfit {
namespace {

bool ConsumeRange(std::string_view& name) {
  const size_t open = name.rfind('[');
  if (open == std::string_view::npos || name.find(':', open) == std::string_view::npos ||
      name.back() != ']' || name.find_first_not_of("0123456789:", open + 1) != name.size() - 1) {
    return false;
  }
  name = name.substr(0, open);
  return true;
}

// Maps each value to the one that the report lists it under: the source of a view, the output of
// the in-place Concat that it is a part of, or else itself.
IdVector<ValueId, ValueId> OwnersOf(const Plan& plan) {
  IdVector<ValueId, ValueId> owners = EnclosingConcats(plan);
  IdVector<ValueId, bool> written(plan.graph.values.size());
  for (const Step& step : plan.steps) {
    for (const ValueId output : step.outputs) written[output] = written[owners[output]] = true;
  }
  for (const Node& node : plan.graph.nodes) {
    if (node.inputs.empty() || !node.inputs[0]) continue;
    for (const ValueId view : node.outputs) {
      if (view && !written[owners[view]] &&
          plan.placements[view].storage == plan.placements[node.inputs[0]].storage) {
        owners[view] = owners[node.inputs[0]];
      }
    }
  }
  return owners;
}

Report::StoredValue StoredValueFor(const Value& value, int32_t begin) {
  const std::string_view base_name = BaseNameOf(value.name);
  return {.base_name = std::string(base_name),
          .tile = value.name.substr(base_name.size()),
          .type = ToString(value.type),
          .bytes = value.type.bytes(),
          .begin = begin};
}

}  // namespace

std::string_view BaseNameOf(std::string_view name) {
  std::string_view base_name = name;
  while (true) {
    if (ConsumeRange(name)) {
      base_name = name;
    } else if (!absl::ConsumeSuffix(&name, "/part") && !absl::ConsumeSuffix(&name, "/copy")) {
      return base_name;
    }
  }
}

IdVector<StorageId, std::vector<Report::StoredValue>> StoredValuesOf(const Plan& plan) {
  const IdVector<ValueId, ValueId> owners = OwnersOf(plan);
  IdVector<StorageId, std::vector<Report::StoredValue>> stored(plan.storages.size());
  // The index of each value in its storage's list, or -1.
  IdVector<ValueId, int32_t> positions(plan.graph.values.size(), -1);
  const auto touch = [&](ValueId value, StepId step) {
    const ValueId owner = owners[value];
    if (positions[owner] < 0) return;
    stored[plan.placements[owner].storage][positions[owner]].end = step.index() + 1;
  };
  for (const StepId step : plan.steps.ids()) {
    for (const ValueId output : plan.steps[step].outputs) {
      const ValueId owner = owners[output];
      std::vector<Report::StoredValue>& neighbours = stored[plan.placements[owner].storage];
      if (positions[owner] < 0) {
        positions[owner] = neighbours.size();
        neighbours.push_back(StoredValueFor(plan.graph.values[owner], step.index()));
      }
      ++neighbours[positions[owner]].parts;
      touch(output, step);
    }
    for (const ValueId input : plan.steps[step].inputs) {
      if (input) touch(input, step);
    }
  }
  for (const Output& output : plan.graph.outputs)
    touch(output.value, StepId(plan.steps.size() - 1));
  return stored;
}

}  // namespace memfit
