// Locates the bytes of a graph's constants. They are in side files (ONNX's external data), or in
// the graph's own file, where the parser has left them unread.
#ifndef MEMFIT_GRAPH_IO_SIDE_FILES_H_
#define MEMFIT_GRAPH_IO_SIDE_FILES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/cord.h"
#include "memfit/graph/io/wire_format.h"
#include "memfit/graph/tensor/constant.h"

namespace memfit {

class SideFiles {
 public:
  // The path of each side file that is opened is appended to `opened`, if that is given. It must
  // outlive this.
  explicit SideFiles(std::string graph_path, std::vector<std::string>* opened = nullptr)
      : graph_path_(std::move(graph_path)), opened_(opened) {}

  const std::string& graph_path() const { return graph_path_; }

  // Returns a range of the side file at `location`, which ResolveLocation must accept.
  absl::StatusOr<FileRange> Find(const std::string& location, int64_t offset, int64_t bytes);

  // The table in which ParseWithoutTensors records the fields that it leaves unread.
  UnreadFields& unread() { return unread_; }

  // Returns the bytes that are stored inside a tensor's message: `field`, the value of its cord
  // field, or else the range of the file where that field was left unread.
  Constant::Elements Inline(const google::protobuf::Message& tensor, const absl::Cord& field) const;

 private:
  absl::StatusOr<std::shared_ptr<const InputFile>> Open(const std::string& location);

  std::string graph_path_;
  std::vector<std::string>* opened_;
  std::map<std::string, std::shared_ptr<const InputFile>> files_;  // By location.
  UnreadFields unread_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_SIDE_FILES_H_
