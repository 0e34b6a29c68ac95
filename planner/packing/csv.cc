#include "memfit/planner/packing/csv.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "memfit/base/status.h"

namespace memfit::packing {
namespace {

bool EndsLine(char c) { return c == '\n' || c == '\r'; }

// Whether a cell spans lines that look like table rows, which suggests that a stray quote has
// swallowed them.
bool LooksLikeRows(std::string_view cell, char delimiter) {
  const auto line_end = std::ranges::find_if(cell, EndsLine);
  return std::count(line_end, cell.end(), delimiter) >= 3 &&
         std::count_if(line_end, cell.end(), absl::ascii_isdigit) >= 3;
}

}  // namespace

absl::Status CsvCursor::Read(std::vector<std::string>& cells) {
  cells.clear();
  absl::Status stray_quote;
  // If every cell is quoted, a program wrote the record and its quotes are intended.
  bool all_quoted = true;
  do {
    const std::string_view start = rest_;
    const std::string_view bare = ReadBare();
    if (bare.starts_with('"')) {
      rest_ = start.substr(bare.data() + 1 - start.data());
      const int64_t first_line = line_;
      const absl::Status status = ReadQuoted(cells.emplace_back());
      MEMFIT_RETURN_IF_ERROR(At(status, "line ", first_line, ", column ", cells.size()));
      if (stray_quote.ok() && LooksLikeRows(cells.back(), delimiter_)) {
        stray_quote =
            Invalid("line ", first_line, ", column ", cells.size(),
                    ": the quoted text runs over lines that look like rows; is a quote astray?");
      }
    } else {
      all_quoted = false;
      cells.emplace_back(bare);
    }
    if (cells.back().starts_with('\'') && NeedsApostrophe(cells.back())) cells.back().erase(0, 1);
  } while (absl::ConsumePrefix(&rest_, {&delimiter_, 1}));
  if (!all_quoted || cells.size() == 1) MEMFIT_RETURN_IF_ERROR(stray_quote);
  ConsumeLineEnd();
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return absl::OkStatus();
}

void CsvCursor::SkipLine() {
  while (!done() && !ConsumeLineEnd()) rest_.remove_prefix(1);
}

absl::Status CsvCursor::ReadQuoted(std::string& cell) {
  const char* start = rest_.data();
  do {
    if (done()) return Invalid("a quote is never closed");
    if (rest_.starts_with("\"\"")) {
      rest_.remove_prefix(2);
    } else if (absl::ConsumePrefix(&rest_, "\"")) {
      break;
    } else if (!ConsumeLineEnd()) {
      rest_.remove_prefix(1);
    }
  } while (true);
  cell = absl::StrReplaceAll(std::string_view(start, rest_.data() - 1), {{"\"\"", "\""}});
  if (!ReadBare().empty()) return Invalid("text follows the closing quote");
  return absl::OkStatus();
}

std::string_view CsvCursor::ReadBare() {
  const auto end =
      std::ranges::find_if(rest_, [&](char c) { return c == delimiter_ || EndsLine(c); });
  const std::string_view cell(rest_.begin(), end);
  rest_.remove_prefix(cell.size());
  return absl::StripAsciiWhitespace(cell);
}

bool CsvCursor::ConsumeLineEnd() {
  if (done() || !EndsLine(rest_.front())) return false;
  rest_.remove_prefix(rest_.starts_with("\r\n") ? 2 : 1);
  ++line_;
  return true;
}

bool NeedsApostrophe(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_not_of('\''), cell.size()));
  return cell.starts_with('=') ||
         (cell.find_first_of("+-@") == 0 && cell.find_first_of("(|!") != std::string_view::npos);
}

void AppendCsvRecord(std::span<const std::string> cells, const CsvDialect& dialect,
                     std::string& text) {
  const bool quote_all = std::ranges::any_of(
      cells, [&](const std::string& cell) { return LooksLikeRows(cell, dialect.delimiter); });
  const std::string special = {dialect.delimiter, '"', '\r', '\n'};
  for (const std::string& cell : cells) {
    if (&cell != cells.data()) text += dialect.delimiter;
    const std::string_view apostrophe = NeedsApostrophe(cell) ? "'" : "";
    if (!quote_all && cell.find_first_of(special) == std::string::npos &&
        absl::StripAsciiWhitespace(cell).size() == cell.size()) {
      absl::StrAppend(&text, apostrophe, cell);
    } else {
      absl::StrAppend(&text, "\"", apostrophe, absl::StrReplaceAll(cell, {{"\"", "\"\""}}), "\"");
    }
  }
  text += dialect.line_end;
}

}  // namespace memfit::packing
