#include "memfit/cli/output_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "memfit/base/status.h"
#include "memfit/cli/held_signals.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

bool Replaces(const std::string& output, const std::string& input) {
  std::error_code ignored;
  return fs::is_regular_file(output, ignored) && fs::equivalent(output, input, ignored);
}

// The folder and those above it that do not exist, innermost first.
std::vector<fs::path> MissingFolders(fs::path folder) {
  std::vector<fs::path> missing;
  std::error_code ignored;
  for (; fs::symlink_status(folder, ignored).type() == fs::file_type::not_found && !folder.empty();
       folder = folder.parent_path()) {
    missing.push_back(folder);
  }
  return missing;
}

// One spelling for each folder, whether it exists or not.
fs::path Spelled(const fs::path& folder) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(folder, ignored), ignored) / "";
}

absl::Status CheckFolder(const std::string& folder) {
  const std::vector<fs::path> missing = MissingFolders(folder);
  const fs::path nearest = missing.empty() ? fs::path(folder) : missing.back().parent_path();
  // With "." the system itself refuses what is not a folder.
  return eaccess((nearest / ".").c_str(), W_OK) == 0 ? absl::OkStatus() : LastFileError(folder);
}

}  // namespace

bool IsStandardOutput(const std::string& path) {
  struct stat named = {}, own = {};
  return path != "/dev/null" && IsStream(path) && stat(path.c_str(), &named) == 0 &&
         fstat(STDOUT_FILENO, &own) == 0 && named.st_dev == own.st_dev &&
         named.st_ino == own.st_ino;
}

absl::Status CheckDestinations(std::span<const std::string> files, const std::string& folder) {
  if (!folder.empty()) MEMFIT_RETURN_IF_ERROR(CheckFolder(folder));
  const std::vector<fs::path> missing = MissingFolders(folder);
  const auto will_be_made = [&](const fs::path& path) {
    return std::ranges::count(missing, Spelled(path), Spelled) > 0;
  };
  for (const std::string& path : files) {
    if (will_be_made(path)) return Invalid(path, ": --output-dir makes this a folder");
    if (!will_be_made(fs::path(path).parent_path())) MEMFIT_RETURN_IF_ERROR(CheckWritable(path));
  }
  return absl::OkStatus();
}

absl::Status OutputFiles::Add(FileContents file) {
  if (Replaces(file.path, input_)) return Invalid(file.path, ": this would replace the input");
  for (const std::string& side_file : side_files_) {
    if (Replaces(file.path, side_file))
      return Invalid(file.path, ": this would replace a side file of the input");
  }
  files_.push_back(std::move(file));
  return absl::OkStatus();
}

absl::Status OutputFiles::AddReport(const std::string& path, Report report) {
  report.title = fs::path(input_).filename();
  return Add({path, absl::Cord(ToHtml(report))});
}

absl::Status OutputFiles::AddResult(std::vector<FileContents> files) {
  const std::string& path = files.back().path;
  const fs::path format = fs::path(path).extension();
  const bool has_no_comments = format == ".binpb" || format == ".json" || format == ".csv";
  if (has_no_comments && Replaces(path, input_) && format == fs::path(input_).extension()) {
    std::ranges::move(files, std::back_inserter(files_));
    return absl::OkStatus();
  }
  for (FileContents& file : files) MEMFIT_RETURN_IF_ERROR(Add(std::move(file)));
  return absl::OkStatus();
}

absl::Status OutputFiles::Write() const {
  // A pipe can wait without end, so it is written while an interrupt still works.
  std::vector<FileContents> streams, stored;
  for (const FileContents& file : files_) (IsStream(file.path) ? streams : stored).push_back(file);
  MEMFIT_RETURN_IF_ERROR(WriteFiles(streams));

  const HeldSignals held = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
  const std::vector<fs::path> made = MissingFolders(folder_);
  std::error_code error;
  if (!folder_.empty()) fs::create_directories(folder_, error);
  absl::Status status = error ? absl::ErrnoToStatus(error.value(), folder_)
                              : WriteFiles(stored, [&] { return held.Waiting(); });
  if (status.ok()) return status;
  for (const fs::path& folder : made) fs::remove(folder, error);
  return status;
}

}  // namespace memfit
