#include "memfit/base/bytes.h"

#include <algorithm>
#include <limits>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

struct Unit {
  std::string_view name;
  int64_t bytes;
};

// The binary units come last and in order, for FormatBytes.
constexpr Unit kUnits[] = {
    {"", 1},
    {"B", 1},
    {"KB", 1'000},
    {"MB", 1'000'000},
    {"GB", 1'000'000'000},
    {"TB", 1'000'000'000'000},
    {"KiB", 1 << 10},
    {"MiB", 1 << 20},
    {"GiB", 1 << 30},
    {"TiB", int64_t{1} << 40},
};

}  // namespace

absl::StatusOr<int64_t> ParseBytes(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  const std::string_view suffix = absl::StripAsciiWhitespace(text.substr(number.size()));
  const Unit* unit = std::ranges::find_if(
      kUnits, [&](const Unit& each) { return absl::EqualsIgnoreCase(each.name, suffix); });
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(number, absl::MaxSplits('.', 1));
  uint64_t digits = 0;
  if (unit == std::end(kUnits) || (unit->bytes == 1 && !parts.second.empty()) ||
      !absl::SimpleAtoi(absl::StrCat(parts.first, parts.second), &digits)) {
    return Invalid("'", text, "' is not a size such as 1048576, 64KiB, 1.5MiB or 2GB");
  }
  absl::uint128 bytes = absl::uint128(digits) * unit->bytes;
  for (size_t i = 0; i < parts.second.size(); ++i) bytes /= 10;
  if (bytes > std::numeric_limits<int64_t>::max())
    return Invalid("the size ", text, " is too large");
  return static_cast<int64_t>(bytes);
}

std::string FormatBytes(int64_t bytes) {
  for (const Unit* unit = std::end(kUnits) - 1; unit->name.size() == 3; --unit) {
    if (bytes >= unit->bytes) {
      return absl::StrFormat("%.2f %s", static_cast<double>(bytes) / unit->bytes, unit->name);
    }
  }
  return absl::StrCat(bytes, " B");
}

std::string DescribeBytes(int64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " bytes");
  return absl::StrCat(bytes, " bytes (", FormatBytes(bytes), ")");
}

absl::Status OutOfMemory(int64_t needed, int64_t available) {
  return absl::ResourceExhaustedError(absl::StrCat("out of memory: ", DescribeBytes(needed),
                                                   " are needed and ", DescribeBytes(available),
                                                   " are available"));
}

}  // namespace memfit
