// Leaves a large constant, such as an embedding table, in its file when a run gathers only a few of
// its rows.
#ifndef MEMFIT_API_INTERNAL_WEIGHTS_FILE_TABLES_H_
#define MEMFIT_API_INTERNAL_WEIGHTS_FILE_TABLES_H_

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/base/file_range.h"
#include "memfit/planner/plan.h"
#include "memfit/runtime/block.h"
#include "memfit/runtime/kernel.h"

namespace memfit {

// A constant that only the CPU's Gather reads, by rows.
struct FileTable {
  FileRange range;
  int64_t rows = 0;
  std::vector<StepId> gathers;
  // Whether a system call for each row would slow the run down, so that rows are kept once read.
  bool caches_rows = false;
};

// Returns the plan's large tables of which a run gathers only a small part. The steps must have
// their recipes.
std::map<StorageId, FileTable> FindFileTables(const Plan& plan);

// Reads one table for all the plans that leave it in its file. Thread-safe.
class TableReader : public std::enable_shared_from_this<TableReader> {
 public:
  // Records the table's checksums.
  static absl::StatusOr<std::shared_ptr<const TableReader>> Open(const FileTable& table);

  // A block of the table's size, since the executor needs an address for every constant. It is
  // never written, so it takes no memory.
  const Block& placeholder() const { return placeholder_; }

  // Returns the kernel for one of the table's `gathers`.
  Kernel GatherKernel(const Plan& plan, StepId gather, bool caches_rows) const;

 private:
  template <typename Index>
  absl::Status Gather(int64_t count, bool caches_rows, const Launch& launch) const;
  absl::Status ReadThroughCache(int64_t row, std::span<char> to) const;

  FileRange range_;
  int64_t rows_ = 0, row_bytes_ = 0;
  Block placeholder_;
  // Room for every row, and then a state for each. Forked processes share these pages, and only
  // those that have been written take memory.
  std::shared_ptr<std::byte> cache_;
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_WEIGHTS_FILE_TABLES_H_
