// The code that the readers of ONNX and of memfit's own format share: it builds a Graph from nodes
// and values that refer to each other by name.
#ifndef MEMFIT_GRAPH_IO_ASSEMBLER_H_
#define MEMFIT_GRAPH_IO_ASSEMBLER_H_

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "memfit/base/status.h"
#include "memfit/graph/graph.h"

namespace memfit {

// The most attributes that one node may have. No op takes nearly as many.
inline constexpr int kMaxAttributes = 256;

template <typename Messages>
absl::Status CheckAttributeNames(const Messages& attributes) {
  if (attributes.size() > kMaxAttributes)
    return Invalid("it has ", attributes.size(), " attributes, above the limit of ",
                   kMaxAttributes);
  std::set<std::string_view> names;
  for (const auto& attribute : attributes) {
    if (!names.insert(attribute.name()).second)
      return Invalid("attribute '", attribute.name(), "' is given twice");
  }
  return absl::OkStatus();
}

class Assembler {
 public:
  Graph& graph() { return graph_; }

  // Returns the value of that name, and adds it if it is new. An empty name gives an invalid id.
  ValueId Find(std::string_view name);

  template <typename Names>
  std::vector<ValueId> FindAll(const Names& names) {
    std::vector<ValueId> values;
    values.reserve(names.size());
    for (const std::string& name : names) values.push_back(Find(name));
    return values;
  }

  // Like Find, but an empty name is an error. `role` names the value in the message.
  absl::StatusOr<ValueId> Require(std::string_view name, std::string_view role);

  absl::Status AddConstant(std::string_view name, absl::StatusOr<ConstantPtr> constant);

  // The names that are read and never assigned, in order of first use.
  std::vector<std::string> Unassigned() const;

  // Returns the graph with its nodes sorted, and with a symbol for each open dimension of an input.
  // The graph is not validated yet.
  absl::StatusOr<Graph> Finish() &&;

 private:
  Graph graph_;
  absl::flat_hash_map<std::string, ValueId> ids_;
};

// Collects the ops that a file uses and memfit lacks, so that one message can name them all.
class Unsupported {
 public:
  void Add(std::string op);
  absl::Status status() const;

 private:
  std::set<std::string> ops_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_ASSEMBLER_H_
