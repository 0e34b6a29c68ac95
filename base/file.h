// Reading and writing whole files. Every error starts with the path.
#ifndef MEMFIT_BASE_FILE_H_
#define MEMFIT_BASE_FILE_H_

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace memfit {

// Reads a whole file, with the checks and limits of InputFile (internal/input_file.h).
absl::StatusOr<absl::Cord> ReadFile(const std::string& path);

struct FileContents {
  std::string path;
  absl::Cord bytes;
};

// Creates or replaces the files as a group: either all are written in full, or none is changed.
// Readers of an old file keep its old bytes, and a symbolic link is followed. Streams (see
// IsStream) are written first, and cannot be rolled back. `stop`, if given, is polled while
// writing, and cancels the write by returning true.
absl::Status WriteFiles(std::span<const FileContents> files,
                        const std::function<bool()>& stop = {});
absl::Status WriteFile(const std::string& path, const absl::Cord& contents);

// Whether the path is that of a device, a pipe, or an open descriptor such as /dev/stdout.
bool IsStream(const std::string& path);

// The canonical path of the file that writing to `path` would create or replace.
absl::StatusOr<std::string> TargetOf(const std::string& path);

// Checks, without writing, that `path` looks writable, so that a caller can fail before long work.
absl::Status CheckWritable(const std::string& path);

// Refuses a path that is empty, or that contains a NUL, at which the system would cut it short.
absl::Status CheckPath(const std::string& path);

// Converts `errno` to an error about `path`.
absl::Status LastFileError(const std::string& path);

}  // namespace memfit

#endif  // MEMFIT_BASE_FILE_H_
