#include "memfit/kernels/cuda/launches.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "memfit/base/status.h"
#include "memfit/kernels/cuda/gpu_device.h"
#include "memfit/kernels/recipe.h"

namespace memfit::cuda {
namespace {

static_assert(kMaxAxes == kMaxRank);

// The cost model: round figures from data sheets. They serve only to compare one plan with another.
constexpr double kLaunchNanoseconds = 3000;
constexpr double kBytesPerNanosecond = 1500;
constexpr double kOperationsPerNanosecond = 15000;

std::byte* AddressOf(const Slot& slot, const Launch& launch, GpuStream& stream) {
  switch (slot.from) {
    case Slot::From::kInput:
      return const_cast<std::byte*>(launch.inputs[slot.index]) + slot.offset;
    case Slot::From::kOutput:
      return launch.outputs[slot.index] + slot.offset;
    case Slot::From::kWorkspace:
      return launch.workspaces[slot.index] + slot.offset;
    case Slot::From::kFault:
      return reinterpret_cast<std::byte*>(&stream.fault());
    default:
      return nullptr;
  }
}

absl::Status Enqueue(const std::vector<GpuLaunch>& launches, const Launch& launch) {
  auto* const stream = dynamic_cast<GpuStream*>(launch.stream);
  if (stream == nullptr) return Invalid("its kernel needs a CUDA device");
  for (const GpuLaunch& each : launches) {
    std::array<std::byte*, kMaxAddresses> at = {};
    for (size_t i = 0; i < each.slots.size(); ++i)
      at[i] = AddressOf(each.slots[i], launch, *stream);
    MEMFIT_RETURN_IF_ERROR(
        std::visit([&](const auto& work) { return stream->Enqueue(work, at.data()); }, each.work));
  }
  return absl::OkStatus();
}

double Nanoseconds(const GpuStep& step, const Call& call) {
  double bytes = 0;
  for (const std::optional<Operand>& input : call.inputs) bytes += input ? input->type.bytes() : 0;
  for (const Operand& output : call.outputs) bytes += output.type.bytes();
  return step.launches.size() * kLaunchNanoseconds +
         std::max(bytes / kBytesPerNanosecond, step.operations / kOperationsPerNanosecond);
}

}  // namespace

KernelChoice ChoiceOf(GpuStep step, const Call& call) {
  const auto kept = std::make_shared<const GpuStep>(std::move(step));
  KernelChoice choice = Ready(kept->name, [kept](const Launch& launch) {
    absl::Status status = Enqueue(kept->launches, launch);
    if (!absl::IsUnimplemented(status) || kept->fallback.empty()) return status;
    static_cast<GpuDevice&>(launch.stream->device()).CountDecline();
    return Enqueue(kept->fallback, launch);
  });
  choice.workspaces = kept->workspaces;
  choice.may_overwrite = kept->may_overwrite;
  choice.nanoseconds = kept->nanoseconds.value_or(Nanoseconds(*kept, call));
  return choice;
}

View ViewOf(const Shape& shape, const Strides& strides, const AxisOrder& order) {
  View view;
  int rank = 0;
  for (const int axis : order | std::views::reverse) {
    if (shape[axis] == 0) return {};
    if (shape[axis] == 1) continue;
    View::Axis& inner = view.axes[view.outermost];
    if (rank > 0 && strides[axis] == inner.stride * inner.extent.value) {
      inner.extent = Divisor::Of(inner.extent.value * shape[axis]);
    } else {
      view.axes[view.outermost = rank++] = {Divisor::Of(shape[axis]), strides[axis]};
    }
  }
  return view;
}

AxisOrder LayOutput(Call& call, const AxisOrder& order) {
  Operand& output = call.outputs[0];
  if (output.fixed_strides) return OrderOf(output.shape(), output.strides);
  output.strides = DenseStrides(output.shape(), order);
  return order;
}

}  // namespace memfit::cuda
