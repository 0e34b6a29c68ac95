// Views: ops such as Reshape, Transpose and Slice, which only change how their input's elements are
// addressed, and so usually need no copy.
#include <algorithm>

#include "memfit/graph/ops/families.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/graph/rewrites/movement_patterns.h"

namespace memfit {
namespace {

std::optional<Layouts> ViewReshaped(const ViewOperands& in) {
  std::optional<Strides> strides = ReshapeStrides(in.shape, in.layout.strides, in.outputs[0].shape);
  if (!strides) return std::nullopt;
  return Layouts{{*std::move(strides), in.layout.offset}};
}

// A reshape is tiled along the input axis that has as many elements before it as the output's axis
// has. One of the two extents must divide the other.
Footprints FootprintsOfReshaped(const Cut& cut) {
  const Shape &from = cut.shape(0), &to = cut.output.shape;
  const int64_t outer = ElementCount(Part(to, 0, cut.axis)), extent = to[cut.axis];
  Footprints footprints(cut.inputs.size());
  for (int axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1 || ElementCount(Part(from, 0, axis)) != outer) continue;
    if (const int64_t run = from[axis] / extent; run * extent == from[axis]) {
      footprints[0] = {.axis = axis, .stride = run, .high = run - 1};
    } else if (extent % from[axis] == 0) {
      footprints[0] = {.axis = axis, .divisor = extent / from[axis], .crops = false};
    }
  }
  return footprints[0].axis != Footprint::kWhole ? footprints : Footprints();
}

void NarrowShape(const Cut& cut, const Tile& tile, Attributes& attributes) {
  Shape shape = cut.output.shape;
  shape[cut.axis] = tile.output.count();
  attributes.Set("shape", shape);
}

// Makes the axes explicit, or the Squeeze would also drop the cut axis of a tile of extent 1.
void NarrowSqueeze(const Cut& cut, const Tile& /*tile*/, Attributes& attributes) {
  if (attributes.Has("axes") && !attributes.List("axes").empty()) return;
  Ints axes;
  for (int axis = 0; axis < cut.shape(0).size(); ++axis) {
    if (cut.shape(0)[axis] == 1) axes.push_back(axis);
  }
  attributes.Set("axes", axes);
}

Footprints FootprintsOfSqueeze(const Cut& cut) {
  return cut.output.rank() < cut.inputs[0]->rank() ? FootprintsOfReshaped(cut) : Footprints();
}

absl::StatusOr<Types> InferReshape(Operands& in) {
  Shape shape = in.attributes.List("shape");
  const auto misfit = [&] {
    return Invalid(ToString(in[0]), " cannot take the shape ",
                   ToString(in.attributes.List("shape")));
  };
  int64_t* open = nullptr;
  int64_t known = 1;
  for (int axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && in.attributes.Int("allowzero") == 0) {
      if (axis >= in[0].rank()) return misfit();
      shape[axis] = in[0].shape[axis];
    }
    if (shape[axis] == -1 && open == nullptr) {
      open = &shape[axis];
    } else if (shape[axis] < 0) {
      return misfit();
    } else {
      known = Times(known, shape[axis]);
    }
  }
  if (open != nullptr && known == 0) return misfit();
  if (open != nullptr) *open = in[0].elements() / known;
  if (known * (open != nullptr ? *open : 1) != in[0].elements()) return misfit();
  return Types{{in[0].dtype, shape}};
}

absl::StatusOr<Types> InferFlatten(Operands& in) {
  const int rank = in[0].rank();
  int axis = rank;
  if (in.attributes.Int("axis") != rank) {
    MEMFIT_ASSIGN_OR_RETURN(axis, NormalizeAxis(in.attributes, rank));
  }
  const Shape& shape = in[0].shape;
  return Types{
      {in[0].dtype, {ElementCount(Part(shape, 0, axis)), ElementCount(Part(shape, axis, rank))}}};
}

absl::StatusOr<Types> InferSqueeze(Operands& in) {
  std::optional<Ints> axes;
  if (in.attributes.Has("axes") && !in.attributes.List("axes").empty()) {
    MEMFIT_ASSIGN_OR_RETURN(axes, NormalizeAxes(in.attributes, in[0].rank()));
  }
  Shape shape;
  for (int axis = 0; axis < in[0].rank(); ++axis) {
    const int64_t extent = in[0].shape[axis];
    const bool dropped = axes ? std::ranges::count(*axes, axis) > 0 : extent == 1;
    if (dropped && extent != 1) return Invalid("axis ", axis, " of ", ToString(in[0]), " is not 1");
    if (!dropped) shape.push_back(extent);
  }
  return Types{{in[0].dtype, shape}};
}

absl::StatusOr<Types> InferUnsqueeze(Operands& in) {
  const size_t rank = in[0].rank() + in.attributes.List("axes").size();
  MEMFIT_RETURN_IF_ERROR(CheckLimits({in[0].dtype, Shape(rank, 1)}));
  MEMFIT_ASSIGN_OR_RETURN(Ints axes, NormalizeAxes(in.attributes, rank));
  std::ranges::sort(axes);
  Shape shape = in[0].shape;
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return Types{{in[0].dtype, shape}};
}

Shape Permute(const Shape& items, const Ints& permutation) {
  Shape result;
  for (const int64_t axis : permutation) result.push_back(items[axis]);
  return result;
}

absl::StatusOr<Types> InferTranspose(Operands& in) {
  if (!in.attributes.Has("perm")) {
    const Ints axes = AxisRange(0, in[0].rank());
    in.attributes.Set("perm", Ints(axes.rbegin(), axes.rend()));
  }
  MEMFIT_ASSIGN_OR_RETURN(const Ints perm, NormalizeAxes(in.attributes, in[0].rank(), "perm"));
  if (perm.size() != in[0].rank()) {
    return Invalid("'perm' is ", ToString(perm), ", but the input is ", ToString(in[0]));
  }
  return Types{{in[0].dtype, Permute(in[0].shape, perm)}};
}

std::optional<Layouts> ViewTransposed(const ViewOperands& in) {
  return Layouts{{Permute(in.layout.strides, in.attributes.List("perm")), in.layout.offset}};
}

Footprints FootprintsOfTransposed(const Cut& cut) {
  return {{.axis = static_cast<int>(cut.attributes.List("perm")[cut.axis])}};
}

absl::StatusOr<Types> InferExpand(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const Shape shape, Broadcast(in[0].shape, in.attributes.List("shape")));
  return Types{{in[0].dtype, shape}};
}

std::optional<Layouts> ViewExpanded(const ViewOperands& in) {
  return Layouts{
      {BroadcastStrides(in.shape, in.layout.strides, in.outputs[0].shape), in.layout.offset}};
}

// Normalises `starts` to lie inside the input, and clamps `steps` to about its extent.
absl::StatusOr<Types> InferSlice(Operands& in) {
  Ints starts = in.attributes.List("starts"), ends = in.attributes.List("ends");
  if (!in.attributes.Has("axes")) in.attributes.Set("axes", AxisRange(0, starts.size()));
  Ints steps = in.attributes.Has("steps") ? in.attributes.List("steps") : Ints(starts.size(), 1);
  MEMFIT_ASSIGN_OR_RETURN(const Ints axes, NormalizeAxes(in.attributes, in[0].rank()));
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    return Invalid("'starts', 'ends', 'axes' and 'steps' differ in length");
  }
  TensorType result = in[0];
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t extent = in[0].shape[axes[i]];
    if (steps[i] == 0) return Invalid("a step is zero");
    const int64_t step = std::clamp(steps[i], -extent - 1, extent + 1);
    const auto place = [&](int64_t index, int64_t low) {
      return std::min(std::max(index < 0 ? index + extent : index, low), extent - (step < 0));
    };
    const int64_t start = place(starts[i], 0), end = place(ends[i], step < 0 ? -1 : 0);
    const int64_t count =
        CeilDiv(std::max<int64_t>(step < 0 ? start - end : end - start, 0), std::abs(step));
    result.shape[axes[i]] = count;
    starts[i] = count == 0 ? 0 : start;
    ends[i] = count == 0 ? 0 : ends[i];
    steps[i] = step;
  }
  in.attributes.Set("starts", starts);
  in.attributes.Set("ends", ends);
  in.attributes.Set("steps", steps);
  return Types{result};
}

std::optional<Layouts> ViewSliced(const ViewOperands& in) {
  Layout layout = in.layout;
  const Ints& axes = in.attributes.List("axes");
  for (size_t i = 0; i < axes.size(); ++i) {
    layout.offset += in.attributes.List("starts")[i] * layout.strides[axes[i]];
    if (in.outputs[0].shape[axes[i]] > 1) layout.strides[axes[i]] *= in.attributes.List("steps")[i];
  }
  return Layouts{layout};
}

Footprints FootprintsOfSlice(const Cut& cut) {
  Footprints footprints = BroadcastFootprints(cut);
  const Ints& axes = cut.attributes.List("axes");
  const size_t i = std::ranges::find(axes, cut.axis) - axes.begin();
  if (i == axes.size()) return footprints;
  footprints[0].stride = cut.attributes.List("steps")[i];
  footprints[0].low = footprints[0].high = cut.attributes.List("starts")[i];
  return footprints[0].stride > 0 ? footprints : Footprints();
}

void NarrowSlice(const Cut& cut, const Tile& tile, Attributes& attributes) {
  Ints starts = attributes.List("starts"), ends = attributes.List("ends");
  for (size_t i = 0; i < starts.size(); ++i) {
    if (attributes.List("axes")[i] != cut.axis) continue;
    starts[i] = 0;
    ends[i] = tile.given.count();
  }
  attributes.Set("starts", starts);
  attributes.Set("ends", ends);
}

absl::StatusOr<Types> InferSplit(Operands& in) {
  MEMFIT_ASSIGN_OR_RETURN(const int axis, NormalizeAxis(in.attributes, in[0].rank()));
  const int64_t extent = in[0].shape[axis];
  if (in.attributes.Has("num_outputs") && in.attributes.Int("num_outputs") != in.output_count) {
    return Invalid("'num_outputs' is ", in.attributes.Int("num_outputs"), ", but it has ",
                   in.output_count, " outputs");
  }
  Ints parts = in.attributes.Has("split") ? in.attributes.List("split") : Ints();
  if (parts.empty()) {
    parts.assign(in.output_count, CeilDiv(extent, in.output_count));
    if (in.attributes.Has("num_outputs")) parts.back() = extent - parts[0] * (in.output_count - 1);
  }
  Types types;
  int64_t rest = extent;
  for (const int64_t part : parts) {
    rest = part < 0 || part > rest ? -1 : rest - part;
    types.emplace_back(in[0]).shape[axis] = part;
  }
  if (rest != 0 || parts.size() != in.output_count) {
    return Invalid("axis ", axis, " of ", ToString(in[0]), " does not split into ", in.output_count,
                   " parts of ", ToString(parts));
  }
  return types;
}

std::optional<Layouts> ViewSplit(const ViewOperands& in) {
  const int64_t axis = in.attributes.Int("axis");
  Layouts layouts;
  Layout next = in.layout;
  for (const TensorType& part : in.outputs) {
    layouts.push_back(next);
    next.offset += part.shape[axis] * next.strides[axis];
  }
  return layouts;
}

absl::StatusOr<Values> ExpandSplit(Builder& builder, const Node& node) {
  Attributes attributes = node.attributes;
  const TensorType input = builder.type(node.inputs[0]);
  Operands operands{attributes, {&input}, static_cast<int>(node.outputs.size())};
  MEMFIT_ASSIGN_OR_RETURN(const Types parts, InferSplit(operands));
  const int64_t axis = attributes.Int("axis");
  Values slices;
  for (int64_t start = 0; const TensorType& part : parts) {
    const int64_t end = start + part.shape[axis];
    slices.push_back(builder.Emit(
        "Slice", {node.inputs[0]},
        {{"starts", Ints{std::exchange(start, end)}}, {"ends", Ints{end}}, {"axes", Ints{axis}}}));
  }
  return slices;
}

}  // namespace

std::vector<Op> ViewOps() {
  return {
      {.name = "Identity",
       .inputs = {{"X"}},
       .infer = InferSame,
       .view = ViewReshaped,
       .footprints = BroadcastFootprints},
      {.name = "Reshape",
       .inputs = {{"X"}, {"shape"}},
       .attributes = {Optional<Ints>("shape"), {"allowzero", 0}},
       .infer = InferReshape,
       .view = ViewReshaped,
       .recognize = RecognizeReshape,
       .footprints = FootprintsOfReshaped,
       .narrow = NarrowShape},
      {.name = "Flatten",
       .inputs = {{"X"}},
       .attributes = {{"axis", 1}},
       .infer = InferFlatten,
       .view = ViewReshaped,
       .footprints = FootprintsOfReshaped},
      {.name = "Squeeze",
       .inputs = {{"X"}, OptionalInput("axes")},
       .attributes = {Optional<Ints>("axes")},
       .infer = InferSqueeze,
       .view = ViewReshaped,
       .footprints = FootprintsOfSqueeze,
       .narrow = NarrowSqueeze},
      {.name = "Unsqueeze",
       .inputs = {{"X"}, {"axes"}},
       .attributes = {Optional<Ints>("axes")},
       .infer = InferUnsqueeze,
       .view = ViewReshaped,
       .footprints = FootprintsOfReshaped},
      {.name = "Transpose",
       .inputs = {{"X"}},
       .attributes = {Optional<Ints>("perm")},
       .infer = InferTranspose,
       .view = ViewTransposed,
       .footprints = FootprintsOfTransposed},
      {.name = "Expand",
       .inputs = {{"X"}, {"shape"}},
       .attributes = {Optional<Ints>("shape")},
       .infer = InferExpand,
       .view = ViewExpanded,
       .footprints = BroadcastFootprints,
       .narrow = NarrowShape},
      {.name = "Slice",
       .inputs = {{"X"}, {"starts"}, {"ends"}, OptionalInput("axes"), OptionalInput("steps")},
       .attributes = {Optional<Ints>("starts"), Optional<Ints>("ends"), Optional<Ints>("axes"),
                      Optional<Ints>("steps")},
       .infer = InferSlice,
       .view = ViewSliced,
       .footprints = FootprintsOfSlice,
       .narrow = NarrowSlice},
      {.name = "Split",
       .inputs = {{"X"}, OptionalInput("split")},
       .attributes = {{"axis", 0}, Optional<Ints>("split"), Optional<int64_t>("num_outputs")},
       .max_outputs = kAnyCount,
       .infer = InferSplit,
       .view = ViewSplit,
       .expand = ExpandSplit},
  };
}

}  // namespace memfit
