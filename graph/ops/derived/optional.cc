// The ops on optional values. An optional that holds something is that tensor or sequence itself,
// so they leave no node.
#include "memfit/graph/ops/derived/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

absl::StatusOr<Values> ExpandToInput(Builder& /*builder*/, const Node& node) { return node.inputs; }

absl::StatusOr<Values> ExpandHasElement(Builder& builder, const Node& node) {
  return Values{builder.Scalar(DType::kBool, node.inputs[0] ? 1 : 0)};
}

}  // namespace

std::vector<Op> OptionalOps() {
  constexpr TypeSet kAnything = kTensors | kSequences;
  return {
      {.name = "Optional", .inputs = {TypedInput("input", kAnything)}, .expand = ExpandToInput},
      {.name = "OptionalGetElement",
       .inputs = {TypedInput("input", kAnything)},
       .expand = ExpandToInput},
      {.name = "OptionalHasElement",
       .inputs = {OptionalInput("input", kAnything)},
       .expand = ExpandHasElement},
  };
}

}  // namespace memfit
