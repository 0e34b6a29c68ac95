// The in-memory form of a kernel graph, which the readers produce and every pass works on.
//
// A source graph, as a reader returns it, has declared types whose dimensions may be symbols.
// Binding it to the types of its inputs (Specialize) gives a bound graph, in which every value has
// a concrete `type`.
#ifndef MEMFIT_GRAPH_GRAPH_H_
#define MEMFIT_GRAPH_GRAPH_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "memfit/base/id.h"
#include "memfit/graph/attributes.h"
#include "memfit/graph/tensor/constant.h"
#include "memfit/graph/tensor/tensor_type.h"

namespace memfit {

struct Op;

using ValueId = Id<struct ValueTag>;
using NodeId = Id<struct NodeTag>;
using SpaceId = Id<struct SpaceTag>;

// One dimension of a declared type: a fixed extent, a symbol, or neither, in which case it is an
// open dimension that is not tied to any other.
struct Dimension {
  std::optional<int64_t> extent;
  std::string symbol;
};

struct DeclaredType {
  DType dtype = DType::kFloat32;
  std::vector<Dimension> shape;
};

// The extent of each symbol.
using Bindings = std::map<std::string, int64_t, std::less<>>;

// The names of the default space, and of the spaces that a plan for a GPU puts in the GPU's memory
// and in pinned host memory.
inline constexpr std::string_view kHostSpaceName = "host";
inline constexpr std::string_view kDeviceSpaceName = "cuda";
inline constexpr std::string_view kPinnedSpaceName = "cuda pinned";

// Where a space's memory is: on the host, on the GPU, or in page-locked host memory.
enum class SpaceKind : uint8_t { kHost, kDevice, kPinned };

// A memory space. Each has an arena of its own.
struct Space {
  // The kind follows from the name. Every name but the two that a GPU plan uses is host memory.
  SpaceKind kind() const;

  std::string name{kHostSpaceName};
  int64_t alignment = 64;  // The alignment of every storage in the space. A power of two.
  std::optional<int64_t> capacity = {};  // The most bytes that its arena may have.
};

// Scratch memory that one kernel needs during one step.
struct Workspace {
  int64_t bytes = 0;
  int64_t alignment = 1;  // A power of two. The space's alignment applies as well.
};

// A tensor that is assigned once: an input, a constant, or an output of one node.
struct Value {
  std::string name;
  std::optional<DeclaredType> declared;
  TensorType type;
  ConstantPtr constant;
  SpaceId space{0};
};

inline constexpr int32_t kMaxStreams = 64;

// Where a node must run in a plan for a GPU. Numbered as in graph.proto.
enum class NodeDevice : uint8_t { kAny, kCpu, kCuda };

struct Node {
  std::string name;
  const Op* op = nullptr;
  Attributes attributes;
  std::vector<ValueId> inputs;        // An omitted input has an invalid id.
  std::vector<ValueId> outputs;       // So does an omitted output, in a source graph.
  std::vector<Workspace> workspaces;  // Set only for an Opaque node.
  int32_t stream = 0;                 // From 0 to kMaxStreams - 1.
  NodeDevice device = NodeDevice::kAny;
};

struct Output {
  std::string name;
  ValueId value;
};

struct Graph {
  std::string name;
  IdVector<SpaceId, Space> spaces = {Space{}};
  IdVector<ValueId, Value> values;
  IdVector<NodeId, Node> nodes;  // In topological order.
  std::vector<ValueId> inputs;
  std::vector<Output> outputs;

  // The initial values of the states, which are tensors that are carried from one run to the next.
  // The states are the graph's last inputs, and its last outputs are their values for the next run.
  // In a bound graph they are inputs and outputs like any other.
  std::vector<ConstantPtr> states;

  // The kind of the space that `value` is in.
  SpaceKind space_kind(ValueId value) const { return spaces[values[value].space].kind(); }

  // The numbers of inputs that the caller feeds and of outputs that it gets, without the states.
  size_t fed_count() const { return inputs.size() - states.size(); }
  size_t result_count() const { return outputs.size() - states.size(); }
};

// Formats a declared type, as in "float32[batch,3,?]".
std::string ToString(const DeclaredType& type);

// Returns the declared type that has exactly the extents of `type`.
DeclaredType Declare(const TensorType& type);

// For each value, the node that makes it, or an invalid id for an input or a constant.
IdVector<ValueId, NodeId> Producers(const Graph& graph);

// For each value, how many node inputs and graph outputs name it.
IdVector<ValueId, int> ReaderCounts(const Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_GRAPH_H_
