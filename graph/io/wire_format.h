// Reads protobuf's binary encoding from a file, without reading the large tensors in it.
#ifndef MEMFIT_GRAPH_IO_WIRE_FORMAT_H_
#define MEMFIT_GRAPH_IO_WIRE_FORMAT_H_

#include <cstdint>
#include <map>
#include <memory>
#include <set>

#include "absl/status/statusor.h"
#include "memfit/base/file_range.h"

namespace google::protobuf {
class FieldDescriptor;
class Message;
}  // namespace google::protobuf

namespace memfit {

// For each message whose cord field was left in the file, where that field's bytes are.
using UnreadFields = std::map<const google::protobuf::Message*, FileRange>;

// Parses a file of under 2 GiB into `message`. Each large field of the type CORD is set to the
// empty cord and is added to `unread`, unless it lies within the field `read_whole`. Returns false
// if the file is malformed, and an error if it cannot be read.
absl::StatusOr<bool> ParseWithoutTensors(
    const std::shared_ptr<const InputFile>& file, google::protobuf::Message& message,
    UnreadFields& unread, const google::protobuf::FieldDescriptor* read_whole = nullptr);

// The numbers of the length-delimited fields among the first hundred of the outermost message. The
// last of them may be cut short.
absl::StatusOr<std::set<int>> DelimitedFieldNumbers(const InputFile& file);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_WIRE_FORMAT_H_
