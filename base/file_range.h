// FileRange, a byte range of an open file. It lets large weights stay on disk until they are
// needed.
#ifndef MEMFIT_BASE_FILE_RANGE_H_
#define MEMFIT_BASE_FILE_RANGE_H_

#include <cstdint>
#include <memory>

namespace memfit {

class InputFile;

// The range lies within the file, and keeps it open.
struct FileRange {
  std::shared_ptr<const InputFile> file;
  int64_t offset = 0;
  int64_t size = 0;
};

}  // namespace memfit

#endif  // MEMFIT_BASE_FILE_RANGE_H_
