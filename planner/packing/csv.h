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
// cell are dropped. The text must outlive it.
class CsvCursor {
 public:
  CsvCursor(std::string_view text, char delimiter) : rest_(text), delimiter_(delimiter) {}

  bool done() const { return rest_.empty(); }
  int64_t line() const { return line_; }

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

// Appends one line with commas, quoted where it must be.
void AppendCsvRecord(std::span<const std::string> cells, std::string& text);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_CSV_H_
