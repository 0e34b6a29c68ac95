// Which device, and which of its memories.
#ifndef MEMFIT_RUNTIME_PLACE_H_
#define MEMFIT_RUNTIME_PLACE_H_

#include <compare>
#include <cstdint>
#include <string>

namespace memfit {

enum class DeviceKind : uint8_t { kCpu, kCuda, kCustom };

// The default is the host's ordinary memory.
struct Place {
  DeviceKind kind = DeviceKind::kCpu;
  int32_t number = 0;
  bool pinned = false;  // Host memory that this device can copy to and from without blocking.

  bool on_host() const { return kind == DeviceKind::kCpu || pinned; }

  friend auto operator<=>(const Place&, const Place&) = default;
};

// "cpu", "cuda:1", "cuda:1 pinned".
std::string ToString(Place place);

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_PLACE_H_
