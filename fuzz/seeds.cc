#include "memfit/fuzz/seeds.h"

#include <filesystem>
#include <set>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "memfit/api/graph_file.h"
#include "memfit/base/file.h"
#include "memfit/graph/io/npy.h"
#include "memfit/graph/io/onnx_tensor.h"
#include "memfit/planner/embed/opaque_graph.h"
#include "memfit/planner/packing/internal/generate.h"
#include "memfit/tests/random_graph.h"
#include "memfit/tests/random_network.h"

namespace memfit::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr char kNodeTests[] = "external/onnx/node_tests_files";
constexpr size_t kMaxSeedBytes = 4096;

File Read(const fs::path& path) { return {path.extension(), std::string(ReadFile(path).value())}; }

std::set<fs::path> FilesIn(const fs::path& folder) {
  return std::set<fs::path>(fs::directory_iterator(folder), {});
}

std::vector<fs::path> NodeTests(int thinning) {
  std::vector<fs::path> folders;
  int count = 0;
  for (const fs::path& folder : FilesIn(kNodeTests)) {
    if (count++ % thinning == 0 && fs::file_size(folder / "model.onnx") <= kMaxSeedBytes)
      folders.push_back(folder);
  }
  return folders;
}

fs::path InputOf(const fs::path& test, size_t index) {
  return test / "test_data_set_0" / absl::StrCat("input_", index, ".pb");
}

// Turns the small inputs of an ONNX node test into constants. Such tests pass shapes and axes as
// inputs, and only as constants are they read while the graph is bound.
GraphPtr WithSmallInputsKnown(Graph graph, const fs::path& test) {
  const Values inputs = std::exchange(graph.inputs, {});
  for (size_t i = 0; i < inputs.size(); ++i) {
    const absl::StatusOr<ConstantPtr> fed = ReadOnnxTensorFile(InputOf(test, i));
    if (fed.ok() && (*fed)->type.rank() <= 1 && (*fed)->type.elements() <= 10) {
      graph.values[inputs[i]] = {.name = graph.values[inputs[i]].name, .constant = *fed};
    } else {
      graph.inputs.push_back(inputs[i]);
    }
  }
  return std::make_shared<Graph>(std::move(graph));
}

// A graph of opaque operators with two memory spaces, aliases, benefits, workspaces and, for some
// seeds, several streams.
GraphPtr RandomOpaqueGraph(TestGraph& g) {
  OpaqueGraph graph({{"dram", 1}, {"sram", 4, 64}});
  const auto draw = [&] {
    return OpaqueValue{
        .bytes = g.Between(8, 40), .alignment = g.OneOf({1, 8}), .benefit = g.Between(0, 3)};
  };
  const int streams = g.OneOf({1, 3});
  Values values = {graph.AddInput(draw())};
  for (int i = 0; i < 5; ++i) {
    Operator op{.inputs = {values.back(), values[g.Between(0, std::ssize(values) - 1)]},
                .outputs = {draw()},
                .stream = static_cast<int32_t>(g.Between(0, streams - 1))};
    if (g.OneIn(3)) op.workspaces.push_back(draw());
    if (g.OneIn(2)) op.aliases.push_back({0, 0});
    values.push_back(graph.Add(op).outputs[0]);
    if (g.OneIn(4)) values.push_back(graph.AddView(values.back(), 2, 4));
  }
  graph.AddOutput(values.back());
  return graph.MakePlan().value().source;
}

GraphPtr RandomGraph(int seed) {
  TestGraph g(seed);
  if (seed % 10 == 1) return RandomOpaqueGraph(g);
  if (seed % 10 == 2) {
    AddRandomImageNetwork(g);
  } else if (seed % 10 == 3) {
    AddRandomTransformer(g);
  } else {
    AddRandomNodes(g, static_cast<int>(g.Between(2, 12)));
  }
  if (seed % 10 == 4) {
    for (Node& node : g.graph().nodes) node.stream = static_cast<int32_t>(g.Between(0, 2));
  }
  return g.Share();
}

std::string TableOf(const std::vector<Buffer>& buffers) {
  std::string text = "id,lower,upper,size,alignment,offset,hint,gaps\n";
  const auto cell = [](std::optional<int64_t> each) { return each ? absl::StrCat(*each) : ""; };
  for (const Buffer& buffer : buffers) {
    absl::StrAppend(&text, "b", &buffer - buffers.data(), ",", buffer.lower, ",", buffer.upper, ",",
                    buffer.size, ",", buffer.alignment, ",", cell(buffer.offset), ",",
                    cell(buffer.hint), ",");
    for (const Gap& gap : buffer.gaps) {
      absl::StrAppend(&text, gap.lower, "-", gap.upper);
      if (gap.window_upper > 0)
        absl::StrAppend(&text, "@", gap.window_lower, ":", gap.window_upper);
      text += " ";
    }
    text += "\n";
  }
  return text;
}

void AddTables(int thinning, std::vector<File>& files) {
  files.push_back({".csv",
                   "\xef\xbb\xbfMy buffers\r\n\r\nBuffer;Start;End;Size;Note\r\n"
                   "\"a;\"\"b\"\"\";0;3;64.0;\"two\nlines\"\r\nc; 1 ;2;32;\r\n"});
  files.push_back({".csv", "size\tid\tlower\tupper\n8\ta\t0\t2\r4\tb\t1\t3"});
  for (uint64_t seed = 0; seed < 32; seed += thinning) {
    const auto has = [&](int bit) { return (seed >> bit & 1) != 0; };
    files.push_back(
        {".csv", TableOf(packing::TinyProblem(seed, {8, has(0), has(1), has(2), has(3)}))});
    files.push_back({".csv", TableOf(packing::PerfectProblem({24, seed, has(0), has(1), has(2)}))});
  }
}

}  // namespace

std::vector<GraphPtr> SeedGraphs(const SeedOptions& options) {
  std::vector<GraphPtr> graphs;
  for (const char* example : {"examples/opaque.txtpb", "examples/custom_kernel.txtpb",
                              "examples/runtime/running_sum.txtpb"}) {
    graphs.push_back(ReadGraphFile(example).value().graph);
  }
  for (const fs::path& path : FilesIn("fuzz/seeds"))
    graphs.push_back(ReadGraphFile(path).value().graph);
  for (int seed = 0; seed < 200 / options.thinning; ++seed) graphs.push_back(RandomGraph(seed));
  for (const fs::path& test : NodeTests(options.thinning)) {
    const absl::StatusOr<GraphFile> file = ReadGraphFile(test / "model.onnx");
    if (file.ok()) graphs.push_back(WithSmallInputsKnown(*file->graph, test));
  }
  return graphs;
}

std::vector<File> GraphFiles(const SeedOptions& options) {
  constexpr const char* kExtensions[] = {".binpb", ".txtpb", ".binpb", ".json"};
  std::vector<File> files;
  for (const GraphPtr& graph : SeedGraphs(options)) {
    const std::string path = options.folder + "/seed" + kExtensions[files.size() % 4];
    CHECK_OK(WriteGraph(*graph, path));
    files.push_back(Read(path));
  }
  for (const fs::path& test : NodeTests(options.thinning))
    files.push_back(Read(test / "model.onnx"));
  return files;
}

std::vector<File> DataFiles(const SeedOptions& options) {
  std::vector<File> files;
  const std::string path = options.folder + "/seed.npy";
  for (const DType dtype : kDTypes) {
    for (const TensorType& type : {TensorType{dtype, {}}, TensorType{dtype, {2, 1, 3}}}) {
      CHECK_OK(WriteFile(path, EncodeNpy(type, std::string(type.bytes(), '\1'))));
      files.push_back(Read(path));
      files.push_back(
          {".npy", absl::StrReplaceAll(files.back().bytes, {{"False", "True "}, {"'<", "'>"}})});
    }
  }
  for (const fs::path& test : NodeTests(8 * options.thinning)) {
    const fs::path input = InputOf(test, 0);
    if (fs::exists(input) && fs::file_size(input) <= 256) files.push_back(Read(input));
  }
  AddTables(options.thinning, files);
  return files;
}

}  // namespace memfit::fuzz
