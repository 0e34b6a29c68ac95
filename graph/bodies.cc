#include "memfit/graph/bodies.h"

#include "memfit/base/status.h"
#include "memfit/graph/specialize/bindings.h"

namespace memfit {
namespace {

absl::StatusOr<TensorType> FixedTypeOf(const Value& value) {
  if (value.constant) return value.constant->type;
  if (value.declared) return Resolve(*value.declared, {});
  return Invalid("its body declares no type for '", value.name, "'");
}

}  // namespace

std::vector<GraphPtr> BodiesOf(const Attributes& attributes) {
  std::vector<GraphPtr> bodies;
  for (const auto& [name, attribute] : attributes) {
    if (const auto* body = std::get_if<GraphPtr>(&attribute)) bodies.push_back(*body);
  }
  return bodies;
}

absl::StatusOr<Signature> SignatureOf(const Graph& body) {
  Signature signature;
  for (const ValueId input : body.inputs) {
    MEMFIT_ASSIGN_OR_RETURN(signature.inputs.emplace_back(), FixedTypeOf(body.values[input]));
  }
  for (const Output& output : body.outputs) {
    MEMFIT_ASSIGN_OR_RETURN(signature.outputs.emplace_back(),
                            FixedTypeOf(body.values[output.value]));
  }
  return signature;
}

const Op& BranchOp() {
  static const Op* const kOp = FindOp("Branch");
  return *kOp;
}

const Op& RepeatOp() {
  static const Op* const kOp = FindOp("Repeat");
  return *kOp;
}

}  // namespace memfit
