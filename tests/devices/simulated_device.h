// An asynchronous device that is as unhelpful as the rules of streams and events allow.
//
// Nothing runs until the host blocks. Then only the work that the host is waiting for runs, and its
// streams take turns in an order that the seed picks. So a missing event gives a wrong result under
// some seed, and the same one every time.
#ifndef MEMFIT_TESTS_DEVICES_SIMULATED_DEVICE_H_
#define MEMFIT_TESTS_DEVICES_SIMULATED_DEVICE_H_

#include <cstdint>
#include <memory>

#include "memfit/runtime/device.h"
#include "memfit/runtime/kernel.h"

namespace memfit {

// As on a GPU, work that fails makes every later wait fail.
class SimulatedDevice : public Device {
 public:
  // Its kind is kCustom.
  static std::shared_ptr<SimulatedDevice> Create(uint32_t seed, int32_t number = 0);

  // How often the host has blocked on it.
  virtual int64_t host_waits() const = 0;
};

// A kernel for simulated streams. It enqueues `host_kernel`, which later runs on the device's
// bytes.
Kernel OnSimulator(Kernel host_kernel);

}  // namespace memfit

#endif  // MEMFIT_TESTS_DEVICES_SIMULATED_DEVICE_H_
