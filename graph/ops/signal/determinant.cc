// Det, the determinants of a batch of square matrices.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

absl::StatusOr<Types> InferDet(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 2));
  const int batch_rank = in[0].rank() - 2;
  if (in[0].shape[batch_rank] != in[0].shape.back())
    return Invalid("the matrices of ", ToString(in[0]), " are not square");
  return Types{{in[0].dtype, Part(in[0].shape, 0, batch_rank)}};
}

double DetFlops(const Graph& graph, const Node& node) {
  const TensorType& input = graph.values[node.inputs[0]].type;
  return 2.0 / 3 * input.elements() * input.shape.back();
}

}  // namespace

std::vector<Op> DeterminantOps() {
  return {
      {.name = "Det", .types = kFloats, .inputs = {{"X"}}, .infer = InferDet, .flops = DetFlops}};
}

}  // namespace memfit
