#include "memfit/cli/output_files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>

#include "memfit/base/status.h"
#include "memfit/cli/held_signals.h"
#include "memfit/graph/io/graph_format.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

bool Replaces(const std::string& output, const std::string& input) {
  std::error_code ignored;
  return fs::is_regular_file(output, ignored) && fs::equivalent(output, input, ignored);
}

// Whether a graph is written in the format that it was read in, and that format has no comments.
bool KeepsAllOfGraph(const std::string& output, const std::string& input) {
  const std::optional<GraphFormat> format = FormatByName(output);
  return (format == GraphFormat::kBinary || format == GraphFormat::kJson) &&
         format == FormatByName(input);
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

// Returns a canonical path for a folder, whether it exists or not.
fs::path CanonicalFolder(const fs::path& folder) {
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
    return std::ranges::count(missing, CanonicalFolder(path), CanonicalFolder) > 0;
  };
  for (const std::string& path : files) {
    if (will_be_made(path)) return Invalid(path, ": --output-dir makes this a folder");
    if (!will_be_made(fs::path(path).parent_path())) MEMFIT_RETURN_IF_ERROR(CheckWritable(path));
  }
  return absl::OkStatus();
}

absl::Status OutputFiles::Reserve(const std::string& path, FileKind kind) {
  if (path.empty()) return absl::OkStatus();
  MEMFIT_RETURN_IF_ERROR(CheckNotInput(path));
  MEMFIT_RETURN_IF_ERROR(CheckMayReplace(path, {kind}));
  return AddTarget(path);
}

absl::Status OutputFiles::ReserveResult(const std::string& path, FileKind kind) {
  const bool is_graph = kind == FileKind::kGraph || kind == FileKind::kPlan;
  in_place_ =
      Replaces(path, input_) && !IsStream(path) && (!is_graph || KeepsAllOfGraph(path, input_));
  return in_place_ ? AddTarget(path) : Reserve(path, kind);
}

void OutputFiles::AddReport(const std::string& path, Report report) {
  report.title = fs::path(input_).filename();
  Add({path, absl::Cord(ToHtml(report))});
}

absl::Status OutputFiles::AddDocument(std::vector<FileContents> files) {
  if (files.size() > 1) {
    const std::string& side_file = files.front().path;
    if (!in_place_) MEMFIT_RETURN_IF_ERROR(CheckNotInput(side_file));
    // The side file of a graph or a plan that is being replaced goes with it.
    MEMFIT_ASSIGN_OR_RETURN(const FileKind owner, KindAt(files.back().path));
    MEMFIT_ASSIGN_OR_RETURN(const FileKind old, KindAt(side_file));
    if (old != FileKind::kText && (owner == FileKind::kText || old == FileKind::kOnnx)) {
      return Invalid(side_file, ": the side file of ", files.back().path, " would replace ",
                     Describe(old), "; choose another name, or delete the file first");
    }
    MEMFIT_RETURN_IF_ERROR(AddTarget(side_file));
  }
  for (FileContents& file : files) Add(std::move(file));
  return absl::OkStatus();
}

absl::Status OutputFiles::CheckNotInput(const std::string& path) const {
  if (Replaces(path, input_)) return Invalid(path, ": this would replace the input");
  for (const std::string& other : other_inputs_) {
    if (Replaces(path, other))
      return Invalid(path, ": this would replace ", other, ", which the command reads");
  }
  return absl::OkStatus();
}

absl::Status OutputFiles::AddTarget(const std::string& path) {
  if (IsStream(path)) return absl::OkStatus();
  MEMFIT_ASSIGN_OR_RETURN(std::string target, TargetOf(path));
  if (targets_.insert(std::move(target)).second) return absl::OkStatus();
  return Invalid(path, ": two outputs cannot be one file");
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
