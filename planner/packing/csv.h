// Delimited text, split into records and joined again.
#ifndef MEMFIT_PLANNER_PACKING_CSV_H_
#define MEMFIT_PLANNER_PACKING_CSV_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"

namespace memfit::packing {

// A position in text with RFC 4180's quoting and lines that end in LF, CRLF or CR. Spaces around a
// cell are dropped, and so is the apostrophe that AppendCsvRecord puts before a formula. The text
// must outlive it.
class CsvCursor {
 public:
  CsvCursor(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  bool done() const { return rest_.empty(); }
  int64_t line() const { return line_; }
  char delimiter() const { return delimiter_; }
  std::string_view rest() const { return rest_; }

  // Reads one record, less the empty cells at its end: a blank row has no cells.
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

// Whether a spreadsheet would run the cell as a formula, or would if it lacked its leading
// apostrophes. Such a cell is written with one more apostrophe, so that every text can be read
// back.
bool NeedsApostrophe(std::string_view cell);

// Appends one line, with quotes and apostrophes where they must be.
void AppendCsvRecord(std::span<const std::string> cells, const CsvDialect& dialect,
                     std::string& text);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_CSV_H_
