// Fourier transforms, and the mel filter bank. The last axis of a signal or a spectrum has one
// element for a real number, or two for a complex one.
#include <cmath>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

// The FFT library counts in `int`, and may need a transform of four times this length.
constexpr int64_t kMaxLength = 1 << 27;
constexpr int64_t kMaxMelBins = 1 << 20;

// Returns the integer attribute `name`, which must be from `least` to `most`.
absl::StatusOr<int64_t> IntWithin(const Attributes& attributes, std::string_view name,
                                  int64_t least, int64_t most = INT64_MAX) {
  const int64_t number = attributes.Int(name);
  if (number >= least && number <= most) return number;
  return Invalid("'", name, "' is ", number, ", but must be at ",
                 number < least ? "least " : "most ", number < least ? least : most);
}

// Returns the transform's length, from the attribute `name`, which is set to `otherwise` if absent.
absl::StatusOr<int64_t> NormalizeLength(Attributes& attributes, std::string_view name,
                                        int64_t otherwise) {
  if (!attributes.Has(name)) attributes.Set(name, otherwise);
  return IntWithin(attributes, name, 1, kMaxLength);
}

absl::Status CheckRealOrComplex(const TensorType& type) {
  if (type.shape.back() == 1 || type.shape.back() == 2) return absl::OkStatus();
  return Invalid("the input is ", ToString(type), ", but its last extent must be 1 or 2");
}

absl::StatusOr<Types> InferDft(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 2));
  MEMFIT_RETURN_IF_ERROR(CheckRealOrComplex(in[0]));
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  if (axis == in[0].rank() - 1)
    return Invalid("the last axis holds the parts of a number, and cannot be transformed");
  const bool inverse = in.attributes.Int("inverse") != 0;
  const bool onesided = in.attributes.Int("onesided") != 0;
  if (onesided && inverse != (in[0].shape.back() == 2)) {
    return Invalid("a one-sided ", inverse ? "inverse takes complex" : "transform takes real",
                   " numbers, not ", ToString(in[0]));
  }
  const bool to_real = onesided && inverse;
  const int64_t extent = in[0].shape[axis];
  MEMFIT_ASSIGN_OR_RETURN(
      const int64_t length,
      NormalizeLength(in.attributes, "dft_length", to_real ? Times(extent - 1, 2) : extent));
  TensorType result = in[0];
  result.shape[axis] = onesided && !inverse ? length / 2 + 1 : length;
  result.shape.back() = to_real ? 1 : 2;
  return Types{result};
}

// Before opset 20 the axis is an attribute, with another default.
absl::Status UpgradeDft(const OnnxOrigin& origin, Node& node, Graph& /*graph*/) {
  if (origin.opset < 20 && !node.attributes.Has("axis")) node.attributes.Set("axis", 1);
  return absl::OkStatus();
}

// A real signal may lack its last axis, as PyTorch exports it and ONNX Runtime accepts it.
absl::StatusOr<Types> InferStft(Operands& in) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 2, 3));
  if (in[0].rank() == 3) MEMFIT_RETURN_IF_ERROR(CheckRealOrComplex(in[0]));
  const int64_t samples = in[0].shape[1];
  MEMFIT_ASSIGN_OR_RETURN(const int64_t step, IntWithin(in.attributes, "frame_step", 1));
  MEMFIT_ASSIGN_OR_RETURN(
      const int64_t length,
      NormalizeLength(in.attributes, "frame_length", in.has(2) ? in[2].elements() : samples));
  if (in.has(2)) MEMFIT_RETURN_IF_ERROR(CheckShape("window", in[2].shape, {length}));
  if (length > samples)
    return Invalid("a frame of ", length, " does not fit a signal of ", samples);
  const int64_t bins = in.attributes.Int("onesided") != 0 ? length / 2 + 1 : length;
  return Types{{in[0].dtype, {in[0].shape[0], (samples - length) / step + 1, bins, 2}}};
}

// The customary count for the complex FFTs of `length` that make `result`, along its `axis`.
double FftFlops(const TensorType& result, int64_t axis, int64_t length) {
  const int64_t transforms = result.elements() / result.shape[axis] / result.shape.back();
  return 5.0 * transforms * length * std::log2(length);
}

double DftFlops(const Graph& graph, const Node& node) {
  return FftFlops(graph.values[node.outputs[0]].type, node.attributes.Int("axis"),
                  node.attributes.Int("dft_length"));
}

double StftFlops(const Graph& graph, const Node& node) {
  return FftFlops(graph.values[node.outputs[0]].type, 2, node.attributes.Int("frame_length"));
}

// Returns the frequency in the attribute `name` on the mel scale, without its constant factor.
absl::StatusOr<double> MelOf(const Attributes& attributes, std::string_view name) {
  const Floats& hertz = attributes.Get<Floats>(name);
  if (hertz.size() != 1 || !std::isfinite(hertz[0]) || hertz[0] < 0)
    return Invalid("'", name, "' must be one finite number that is not negative");
  return std::log1p(hertz[0] / 700.0);
}

// Returns the bins of the spectrum at which the triangular filters have their corners. Filter i
// rises from corner i to corner i + 1, and falls to corner i + 2.
absl::StatusOr<std::vector<double>> FilterCorners(const Attributes& attributes, int64_t length) {
  MEMFIT_ASSIGN_OR_RETURN(const int64_t filters,
                          IntWithin(attributes, "num_mel_bins", 0, kMaxMelBins));
  MEMFIT_ASSIGN_OR_RETURN(const int64_t rate, IntWithin(attributes, "sample_rate", 1));
  MEMFIT_ASSIGN_OR_RETURN(const double low, MelOf(attributes, "lower_edge_hertz"));
  MEMFIT_ASSIGN_OR_RETURN(const double high, MelOf(attributes, "upper_edge_hertz"));
  if (high < low) return Invalid("'upper_edge_hertz' is below 'lower_edge_hertz'");
  std::vector<double> corners(filters + 2);
  for (size_t i = 0; i < corners.size(); ++i) {
    const double hertz = 700 * std::expm1(low + (high - low) * i / corners.size());
    corners[i] = std::floor(std::min<double>((length + 1) * hertz / rate, kHuge));
  }
  return corners;
}

// A filter is 1 at its peak, and falls to 0 over the width of each side, which is at least one bin.
absl::StatusOr<Values> ExpandMelWeightMatrix(Builder& builder, const Node& node) {
  MEMFIT_ASSIGN_OR_RETURN(const int64_t length,
                          IntWithin(node.attributes, "dft_length", 0, kMaxLength));
  MEMFIT_ASSIGN_OR_RETURN(const std::vector<double> corners,
                          FilterCorners(node.attributes, length));
  std::vector<double> widths(corners.size() - 1);
  for (size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(corners[i + 1] - corners[i], 1.0);

  const int64_t to = node.attributes.Int("output_datatype");
  const DType dtype = DTypeFromNumber(to) == DType::kFloat64 ? DType::kFloat64 : DType::kFloat32;
  const int64_t filters = std::ssize(corners) - 2, bins = length / 2 + 1;
  const auto row = [&](std::span<const double> numbers, int first) {
    return builder.AddConstant(MakeFloats({dtype, {filters}}, numbers.subspan(first, filters)));
  };
  const ValueId bin = builder.Reshape(Iota(builder, dtype, 0, bins), {bins, 1});
  const ValueId peak = row(corners, 1);
  const ValueId below = builder.Emit("Div", {builder.Emit("Sub", {peak, bin}), row(widths, 0)});
  const ValueId above = builder.Emit("Div", {builder.Emit("Sub", {bin, peak}), row(widths, 1)});
  const ValueId drop = builder.Emit("Max", {below, above});
  const ValueId weight = builder.Emit("Sub", {builder.Scalar(dtype, 1), drop});
  return Values{builder.Emit("Cast", {builder.Emit("Relu", {weight})}, {{"to", to}})};
}

}  // namespace

std::vector<Op> FourierOps() {
  return {
      {.name = "DFT",
       .types = kFloats,
       .inputs = {{"X"}, OptionalInput("dft_length"), OptionalInput("axis")},
       .attributes =
           {Optional<int64_t>("dft_length"), {"axis", -2}, {"inverse", 0}, {"onesided", 0}},
       .infer = InferDft,
       .upgrade = UpgradeDft,
       .flops = DftFlops},
      {.name = "STFT",
       .types = kFloats,
       .inputs =
           {{"signal"}, {"frame_step"}, OptionalInput("window"), OptionalInput("frame_length")},
       .attributes = {Optional<int64_t>("frame_step"),
                      Optional<int64_t>("frame_length"),
                      {"onesided", 1}},
       .infer = InferStft,
       .flops = StftFlops},
      {.name = "MelWeightMatrix",
       .inputs = {{"num_mel_bins"},
                  {"dft_length"},
                  {"sample_rate"},
                  {"lower_edge_hertz"},
                  {"upper_edge_hertz"}},
       .attributes = {Optional<int64_t>("num_mel_bins"),
                      Optional<int64_t>("dft_length"),
                      Optional<int64_t>("sample_rate"),
                      Optional<Floats>("lower_edge_hertz"),
                      Optional<Floats>("upper_edge_hertz"),
                      {"output_datatype", 1}},
       .expand = ExpandMelWeightMatrix},
  };
}

}  // namespace memfit
