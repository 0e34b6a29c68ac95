// Leaves a large table in its file when a run gathers only a few of its rows.
#ifndef MEMFIT_API_INTERNAL_WEIGHTS_FILE_TABLES_H_
#define MEMFIT_API_INTERNAL_WEIGHTS_FILE_TABLES_H_

#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "memfit/base/file_range.h"
#include "memfit/planner/plan.h"
#include "memfit/runtime/block.h"
#include "memfit/runtime/kernel.h"

namespace memfit {

// A constant that only the CPU's Gather reads, by rows. A row costs a system call instead of a
// copy.
struct FileTable {
  FileRange range;
  std::vector<StepId> gathers;
};

// The plan's tables that are large, and whose system calls add little to the time of a run.
std::map<StorageId, FileTable> FindFileTables(const Plan& plan);

// Takes the table's checksums, and returns a block of its size for the executor, which wants an
// address for every constant. Nothing is written there, so the block takes no memory.
absl::StatusOr<Block> OpenTable(const FileTable& table);

// The kernel for one of the `gathers` of an open table. It reads the rows from the file.
Kernel GatherFromFile(const Plan& plan, StepId gather, const FileTable& table);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_WEIGHTS_FILE_TABLES_H_
