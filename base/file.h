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

// The bytes of a file, in one piece, so that Flatten() is free. A large regular file is mapped, and
// stays so while the cord or any part of it lives; it must not be rewritten in place meanwhile.
// A pipe or a device is read up to 1 GiB, because it may have no end.
absl::StatusOr<absl::Cord> ReadFile(const std::string& path);

// Gives back the memory of those of `bytes` that ReadFile has mapped. They stay readable. Whoever
// goes through a large file does so after each kResidentBytes.
void DropPages(const absl::Cord& bytes);
inline constexpr size_t kResidentBytes = 2 << 20;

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

// What can be told without writing, for a caller that has long work to do first.
absl::Status CheckWritable(const std::string& path);

// Refuses a path that the system would take for another: an empty one, or one with a NUL.
absl::Status CheckPath(const std::string& path);

// `errno`, as an error about that file.
absl::Status LastFileError(const std::string& path);

}  // namespace memfit

#endif  // MEMFIT_BASE_FILE_H_
