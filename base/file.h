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

// A copy of the bytes of a file, read as InputFile reads them.
absl::StatusOr<absl::Cord> ReadFile(const std::string& path);

struct FileContents {
  std::string path;
  absl::Cord bytes;
};

// Creates or replaces the files: all of them, whole, or none. Readers of an old file keep its old
// bytes, and a symbolic link is followed. Streams are written first, and cannot be taken back.
// `stop`, if given, is asked now and then whether to give up.
absl::Status WriteFiles(std::span<const FileContents> files,
                        const std::function<bool()>& stop = {});
absl::Status WriteFile(const std::string& path, const absl::Cord& contents);

// Whether the path is that of a device, a pipe, or an open descriptor such as /dev/stdout.
bool IsStream(const std::string& path);

// The canonical path of the file that writing to `path` would create or replace.
absl::StatusOr<std::string> TargetOf(const std::string& path);

// What can be told without writing, for a caller that has long work to do first.
absl::Status CheckWritable(const std::string& path);

// Refuses a path that the system would take for another: an empty one, or one with a NUL.
absl::Status CheckPath(const std::string& path);

// `errno`, as an error about that file.
absl::Status LastFileError(const std::string& path);

}  // namespace memfit

#endif  // MEMFIT_BASE_FILE_H_
