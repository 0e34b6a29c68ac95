// Loads a graph, prints the memory that it will need, and runs it on made-up inputs.
#include <iostream>

#include "memfit/api/model.h"
#include "memfit/api/samples.h"
#include "memfit/base/status.h"

namespace {

absl::Status Run(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(const auto model, memfit::Model::Load(path, {.threads = 2}));

  // Planning reads no weights, and its figure is exact.
  MEMFIT_ASSIGN_OR_RETURN(const auto types, model->InputTypes());
  MEMFIT_ASSIGN_OR_RETURN(const auto plan, model->PlanFor(types));
  const int64_t predicted = memfit::FiguresOf(*plan).working_bytes;
  std::cout << "a run will hold " << predicted << " bytes\n";

  // Tensor::Borrow(shape, vector) would pass real data without a copy.
  MEMFIT_ASSIGN_OR_RETURN(const std::vector<memfit::Tensor> inputs, memfit::SampleInputs(*plan));
  std::vector<memfit::Tensor> outputs(model->graph().result_count());
  MEMFIT_ASSIGN_OR_RETURN(const memfit::RunReport report, model->Run(inputs, outputs));
  std::cout << "it held " << report.working_bytes << " and made " << ToString(outputs[0].type())
            << '\n';
  return report.working_bytes == predicted ? absl::OkStatus()
                                           : absl::InternalError("the figures differ");
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = Run(argc > 1 ? argv[1] : "examples/resnet18.txtpb");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
