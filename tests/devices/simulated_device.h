// A simulated asynchronous device, for testing without a GPU. It delays and reorders work as much
// as the rules of streams and events allow.
//
// Nothing runs until the host blocks. Then only the work that the host is waiting for runs, and its
// streams take turns in an order that the seed picks. So a missing event gives a wrong result under
// some seed, and the same one every time.
#ifndef MEMFIT_TESTS_DEVICES_SIMULATED_DEVICE_H_
#define MEMFIT_TESTS_DEVICES_SIMULATED_DEVICE_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "memfit/kernels/cuda/gpu_device.h"
#include "memfit/runtime/kernel.h"

namespace memfit {

// As on a GPU, work that fails makes every later wait fail.
class SimulatedDevice : public cuda::GpuDevice {
 public:
  // The streams are GpuStreams, so a device of the kind kCuda can run the CUDA target's plans.
  static std::shared_ptr<SimulatedDevice> Create(uint32_t seed,
                                                 Place place = {DeviceKind::kCustom});

  struct Counts {
    int64_t host_waits = 0;
    int64_t pageable_copies = 0;  // Copies of unpinned memory, which may block a GPU's host.
    int64_t launches = 0;         // Kernel launches and library calls, excluding replays.
    int64_t allocations = 0;      // Allocations of device memory and of pinned memory.
    int64_t events = 0;
  };
  virtual Counts counts() const = 0;
  int64_t host_waits() const { return counts().host_waits; }

  // Fault injection, to show that the tests can fail. Set these while nothing runs.
  struct Faults {
    // The events whose creation numbers are in this half-open range always appear done: to the host
    // if `lost_to_host` is set, and otherwise to streams.
    std::pair<int64_t, int64_t> lost_events;
    bool lost_to_host = false;
    bool libraries_decline = false;
    bool captures_fail = false;
  } faults;
};

// A kernel for simulated streams. It enqueues `host_kernel`, which later runs on the device's
// bytes.
Kernel OnSimulator(Kernel host_kernel);

}  // namespace memfit

#endif  // MEMFIT_TESTS_DEVICES_SIMULATED_DEVICE_H_
