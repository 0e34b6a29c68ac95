// The files beside a graph's own that hold its constants.
#ifndef MEMFIT_GRAPH_IO_SIDE_FILES_H_
#define MEMFIT_GRAPH_IO_SIDE_FILES_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"

namespace memfit {

class SideFiles {
 public:
  // `opened`, if given, gains the path of each file that is read. It must outlive this.
  explicit SideFiles(std::string graph_path, std::vector<std::string>* opened = nullptr)
      : graph_path_(std::move(graph_path)), opened_(opened) {}

  // Refuses a path that leads out of the graph's folder. Where the graph's file is a link, as in a
  // download cache, the folder of its target counts too.
  absl::StatusOr<absl::Cord> Read(const std::string& path, int64_t offset, int64_t bytes);

 private:
  absl::StatusOr<absl::Cord> Open(const std::string& path) const;

  std::string graph_path_;
  std::vector<std::string>* opened_;
  std::map<std::string, absl::Cord> files_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_SIDE_FILES_H_
