// The files that one command writes: all of them or none, and none in place of an input.
#ifndef MEMFIT_CLI_OUTPUT_FILES_H_
#define MEMFIT_CLI_OUTPUT_FILES_H_

#include <span>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "memfit/base/file.h"
#include "memfit/report/report.h"

namespace memfit {

bool IsStandardOutput(const std::string& path);

// What can be told before a command's long work: whether `files` can be written, and `folder`, if
// not empty, made and written in.
absl::Status CheckDestinations(std::span<const std::string> files, const std::string& folder);

class OutputFiles {
 public:
  // `input` is the command's graph, plan or table.
  explicit OutputFiles(std::string input, std::vector<std::string> side_files = {})
      : input_(std::move(input)), side_files_(std::move(side_files)) {}

  absl::Status Add(FileContents file);
  absl::Status AddReport(const std::string& path, Report report);

  // The file of -o, last, after any side file. It holds all that the input did, so it may take the
  // input's place, in the same format, unless that is one with comments.
  absl::Status AddResult(std::vector<FileContents> files);

  // Write makes this folder first, and removes it again if it fails.
  void AddFolder(std::string path) { folder_ = std::move(path); }

  // An interrupt takes effect only when the drafts are gone, or the files in place.
  absl::Status Write() const;

 private:
  std::string input_;
  std::vector<std::string> side_files_;
  std::string folder_;
  std::vector<FileContents> files_;
};

}  // namespace memfit

#endif  // MEMFIT_CLI_OUTPUT_FILES_H_
