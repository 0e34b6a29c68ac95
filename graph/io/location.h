// Decides which files a graph may name as its side files.
#ifndef MEMFIT_GRAPH_IO_LOCATION_H_
#define MEMFIT_GRAPH_IO_LOCATION_H_

#include <string>

#include "absl/status/statusor.h"

namespace memfit {

// The path of the side file at `location`, which is relative to the folder of `graph_path`.
//
// A graph from a stranger must not read the user's other files. So the location may not be absolute
// or climb out of the folder, and symbolic links on the way must end in one of these places:
//   - the graph's folder;
//   - if the graph is a link too, the folder of its target or of a link on the way there;
//   - the object store of the Hugging Face cache, git-annex or DVC repository that the graph is in;
//   - the Nix store, which everyone may read.
absl::StatusOr<std::string> ResolveLocation(const std::string& graph_path,
                                            const std::string& location);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_LOCATION_H_
