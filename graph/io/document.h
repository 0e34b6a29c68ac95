// The three encodings of a memfit file.
#ifndef MEMFIT_GRAPH_IO_DOCUMENT_H_
#define MEMFIT_GRAPH_IO_DOCUMENT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/base/file.h"
#include "memfit/proto/document.pb.h"

namespace memfit {

inline constexpr uint32_t kFormatVersion = 1;

// The lower-case extension of a path, with its dot.
std::string ExtensionOf(const std::string& path);

// The path's extension chooses the encoding. Errors start with the path.
absl::StatusOr<proto::Document> ReadDocument(const std::string& path);

// The file for `path`, with the version set. Constants too large for one message go to a side file,
// which comes before it. Refuses what ReadDocument could not read back.
absl::StatusOr<std::vector<FileContents>> EncodeDocument(proto::Document document,
                                                         const std::string& path);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_DOCUMENT_H_
