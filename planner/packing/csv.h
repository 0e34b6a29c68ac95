// Reads and writes CSV records, for the buffer tables of table.h.
#ifndef MEMFIT_PLANNER_PACKING_CSV_H_
#define MEMFIT_PLANNER_PACKING_CSV_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace memfit::packing {

// Reads records from text with RFC 4180's quoting, whose lines end in LF, CRLF or CR. It drops the
// spaces around a cell, and the apostrophe that AppendCsvRecord puts before a formula. A copy of a
// cursor remembers its position. The text must outlive it.
class CsvCursor {
 public:
  CsvCursor(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  bool done() const { return rest_.empty(); }
  int64_t line() const { return line_; }
  char delimiter() const { return delimiter_; }
  std::string_view rest() const { return rest_; }

  // Reads one record, without its trailing empty cells, so a blank row has no cells.
  absl::Status Read(std::vector<std::string>& cells);

  void SkipLine();

 private:
  absl::Status ReadQuoted(std::string& cell);
  std::string_view ReadBare();
  bool ConsumeLineEnd();

  std::string_view rest_;
  int64_t line_ = 1;
  char delimiter_;
};

struct CsvDialect {
  char delimiter = ',';
  std::string_view line_end = "\n";
};

// Whether a spreadsheet would evaluate the cell as a formula, ignoring any leading apostrophes.
// Such a cell is written with one more apostrophe, which guards against CSV injection and which the
// reader removes again.
bool NeedsApostrophe(std::string_view cell);

// Appends one record to `text`, with quotes and apostrophes where they are needed.
void AppendCsvRecord(std::span<const std::string> cells, const CsvDialect& dialect,
                     std::string& text);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_CSV_H_
