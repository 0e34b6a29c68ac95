// Prints a generated buffer table.
//
//   generate interlocking|guillotine COUNT SEED [aligned]   has a perfect packing, 1 MiB high
//   generate random COUNT SEED MAX_DURATION
#include <cstdint>
#include <iostream>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "memfit/planner/packing/internal/generate.h"

namespace memfit::packing {
namespace {

std::optional<std::vector<Buffer>> Generate(const std::vector<std::string_view>& words) {
  constexpr int kMaxPerfectCount = 1'000'000;  // The grid that is cut has few more cells.
  int count = 0;
  uint64_t seed = 0;
  if (words.size() < 3 || words.size() > 4 || !absl::SimpleAtoi(words[1], &count) || count < 1 ||
      !absl::SimpleAtoi(words[2], &seed)) {
    return std::nullopt;
  }
  int duration = 0;
  if (words[0] == "random" && words.size() == 4 && absl::SimpleAtoi(words[3], &duration) &&
      duration > 0) {
    return RandomProblem(count, duration, seed);
  }
  const bool guillotine = words[0] == "guillotine";
  const bool aligned = words.size() == 4;
  if ((!guillotine && words[0] != "interlocking") || (aligned && words[3] != "aligned") ||
      count > kMaxPerfectCount) {
    return std::nullopt;
  }
  return PerfectProblem(
      {.count = count, .seed = seed, .guillotine = guillotine, .aligned = aligned});
}

}  // namespace
}  // namespace memfit::packing

int main(int argc, char** argv) {
  const auto buffers = memfit::packing::Generate({argv + 1, argv + argc});
  if (!buffers) {
    std::cerr << "usage: generate interlocking|guillotine COUNT SEED [aligned]\n"
                 "       generate random COUNT SEED MAX_DURATION\n";
    return 2;
  }
  std::cout << "id,lower,upper,size,alignment\n";
  int64_t id = 0;
  for (const memfit::Buffer& buffer : *buffers) {
    std::cout << id++ << ',' << buffer.lower << ',' << buffer.upper << ',' << buffer.size << ','
              << buffer.alignment << '\n';
  }
  return 0;
}
