#include "memfit/planner/packing/table.h"

#include <algorithm>
#include <array>
#include <optional>

#include "absl/log/check.h"
#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "memfit/base/bytes.h"
#include "memfit/base/status.h"

namespace memfit {
namespace {

using packing::CsvCursor;
using packing::CsvDialect;
using Record = std::vector<std::string>;

// The first four are required.
enum Field { kId, kLower, kUpper, kSize, kAlignment, kOffset, kGaps, kHint, kFields };
constexpr int kRequiredFields = 4;

// The first kFields are in the order of Field.
constexpr std::pair<std::string_view, Field> kColumnNames[] = {
    {"id", kId},        {"lower", kLower},         {"upper", kUpper},
    {"size", kSize},    {"alignment", kAlignment}, {"offset", kOffset},
    {"gaps", kGaps},    {"hint", kHint},           {"buffer", kId},
    {"buffer_id", kId}, {"start", kLower},         {"begin", kLower},
    {"end", kUpper},
};

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The limit on the number of title lines above the header.
constexpr int kMaxTitleLines = 100;
// Every row is written with all the columns, so without a limit a very wide header would make the
// output huge.
constexpr size_t kMaxColumns = 1024;

std::optional<Field> FieldNamed(std::string_view name) {
  for (const auto& [known, field] : kColumnNames) {
    if (absl::EqualsIgnoreCase(known, absl::StripAsciiWhitespace(name))) return field;
  }
  return std::nullopt;
}

std::string Quote(std::string_view text) {
  constexpr size_t kShown = 60;
  return absl::StrCat("'", absl::Utf8SafeCHexEscape(text.substr(0, kShown)),
                      text.size() > kShown ? "...'" : "'");
}

// Data frames write "64.0". "64.000" is refused: in much of the world that is 64000.
absl::StatusOr<int64_t> ParseInteger(std::string_view text) {
  std::string_view digits = text;
  if (!absl::ConsumeSuffix(&digits, ".0")) absl::ConsumeSuffix(&digits, ".00");
  int64_t value = 0;
  if (absl::SimpleAtoi(digits, &value)) return value;
  if (text.empty()) return Invalid("the value is missing");
  if (absl::StrContainsIgnoreCase(text, "e+")) {
    return Invalid(Quote(text), " may have been rounded; save the column as plain whole numbers");
  }
  return Invalid(Quote(text), " is not a 64-bit whole number in plain digits");
}

absl::StatusOr<int64_t> ParseUpper(std::string_view text, bool inclusive) {
  MEMFIT_ASSIGN_OR_RETURN(const int64_t time, ParseInteger(text));
  const std::optional<int64_t> upper = CheckedAdd(time, inclusive ? 1 : 0);
  if (!upper) return Invalid("the time after ", time, " overflows 64 bits");
  return *upper;
}

absl::StatusOr<Gap> ParseGap(std::string_view text, bool inclusive) {
  using Pair = std::pair<std::string_view, std::string_view>;
  const auto [times, window] = Pair(absl::StrSplit(text, absl::MaxSplits('@', 1)));
  const size_t dash = times.find('-', 1);  // A time may be negative.
  if (dash == std::string_view::npos) return Invalid("there is no dash");
  Gap gap;
  MEMFIT_ASSIGN_OR_RETURN(gap.lower, ParseInteger(times.substr(0, dash)));
  MEMFIT_ASSIGN_OR_RETURN(gap.upper, ParseUpper(times.substr(dash + 1), inclusive));
  if (times.size() < text.size()) {
    const auto [from, to] = Pair(absl::StrSplit(window, absl::MaxSplits(':', 1)));
    MEMFIT_ASSIGN_OR_RETURN(gap.window_lower, ParseInteger(from));
    MEMFIT_ASSIGN_OR_RETURN(gap.window_upper, ParseInteger(to));
  }
  return gap;
}

absl::StatusOr<std::vector<Gap>> ParseGaps(std::string_view text, bool inclusive) {
  std::vector<Gap> gaps;
  for (std::string_view word : absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty())) {
    MEMFIT_ASSIGN_OR_RETURN(gaps.emplace_back(), At(ParseGap(word, inclusive), Quote(word),
                                                    " is not LO-HI or LO-HI@FROM:TO"));
  }
  return gaps;
}

template <typename T, typename Target>
absl::Status Store(absl::StatusOr<T> value, Target& target) {
  MEMFIT_ASSIGN_OR_RETURN(target, std::move(value));
  return absl::OkStatus();
}

// The meaning of a table's columns.
struct Header {
  Record names;
  std::array<std::optional<size_t>, kFields> columns;

  bool inclusive() const { return names[*columns[kUpper]] == "end"; }
};

absl::StatusOr<Header> ParseHeader(const Record& cells) {
  if (cells.size() > kMaxColumns)
    return Invalid("it has ", cells.size(), " columns, above the limit of ", kMaxColumns);
  Header header = {.names = cells};
  for (size_t column = 0; column < cells.size(); ++column) {
    const std::optional<Field> field = FieldNamed(cells[column]);
    if (!field) continue;
    if (const std::optional<size_t> first = header.columns[*field]) {
      return Invalid("the columns ", Quote(cells[*first]), " and ", Quote(cells[column]),
                     " mean the same");
    }
    header.columns[*field] = column;
    header.names[column] = absl::AsciiStrToLower(absl::StripAsciiWhitespace(cells[column]));
  }
  for (int field = 0; field < kRequiredFields; ++field) {
    if (!header.columns[field]) {
      return Invalid("the header has no column '", kColumnNames[field].first,
                     "'; it needs id, lower, upper and size");
    }
  }
  return header;
}

// Returns a cursor at the header, and so detects the delimiter. The header is the first line that
// has four known column names, or else the line with the most. The first is preferred because a
// later match may be text inside a cell. The search stops at a line with several numbers, which is
// a row and must not be skipped as a title.
absl::StatusOr<CsvCursor> FindHeader(std::string_view text) {
  std::optional<CsvCursor> best;
  int64_t most_names = 1;
  Record cells;
  for (const char delimiter : {',', ';', '\t'}) {
    int titles = 0;
    for (CsvCursor line(text, delimiter); !line.done() && titles < kMaxTitleLines;
         line.SkipLine()) {
      const bool whole = CsvCursor(line).Read(cells).ok();
      titles += cells.empty() ? 0 : 1;
      if (!whole) continue;
      const auto is_name = [](const std::string& cell) { return FieldNamed(cell).has_value(); };
      const int64_t names =
          std::min<int64_t>(std::ranges::count_if(cells, is_name), kRequiredFields);
      if (names > most_names || (best && names == most_names && line.line() < best->line())) {
        most_names = names;
        best = line;
      }
      const auto is_number = [](const std::string& cell) { return ParseInteger(cell).ok(); };
      if (std::ranges::count_if(cells, is_number) >= 3) break;
    }
  }
  if (best) return *best;
  if (absl::StrContains(text, '\0')) return Invalid("this is not UTF-8 text; save it as UTF-8 CSV");
  return Invalid("line 1: expected a header such as id,lower,upper,size before the first row");
}

absl::Status ParseCell(Field field, std::string_view cell, bool inclusive, Buffer& buffer) {
  switch (field) {
    case kLower:
      return Store(ParseInteger(cell), buffer.lower);
    case kUpper:
      return Store(ParseUpper(cell, inclusive), buffer.upper);
    case kSize:
      return Store(ParseInteger(cell), buffer.size);
    case kAlignment:
      return Store(ParseInteger(cell), buffer.alignment);
    case kOffset:
      return Store(ParseInteger(cell), buffer.offset);
    case kGaps:
      return Store(ParseGaps(cell, inclusive), buffer.gaps);
    case kHint:
      return Store(ParseInteger(cell), buffer.hint);
    default:
      return absl::OkStatus();
  }
}

// The message of an error starts with the column.
absl::StatusOr<Buffer> ParseRow(const Header& header, const Record& cells) {
  if (cells.size() > header.names.size()) {
    return Invalid(cells.size(), ": ", Quote(cells.back()), " is beyond the header's ",
                   header.names.size(), " columns");
  }
  Buffer buffer;
  for (int field = 0; field < kFields; ++field) {
    const std::optional<size_t> column = header.columns[field];
    if (!column) continue;
    const std::string_view cell =
        *column < cells.size() ? absl::StripAsciiWhitespace(cells[*column]) : "";
    if (cell.empty() && field >= kRequiredFields) continue;
    MEMFIT_RETURN_IF_ERROR(
        At(ParseCell(static_cast<Field>(field), cell, header.inclusive(), buffer),
           header.names[*column]));
  }
  if (buffer.hint < 0) buffer.hint.reset();
  const absl::Status status = CheckBuffer(buffer);
  if (status.ok()) return buffer;
  // Call the field what the table calls it.
  const std::string_view name = status.message().substr(0, status.message().find(':'));
  return Invalid(header.names[*header.columns[*FieldNamed(name)]],
                 status.message().substr(name.size()));
}

// A spreadsheet's row of totals is well formed, and would be packed as a huge buffer.
bool EndsWithTotals(const BufferTable& table) {
  const std::span<const Buffer> buffers = table.buffers();
  if (buffers.size() < 3) return false;
  const std::string name = absl::AsciiStrToLower(table.id(buffers.size() - 1));
  if (!absl::StrContains(name, "total") && name != "sum") return false;
  absl::int128 lowers = 0;
  absl::int128 sizes = 0;
  for (const Buffer& buffer : buffers.first(buffers.size() - 1)) {
    lowers += buffer.lower;
    sizes += buffer.size;
  }
  return lowers == buffers.back().lower && sizes == buffers.back().size;
}

// The text between two cursors.
std::string_view Between(const CsvCursor& start, const CsvCursor& end) {
  return start.rest().substr(0, start.rest().size() - end.rest().size());
}

std::string_view LineEndOf(std::string_view line) {
  if (line.ends_with("\r\n")) return "\r\n";
  return line.ends_with('\r') ? "\r" : "\n";
}

// Copies title lines as they are, unless they hold a formula. A line that is not CSV, because of a
// stray quote, and that may hold a formula, becomes a single cell.
void AppendTitles(std::string_view titles, const CsvDialect& dialect, std::string& text) {
  Record cells;
  for (CsvCursor cursor(titles, dialect.delimiter); !cursor.done();) {
    const CsvCursor start = cursor;
    bool has_formula = false;
    if (cursor.Read(cells).ok()) {
      has_formula = std::ranges::any_of(cells, packing::NeedsApostrophe);
    } else {
      (cursor = start).SkipLine();
      cells = {std::string(absl::StripTrailingAsciiWhitespace(Between(start, cursor)))};
      has_formula = cells[0].find_first_of("=(|!") != std::string::npos;
    }
    if (has_formula) {
      packing::AppendCsvRecord(cells, dialect, text);
    } else {
      text += Between(start, cursor);
    }
  }
}

}  // namespace

absl::StatusOr<BufferTable> BufferTable::Parse(std::string_view text) {
  MEMFIT_ASSIGN_OR_RETURN(CsvCursor cursor, FindHeader(absl::StripPrefix(text, kByteOrderMark)));
  BufferTable table(text, cursor);
  const int64_t header_line = cursor.line();
  Record cells;
  MEMFIT_RETURN_IF_ERROR(cursor.Read(cells));
  MEMFIT_ASSIGN_OR_RETURN(const Header header, At(ParseHeader(cells), "line ", header_line));

  table.header_ = header.names;
  std::ranges::copy_if(header.names, std::back_inserter(table.extra_columns_),
                       [](const std::string& name) { return !name.empty() && !FieldNamed(name); });
  table.id_column_ = *header.columns[kId];
  table.offset_column_ = header.columns[kOffset].value_or(header.names.size());
  if (!header.columns[kOffset]) table.header_.emplace_back("offset");

  while (!cursor.done()) {
    const CsvCursor row = cursor;
    MEMFIT_RETURN_IF_ERROR(cursor.Read(cells));
    if (cells.empty()) continue;
    absl::StatusOr<Buffer> buffer = ParseRow(header, cells);
    if (!buffer.ok()) return Invalid("line ", row.line(), ", column ", buffer.status().message());
    table.rows_.push_back(row);
    table.buffers_.push_back(*std::move(buffer));
  }
  if (EndsWithTotals(table)) {
    return Invalid(
        "line ", table.rows_.back().line(), ", column ", header.names[table.id_column_],
        ": this row is the total of the others; delete it, or rename it if it is a buffer");
  }
  return table;
}

std::string BufferTable::id(size_t row) const { return Cells(row)[id_column_]; }

std::string BufferTable::Describe(size_t row) const {
  return absl::StrCat(Quote(id(row)), " (line ", line(row), ")");
}

std::string BufferTable::Write(std::span<const int64_t> offsets) const {
  CHECK_EQ(offsets.size(), rows_.size());
  std::string text;
  packing::AppendCsvRecord(header_, {}, text);
  for (size_t row = 0; row < rows_.size(); ++row) AppendRow(row, offsets[row], {}, text);
  return text;
}

std::string BufferTable::Rewrite(std::span<const int64_t> offsets) const {
  CHECK_EQ(offsets.size(), rows_.size());
  CsvCursor cursor = header_row_;
  Record cells;
  CHECK_OK(cursor.Read(cells));
  const CsvDialect dialect{cursor.delimiter(), LineEndOf(Between(header_row_, cursor))};
  std::string_view titles = text_.substr(0, text_.size() - header_row_.rest().size());
  std::string text(absl::ConsumePrefix(&titles, kByteOrderMark) ? kByteOrderMark : "");
  AppendTitles(titles, dialect, text);
  cells.resize(header_.size(), header_[offset_column_]);
  packing::AppendCsvRecord(cells, dialect, text);
  for (size_t row = 0; !cursor.done();) {
    const CsvCursor start = cursor;
    CHECK_OK(cursor.Read(cells));
    if (cells.empty()) {
      text += Between(start, cursor);
    } else {
      AppendRow(row, offsets[row], dialect, text);
      ++row;
    }
  }
  return text;
}

void BufferTable::AppendRow(size_t row, int64_t offset, const CsvDialect& dialect,
                            std::string& text) const {
  Record cells = Cells(row);
  cells[offset_column_] = absl::StrCat(offset);
  packing::AppendCsvRecord(cells, dialect, text);
}

Record BufferTable::Cells(size_t row) const {
  Record cells;
  cells.reserve(header_.size());
  CHECK_OK(CsvCursor(rows_[row]).Read(cells));
  cells.resize(header_.size());
  return cells;
}

}  // namespace memfit
