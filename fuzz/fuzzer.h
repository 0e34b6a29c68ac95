// One fuzz target: its seeds, its mutations and its check. It is independent of the fuzzing engine:
// engine.cc drives it from libFuzzer, and fuzzer_test.cc from a fixed list of random seeds.
//
// An input is a byte that picks the file's format, a byte that picks options, and the file.
#ifndef MEMFIT_FUZZ_FUZZER_H_
#define MEMFIT_FUZZ_FUZZER_H_

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "google/protobuf/compiler/importer.h"
#include "memfit/fuzz/mutator.h"
#include "memfit/fuzz/seeds.h"

namespace memfit::fuzz {

inline constexpr std::string_view kTargetNames[] = {"graphs", "data", "planner", "plans"};

struct FuzzTarget;

// A Fuzzer is not thread-safe. The working directory must be the root of its Bazel runfiles.
class Fuzzer {
 public:
  // `target` is one of kTargetNames. Each input is written to the options' folder, as "input.EXT".
  Fuzzer(std::string_view target, const SeedOptions& options);

  const std::vector<std::string>& seeds() const { return seeds_; }

  // Returns a mutation of `input`. A binary protobuf message is usually mutated field by field.
  // Other files, and sometimes those too, go to `mutate_bytes`.
  std::string Mutate(const std::string& input, Random& random,
                     const std::function<void(std::string&, Random&)>& mutate_bytes) const;

  // Runs the target's check, and returns whether memfit accepted the input. An error means a bug.
  absl::StatusOr<bool> Run(std::string_view input) const;

 private:
  const std::string& ExtensionOf(std::string_view input) const;

  const FuzzTarget& target_;
  const std::string folder_;
  google::protobuf::compiler::DiskSourceTree onnx_folder_;
  google::protobuf::compiler::Importer onnx_schema_{&onnx_folder_, nullptr};
  std::map<std::string, FieldMutator> mutators_;  // By extension.
  std::vector<std::string> extensions_;
  std::vector<std::string> seeds_;
};

}  // namespace memfit::fuzz

#endif  // MEMFIT_FUZZ_FUZZER_H_
