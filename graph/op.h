// What an operator means, defined once. Passes ask these definitions and never test an op's name.
#ifndef MEMFIT_GRAPH_OP_H_
#define MEMFIT_GRAPH_OP_H_

#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/graph/footprint.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/tensor/layout.h"

namespace memfit {

class Builder;

// A set of DTypes, one bit each.
using TypeSet = uint32_t;

template <typename... DTypes>
constexpr TypeSet SetOf(DTypes... dtypes) {
  return ((TypeSet{1} << static_cast<int>(dtypes)) | ...);
}

inline constexpr TypeSet kBools = SetOf(DType::kBool);
inline constexpr TypeSet kFloats = SetOf(DType::kFloat16, DType::kFloat32, DType::kFloat64);
inline constexpr TypeSet kIndices = SetOf(DType::kInt32, DType::kInt64);
inline constexpr TypeSet kSigned = kFloats | kIndices | SetOf(DType::kInt8, DType::kInt16);
inline constexpr TypeSet kNumbers =
    kSigned | SetOf(DType::kUint8, DType::kUint16, DType::kUint32, DType::kUint64);
inline constexpr TypeSet kTensors = kNumbers | kBools;

// Not a tensor but a list of them, which exists only while a graph is being bound.
inline constexpr TypeSet kSequences = 1;

// Many is one or more. Any is none or more, each of which may be left out.
enum class Arity : uint8_t { kOne, kOptional, kMany, kAny };

// An input that has the name of an attribute is a parameter: a node may give it either way, and
// binding reads the input's value into the attribute.
struct InputSpec {
  std::string_view name;
  Arity arity = Arity::kOne;  // Only the last input can be many or any.
  TypeSet types = 0;          // None: the op's types, and the same for all such inputs.
};

enum class Presence : uint8_t { kDefault, kOptional, kRequired };

struct AttributeSpec {
  std::string_view name;
  Attribute value;  // The default, or else only an example of the kind.
  Presence presence = Presence::kDefault;
};

// What shape inference sees of a node whose inputs and attributes meet their specs.
struct Operands {
  bool has(int input) const { return inputs[input] != nullptr; }
  const TensorType& operator[](int input) const { return *inputs[input]; }

  Attributes& attributes;
  std::vector<const TensorType*> inputs;
  int output_count = 1;
};

using Types = std::vector<TensorType>;
using Values = std::vector<ValueId>;
using Layouts = std::vector<Layout>;

// A view's operand and results.
struct Viewed {
  const Attributes& attributes;
  const Shape& shape;
  const Layout& layout;
  std::span<const TensorType> outputs;
};

// Where an ONNX node comes from.
struct Origin {
  int opset = 0;
  std::string_view producer;
};

inline constexpr int kAnyCount = std::numeric_limits<int>::max();

struct Op {
  std::string_view name;
  TypeSet types = kTensors;
  std::vector<InputSpec> inputs;
  std::vector<AttributeSpec> attributes;
  int max_outputs = 1;

  // Checks the operands and gives the outputs' types. It also rewrites the attributes into the one
  // form that kernels read, such as axes that are not negative; doing so twice changes nothing.
  absl::StatusOr<Types> (*infer)(Operands&) = nullptr;

  // Each output element depends only on the input elements at its index, after broadcasting. Such
  // an op can be fused behind another, and can overwrite an input.
  bool elementwise = false;

  // For an op that only reads its first input in another way: the outputs' layouts over the same
  // bytes. It may decline, but not when the input is row-major.
  std::optional<Layouts> (*view)(const Viewed&) = nullptr;

  // Writes a node as other ops, for a target that has no kernel for it. An op without `infer` is
  // always expanded.
  absl::StatusOr<Values> (*expand)(Builder&, const Node&) = nullptr;

  // Sees each node of one output, of any op. If that node ends a pattern which this op computes
  // better, adds the replacement and returns its value.
  ValueId (*recognize)(Builder&, const Node&) = nullptr;

  // Settles the meaning of a node that was read from ONNX, which may be of an older opset.
  absl::Status (*upgrade)(const Origin&, Node&, Graph&) = nullptr;

  // Gives a node the optional inputs whose defaults depend on its element type. The builder calls
  // it after InferTypes, and before it widens the node to another type.
  void (*add_defaults)(Builder&, Node&) = nullptr;

  // For an op that can compute its one output tile by tile. An element-wise op needs none.
  Footprints (*footprints)(const Cut&) = nullptr;

  // Changes a node's attributes, where that is needed, into those for one tile.
  void (*narrow)(const Cut&, const Tile&, Attributes&) = nullptr;

  // Its one output may lie on its first input, element for element, if the kernel tolerates that.
  bool in_place = false;

  bool in_onnx = true;

  const AttributeSpec* FindAttribute(std::string_view attribute) const;
  const InputSpec& InputAt(size_t index) const {
    return inputs[std::min(index, inputs.size() - 1)];
  }
};

// Every op, in order of name.
std::span<const Op> AllOps();

// Null if there is no such op.
const Op* FindOp(std::string_view name);

// The op whose nodes only declare their outputs' types and their workspaces.
const Op& OpaqueOp();

// The op that copies a value into another layout or storage.
const Op& CopyOp();

// The view of a range of a value, and the op that puts values end to end along its `axis`.
const Op& SliceOp();
const Op& ConcatOp();

// Checks a node's counts of inputs and outputs, and its attributes' names and kinds.
absl::Status CheckSignature(const Node& node);

// Checks the types of the inputs of a node that has passed CheckSignature and has no parameter left
// among them. Then completes its attributes and infers its outputs' types.
absl::StatusOr<Types> InferTypes(const Graph& graph, Node& node);

// "node 'conv1' (Conv)", for messages.
std::string Describe(const Graph& graph, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OP_H_
