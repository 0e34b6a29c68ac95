// The definition of an operator: its signature, its shape inference, and the properties and hooks
// that the planner's passes use. Passes ask these definitions instead of testing an op's name. The
// definitions themselves are in ops/.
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
inline constexpr TypeSet kFloats =
    SetOf(DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64);
inline constexpr TypeSet kIndices = SetOf(DType::kInt32, DType::kInt64);
inline constexpr TypeSet kSigned = kFloats | kIndices | SetOf(DType::kInt8, DType::kInt16);
inline constexpr TypeSet kNumbers =
    kSigned | SetOf(DType::kUint8, DType::kUint16, DType::kUint32, DType::kUint64);
inline constexpr TypeSet kFloat8s =
    SetOf(DType::kFloat8E4M3FN, DType::kFloat8E4M3FNUZ, DType::kFloat8E5M2, DType::kFloat8E5M2FNUZ);

// The types that only store numbers: they are moved, cast and dequantised, but not computed in.
inline constexpr TypeSet kNarrow =
    kFloat8s | SetOf(DType::kFloat8E8M0, DType::kFloat4E2M1, DType::kInt4, DType::kUint4,
                     DType::kInt2, DType::kUint2);
inline constexpr TypeSet kTensors = kNumbers | kBools | kNarrow;

// The bit in a TypeSet for a sequence: a list of tensors, which exists only while a graph is being
// bound.
inline constexpr TypeSet kSequences = 1;

// How many values an input takes. kMany is one or more. kAny is zero or more, each of which may be
// omitted.
enum class Arity : uint8_t { kOne, kOptional, kMany, kAny };

// One input of an op. An input that has the name of an attribute is a parameter: a node may give it
// either way, and binding reads the input's value into the attribute.
struct InputSpec {
  std::string_view name;
  Arity arity = Arity::kOne;  // Only the last input can be kMany or kAny.
  // The element types allowed. 0 means Op::types, and all such inputs must have the same type.
  TypeSet types = 0;
  // Whether kernels read the input in the type that it is stored in, so binding never widens it.
  bool stored = false;
  // Whether the elements are indices into the first input, along `axis` if the op has one.
  bool indexes = false;
  // For a parameter: whether it stays an input, for `expand` to handle, if it depends on data.
  bool may_vary = false;
};

// Whether an attribute that a node omits takes its default, stays absent, or is an error.
enum class Presence : uint8_t { kDefault, kOptional, kRequired };

struct AttributeSpec {
  std::string_view name;
  Attribute value;  // The default value. Without one, it only shows the attribute's kind.
  Presence presence = Presence::kDefault;
};

// The argument of Op::infer: a node whose inputs and attributes meet their specs. An omitted input
// is null.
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

// The argument of Op::view: the shape and layout of a node's first input, and its output types.
struct ViewOperands {
  const Attributes& attributes;
  const Shape& shape;
  const Layout& layout;
  std::span<const TensorType> outputs;
};

// The opset and the producer of the ONNX model that a node was read from.
struct OnnxOrigin {
  int opset = 0;
  std::string_view producer;
};

// The `max_outputs` of an op that may have any number of outputs.
inline constexpr int kAnyCount = std::numeric_limits<int>::max();

struct Op {
  std::string_view name;
  TypeSet types = kTensors;
  std::vector<InputSpec> inputs;
  std::vector<AttributeSpec> attributes;
  int max_outputs = 1;

  // Checks the operands and returns the outputs' types. It also normalises the attributes into the
  // one form that kernels read, such as axes that are not negative; doing so twice changes nothing.
  absl::StatusOr<Types> (*infer)(Operands&) = nullptr;

  // Each output element depends only on the input elements at its index, after broadcasting. Such
  // an op can be fused behind another, and can overwrite an input.
  bool elementwise = false;

  // Set for an op that only reinterprets its first input, such as Reshape or Slice. Returns the
  // outputs' layouts over the same bytes, or nothing if a copy is needed. It must succeed for a
  // row-major input.
  std::optional<Layouts> (*view)(const ViewOperands&) = nullptr;

  // Writes a node as other ops, for a target that has no kernel for it. An op without `infer` is
  // always expanded.
  absl::StatusOr<Values> (*expand)(Builder&, const Node&) = nullptr;

  // The pattern matcher, which is called for every node of one output, of any op. If that node ends
  // a pattern which this op computes better, it adds the replacement and returns its value.
  // Otherwise it returns an invalid id.
  ValueId (*recognize)(Builder&, const Node&) = nullptr;

  // Rewrites a node that was read from ONNX, perhaps of an older opset, into this definition.
  absl::Status (*upgrade)(const OnnxOrigin&, Node&, Graph&) = nullptr;

  // Gives a node the optional inputs whose defaults depend on its element type. Binding calls it
  // after InferTypes, and before it widens the node to another type.
  void (*add_defaults)(Builder&, Node&) = nullptr;

  // Set for an op that can compute its one output tile by tile: returns the part of each input that
  // a tile reads. An element-wise op does not need it.
  Footprints (*footprints)(const Cut&) = nullptr;

  // Adjusts a node's attributes, such as its padding, so that it computes only one tile.
  void (*narrow)(const Cut&, const Tile&, Attributes&) = nullptr;

  // Counts the arithmetic operations of a bound node, for an op that multiplies and accumulates.
  // Callers use FlopsOf, which also covers the other ops.
  double (*flops)(const Graph&, const Node&) = nullptr;

  // Whether the op only reads the elements of its first input that its indices select.
  bool gathers = false;

  // Whether the op turns quantised elements into floats. It is fused with its readers rather than
  // its producer, so that the narrow value is the one that is stored.
  bool dequantizes = false;

  // Whether the one output may overwrite the first input, element for element, if the kernel
  // tolerates that.
  bool in_place = false;

  // Whether the op draws random numbers, so that its result differs from run to run. Its nodes are
  // never folded, evaluated during binding or merged. It is neither element-wise nor tiled.
  bool random = false;

  // Whether a bound node runs its graph attributes (bodies.h) as sub-plans. Such a node is never
  // folded, and always runs on the CPU.
  bool has_bodies = false;

  // Whether ONNX defines the op. An ONNX file cannot use memfit's own ops.
  bool in_onnx = true;

  // Whether a node whose inputs are constants may be computed ahead of the run.
  bool IsFoldable() const;

  const AttributeSpec* FindAttribute(std::string_view attribute) const;
  const InputSpec& InputAt(size_t index) const {
    return inputs[std::min(index, inputs.size() - 1)];
  }
};

// Every op, in order of name.
std::span<const Op> AllOps();

// Returns the op of that name, or null.
const Op* FindOp(std::string_view name);

// The op whose nodes only declare their outputs' types and their workspaces.
const Op& OpaqueOp();

// The op that copies a value into another layout or storage.
const Op& CopyOp();

// Slice, the view of a range of a value, and Concat, which puts values end to end along its `axis`.
const Op& SliceOp();
const Op& ConcatOp();

// Checks a node's counts of inputs and outputs, and its attributes' names and kinds.
absl::Status CheckSignature(const Node& node);

// Checks the types of a node's inputs, completes its attributes, and infers its outputs' types. The
// node must have passed CheckSignature, and its parameter inputs must have been moved into
// attributes.
absl::StatusOr<Types> InferTypes(const Graph& graph, Node& node);

// The number of arithmetic operations in a bound node by its op's definition; a kernel may need
// fewer. An element-wise op counts one per element, and any other op without `flops` counts none.
double FlopsOf(const Graph& graph, const Node& node);

// Whether `graph`, or a subgraph of it, has a node of a random op.
bool HasRandomOps(const Graph& graph);

// Names a node for messages, as in "node 'conv1' (Conv)".
std::string Describe(const Graph& graph, const Node& node);

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OP_H_
