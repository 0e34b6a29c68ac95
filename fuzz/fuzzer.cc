#include "memfit/fuzz/fuzzer.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "absl/log/check.h"
#include "memfit/fuzz/checks.h"
#include "memfit/fuzz/rewiring.h"
#include "memfit/graph/io/document.h"
#include "memfit/graph/io/to_proto.h"
#include "memfit/planner/io/plan_file.h"

namespace memfit::fuzz {

struct FuzzTarget {
  std::vector<File> (*seeds)(const SeedOptions&);
  absl::StatusOr<bool> (*check)(const std::string& path, uint8_t choice);
  bool rewires = false;
};

namespace {

constexpr size_t kHeaderBytes = 2;

File FileOf(proto::Document document) {
  document.set_format_version(kFormatVersion);
  return {".binpb", document.SerializeAsString()};
}

std::vector<File> GraphsToPlan(const SeedOptions& options) {
  std::vector<File> files;
  for (const GraphPtr& graph : SeedGraphs(options)) {
    proto::Document document;
    *document.mutable_graph() = ToProto(*graph).value();
    files.push_back(FileOf(std::move(document)));
  }
  return files;
}

std::vector<File> PlanFiles(const SeedOptions& options) {
  std::vector<File> files;
  Random random;
  for (const GraphPtr& graph : SeedGraphs(options)) {
    const absl::StatusOr<Plan> plan = PlanAsChosen(graph, random());
    if (plan.ok() && plan->graph.nodes.size() < 100)
      files.push_back(FileOf(ToDocument(*plan).value()));
  }
  return files;
}

constexpr FuzzTarget kTargets[] = {{GraphFiles, CheckGraphFile},
                                   {DataFiles, CheckDataFile},
                                   {GraphsToPlan, CheckPlanning, /*rewires=*/true},
                                   {PlanFiles, CheckGraphFile}};

const FuzzTarget& Named(std::string_view name) {
  const auto* found = std::ranges::find(kTargetNames, name);
  CHECK(found != std::end(kTargetNames)) << "there is no target " << name;
  return kTargets[found - kTargetNames];
}

}  // namespace

Fuzzer::Fuzzer(std::string_view target, const SeedOptions& options)
    : target_(Named(target)), folder_(options.folder) {
  // The reader's own copy of this schema is compiled without descriptors.
  onnx_folder_.MapPath("", "external/onnx");
  const google::protobuf::FileDescriptor* onnx = onnx_schema_.Import("onnx.proto");
  CHECK(onnx != nullptr);
  mutators_.emplace(".onnx", *onnx->FindMessageTypeByName("ModelProto"));
  mutators_.emplace(".pb", *onnx->FindMessageTypeByName("TensorProto"));
  mutators_.emplace(".binpb", *proto::Document::descriptor());

  Random random;
  for (const auto& [extension, bytes] : target_.seeds(options)) {
    const auto format = std::ranges::find(extensions_, extension) - extensions_.begin();
    if (format == std::ssize(extensions_)) extensions_.push_back(extension);
    if (mutators_.contains(extension)) mutators_.at(extension).Learn(bytes);
    seeds_.push_back(std::string{static_cast<char>(format), static_cast<char>(random())} + bytes);
  }
}

const std::string& Fuzzer::ExtensionOf(std::string_view input) const {
  return extensions_[static_cast<uint8_t>(input[0]) % extensions_.size()];
}

std::string Fuzzer::Mutate(const std::string& input, Random& random,
                           const std::function<void(std::string&, Random&)>& mutate_bytes) const {
  if (input.size() < kHeaderBytes) return OneOf(seeds_, random);
  std::string header = input.substr(0, kHeaderBytes), file = input.substr(kHeaderBytes);
  if (random() % 8 == 0) header[1] = static_cast<char>(random());
  const auto fields = mutators_.find(ExtensionOf(input));
  if (fields == mutators_.end() || random() % 16 == 0) {
    mutate_bytes(file, random);
  } else if (target_.rewires && random() % 3 == 0) {
    file = random() % 3 == 0 ? Graft(file, OneOf(seeds_, random).substr(kHeaderBytes), random)
                             : SetAttribute(file, random);
  } else {
    file = fields->second.Mutate(file, random);
  }
  return header + file;
}

absl::StatusOr<bool> Fuzzer::Run(std::string_view input) const {
  if (input.size() < kHeaderBytes) return false;
  const std::string path = folder_ + "/input" + ExtensionOf(input);
  std::filesystem::remove(path);  // Rewriting a file makes some file systems wait for the disk.
  CHECK(std::ofstream(path, std::ios::binary) << input.substr(kHeaderBytes) << std::flush) << path;
  return target_.check(path, input[1]);
}

}  // namespace memfit::fuzz
