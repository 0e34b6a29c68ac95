// Resize and Upsample. They are expanded into one Gather or Resample for each axis, with tables of
// indices and weights that are computed here.
#include <cmath>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

constexpr double kMaxTableEntries = 1 << 24;

struct Axis {
  int64_t index = 0, from = 0, to = 0;
  double scale = 1;
  double start = 0, end = 1;  // The region of interest.
};

// Returns the coordinate in the input that an output position corresponds to.
double Coordinate(std::string_view mode, const Axis& axis, int64_t position) {
  const double width = axis.scale * axis.from, last = axis.from - 1;
  const double centred = (position + 0.5) / axis.scale;
  if (mode == "asymmetric") return position / axis.scale;
  if (mode == "tf_half_pixel_for_nn") return centred;
  if (mode == "pytorch_half_pixel") return axis.to > 1 ? centred - 0.5 : 0;
  if (mode == "half_pixel_symmetric")
    return centred - 0.5 + axis.from / 2.0 * (1 - axis.to / width);
  if (mode == "half_pixel") return centred - 0.5;
  const double alone = mode == "align_corners" ? 0 : 0.5;
  const double span = (axis.end - axis.start) * last;
  return axis.start * last + (axis.to > 1 ? position * span / (axis.to - 1) : alone * span);
}

double Nearest(std::string_view mode, double x) {
  // A coordinate that is exactly whole or half in theory must not land on the wrong side by
  // rounding.
  if (const double snapped = std::round(2 * x) / 2;
      std::abs(x - snapped) < 1e-7 * (1 + std::abs(x)))
    x = snapped;
  if (mode == "floor") return std::floor(x);
  if (mode == "ceil") return std::ceil(x);
  return mode == "round_prefer_ceil" ? std::floor(x + 0.5) : std::ceil(x - 0.5);
}

// Keys's cubic filter, or the triangle.
double Filter(bool cubic, double a, double distance) {
  if (!cubic) return std::max(1 - distance, 0.0);
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

class AxisResizer {
 public:
  AxisResizer(Builder& builder, const Attributes& attributes, const Axis& axis)
      : builder_(builder),
        attributes_(attributes),
        axis_(axis),
        mode_(attributes.String("coordinate_transformation_mode")) {}

  absl::StatusOr<ValueId> Apply(ValueId x) {
    const bool cubic = attributes_.String("mode") == "cubic";
    const bool blurs = attributes_.Int("antialias") != 0 && axis_.to > 0;
    const double sharpness = blurs ? std::min(axis_.scale, 1.0) : 1;
    const double reach = std::ceil((cubic ? 2 : 1) / sharpness);
    if (axis_.from == 0 || !(2 * reach * axis_.to <= kMaxTableEntries)) {
      return Invalid("axis ", axis_.index, " cannot be resized from ", axis_.from, " to ",
                     axis_.to);
    }
    const ValueId result = attributes_.String("mode") == "nearest"
                               ? GatherNearest(x)
                               : Interpolate(x, cubic, sharpness, reach);
    return mode_ == "tf_crop_and_resize" ? Extrapolate(result) : result;
  }

 private:
  int64_t Inside(double position) const { return std::clamp<double>(position, 0, axis_.from - 1); }

  ValueId GatherNearest(ValueId x) {
    std::string_view rounding = attributes_.String("nearest_mode");
    if (rounding == "by_scale") rounding = axis_.scale < 1 ? "ceil" : "floor";
    std::vector<int64_t> indices(axis_.to);
    for (int64_t i = 0; i < axis_.to; ++i)
      indices[i] = Inside(Nearest(rounding, Coordinate(mode_, axis_, i)));
    const ValueId table = builder_.AddConstant(MakeInts({DType::kInt64, {axis_.to}}, indices));
    return builder_.Emit("Gather", {x, table}, {{"axis", axis_.index}});
  }

  ValueId Interpolate(ValueId x, bool cubic, double sharpness, int64_t reach) {
    const bool exclude = attributes_.Int("exclude_outside") != 0;
    const double a = attributes_.Float("cubic_coeff_a");
    std::vector<int64_t> indices;
    std::vector<double> weights;
    for (int64_t i = 0; i < axis_.to; ++i) {
      const double centre = Coordinate(mode_, axis_, i);
      double sum = 0;
      for (int64_t tap = 1 - reach; tap <= reach; ++tap) {
        const double position = std::floor(centre) + tap;
        indices.push_back(Inside(position));
        const bool dropped = exclude && position != indices.back();
        sum += weights.emplace_back(
            dropped ? 0 : Filter(cubic, a, std::abs(position - centre) * sharpness));
      }
      for (double& weight : std::span(weights).last(2 * reach)) weight /= sum == 0 ? 1 : sum;
    }
    const Shape table = {axis_.to, 2 * reach};
    return builder_.Emit(
        "Resample",
        {x, builder_.AddConstant(MakeInts({DType::kInt64, table}, indices)),
         builder_.AddConstant(MakeFloats({builder_.type(x).dtype, table}, weights))},
        {{"axis", axis_.index}});
  }

  ValueId Extrapolate(ValueId resized) {
    const TensorType type = builder_.type(resized);
    std::vector<int64_t> inside;
    for (int64_t i = 0; i < axis_.to; ++i) {
      const double position = Coordinate(mode_, axis_, i);
      inside.push_back(position >= 0 && position <= axis_.from - 1);
    }
    const Shape along =
        ConcatShapes({{axis_.to}, Shape(std::max<int64_t>(type.rank() - axis_.index - 1, 0), 1)});
    return builder_.Emit(
        "Where",
        {builder_.AddConstant(MakeInts({DType::kBool, along}, inside)), resized,
         builder_.Cast(builder_.Scalar(DType::kFloat32, attributes_.Float("extrapolation_value")),
                       type.dtype)});
  }

  Builder& builder_;
  const Attributes& attributes_;
  const Axis& axis_;
  std::string_view mode_;
};

template <typename List>
List ListOrEmpty(const Attributes& attributes, std::string_view name) {
  return attributes.Has(name) ? attributes.Get<List>(name) : List();
}

void KeepAspectRatio(std::string_view policy, std::vector<Axis>& axes) {
  if (policy == "stretch") return;
  const auto [least, most] = std::ranges::minmax(axes, {}, &Axis::scale);
  for (Axis& axis : axes) {
    axis.scale = policy == "not_larger" ? least.scale : most.scale;
    axis.to = std::min<double>(axis.scale * axis.from + 0.5, kHuge);
  }
}

absl::StatusOr<std::vector<Axis>> ReadAxes(const Shape& shape, Attributes attributes) {
  if (!attributes.Has("axes")) attributes.Set("axes", AxisRange(0, shape.size()));
  MEMFIT_ASSIGN_OR_RETURN(const Ints indices, NormalizeAxes(attributes, shape.size()));
  const auto scales = ListOrEmpty<Floats>(attributes, "scales");
  const auto sizes = ListOrEmpty<Ints>(attributes, "sizes");
  const bool crops = attributes.String("coordinate_transformation_mode") == "tf_crop_and_resize";
  const Floats roi = crops ? ListOrEmpty<Floats>(attributes, "roi") : Floats();
  const size_t count = indices.size();
  if (count == 0 || scales.empty() == sizes.empty() || scales.size() + sizes.size() != count ||
      (crops && roi.size() != 2 * count)) {
    return Invalid("either 'scales' or 'sizes' must have ", count, " numbers",
                   crops ? ", and 'roi' twice that" : "");
  }
  std::vector<Axis> axes;
  for (size_t i = 0; i < count; ++i) {
    Axis axis{.index = indices[i], .from = shape[indices[i]]};
    if (crops) std::tie(axis.start, axis.end) = std::pair(roi[i], roi[count + i]);
    const bool valid = sizes.empty() ? scales[i] > 0 && std::isfinite(scales[i]) : sizes[i] >= 0;
    if (!valid || !std::isfinite(axis.end - axis.start))
      return Invalid("the size, scale or region of axis ", axis.index, " is impossible");
    axis.to = sizes.empty() ? static_cast<int64_t>(std::min<float>(scales[i] * axis.from, kHuge))
                            : sizes[i];
    axis.scale =
        sizes.empty() ? scales[i] : static_cast<double>(axis.to) / std::max<int64_t>(axis.from, 1);
    axes.push_back(axis);
  }
  if (!sizes.empty()) KeepAspectRatio(attributes.String("keep_aspect_ratio_policy"), axes);
  return axes;
}

absl::Status CheckModes(const Attributes& attributes) {
  MEMFIT_RETURN_IF_ERROR(CheckChoice(attributes, "mode", {"nearest", "linear", "cubic"}));
  MEMFIT_RETURN_IF_ERROR(
      CheckChoice(attributes, "nearest_mode",
                  {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", "by_scale"}));
  MEMFIT_RETURN_IF_ERROR(CheckChoice(attributes, "keep_aspect_ratio_policy",
                                     {"stretch", "not_larger", "not_smaller"}));
  return CheckChoice(attributes, "coordinate_transformation_mode",
                     {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                      "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"});
}

// Whether PyTorch copies an axis that keeps its extent, such as 16 at a scale of 1.05, where ONNX's
// formula would stretch it. Its plain bicubic kernel never does. For the nearest pixel, if another
// axis changes, it depends on the kernel that PyTorch picks.
bool PyTorchCopies(const Attributes& attributes, Shape shape, std::span<const Axis> axes) {
  constexpr int64_t kMaxSmallHeightPlusWidth = 128;
  if (attributes.String("mode") != "nearest")
    return attributes.String("mode") == "linear" || attributes.Int("antialias") != 0;
  if (std::ranges::all_of(axes, [](const Axis& axis) { return axis.to == axis.from; })) return true;
  for (const Axis& axis : axes) shape[axis.index] = axis.to;
  return attributes.String("coordinate_transformation_mode") == "asymmetric" && shape.size() == 4 &&
         shape[2] <= kMaxSmallHeightPlusWidth - shape[3];
}

absl::StatusOr<Values> ExpandResize(Builder& builder, const Node& node) {
  MEMFIT_RETURN_IF_ERROR(CheckModes(node.attributes));
  const TensorType input = builder.type(node.inputs[0]);
  if ((SetOf(input.dtype) & kFloats) == 0 && node.attributes.String("mode") != "nearest") {
    return absl::UnimplementedError(
        absl::StrCat(Name(input.dtype), " can only be resized by 'nearest'"));
  }
  MEMFIT_ASSIGN_OR_RETURN(std::vector<Axis> axes, ReadAxes(input.shape, node.attributes));
  // Axes that shrink come first. Of two axes with equal scales the outer comes last, because it
  // moves whole rows.
  std::ranges::sort(axes, {}, [](const Axis& axis) { return std::pair(axis.scale, -axis.index); });
  const bool copies = node.attributes.Int("whole_extents") != 0 &&
                      PyTorchCopies(node.attributes, input.shape, axes);
  // Float16 is interpolated in float32, so that neither the weights nor one axis's result is
  // rounded.
  const bool widens = IsHalf(input.dtype) && node.attributes.String("mode") != "nearest";
  ValueId result = builder.Cast(node.inputs[0], widens ? DType::kFloat32 : input.dtype);
  for (const Axis& axis : axes) {
    if (axis.to == axis.from && (copies || axis.scale == 1 || axis.to == 0) && axis.start == 0 &&
        axis.end == 1)
      continue;
    MEMFIT_ASSIGN_OR_RETURN(result, AxisResizer(builder, node.attributes, axis).Apply(result));
  }
  return Values{builder.Cast(result, input.dtype)};
}

Attributes AlignedAtFirstCorner(Attributes attributes) {
  attributes.Set("coordinate_transformation_mode", "asymmetric");
  attributes.Set("nearest_mode", "by_scale");
  return attributes;
}

// Only files from PyTorch keep `whole_extents`, which selects PyTorch's meaning for a scale that
// leaves an extent as it is.
absl::Status UpgradeByProducer(const OnnxOrigin& origin, Node& node, Graph& /*graph*/) {
  if (origin.producer != "pytorch") node.attributes.Set("whole_extents", 0);
  return absl::OkStatus();
}

// Before opset 11 there are only scales, and pixels are aligned at their first corner.
absl::Status UpgradeResize(const OnnxOrigin& origin, Node& node, Graph& graph) {
  MEMFIT_RETURN_IF_ERROR(UpgradeByProducer(origin, node, graph));
  if (origin.opset >= 11) return absl::OkStatus();
  if (node.inputs.size() > 1) node.inputs.insert(node.inputs.begin() + 1, ValueId());
  node.attributes = AlignedAtFirstCorner(node.attributes);
  return absl::OkStatus();
}

absl::StatusOr<Values> ExpandUpsample(Builder& builder, const Node& node) {
  return Values{builder.Emit("Resize", {node.inputs[0]}, AlignedAtFirstCorner(node.attributes))};
}

// Along its axis, Resample's output i is the sum over t of weights[i, t] * input[indices[i, t]].
Footprints FootprintsOfResample(const Cut& cut) {
  if (cut.axis == cut.attributes.Int("axis")) return TableFootprints(cut);
  return {{.axis = cut.axis}, {}, {}};
}

absl::StatusOr<Types> InferResample(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[1], 2, 2));
  MEMFIT_RETURN_IF_ERROR(CheckShape("weights", in[2].shape, in[1].shape));
  TensorType result = in[0];
  result.shape[axis] = in[1].shape[0];
  return Types{result};
}

}  // namespace

std::vector<Op> ResizeOps() {
  return {
      {.name = "Resize",
       .inputs = {{"X"}, OptionalInput("roi"), OptionalInput("scales"), OptionalInput("sizes")},
       .attributes = {Optional<Floats>("roi"),
                      Optional<Floats>("scales"),
                      Optional<Ints>("sizes"),
                      Optional<Ints>("axes"),
                      {"antialias", 0},
                      {"coordinate_transformation_mode", "half_pixel"},
                      {"cubic_coeff_a", -0.75f},
                      {"exclude_outside", 0},
                      {"extrapolation_value", 0.0f},
                      {"keep_aspect_ratio_policy", "stretch"},
                      {"mode", "nearest"},
                      {"nearest_mode", "round_prefer_floor"},
                      {"whole_extents", 1}},
       .expand = ExpandResize,
       .upgrade = UpgradeResize},
      {.name = "Upsample",
       .inputs = {{"X"}, {"scales"}},
       .attributes = {Optional<Floats>("scales"), {"mode", "nearest"}, {"whole_extents", 1}},
       .expand = ExpandUpsample,
       .upgrade = UpgradeByProducer},
      {.name = "Resample",
       .types = kFloats,
       .inputs = {{"X"}, IndicesInput(SetOf(DType::kInt64)), {"weights"}},
       .attributes = {Required<int64_t>("axis")},
       .infer = InferResample,
       .footprints = FootprintsOfResample,
       .in_onnx = false},
  };
}

}  // namespace memfit
