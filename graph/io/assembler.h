// Makes a graph from parts that name each other, for the readers.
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

// Of one node. No op takes nearly as many.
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

  // The value of that name, which may be assigned later. None for an empty name.
  ValueId Find(std::string_view name);

  template <typename Names>
  std::vector<ValueId> FindAll(const Names& names) {
    std::vector<ValueId> values;
    values.reserve(names.size());
    for (const std::string& name : names) values.push_back(Find(name));
    return values;
  }

  // Find, for a place where a name is needed. `role` is for the message.
  absl::StatusOr<ValueId> Require(std::string_view name, std::string_view role);

  absl::Status AddConstant(std::string_view name, absl::StatusOr<ConstantPtr> constant);

  // The names that are read and never assigned, in order of first use.
  std::vector<std::string> Unassigned() const;

  // The graph with its nodes in order, and a symbol for each open dimension of an input. It is not
  // validated yet.
  absl::StatusOr<Graph> Finish() &&;

 private:
  Graph graph_;
  absl::flat_hash_map<std::string, ValueId> ids_;
};

// Collects what a file needs and memfit lacks, so that one message can name it all.
class Unsupported {
 public:
  void Add(std::string op);
  absl::Status status() const;

 private:
  std::set<std::string> ops_;
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_IO_ASSEMBLER_H_
