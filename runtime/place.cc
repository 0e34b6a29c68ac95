#include "memfit/runtime/place.h"

#include "absl/strings/str_cat.h"

namespace memfit {

std::string ToString(Place place) {
  if (place == Place{}) return "cpu";
  constexpr const char* kKinds[] = {"cpu", "cuda", "custom"};
  return absl::StrCat(kKinds[static_cast<int>(place.kind)], ":", place.number,
                      place.pinned ? " pinned" : "");
}

}  // namespace memfit
