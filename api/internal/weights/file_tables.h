// Leaves a large constant, such as an embedding table, in its file when a run gathers only a few of
// its rows.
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

// Returns the plan's large tables for which those system calls add little to the time of a run. The
// steps must have their recipes.
std::map<StorageId, FileTable> FindFileTables(const Plan& plan);

// Records the table's checksums, and returns a placeholder block of its size, since the executor
// needs an address for every constant. The block is never written, so it takes no memory.
absl::StatusOr<Block> OpenTable(const FileTable& table);

// Returns a kernel for one of the `gathers` of an open table, which reads the rows from the file.
Kernel GatherFromFile(const Plan& plan, StepId gather, const FileTable& table);

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_WEIGHTS_FILE_TABLES_H_
