// The CPU kernels for GatherElements, GatherND, ScatterElements and ScatterND, which read or write
// where a tensor of indices says, and for FindTrue, which gives NonZero's indices. All operands are
// dense.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>

#include "memfit/graph/op.h"
#include "memfit/kernels/bounds.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/row_map.h"

namespace memfit::cpu {
namespace {

// The addressing that the gathers and scatters share. Input 1 picks slices of input 0. Each pick
// has one index for each of some adjacent axes. Its position along the other axes is that of its
// indices within input 1.
class Selection {
 public:
  // GatherND and ScatterND with int32 indices are left to the reference kernels.
  static bool Supports(const Call& call) {
    return call.attributes().Has("axis") || call.inputs[1]->type.dtype == DType::kInt64;
  }

  explicit Selection(Call& call) {
    for (std::optional<Operand>& input : call.inputs) input->strides = DenseStrides(input->shape());
    call.outputs[0].strides = DenseStrides(call.outputs[0].shape());
    const Operand &data = *call.inputs[0], &indices = *call.inputs[1];
    const Attributes& attributes = call.attributes();
    narrow_ = indices.type.dtype == DType::kInt32;
    Shape picks = indices.shape();
    Strides own = data.strides;
    int64_t first = 0, count = 1;
    if (attributes.Has("axis")) {
      own[first = attributes.Int("axis")] = 0;
    } else {
      first = attributes.Has("batch_dims") ? attributes.Int("batch_dims") : 0;
      count = picks.back();
      picks.pop_back();
      own.resize(first);
      own.resize(picks.size(), 0);
      slice_ = ElementCount(std::span(data.shape()).subspan(first + count));
    }
    for (int64_t i = first; i < first + count; ++i)
      axes_.push_back({data.shape()[i], data.strides[i]});
    picks_ = ElementCount(picks);
    places_ = RowMap(picks, {own});
  }

  int64_t slice() const { return slice_; }

  // Calls `visit(pick, offset)` for each slice, with its offset among the picked elements and in
  // the data. Stops with an error at an index that is out of range.
  template <typename Visit>
  absl::Status ForEach(const Launch& launch, Visit visit) const {
    const auto* const wide = reinterpret_cast<const int64_t*>(launch.inputs[1]);
    if (axes_.size() != 1) return Walk(wide, std::span(axes_), visit);
    const std::array one = {axes_[0]};
    return narrow_ ? Walk(reinterpret_cast<const int32_t*>(launch.inputs[1]), one, visit)
                   : Walk(wide, one, visit);
  }

 private:
  struct Axis {
    int64_t extent, stride;
  };

  static absl::Status Refuse(int64_t index, int64_t extent) {
    return NormalizeIndex(index, extent);
  }

  template <typename Index, typename Axes, typename Visit>
  absl::Status Walk(const Index* indices, const Axes axes, const Visit visit) const {
    const int64_t run = places_.run(), step = places_.row_stride(), slice = slice_;
    for (int64_t first = 0; first < picks_; first += run) {
      const int64_t start = places_.Offset(first);
      for (int64_t i = 0; i < run; ++i) {
        int64_t offset = start + i * step;
        for (const auto [extent, stride] : axes) {
          const int64_t index = *indices++;
          if (index < -extent || index >= extent) return Refuse(index, extent);
          offset += (index < 0 ? index + extent : index) * stride;
        }
        visit((first + i) * slice, offset);
      }
    }
    return absl::OkStatus();
  }

  bool narrow_ = false;
  int64_t picks_ = 0, slice_ = 1;
  std::vector<Axis> axes_;
  RowMap places_;
};

void CopySlice(std::byte* to, const std::byte* from, int64_t bytes) {
  bytes == kFloatBytes ? std::memcpy(to, from, kFloatBytes) : std::memcpy(to, from, bytes);
}

using Combine = void (*)(const float* updates, int64_t count, float* out);

template <auto kCombine>
void CombineAll(const float* updates, int64_t count, float* out) {
  std::transform(out, out + count, updates, out, kCombine);
}

Combine CombineFor(std::string_view reduction) {
  if (reduction == "add") return CombineAll<std::plus<float>{}>;
  if (reduction == "mul") return CombineAll<std::multiplies<float>{}>;
  if (reduction == "max")
    return CombineAll<[](float a, float b) { return a < b || std::isnan(b) ? b : a; }>;
  if (reduction == "min")
    return CombineAll<[](float a, float b) { return b < a || std::isnan(b) ? b : a; }>;
  return nullptr;
}

}  // namespace

Choice ChooseGatherByIndices(Call& call, const ThreadPoolPtr& /*pool*/) {
  if (!Selection::Supports(call)) return std::nullopt;
  const int64_t width = ByteWidth(call.outputs[0].type.dtype);
  return Ready("cpu/select", [=, selection = Selection(call)](const Launch& launch) {
    if (width == kFloatBytes && selection.slice() == 1) {
      return selection.ForEach(launch, [from = reinterpret_cast<const uint32_t*>(launch.inputs[0]),
                                        to = reinterpret_cast<uint32_t*>(launch.outputs[0])](
                                           int64_t pick, int64_t at) { to[pick] = from[at]; });
    }
    return selection.ForEach(launch, [=, from = launch.inputs[0], to = launch.outputs[0],
                                      bytes = selection.slice() * width](int64_t pick, int64_t at) {
      CopySlice(to + pick * width, from + at * width, bytes);
    });
  });
}

Choice ChooseScatter(Call& call, const ThreadPoolPtr& /*pool*/) {
  if (call.attributes().String("reduction") == "mean") return std::nullopt;
  const TensorType& type = call.outputs[0].type;
  const Combine combine = CombineFor(call.attributes().String("reduction"));
  if (!Selection::Supports(call) || (combine != nullptr && type.dtype != DType::kFloat32))
    return std::nullopt;
  const int64_t width = ByteWidth(type.dtype), bytes = type.bytes();
  return Ready("cpu/scatter", [=, selection = Selection(call)](const Launch& launch) {
    std::byte* const out = launch.outputs[0];
    std::memcpy(out, launch.inputs[0], bytes);
    return selection.ForEach(launch, [=, updates = launch.inputs[2], slice = selection.slice()](
                                         int64_t pick, int64_t at) {
      if (combine != nullptr) return combine(AsFloats(updates) + pick, slice, AsFloats(out) + at);
      CopySlice(out + at * width, updates + pick * width, slice * width);
    });
  });
}

Choice ChooseFindTrue(Call& call, const ThreadPoolPtr& /*pool*/) {
  Operand &input = *call.inputs[0], &output = call.outputs[0];
  if (input.type.rank() == 0) return std::nullopt;
  input.strides = DenseStrides(input.shape());
  output.strides = DenseStrides(output.shape());
  return Ready("cpu/find", [shape = input.shape(),
                            wanted = output.shape()[1]](const Launch& launch) {
    auto* const out = reinterpret_cast<int64_t*>(launch.outputs[0]);
    const int64_t last = std::ssize(shape) - 1, length = shape.back(), count = ElementCount(shape);
    int64_t found = 0;
    for (int64_t first = 0; first < count; first += length) {
      const int64_t before = found;
      for (int64_t i = 0; i < length && found < wanted; ++i) {
        out[last * wanted + found] = i;
        found += launch.inputs[0][first + i] != std::byte{0};
      }
      for (int64_t axis = last - 1, rest = first / length; axis >= 0; rest /= shape[axis--])
        std::fill_n(out + axis * wanted + before, found - before, rest % shape[axis]);
    }
    return found == wanted ? absl::OkStatus() : Invalid("only ", found, " elements are true");
  });
}

}  // namespace memfit::cpu
