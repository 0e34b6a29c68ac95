#include "memfit/api/internal/devices.h"

#include "absl/log/check.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"
#include "memfit/kernels/cuda/open.h"

namespace memfit {

absl::Status UseGpu(Place device, ExecutorOptions& options) {
  if (device.kind != DeviceKind::kCuda || device.pinned) {
    return Invalid("there are no kernels for ", ToString(device));
  }
  if (options.context == nullptr) return Invalid("a context is needed");
  if (!options.context->Find(device).ok()) {
    MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<Device> opened, OpenCudaDevice(device.number));
    // If this is refused, another thread has just added the same one.
    options.context->AddDevice(opened).IgnoreError();
  }
  options.places[std::string(kDeviceSpaceName)] = device;
  options.places[std::string(kPinnedSpaceName)] = {device.kind, device.number, /*pinned=*/true};
  return absl::OkStatus();
}

bool Uploader::IsOnDevice(const Space& space) const {
  const auto found = options_.places.find(space.name);
  return found != options_.places.end() && !found->second.on_host();
}

void Uploader::Expect(int64_t bytes, const Space& space) {
  destinations_[space.name].expected += AlignUp(bytes, space.alignment);
}

absl::StatusOr<Block> Uploader::Deliver(const Block& bytes, const Space& space) {
  if (!IsOnDevice(space)) return bytes;
  Destination& to = destinations_.at(space.name);
  if (to.block == nullptr) {
    MEMFIT_ASSIGN_OR_RETURN(const Memory memory,
                            options_.context->Find(options_.places.at(space.name)));
    MEMFIT_ASSIGN_OR_RETURN(to.stream, memory.device->NewStream());
    MEMFIT_ASSIGN_OR_RETURN(Block all, At(Block::Allocate(memory.device->memory(), to.expected,
                                                          space.alignment, memory.place),
                                          "the weights on ", ToString(memory.place)));
    to.block = std::make_shared<Block>(std::move(all));
  }
  Block part(std::span(to.block->data() + to.used, bytes.size()), to.block->place(), to.block);
  to.used += AlignUp(bytes.size(), space.alignment);
  CHECK_LE(to.used, to.expected);
  MEMFIT_RETURN_IF_ERROR(to.stream->Copy(part.data(), bytes.data(), bytes.size()));
  MEMFIT_RETURN_IF_ERROR(to.stream->Synchronize());
  return part;
}

}  // namespace memfit
