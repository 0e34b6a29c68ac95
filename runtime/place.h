// Place identifies a physical memory: a device's own, or host memory. The executor maps each of a
// plan's memory spaces to a place.
#ifndef MEMFIT_RUNTIME_PLACE_H_
#define MEMFIT_RUNTIME_PLACE_H_

#include <compare>
#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"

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
inline std::string ToString(Place place) {
  if (place == Place{}) return "cpu";
  constexpr const char* kKinds[] = {"cpu", "cuda", "custom"};
  return absl::StrCat(kKinds[static_cast<int>(place.kind)], ":", place.number,
                      place.pinned ? " pinned" : "");
}

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_PLACE_H_
