#include "memfit/cli/notice.h"

#include <iostream>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace memfit {
namespace {

constexpr size_t kEndBytes = 2000;

// Where the UTF-8 character that covers that byte starts.
size_t StartOfCharacter(std::string_view text, size_t at) {
  while (at > 0 && (text[at] & 0xc0) == 0x80) --at;
  return at;
}

std::string Shorten(std::string_view text) {
  if (text.size() <= 2 * kEndBytes) return std::string(text);
  return absl::StrCat(text.substr(0, StartOfCharacter(text, kEndBytes)), " ... ",
                      text.substr(StartOfCharacter(text, text.size() - kEndBytes)));
}

}  // namespace

void Notice(std::string_view text) {
  std::string line = "memfit: ";
  for (const char c : Shorten(text))
    line += absl::ascii_iscntrl(c) ? absl::CHexEscape({&c, 1}) : std::string(1, c);
  std::cerr << line + '\n';
}

}  // namespace memfit
