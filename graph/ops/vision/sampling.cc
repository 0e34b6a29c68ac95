// Ops that read an image at places which come from a tensor: at points, or over regions of
// interest.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

constexpr int64_t kMaxSamplingRatio = 1 << 15;

// Returns the type of a result with the image's elements. An image without pixels has no samples.
absl::StatusOr<Types> SamplesOf(const TensorType& image, Shape shape) {
  if (std::ranges::count(Part(image.shape, 2, image.rank()), 0) > 0 &&
      std::ranges::count(shape, 0) == 0) {
    return Invalid("the image ", ToString(image), " has no pixels");
  }
  return Types{{image.dtype, std::move(shape)}};
}

absl::StatusOr<Types> InferGridSample(Operands& in) {
  // Before opset 20 the modes were named for two dimensions.
  if (in.attributes.String("mode") == "bilinear") in.attributes.Set("mode", "linear");
  if (in.attributes.String("mode") == "bicubic") in.attributes.Set("mode", "cubic");
  MEMFIT_RETURN_IF_ERROR(CheckChoice(in.attributes, "mode", {"linear", "nearest", "cubic"}));
  MEMFIT_RETURN_IF_ERROR(
      CheckChoice(in.attributes, "padding_mode", {"zeros", "border", "reflection"}));
  const int rank = in[0].rank();
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 3));
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[1], rank, rank));
  const Shape points = Part(in[1].shape, 1, rank - 1);
  MEMFIT_RETURN_IF_ERROR(
      CheckShape("grid", in[1].shape, ConcatShapes({{in[0].shape[0]}, points, {rank - 2}})));
  return SamplesOf(in[0], ConcatShapes({Part(in[0].shape, 0, 2), points}));
}

Footprints FootprintsOfGridSample(const Cut& cut) {
  if (cut.axis == 0) return {{.axis = 0}, {.axis = 0}};
  if (cut.axis == 1) return {{.axis = 1}, {}};
  return {{}, {.axis = cut.axis - 1}};
}

// The type of the pooled regions, each of which is a row of `columns` numbers in the second input.
absl::StatusOr<Types> InferRegions(const Operands& in, int64_t columns, const Shape& bins) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[0], 4, 4));
  MEMFIT_RETURN_IF_ERROR(CheckRank(in[1], 2, 2));
  const int64_t regions = in[1].shape[0];
  MEMFIT_RETURN_IF_ERROR(CheckShape("rois", in[1].shape, {regions, columns}));
  if (bins.size() != 2 || bins[0] < 1 || bins[1] < 1)
    return Invalid("the pooled shape is ", ToString(bins), ", but must be 2 positive numbers");
  return SamplesOf(in[0], {regions, in[0].shape[1], bins[0], bins[1]});
}

absl::StatusOr<Types> InferRoiAlign(Operands& in) {
  const Attributes& attributes = in.attributes;
  MEMFIT_RETURN_IF_ERROR(CheckChoice(attributes, "mode", {"avg", "max"}));
  MEMFIT_RETURN_IF_ERROR(CheckChoice(attributes, "coordinate_transformation_mode",
                                     {"half_pixel", "output_half_pixel"}));
  if (attributes.Int("sampling_ratio") > kMaxSamplingRatio) {
    return Invalid("'sampling_ratio' is ", attributes.Int("sampling_ratio"),
                   ", but must be at most ", kMaxSamplingRatio);
  }
  MEMFIT_ASSIGN_OR_RETURN(
      Types types,
      InferRegions(in, 4, {attributes.Int("output_height"), attributes.Int("output_width")}));
  MEMFIT_RETURN_IF_ERROR(CheckShape("batch_indices", in[2].shape, {in[1].shape[0]}));
  return types;
}

Footprints FootprintsOfRoiAlign(const Cut& cut) {
  if (cut.axis == 0) return {{}, {.axis = 0}, {.axis = 0}};
  if (cut.axis == 1) return {{.axis = 1}, {}, {}};
  return {};
}

absl::Status UpgradeRoiAlign(const OnnxOrigin& origin, Node& node, Graph& /*graph*/) {
  if (origin.opset < 16 && !node.attributes.Has("coordinate_transformation_mode"))
    node.attributes.Set("coordinate_transformation_mode", "output_half_pixel");
  return absl::OkStatus();
}

absl::StatusOr<Types> InferMaxRoiPool(Operands& in) {
  return InferRegions(in, 5, in.attributes.List("pooled_shape"));
}

}  // namespace

std::vector<Op> SamplingOps() {
  return {
      // `in_pixels` is memfit's own: the grid counts pixels, instead of running from -1 to 1.
      {.name = "GridSample",
       .types = kNumbers | kBools,
       .inputs = {{"X"}, TypedInput("grid", kFloats)},
       .attributes =
           {{"align_corners", 0}, {"mode", "linear"}, {"padding_mode", "zeros"}, {"in_pixels", 0}},
       .infer = InferGridSample,
       .footprints = FootprintsOfGridSample},
      {.name = "RoiAlign",
       .types = kFloats,
       .inputs = {{"X"}, {"rois"}, TypedInput("batch_indices", SetOf(DType::kInt64))},
       .attributes = {{"coordinate_transformation_mode", "half_pixel"},
                      {"mode", "avg"},
                      {"output_height", 1},
                      {"output_width", 1},
                      {"sampling_ratio", 0},
                      {"spatial_scale", 1.0f}},
       .infer = InferRoiAlign,
       .upgrade = UpgradeRoiAlign,
       .footprints = FootprintsOfRoiAlign},
      {.name = "MaxRoiPool",
       .types = kFloats,
       .inputs = {{"X"}, {"rois"}},
       .attributes = {Required<Ints>("pooled_shape"), {"spatial_scale", 1.0f}},
       .infer = InferMaxRoiPool},
  };
}

}  // namespace memfit
