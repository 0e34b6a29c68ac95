#include "memfit/planner/io/digest.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>
#include <variant>

#include "memfit/graph/op.h"

namespace memfit {
namespace {

// Hashing a larger constant would slow every plan down, so a graph that has one gets no digest.
constexpr int64_t kMaxHashedBytes = 1 << 20;

}  // namespace

// Lists start with their length, so that different inputs give different sequences of words.
template <typename T>
void Digest::AddOne(const T& part) {
  if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    AddWord(static_cast<uint64_t>(part));
  } else if constexpr (std::is_same_v<T, float>) {
    AddWord(std::bit_cast<uint32_t>(part));
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    AddBytes(part);
  } else if constexpr (requires { part.index(); }) {
    Add(part.index());
  } else if constexpr (requires { part.has_value(); }) {
    Add(part.has_value(), part.value_or(0));
  } else if constexpr (requires { part.second; }) {
    Add(part.first, part.second);
  } else {
    Add(part.size());
    for (const auto& element : part) Add(element);
  }
}

Digest::Digest(bool optimize) { Add(kPlannerVersion, optimize); }

Digest& Digest::AddSchedule(const Schedule& schedule) {
  AddGraph(schedule.graph);
  Add(schedule.groups);
  return *this;
}

Digest& Digest::AddPlan(const Plan& plan) {
  Add(plan.memory, plan.goal, plan.budget, plan.without, plan.threads, plan.bindings);
  Add(plan.value_bounds, plan.bounded, plan.unplanned, plan.peak_as_written, plan.peak_after_pass);
  AddGraph(plan.graph);
  Add(plan.placements.size(), plan.storages.size(), plan.steps.size());
  for (const auto& [storage, layout] : plan.placements) {
    Add(storage);
    if (storage) Add(layout.offset, layout.strides);
  }
  for (const Storage& storage : plan.storages) {
    Add(storage.kind, storage.space, storage.bytes, storage.alignment, storage.references,
        storage.format);
  }
  for (const Step& step : plan.steps) {
    Add(step.nodes, step.kernel, step.inputs, step.outputs, step.workspaces, step.stream,
        step.waits);
    Add(step.request.input_strides, step.request.fixed_strides, step.request.workspace_limit);
  }
  return *this;
}

bool Digest::CoversElements(const TensorType& type) {
  return type.bytes() <= kSmallConstantBytes || type.dtype == DType::kInt64;
}

// Each step is a bijection of the state, so a change to a single word always changes the digest.
// The multiplier is 2^64 divided by the golden ratio.
void Digest::AddWord(uint64_t word) {
  state_ = (state_ ^ word) * 0x9e3779b97f4a7c15;
  state_ ^= state_ >> 29;
}

void Digest::AddBytes(std::string_view bytes) {
  AddWord(bytes.size());
  for (size_t start = 0; start < bytes.size(); start += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, &bytes[start], std::min(sizeof(word), bytes.size() - start));
    AddWord(word);
  }
}

void Digest::AddElements(const Constant& constant) {
  complete_ &= CoversElements(constant.type) && constant.type.bytes() <= kMaxHashedBytes;
  if (!complete_) return;
  const absl::StatusOr<Literal> literal = Load(constant);
  complete_ = literal.ok();
  if (!complete_) return;
  Add(constant.type.dtype, constant.type.shape);
  AddBytes(std::string_view(reinterpret_cast<const char*>(literal->data()), constant.type.bytes()));
}

// Bodies and their sub-plans are left out, because loading replaces them (see RestoreBodies).
void Digest::AddAttribute(const Attribute& attribute) {
  Add(attribute.index());
  std::visit(
      [this]<typename T>(const T& value) {
        if constexpr (std::is_same_v<T, ConstantPtr>) {
          AddElements(*value);
        } else if constexpr (!std::is_same_v<T, GraphPtr>) {
          Add(value);
        }
      },
      attribute);
}

void Digest::AddGraph(const Graph& graph) {
  Add(graph.spaces.size(), graph.values.size(), graph.nodes.size(), graph.outputs.size());
  for (const Space& space : graph.spaces) Add(space.name, space.alignment, space.capacity);
  for (const Value& value : graph.values) {
    Add(value.type.dtype, value.type.shape, value.space, value.constant != nullptr);
    if (value.constant && CoversElements(value.type)) AddElements(*value.constant);
  }
  for (const Node& node : graph.nodes) {
    Add(node.op->name, node.inputs, node.outputs, node.stream, node.device);
    Add(node.attributes.end() - node.attributes.begin(), node.workspaces.size());
    for (const auto& [name, attribute] : node.attributes) {
      Add(name);
      AddAttribute(attribute);
    }
    for (const Workspace& workspace : node.workspaces) Add(workspace.bytes, workspace.alignment);
  }
  Add(graph.inputs);
  for (const Output& output : graph.outputs) Add(output.name, output.value);
}

}  // namespace memfit
