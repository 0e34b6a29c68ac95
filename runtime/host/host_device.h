// The CPU's implementation of Device, so that the executor treats host and device steps alike.
#ifndef MEMFIT_RUNTIME_HOST_HOST_DEVICE_H_
#define MEMFIT_RUNTIME_HOST_HOST_DEVICE_H_

#include <memory>

#include "memfit/runtime/device.h"

namespace memfit {

// The host's streams do their work at once, on the calling thread, so its events are always done.
std::shared_ptr<Device> NewHostDevice();

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_HOST_HOST_DEVICE_H_
