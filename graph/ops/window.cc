#include "memfit/graph/ops/window.h"

#include "memfit/graph/ops/inference.h"

namespace memfit {
namespace {

constexpr int64_t kMaxSetting = std::numeric_limits<int32_t>::max();

struct Window {
  // Splits `total` between the two ends of an axis. If it is odd, the extra element goes at the
  // start, except under SAME_UPPER.
  void SharePadding(int axis, int64_t total) {
    pads[axis] = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    pads[rank + axis] = total - pads[axis];
  }
  int64_t padding(int axis) const { return pads[axis] + pads[rank + axis]; }
  bool same() const { return auto_pad.starts_with("SAME"); }

  int rank = 0;
  std::string auto_pad;
  Ints strides, pads;
  Ints dilated_size;  // The window's extent from its first tap to its last.
};

absl::StatusOr<Window> ReadWindow(const TensorType& input, Attributes& attributes) {
  MEMFIT_RETURN_IF_ERROR(CheckRank(input, 3, 5));
  if (attributes.String("auto_pad").empty()) attributes.Set("auto_pad", "NOTSET");
  MEMFIT_RETURN_IF_ERROR(
      CheckChoice(attributes, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"}));
  Window window{.rank = input.rank() - 2, .auto_pad = attributes.String("auto_pad")};
  if (window.auto_pad != "NOTSET") attributes.Erase("pads");
  attributes.Set("auto_pad", "NOTSET");
  MEMFIT_ASSIGN_OR_RETURN(const Ints kernel,
                          NormalizeList(attributes, "kernel_shape", window.rank, 1));
  MEMFIT_ASSIGN_OR_RETURN(const Ints dilations,
                          NormalizeList(attributes, "dilations", window.rank, 1));
  MEMFIT_ASSIGN_OR_RETURN(window.strides, NormalizeList(attributes, "strides", window.rank, 1));
  MEMFIT_ASSIGN_OR_RETURN(window.pads, NormalizeList(attributes, "pads", 2 * window.rank, 0));
  for (int i = 0; i < window.rank; ++i)
    window.dilated_size.push_back(Times(kernel[i] - 1, dilations[i]) + 1);
  return window;
}

// A bound node's window along the spatial axis that it is cut on.
struct WindowAxis {
  explicit WindowAxis(const Cut& cut)
      : first(cut.axis - 2),
        last(first + cut.output.rank() - 2),
        stride(cut.attributes.List("strides")[first]),
        dilated_size((cut.attributes.List("kernel_shape")[first] - 1) *
                         cut.attributes.List("dilations")[first] +
                     1),
        pads(cut.attributes.List("pads")) {}

  int first, last;  // The indices of the axis's two entries in `pads`.
  int64_t stride, dilated_size;
  Ints pads;
};

// Gives `footprint` to the first input. The weights and the bias are read whole.
Footprints OfFirstInput(const Cut& cut, const Footprint& footprint) {
  Footprints footprints(cut.inputs.size());
  footprints[0] = footprint;
  return footprints;
}

Footprints FootprintsOfBatchOrChannels(const Cut& cut) {
  const bool has_weights = cut.inputs.size() > 1;
  return cut.axis == 1 && has_weights ? Footprints() : OfFirstInput(cut, {.axis = cut.axis});
}

}  // namespace

absl::StatusOr<Ints> NormalizeList(Attributes& attributes, std::string_view name, int count,
                                   int least) {
  if (!attributes.Has(name)) attributes.Set(name, Ints(count, least));
  const Ints& list = attributes.List(name);
  if (list.size() == count &&
      std::ranges::all_of(list, [&](int64_t n) { return n >= least && n <= kMaxSetting; })) {
    return list;
  }
  return Invalid("'", name, "' is ", ToString(list), ", but must be ", count, " numbers from ",
                 least, " to ", kMaxSetting);
}

Footprints FootprintsOfWindow(const Cut& cut) {
  if (cut.axis < 2) return FootprintsOfBatchOrChannels(cut);
  const auto [first, last, stride, dilated_size, pads] = WindowAxis(cut);
  // With padding as large as the window, a tile could lie wholly in the padding.
  if (std::max(pads[first], pads[last]) >= dilated_size) return {};
  return OfFirstInput(cut, {cut.axis, stride, -pads[first], dilated_size - 1 - pads[first]});
}

void NarrowWindow(const Cut& cut, const Tile& tile, Attributes& attributes) {
  if (cut.axis < 2) return;
  auto [first, last, stride, dilated_size, pads] = WindowAxis(cut);
  pads[first] = tile.given.begin - tile.wanted.begin;
  // Any overhang beyond the original padding comes from ceil_mode.
  pads[last] = std::min(pads[last], tile.wanted.end - tile.given.end);
  attributes.Set("pads", pads);
}

Footprints FootprintsOfTransposedWindow(const Cut& cut) {
  if (cut.axis < 2) return FootprintsOfBatchOrChannels(cut);
  const auto [first, last, stride, dilated_size, pads] = WindowAxis(cut);
  // With gaps between windows or beyond the last one, some outputs would depend on no input.
  if (dilated_size < stride || cut.attributes.List("output_padding")[first] > pads[last]) return {};
  return OfFirstInput(cut, {cut.axis, 1, pads[first] - dilated_size + stride, pads[first], stride});
}

// Sets the padding so that it crops the output of the given input rows to the tile.
void NarrowTransposedWindow(const Cut& cut, const Tile& tile, Attributes& attributes) {
  if (cut.axis < 2) return;
  auto [first, last, stride, dilated_size, pads] = WindowAxis(cut);
  pads[last] = (tile.given.end - 1) * stride + dilated_size - pads[first] - tile.output.end;
  pads[first] += tile.output.begin - tile.given.begin * stride;
  attributes.Set("pads", pads);
  Ints extra = attributes.List("output_padding");
  extra[first] = 0;
  attributes.Set("output_padding", extra);
}

std::vector<AttributeSpec> WindowAttributes(std::vector<AttributeSpec> more) {
  more.insert(more.begin(), {{"auto_pad", "NOTSET"},
                             Optional<Ints>("dilations"),
                             Optional<Ints>("pads"),
                             Optional<Ints>("strides")});
  return more;
}

absl::StatusOr<Shape> SlideWindow(const TensorType& input, Attributes& attributes) {
  MEMFIT_ASSIGN_OR_RETURN(Window window, ReadWindow(input, attributes));
  const bool ceil = attributes.Has("ceil_mode") && attributes.Int("ceil_mode") != 0;
  Shape result;
  for (int i = 0; i < window.rank; ++i) {
    const int64_t extent = input.shape[2 + i], stride = window.strides[i];
    if (window.same()) {
      const int64_t covered = (CeilDiv(extent, stride) - 1) * stride + window.dilated_size[i];
      window.SharePadding(i, std::max<int64_t>(covered - extent, 0));
    }
    const int64_t room =
        extent + window.padding(i) - window.dilated_size[i] + (ceil ? stride - 1 : 0);
    if (room < 0) {
      return Invalid("the window of ", window.dilated_size[i], " is larger than axis ", 2 + i,
                     " of ", ToString(input), " with its padding of ", window.padding(i));
    }
    int64_t count = room / stride + 1;
    // Rounding up adds no window that starts in the padding at the end.
    if (ceil && (count - 1) * stride >= extent + window.pads[i]) --count;
    result.push_back(count);
  }
  attributes.Set("pads", window.pads);
  return result;
}

absl::Status FoldCeilModeIntoPads(const TensorType& input, Attributes& attributes) {
  MEMFIT_ASSIGN_OR_RETURN(const Shape places, SlideWindow(input, attributes));
  MEMFIT_ASSIGN_OR_RETURN(Window window, ReadWindow(input, attributes));
  for (int i = 0; i < window.rank; ++i) {
    const int64_t covered = (places[i] - 1) * window.strides[i] + window.dilated_size[i];
    window.pads[window.rank + i] =
        std::max<int64_t>(covered - input.shape[2 + i] - window.pads[i], 0);
  }
  attributes.Set("pads", window.pads);
  attributes.Erase("ceil_mode");
  return absl::OkStatus();
}

absl::StatusOr<Shape> SlideTransposedWindow(const TensorType& input, Attributes& attributes) {
  MEMFIT_ASSIGN_OR_RETURN(Window window, ReadWindow(input, attributes));
  MEMFIT_ASSIGN_OR_RETURN(Ints extra, NormalizeList(attributes, "output_padding", window.rank, 0));
  Ints wanted;
  if (attributes.Has("output_shape")) {
    // Some exporters include the batch and the channels.
    const Ints given = attributes.List("output_shape");
    if (given.size() == input.rank()) attributes.Set("output_shape", Part(given, 2, input.rank()));
    MEMFIT_ASSIGN_OR_RETURN(wanted, NormalizeList(attributes, "output_shape", window.rank, 1));
  }
  Shape result;
  for (int i = 0; i < window.rank; ++i) {
    const int64_t extent = input.shape[2 + i], stride = window.strides[i];
    const int64_t covered = Times(extent - 1, stride) + window.dilated_size[i];
    if (!wanted.empty() || window.same()) {
      const int64_t excess =
          covered + extra[i] - (wanted.empty() ? Times(extent, stride) : wanted[i]);
      window.SharePadding(i, std::max<int64_t>(excess, 0));
      extra[i] -= std::min<int64_t>(excess, 0);
    }
    result.push_back(covered + extra[i] - window.padding(i));
  }
  attributes.Erase("output_shape");
  attributes.Set("output_padding", extra);
  attributes.Set("pads", window.pads);
  return result;
}

}  // namespace memfit
