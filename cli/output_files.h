// Writes a command's output files: all of them or none, and never over an input or an unrelated
// model.
#ifndef MEMFIT_CLI_OUTPUT_FILES_H_
#define MEMFIT_CLI_OUTPUT_FILES_H_

#include <set>
#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "memfit/api/internal/file_kind.h"
#include "memfit/base/file.h"
#include "memfit/report/report.h"

namespace memfit {

bool IsStandardOutput(const std::string& path);

// Checks, before a command's long work, that `files` can be written, and that `folder`, if not
// empty, can be created and written to.
absl::Status CheckDestinations(std::span<const std::string> files, const std::string& folder);

// A command reserves the path of each output before its work, and adds the contents after it.
class OutputFiles {
 public:
  // `input` is the command's graph, plan or table. It reads `other_inputs` as well.
  explicit OutputFiles(std::string input, std::vector<std::string> other_inputs = {})
      : input_(std::move(input)), other_inputs_(std::move(other_inputs)) {}

  // Refuses the path of an input, of another output, or of a file that holds neither text nor
  // `kind`. An empty path stands for a flag that is not given.
  absl::Status Reserve(const std::string& path, FileKind kind);

  // Like Reserve, for the table, graph or plan of -o. That contains everything in the input, and so
  // may overwrite it, unless it is a graph whose format would change or which may have comments.
  absl::Status ReserveResult(const std::string& path, FileKind kind);

  // Whether the file of -o takes the input's place.
  bool in_place() const { return in_place_; }

  void Add(FileContents file) { files_.push_back(std::move(file)); }
  void AddReport(const std::string& path, Report report);

  // Adds a serialised graph or plan. `files` is its side file, if it has one, followed by the
  // document. The side file is reserved here, because only serialising shows whether there is one.
  absl::Status AddDocument(std::vector<FileContents> files);

  // Write makes this folder first, and removes it again if it fails.
  void AddFolder(std::string path) { folder_ = std::move(path); }

  // Writes all the files. An interrupt is deferred until they are in place, or until the temporary
  // files have been removed.
  absl::Status Write() const;

 private:
  absl::Status CheckNotInput(const std::string& path) const;
  absl::Status AddTarget(const std::string& path);

  std::string input_;
  std::vector<std::string> other_inputs_;
  std::set<std::string> targets_;
  bool in_place_ = false;
  std::string folder_;
  std::vector<FileContents> files_;
};

}  // namespace memfit

#endif  // MEMFIT_CLI_OUTPUT_FILES_H_
