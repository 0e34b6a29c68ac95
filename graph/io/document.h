// The three encodings of a memfit file.
#ifndef MEMFIT_GRAPH_IO_DOCUMENT_H_
#define MEMFIT_GRAPH_IO_DOCUMENT_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "memfit/proto/document.pb.h"

namespace memfit {

inline constexpr uint32_t kFormatVersion = 1;

// The lower-case extension of a path, with its dot.
std::string ExtensionOf(const std::string& path);

// The path's extension chooses the encoding. Errors start with the path.
absl::StatusOr<proto::Document> ReadDocument(const std::string& path);

// Sets the version. Constants too large for one message go to a side file beside `path`.
absl::Status WriteDocument(proto::Document document, const std::string& path);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_DOCUMENT_H_
