#include "memfit/graph/io/location.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <optional>
#include <vector>

#include "memfit/base/file.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxLinks = 40;  // As in Linux.

bool IsInside(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

// The canonical folder of `path`, and then that of each path that its chain of links leads to.
std::vector<fs::path> FoldersAlongLinks(const std::string& path) {
  std::vector<fs::path> folders;
  std::error_code error;
  fs::path link = fs::absolute(path, error);
  do {
    folders.push_back(fs::canonical(link.parent_path(), error));
    link = folders.back() / fs::read_symlink(link, error);
  } while (!error && folders.size() <= kMaxLinks);
  return folders;
}

// If `folder` is an object store, the folder whose files link into it.
std::optional<fs::path> OwnerOfStore(const fs::path& folder) {
  std::error_code ignored;
  // Hugging Face has a store for each repository, and one that all the repositories share.
  if ((folder.filename() == "blobs" && fs::is_directory(folder / "../snapshots", ignored)) ||
      fs::exists(folder / ".huggingface-shared-blobs", ignored))
    return folder.parent_path();
  const std::string& name = folder.native();
  for (const std::string_view store : {"/.git/annex/objects", "/.dvc/cache"}) {
    if (name.ends_with(store))
      return name.substr(0, std::max<size_t>(name.size() - store.size(), 1));
  }
  return name == "/nix/store" ? std::optional(folder.root_path()) : std::nullopt;
}

// `file` is canonical, so a link that is only named like a store does not count as one.
bool MayBeRead(const fs::path& file, const std::vector<fs::path>& graph_folders) {
  if (std::ranges::any_of(graph_folders, std::bind_front(IsInside, file))) return true;
  for (fs::path folder = file.parent_path(); folder.has_relative_path();
       folder = folder.parent_path()) {
    const std::optional<fs::path> owner = OwnerOfStore(folder);
    if (owner && std::ranges::any_of(graph_folders,
                                     [&](const fs::path& each) { return IsInside(each, *owner); }))
      return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<std::string> ResolveLocation(const std::string& graph_path,
                                            const std::string& location) {
  MEMFIT_RETURN_IF_ERROR(At(CheckPath(location), "its side file"));
  const std::string subject = absl::StrCat("the side file '", location, "'");
  const fs::path normal = fs::path(location).lexically_normal();
  if (normal.is_absolute() || *normal.begin() == "..")
    return Invalid(subject, " is outside the graph's folder, or is not named relative to it");
  const std::vector<fs::path> folders = FoldersAlongLinks(graph_path);
  const fs::path path = folders.front() / location;
  std::error_code error;
  const fs::path file = fs::weakly_canonical(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), subject);
  if (!MayBeRead(file, folders))
    return Invalid(subject, " is a link to ", file.string(), ", outside the graph's folder");
  if (fs::exists(file, error) && !fs::is_regular_file(file, error))
    return Invalid(subject, " is not a regular file");
  return path.string();
}

}  // namespace memfit
