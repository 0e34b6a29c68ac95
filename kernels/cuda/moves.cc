// Chooses the CUDA kernels (see kernels.h) for the ops that move elements: copies of views, Concat,
// Pad, gathers and resampling. Their device code is in grids/move.h.
#include <algorithm>

#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cuda/kernels.h"
#include "memfit/kernels/view_layouts.h"

namespace memfit::cuda {
namespace {

void AddCopy(const TensorType& type, Slot to, const Strides& to_strides, Slot from,
             const Strides& from_strides, std::vector<GpuLaunch>& launches) {
  if (type.elements() == 0) return;
  const AxisOrder order = OrderOf(type.shape, to_strides);
  launches.push_back({Copy{.count = type.elements(),
                           .width = static_cast<int>(ByteWidth(type.dtype)),
                           .to = ViewOf(type.shape, to_strides, order),
                           .from = ViewOf(type.shape, from_strides, order)},
                      {to, from}});
}

// Batches a Concat's inputs, in order, into as few launches as their strides allow. An input that
// is not evenly spaced rows of contiguous elements gets a strided copy of its own.
class ConcatBatcher {
 public:
  ConcatBatcher(const Operand& output, const AxisOrder& order, int axis)
      : output_(output),
        order_(order),
        outer_(order.begin(), std::ranges::find(order, axis)),
        inner_(std::ranges::find(order, axis), order.end()),
        axis_(axis) {}

  void Add(const Operand& part, int index) {
    if (part.type.elements() == 0) return;
    const View rows = ViewOf(part.shape(), part.strides, outer_),
               run = ViewOf(part.shape(), part.strides, inner_);
    const bool even = rows.outermost == 0 && run.outermost == 0 &&
                      (run.axes[0].stride == 1 || run.axes[0].extent.value == 1);
    if (!even || batch_.parts == Concat::kParts) Flush();
    if (!even) {
      AddCopy(part.type, OutputSlice(), output_.strides, InputSlot(index), part.strides, launches_);
      start_ += part.shape()[axis_];
      return;
    }
    batch_.starts[batch_.parts] = row_length_;
    batch_.pitches[batch_.parts++] = rows.axes[0].stride;
    row_length_ += run.axes[0].extent.value;
    extent_ += part.shape()[axis_];
    slots_.push_back(InputSlot(index));
  }

  std::vector<GpuLaunch> Finish() && {
    Flush();
    return std::move(launches_);
  }

 private:
  Slot OutputSlice() const {
    return OutputSlot().Plus(start_ * output_.strides[axis_], output_.type.dtype);
  }

  void Flush() {
    if (batch_.parts == 0) return;
    Shape slice = output_.shape();
    slice[axis_] = extent_;
    batch_.count = ElementCount(slice);
    batch_.width = ByteWidth(output_.type.dtype);
    batch_.row_length = Divisor::Of(std::exchange(row_length_, 0));
    batch_.to = ViewOf(slice, output_.strides, order_);
    slots_.insert(slots_.begin(), OutputSlice());
    launches_.push_back({std::exchange(batch_, {}), std::exchange(slots_, {})});
    start_ += std::exchange(extent_, 0);
  }

  const Operand& output_;
  const AxisOrder order_, outer_, inner_;
  const int axis_;
  std::vector<GpuLaunch> launches_;
  Concat batch_;
  std::vector<Slot> slots_;
  // The start and the extent of the current batch along the axis.
  int64_t start_ = 0, extent_ = 0;
  int64_t row_length_ = 0;
};

// `data` and `indices` are the strides of those operands along the output's axes.
Selection SelectionOf(const Call& call, const AxisOrder& order, const Strides& data,
                      const Strides& indices) {
  const Operand &input = *call.inputs[0], &output = call.outputs[0];
  const int64_t axis = call.attributes().Int("axis");
  return {.to = ViewOf(output.shape(), output.strides, order),
          .data = ViewOf(output.shape(), data, order),
          .indices = {call.inputs[1]->type.dtype, ViewOf(output.shape(), indices, order)},
          .extent = input.shape()[axis],
          .stride = input.strides[axis]};
}

std::vector<Slot> SelectionSlots() {
  return {OutputSlot(), InputSlot(0), InputSlot(1), {Slot::From::kFault}};
}

}  // namespace

Choice ChooseViewCopy(Call& call, const Settings& /*settings*/) {
  const Layouts layouts = ViewedLayouts(call);
  GpuStep step{.name = "cuda/copy"};
  for (int i = 0; i < call.outputs.size(); ++i) {
    const Operand& output = call.outputs[i];
    AddCopy(output.type, OutputSlot(i), output.strides,
            InputSlot(0).Plus(layouts[i].offset, output.type.dtype), layouts[i].strides,
            step.launches);
  }
  return ChoiceOf(std::move(step), call);
}

Choice ChooseConcat(Call& call, const Settings& /*settings*/) {
  const AxisOrder order = LayOutput(call, cpu::OrderOfInputs(call));
  ConcatBatcher batcher(call.outputs[0], order, call.attributes().Int("axis"));
  for (int i = 0; i < call.inputs.size(); ++i) batcher.Add(*call.inputs[i], i);
  return ChoiceOf({.name = "cuda/concat", .launches = std::move(batcher).Finish()}, call);
}

void AddPadding(const Operand& input, const Ints& pads, Slot filler, const Operand& padded, Slot to,
                std::vector<GpuLaunch>& launches) {
  const int rank = input.type.rank();
  AddCopy(padded.type, to, padded.strides, filler, Strides(rank, 0), launches);
  TensorType kept = input.type;
  Slot from = InputSlot(0);
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t cropped = std::max<int64_t>(-pads[axis], 0);
    kept.shape[axis] += std::min<int64_t>(pads[rank + axis], 0) - cropped;
    if (kept.shape[axis] <= 0) return;
    from = from.Plus(cropped * input.strides[axis], kept.dtype);
    to = to.Plus((pads[axis] + cropped) * padded.strides[axis], kept.dtype);
  }
  AddCopy(kept, to, padded.strides, from, input.strides, launches);
}

Choice ChoosePad(Call& call, const Settings& /*settings*/) {
  if (call.attributes().String("mode") != "constant") return std::nullopt;
  LayOutput(call, cpu::OrderOfInputs(call));
  GpuStep step{.name = "cuda/pad"};
  AddPadding(*call.inputs[0], call.attributes().List("pads"), Has(call, 2) ? InputSlot(2) : Slot(),
             call.outputs[0], OutputSlot(), step.launches);
  return ChoiceOf(std::move(step), call);
}

Choice ChooseGather(Call& call, const Settings& /*settings*/, bool slices) {
  const TensorType& type = call.outputs[0].type;
  const AxisOrder order = LayOutput(call, RowMajor(type.rank()));
  const int64_t axis = call.attributes().Int("axis");
  Strides data = call.inputs[0]->strides, indices = call.inputs[1]->strides;
  data[axis] = 0;
  if (slices) {  // The indices' axes take the place of the data's.
    data.insert(data.erase(data.begin() + axis), indices.size(), 0);
    indices.insert(indices.begin(), axis, 0);
    indices.resize(type.rank(), 0);
  }
  const Gather gather{type.elements(), static_cast<int>(ByteWidth(type.dtype)),
                      SelectionOf(call, order, data, indices)};
  return ChoiceOf({.name = "cuda/gather", .launches = {{gather, SelectionSlots()}}}, call);
}

Choice ChooseResample(Call& call, const Settings& /*settings*/) {
  const TensorType& type = call.outputs[0].type;
  const AxisOrder order =
      LayOutput(call, OrderOf(call.inputs[0]->shape(), call.inputs[0]->strides));
  for (const int table : {1, 2})
    call.inputs[table]->strides = DenseStrides(call.inputs[1]->shape());
  const int64_t axis = call.attributes().Int("axis"), taps = call.inputs[1]->shape()[1];
  Strides data = call.inputs[0]->strides, indices(type.rank(), 0);
  data[axis] = 0;
  indices[axis] = taps;
  GpuLaunch launch{
      Resample{type.elements(), type.dtype, taps, SelectionOf(call, order, data, indices)},
      SelectionSlots()};
  launch.slots.push_back(InputSlot(2));
  return ChoiceOf({.name = "cuda/resample", .launches = {launch}}, call);
}

}  // namespace memfit::cuda
