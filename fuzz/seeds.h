// The files that fuzzing starts from. They are made anew each time, from the tests' random graphs,
// the examples, seeds/, and the node tests of the `onnx` package.
#ifndef MEMFIT_FUZZ_SEEDS_H_
#define MEMFIT_FUZZ_SEEDS_H_

#include <string>
#include <vector>

#include "memfit/graph/graph.h"

namespace memfit::fuzz {

struct File {
  std::string extension;
  std::string bytes;
};

// Each function below returns about one in `thinning` of its seeds, and may write files in
// `folder`.
struct SeedOptions {
  std::string folder;
  int thinning = 1;
};

std::vector<GraphPtr> SeedGraphs(const SeedOptions& options);

// ONNX models, and SeedGraphs in each of memfit's encodings.
std::vector<File> GraphFiles(const SeedOptions& options);

// Tensors (.npy and .pb) and tables of buffers (.csv).
std::vector<File> DataFiles(const SeedOptions& options);

}  // namespace memfit::fuzz

#endif  // MEMFIT_FUZZ_SEEDS_H_
