#include "memfit/api/internal/option_names.h"

#include "absl/strings/numbers.h"
#include "memfit/base/status.h"

namespace memfit {

std::map<std::string, Goal> GoalsByName() {
  return {{"speed", Goal::kSpeed}, {"memory", Goal::kMemory}};
}

std::map<std::string, MemoryMode> MemoryModesByName() {
  return {{"auto", MemoryMode::kAuto},
          {"static", MemoryMode::kStatic},
          {"dynamic", MemoryMode::kDynamic},
          {"no-reuse", MemoryMode::kNoReuse}};
}

std::map<std::string, Pass> PassesByName() {
  std::map<std::string, Pass> passes;
  for (size_t i = 0; i < std::size(kPassNames); ++i)
    passes.emplace(kPassNames[i], static_cast<Pass>(i));
  return passes;
}

absl::StatusOr<Place> ParseDevice(std::string_view name) {
  if (name == "cpu") return Place{};
  int32_t number = 0;
  if (name == "cuda" ||
      (name.starts_with("cuda:") && absl::SimpleAtoi(name.substr(5), &number) && number >= 0)) {
    return Place{DeviceKind::kCuda, number};
  }
  return Invalid("there is no device '", name, "'");
}

}  // namespace memfit
