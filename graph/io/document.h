// Reads and writes a Document, the top-level message of a memfit file, as binary protobuf, as text
// or as JSON.
#ifndef MEMFIT_GRAPH_IO_DOCUMENT_H_
#define MEMFIT_GRAPH_IO_DOCUMENT_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/base/file.h"
#include "memfit/graph/io/graph_format.h"
#include "memfit/graph/io/side_files.h"
#include "memfit/proto/document.pb.h"

namespace memfit {

inline constexpr uint32_t kFormatVersion = 2;

// Parses a file whose `format` is not ONNX. The large tensors of a binary file are not read;
// `side_files` records where they are. Errors start with the path.
absl::StatusOr<proto::Document> ReadDocument(const std::shared_ptr<const InputFile>& file,
                                             GraphFormat format, SideFiles& side_files);

// Returns the contents to write to `path`, with the format version set. The extension chooses the
// encoding, which is binary by default. Constants too large for one message go to a side file,
// which comes first in the result. Fails for a document that ReadDocument could not read back.
absl::StatusOr<std::vector<FileContents>> EncodeDocument(proto::Document document,
                                                         const std::string& path);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_DOCUMENT_H_
