#include "memfit/kernels/recipe.h"

#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {

KernelChoice Ready(std::string name, Kernel kernel) {
  return {
      .name = std::move(name),
      .recipe = std::make_shared<KernelRecipe>([kernel = std::move(kernel)] { return kernel; })};
}

absl::StatusOr<std::vector<Literal>> LaunchOnce(const Call& call, const KernelChoice& choice,
                                                Arguments arguments) {
  std::vector<const std::byte*> inputs;
  for (const std::optional<Literal>& argument : arguments)
    inputs.push_back(argument ? argument->data() : nullptr);
  Types types;
  for (const Operand& output : call.outputs) types.push_back(output.type);
  for (const Workspace& workspace : choice.workspaces)
    types.push_back({DType::kUint8, {workspace.bytes}});
  std::vector<Literal> written;
  std::vector<std::byte*> addresses;
  for (TensorType& type : types) {
    MEMFIT_ASSIGN_OR_RETURN(Literal literal, Literal::Allocate(std::move(type)));
    addresses.push_back(written.emplace_back(std::move(literal)).data());
  }
  MEMFIT_ASSIGN_OR_RETURN(const Kernel kernel, choice.recipe->build());
  const size_t outputs = call.outputs.size();
  MEMFIT_RETURN_IF_ERROR(kernel({nullptr, inputs, std::span(addresses).first(outputs),
                                 std::span(addresses).subspan(outputs)}));
  written.erase(written.begin() + outputs, written.end());
  return written;
}

}  // namespace memfit
