// Buffer tables, the input and output of `memfit pack`. The format is MiniMalloc's CSV, and the
// variations that spreadsheets and people produce are accepted too. See docs/packing.md.
#ifndef MEMFIT_PLANNER_PACKING_TABLE_H_
#define MEMFIT_PLANNER_PACKING_TABLE_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/planner/packing/buffer.h"
#include "memfit/planner/packing/csv.h"

namespace memfit {

// The rows of a table, in order. Immutable.
class BufferTable {
 public:
  // `text` must outlive the table. An error names the line and the column.
  static absl::StatusOr<BufferTable> Parse(std::string_view text);

  std::span<const Buffer> buffers() const { return buffers_; }
  std::string id(size_t row) const;
  int64_t line(size_t row) const { return rows_[row].line(); }

  // Returns text such as "'conv1' (line 7)", for messages.
  std::string Describe(size_t row) const;

  // The names of the columns that mean nothing to the packer. Write() keeps them.
  const std::vector<std::string>& extra_columns() const { return extra_columns_; }

  // The table as plain CSV, with one of `offsets` in each row's `offset` column.
  std::string Write(std::span<const int64_t> offsets) const;

  // Like Write, for overwriting the table's own file. It also keeps the byte-order mark, title
  // lines, blank rows, delimiter, line ending and spelling of the header.
  std::string Rewrite(std::span<const int64_t> offsets) const;

 private:
  BufferTable(std::string_view text, packing::CsvCursor header_row)
      : text_(text), header_row_(header_row) {}
  std::vector<std::string> Cells(size_t row) const;
  void AppendRow(size_t row, int64_t offset, const packing::CsvDialect& dialect,
                 std::string& text) const;

  std::string_view text_;
  packing::CsvCursor header_row_;
  std::vector<std::string> header_;  // The column names that Write uses.
  std::vector<std::string> extra_columns_;
  size_t id_column_ = 0;
  size_t offset_column_ = 0;
  std::vector<packing::CsvCursor> rows_;
  std::vector<Buffer> buffers_;
};

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PACKING_TABLE_H_
