// Greedy decoding with a key and value cache that grows by one position at each step.
//
//   python examples/decode/export_distilgpt2.py /tmp/distilgpt2.onnx
//   ./bazelw run //examples/decode -- /tmp/distilgpt2.onnx 50 464 1266 835 284 3613 4088 318
//
// The arguments are the model, how many tokens to make, and the prompt's token ids. The model maps
// (tokens, cache...) to (next token, cache...). Each length is a new plan over the same weights.
#include <iostream>
#include <vector>

#include "absl/strings/numbers.h"
#include "memfit/api/model.h"
#include "memfit/base/status.h"

namespace {

using memfit::Tensor;

// The declared types of the inputs after the first, with their open dimension at zero.
absl::StatusOr<std::vector<memfit::ConstantPtr>> EmptyCache(const memfit::Graph& graph) {
  std::vector<memfit::ConstantPtr> cache;
  for (const memfit::ValueId input : graph.inputs | std::views::drop(1)) {
    const memfit::DeclaredType declared =
        graph.values[input].declared.value_or(memfit::DeclaredType());
    memfit::TensorType type{declared.dtype};
    for (const memfit::Dimension& dimension : declared.shape)
      type.shape.push_back(dimension.extent.value_or(0));
    MEMFIT_ASSIGN_OR_RETURN(cache.emplace_back(), memfit::MakeConstant(type, absl::Cord()));
  }
  return cache;
}

absl::Status Decode(const std::string& path, int64_t count, std::vector<int64_t> tokens) {
  MEMFIT_ASSIGN_OR_RETURN(const auto model, memfit::Model::Load(path));
  MEMFIT_ASSIGN_OR_RETURN(auto empty, EmptyCache(model->graph()));
  memfit::State cache(std::move(empty));
  for (int64_t made = 0; made < count; ++made) {
    MEMFIT_ASSIGN_OR_RETURN(const Tensor input, Tensor::Borrow({1, std::ssize(tokens)}, tokens));
    Tensor output;
    MEMFIT_RETURN_IF_ERROR(model->Run({&input, 1}, {&output, 1}, cache).status());
    MEMFIT_ASSIGN_OR_RETURN(const std::span<const int64_t> next, output.Elements<const int64_t>());
    tokens = {next.back()};
    std::cout << tokens[0] << (made + 1 < count ? " " : "\n") << std::flush;
  }
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<int64_t> numbers;
  bool valid = argc >= 4;
  for (int i = 2; i < argc; ++i) valid &= absl::SimpleAtoi(argv[i], &numbers.emplace_back());
  if (!valid) {
    std::cerr << "usage: decode MODEL.onnx COUNT TOKEN...\n";
    return 2;
  }
  const absl::Status status = Decode(argv[1], numbers[0], {numbers.begin() + 1, numbers.end()});
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
