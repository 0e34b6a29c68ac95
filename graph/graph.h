// A kernel graph in memory.
//
// A source graph, as a reader returns it, has declared types whose dimensions may be symbols.
// Binding it gives a bound graph, in which every value has a `type`.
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

// A fixed extent, a symbol, or neither: an open dimension that equals no other.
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

// A kind of memory, with an arena of its own.
struct Space {
  std::string name = "host";
  int64_t alignment = 64;                // Of every storage in it. A power of two.
  std::optional<int64_t> capacity = {};  // Of its arena.
};

// The names of the spaces that a plan for a GPU puts in the GPU's memory and in pinned host memory.
inline constexpr std::string_view kDeviceSpaceName = "cuda";
inline constexpr std::string_view kPinnedSpaceName = "cuda pinned";

// Scratch that one kernel needs during one step.
struct Workspace {
  int64_t bytes = 0;
  int64_t alignment = 1;  // A power of two. The space's alignment holds as well.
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
  std::vector<ValueId> inputs;        // One that is left out is none.
  std::vector<ValueId> outputs;       // Likewise, in a source graph.
  std::vector<Workspace> workspaces;  // Those that an opaque node declares.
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
  IdVector<NodeId, Node> nodes;  // Each comes after those whose outputs it reads.
  std::vector<ValueId> inputs;
  std::vector<Output> outputs;

  // The initial values of the states. Those are the last inputs, and the last outputs are their
  // values for the next run. In a bound graph they are inputs and outputs like any other.
  std::vector<ConstantPtr> states;

  // How many inputs and outputs are the caller's.
  size_t fed_count() const { return inputs.size() - states.size(); }
  size_t result_count() const { return outputs.size() - states.size(); }
};

// "float32[batch,3,?]".
std::string ToString(const DeclaredType& type);

// The type with every extent fixed.
DeclaredType Declare(const TensorType& type);

// For each value, the node that makes it, or none.
IdVector<ValueId, NodeId> Producers(const Graph& graph);

// For each value, how many node inputs and graph outputs name it.
IdVector<ValueId, int> ReaderCounts(const Graph& graph);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_GRAPH_H_
