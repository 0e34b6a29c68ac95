#include "memfit/planner/embed/c_header.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

constexpr std::string_view kPreamble = R"(/* Written by memfit. Sizes and offsets are in bytes.
 *
 * $0_ARENA_BYTES_s, $0_ARENA_ALIGNMENT_s: the buffer of each space s.
 * $0_OFFSET_v, $0_BYTES_v: the place of each value or workspace v. It lies in the arena of the space
 *   $0_SPACE_v, or in the caller's input $0_INPUT_v or output $0_OUTPUT_v, by number.
 *   A constant has none of these three.
 * $0_STRIDES_v: in elements, for a value that is not row-major.
 * $0_STEPS(X): X(name, stream) for each step, in the order of launching.
 * $0_READS_s(X), $0_WRITES_s(X): X(v) for each operand of the step s.
 * $0_WAITS(X): X(step, earlier) for each step that must wait for one of another stream.
 */
#ifndef $0_PLAN_H_
#define $0_PLAN_H_

)";

// Turns names into unique C identifiers.
class Identifiers {
 public:
  std::string Next(std::string_view name) {
    std::string plain = absl::AsciiStrToUpper(name.empty() ? "unnamed" : name);
    std::ranges::replace_if(plain, [](unsigned char c) { return !absl::ascii_isalnum(c); }, '_');
    std::string unique = plain;
    while (!uses_.try_emplace(unique, 1).second) unique = absl::StrCat(plain, "_", ++uses_[plain]);
    return unique;
  }

 private:
  absl::flat_hash_map<std::string, int> uses_;
};

class HeaderWriter {
 public:
  HeaderWriter(const Plan& plan, std::string_view prefix)
      : plan_(plan), prefix_(Identifiers().Next(prefix)) {
    if (!absl::ascii_isalpha(prefix_[0])) prefix_.insert(0, "PLAN_");
  }

  std::string Write() && {
    text_ = absl::Substitute(kPreamble, prefix_);
    Identifiers spaces;
    for (const SpaceId id : plan_.graph.spaces.ids()) {
      const std::string name = spaces.Next(plan_.graph.spaces[id].name);
      Define("ARENA_BYTES", name, plan_.arena_bytes[id]);
      Define("ARENA_ALIGNMENT", name, ArenaAlignment(plan_, id));
    }
    for (size_t i = 0; i < plan_.graph.inputs.size(); ++i)
      numbers_[plan_.placements[plan_.graph.inputs[i]].storage] = i;
    for (size_t i = 0; i < plan_.graph.outputs.size(); ++i)
      numbers_[plan_.placements[plan_.graph.outputs[i].value].storage] = i;
    for (const ValueId id : plan_.placements.ids())
      value_names_.Add(AddValue(plan_.graph.values[id], plan_.placements[id]));
    AddSteps();
    return absl::StrCat(text_, "\n#endif\n");
  }

 private:
  void Define(std::string_view what, std::string_view name, const absl::AlphaNum& value) {
    absl::StrAppend(&text_, "#define ", prefix_, "_", what, "_", name, " ", value, "\n");
  }

  std::string AddPlace(std::string_view name, StorageId id, int64_t offset, int64_t bytes) {
    const Storage& storage = plan_.storages[id];
    std::string identifier = values_.Next(name);
    text_ += '\n';
    if (storage.kind == StorageKind::kArena) Define("SPACE", identifier, storage.space.index());
    if (numbers_.contains(id))
      Define(storage.kind == StorageKind::kInput ? "INPUT" : "OUTPUT", identifier, numbers_[id]);
    Define("OFFSET", identifier, storage.offset + offset);
    Define("BYTES", identifier, bytes);
    return identifier;
  }

  // Defines the macros of a value, and returns its identifier. That is empty if it has no bytes or
  // no storage.
  std::string AddValue(const Value& value, const Placement& placement) {
    const auto& [id, layout] = placement;
    if (!id || value.type.elements() == 0) return "";
    std::string name =
        AddPlace(value.name, id, layout.offset * ByteWidth(value.type.dtype), value.type.bytes());
    if (!IsRowMajor(value.type.shape, layout.strides))
      Define("STRIDES", name, absl::StrCat("{", absl::StrJoin(layout.strides, ", "), "}"));
    return name;
  }

  void AddOperands(std::string_view what, std::string_view step, const Values& values) {
    std::vector<std::string> calls;
    for (const ValueId value : values) {
      if (value && !value_names_[value].empty())
        calls.push_back(absl::StrCat("X(", value_names_[value], ")"));
    }
    Define(what, absl::StrCat(step, "(X)"), absl::StrJoin(calls, " "));
  }

  void AddSteps() {
    Identifiers identifiers;
    IdVector<StepId, std::string> names;
    std::string steps, waits;
    for (const Step& step : plan_.steps) {
      const Node& node = plan_.graph.nodes[step.nodes[0]];
      const std::string name = identifiers.Next(node.name.empty() ? node.op->name : node.name);
      for (size_t i = 0; i < step.workspaces.size(); ++i) {
        const StorageId id = step.workspaces[i];
        AddPlace(absl::StrCat(name, " workspace ", i), id, 0, plan_.storages[id].bytes);
      }
      text_ += '\n';
      AddOperands("READS", name, step.inputs);
      AddOperands("WRITES", name, step.outputs);
      absl::StrAppend(&steps, " \\\n  X(", name, ", ", step.stream, ")");
      for (const StepId wait : step.waits)
        absl::StrAppend(&waits, " \\\n  X(", name, ", ", names[wait], ")");
      names.Add(name);
    }
    absl::StrAppend(&text_, "\n#define ", prefix_, "_STEPS(X)", steps, "\n\n#define ", prefix_,
                    "_WAITS(X)", waits, "\n");
  }

  const Plan& plan_;
  std::string prefix_, text_;
  Identifiers values_;
  IdVector<ValueId, std::string> value_names_;
  // The position of each graph input and output among its kind.
  absl::flat_hash_map<StorageId, size_t> numbers_;
};

}  // namespace

absl::StatusOr<std::string> CHeaderOf(const Plan& plan, std::string_view prefix) {
  if (plan.memory == MemoryMode::kDynamic || !plan.unplanned.empty() || !plan.bounded.empty()) {
    return Invalid("a C header needs a static plan, and some values of this one are dynamic");
  }
  if (WithSubPlans(plan).size() > 1)
    return Invalid("a C header cannot describe the sub-plans of a branch or a loop");
  return HeaderWriter(plan, prefix).Write();
}

}  // namespace memfit
