// Ops that address each tap of a sliding window by itself: DeformConv reads at displaced taps, and
// Col2Im and MaxUnpool write to taps. All are expanded.
#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/ops/window.h"

namespace memfit {
namespace {

// The product of extents that no tensor has yet vouched for, clamped to kHuge.
int64_t Volume(const Shape& extents) {
  int64_t volume = 1;
  for (const int64_t extent : extents) volume = Times(volume, extent);
  return volume;
}

// Emits a vector with an element for each point of a lattice of `shape`, in row-major order: `step`
// times the point's coordinate on `axis`.
ValueId LatticeCoordinates(Builder& builder, const Shape& shape, int axis, int64_t step) {
  const ValueId line = builder.Emit(
      "Mul", {Iota(builder, DType::kInt64, 0, shape[axis]), builder.Scalar(DType::kInt64, step)});
  Shape along(shape.size(), 1);
  along[axis] = shape[axis];
  return builder.Reshape(builder.Emit("Expand", {builder.Reshape(line, along)}, {{"shape", shape}}),
                         {Volume(shape)});
}

// Emits the int64[taps, places] coordinates on `axis` of the padded image that are under each tap
// of `window` at each of its places.
ValueId TapCoordinates(Builder& builder, const Attributes& window, const Shape& places, int axis) {
  const Ints& kernel = window.List("kernel_shape");
  const ValueId taps = LatticeCoordinates(builder, kernel, axis, window.List("dilations")[axis]);
  const ValueId corners = LatticeCoordinates(builder, places, axis, window.List("strides")[axis]);
  return builder.Emit("Add", {builder.Reshape(taps, {Volume(kernel), 1}), corners});
}

ValueId Zeros(Builder& builder, DType dtype, const Shape& shape) {
  return builder.Emit("Expand", {builder.Scalar(dtype, 0)}, {{"shape", shape}});
}

// Checks a DeformConv, and returns the type of its result. That is the type of a Conv's.
absl::StatusOr<Types> InferDeformConv(Operands& in) {
  Operands plain{in.attributes, {in.inputs[0], in.inputs[1], in.inputs[3]}};
  MEMFIT_ASSIGN_OR_RETURN(Types types, FindOp("Conv")->infer(plain));
  const int64_t groups = in.attributes.Int("offset_group");
  if (groups < 1 || in[0].shape[1] % groups != 0)
    return Invalid("'offset_group' is ", groups, ", which does not divide the input's channels");
  Shape shape = types[0].shape;
  shape[1] = Times(groups, Volume(in.attributes.List("kernel_shape")));
  if (in.has(4)) MEMFIT_RETURN_IF_ERROR(CheckShape("mask", in[4].shape, shape));
  shape[1] = Times(shape[1], in[0].rank() - 2);
  MEMFIT_RETURN_IF_ERROR(CheckShape("offset", in[2].shape, shape));
  return types;
}

// Emits GridSample's [images, places, taps, rank] points for a DeformConv's offsets, in pixels.
ValueId DisplacedTaps(Builder& builder, const Node& node, int64_t images, const Shape& places) {
  const int rank = places.size();
  const int64_t taps = Volume(node.attributes.List("kernel_shape"));
  const ValueId offsets = builder.Reshape(node.inputs[2], {images, taps, rank, Volume(places)});
  const Values along =
      builder.EmitMany("Split", {offsets}, {{"axis", 2}, {"num_outputs", rank}}, rank);
  Values coordinates;
  for (int axis = rank - 1; axis >= 0; --axis) {
    const ValueId regular =
        builder.Emit("Sub", {TapCoordinates(builder, node.attributes, places, axis),
                             builder.Scalar(DType::kInt64, node.attributes.List("pads")[axis])});
    const ValueId shift = builder.Cast(builder.Reshape(regular, {taps, 1, Volume(places)}),
                                       builder.type(offsets).dtype);
    coordinates.push_back(
        builder.Transpose(builder.Emit("Add", {along[axis], shift}), {0, 3, 1, 2}));
  }
  return builder.Emit("Concat", coordinates, {{"axis", 3}});
}

// Samples an image in which the taps of each place lie side by side on the last axis. A plain Conv
// then steps over those runs. Each offset group is sampled as an image of its own.
absl::StatusOr<Values> ExpandDeformConv(Builder& builder, const Node& node) {
  const Shape x = builder.type(node.inputs[0]).shape, w = builder.type(node.inputs[1]).shape;
  const Shape places = Part(builder.type(node.inputs[2]).shape, 2, x.size());
  const int64_t groups = node.attributes.Int("offset_group"), images = Times(x[0], groups),
                taps = Volume(node.attributes.List("kernel_shape")), rank = places.size();
  Shape points = places, run(rank, 1);
  points.back() = Times(points.back(), taps);
  run.back() = taps;
  const ValueId split = builder.Reshape(
      node.inputs[0], ConcatShapes({{images, x[1] / groups}, Part(x, 2, x.size())}));
  const ValueId grid = builder.Reshape(DisplacedTaps(builder, node, images, places),
                                       ConcatShapes({{images}, points, {rank}}));
  ValueId samples = builder.Emit("GridSample", {split, grid}, {{"in_pixels", 1}});
  if (node.inputs[4]) {
    const ValueId mask = builder.Transpose(
        builder.Reshape(node.inputs[4], {images, taps, Volume(places)}), {0, 2, 1});
    samples =
        builder.Emit("Mul", {samples, builder.Reshape(mask, ConcatShapes({{images, 1}, points}))});
  }
  return Values{builder.Emit(
      "Conv",
      {builder.Reshape(samples, ConcatShapes({Part(x, 0, 2), points})),
       builder.Reshape(node.inputs[1], ConcatShapes({Part(w, 0, 2), run})), node.inputs[3]},
      {{"group", node.attributes.Int("group")}, {"strides", run}})};
}

// Checks a Col2Im of `columns`, and completes `window`. Returns the extents of the window's places.
absl::StatusOr<Shape> PlacesOfColumns(const TensorType& columns, Attributes& window) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(columns, 3, 3));
  const int rank = window.List("image_shape").size();
  if (rank < 1 || rank > 3) return Invalid("'image_shape' must be 1 to 3 numbers");
  MEMFIT_ASSIGN_OR_RETURN(const Shape image, NormalizeList(window, "image_shape", rank, 0));
  MEMFIT_ASSIGN_OR_RETURN(const Shape block, NormalizeList(window, "block_shape", rank, 1));
  window.Set("kernel_shape", block);
  window.Set("auto_pad", "NOTSET");
  MEMFIT_ASSIGN_OR_RETURN(Shape places,
                          SlideWindow({columns.dtype, ConcatShapes({{1, 1}, image})}, window));
  if (columns.shape[1] % Volume(block) != 0 || columns.shape[2] != Volume(places)) {
    return Invalid("the input ", ToString(columns), " does not hold ", ToString(places),
                   " blocks of ", ToString(block));
  }
  return places;
}

// Adds the taps to the pixels of a padded image, and crops that. The batch and the channels are
// innermost meanwhile, so that they share each index.
absl::StatusOr<Values> ExpandCol2Im(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  Attributes window = node.attributes;
  MEMFIT_ASSIGN_OR_RETURN(const Shape places, PlacesOfColumns(input, window));
  const int rank = places.size();
  const Ints pads = window.List("pads");
  Shape ends = window.List("image_shape"), padded;
  ValueId pixels = builder.Scalar(DType::kInt64, 0);
  for (int axis = 0; axis < rank; ++axis) {
    ends[axis] += pads[axis];
    padded.push_back(ends[axis] + pads[rank + axis]);
    pixels = builder.Emit(
        "Add", {builder.Emit("Mul", {pixels, builder.Scalar(DType::kInt64, padded[axis])}),
                TapCoordinates(builder, window, places, axis)});
  }
  const int64_t taps = Volume(window.List("kernel_shape")), count = Times(taps, input.shape[2]);
  const Shape planes = {input.shape[0], input.shape[1] / taps};
  const ValueId rows =
      builder.Transpose(builder.Reshape(node.inputs[0], {Volume(planes), count}), {1, 0});
  const ValueId sums = builder.Emit("ScatterND",
                                    {Zeros(builder, input.dtype, {Volume(padded), Volume(planes)}),
                                     builder.Reshape(pixels, {count, 1}), rows},
                                    {{"reduction", "add"}});
  const ValueId image =
      builder.Reshape(builder.Transpose(sums, {1, 0}), ConcatShapes({planes, padded}));
  return Values{builder.Emit(
      "Slice", {image},
      {{"starts", Part(pads, 0, rank)}, {"ends", ends}, {"axes", AxisRange(2, 2 + rank)}})};
}

absl::StatusOr<Shape> UnpooledShape(const TensorType& input, Attributes attributes) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 3));
  const int rank = input.rank() - 2;
  MEMFIT_ASSIGN_OR_RETURN(const Ints kernel, NormalizeList(attributes, "kernel_shape", rank, 1));
  MEMFIT_ASSIGN_OR_RETURN(const Ints strides, NormalizeList(attributes, "strides", rank, 1));
  MEMFIT_ASSIGN_OR_RETURN(const Ints pads, NormalizeList(attributes, "pads", 2 * rank, 0));
  if (attributes.Has("output_shape")) return NormalizeList(attributes, "output_shape", rank + 2, 0);
  Shape shape = input.shape;
  for (int i = 0; i < rank; ++i)
    shape[2 + i] = Times(shape[2 + i] - 1, strides[i]) + kernel[i] - pads[i] - pads[rank + i];
  return shape;
}

// The indices are positions in the flattened result.
absl::StatusOr<Values> ExpandMaxUnpool(Builder& builder, const Node& node) {
  const TensorType input = builder.type(node.inputs[0]);
  MEMFIT_RETURN_IF_ERROR(CheckShape("I", builder.type(node.inputs[1]).shape, input.shape));
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape, UnpooledShape(input, node.attributes));
  MEMFIT_RETURN_IF_ERROR(CheckLimits({input.dtype, shape}));
  const ValueId flat =
      builder.Emit("ScatterElements", {Zeros(builder, input.dtype, {Volume(shape)}),
                                       builder.Reshape(node.inputs[1], {input.elements()}),
                                       builder.Reshape(node.inputs[0], {input.elements()})});
  return Values{builder.Reshape(flat, shape)};
}

}  // namespace

std::vector<Op> PatchOps() {
  return {
      {.name = "DeformConv",
       .types = kFloats,
       .inputs = {{"X"}, {"W"}, {"offset"}, OptionalInput("B"), OptionalInput("mask")},
       .attributes =
           WindowAttributes({{"group", 1}, Optional<Ints>("kernel_shape"), {"offset_group", 1}}),
       .infer = InferDeformConv,
       .expand = ExpandDeformConv},
      {.name = "Col2Im",
       .types = kNumbers,
       .inputs = {{"X"}, TypedInput("image_shape", kIndices), TypedInput("block_shape", kIndices)},
       .attributes = {Optional<Ints>("image_shape"), Optional<Ints>("block_shape"),
                      Optional<Ints>("dilations"), Optional<Ints>("pads"),
                      Optional<Ints>("strides")},
       .expand = ExpandCol2Im},
      {.name = "MaxUnpool",
       .types = kFloats,
       .inputs = {{"X"}, TypedInput("I", kIndices), OptionalInput("output_shape", kIndices)},
       .attributes = {Required<Ints>("kernel_shape"), Optional<Ints>("output_shape"),
                      Optional<Ints>("pads"), Optional<Ints>("strides")},
       .expand = ExpandMaxUnpool},
  };
}

}  // namespace memfit
