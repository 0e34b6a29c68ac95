// The host as a device.
#ifndef MEMFIT_RUNTIME_HOST_HOST_DEVICE_H_
#define MEMFIT_RUNTIME_HOST_HOST_DEVICE_H_

#include <memory>

#include "memfit/runtime/device.h"

namespace memfit {

// Its streams do their work at once, on the calling thread, so its events are always done.
std::shared_ptr<Device> NewHostDevice();

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_HOST_HOST_DEVICE_H_
