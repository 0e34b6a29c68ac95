// A model's GPU support: opening the device, and uploading the constants to it.
#ifndef MEMFIT_API_INTERNAL_DEVICES_H_
#define MEMFIT_API_INTERNAL_DEVICES_H_

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "memfit/runtime/block.h"
#include "memfit/runtime/executor.h"

namespace memfit {

// Maps the device and pinned spaces of a GPU plan to `device` and its pinned memory. Opens the
// device unless the context has it already.
absl::Status UseGpu(Place device, ExecutorOptions& options);

// Puts one plan's constants on the devices that serve their spaces. Not thread-safe.
class Uploader {
 public:
  // `options` must outlive this.
  explicit Uploader(const ExecutorOptions& options) : options_(options) {}

  bool IsOnDevice(const Space& space) const;

  // Reserves room for a constant, before the first call of Deliver. The constants of a space share
  // one allocation, because the driver rounds each allocation up, which would add a quarter to a
  // transformer's weights.
  void Expect(int64_t bytes, const Space& space);

  // Returns `bytes` itself if `space` is on the host, and otherwise a copy on the device, for which
  // Expect must have reserved room. Weights do not count against the context's limit.
  absl::StatusOr<Block> Deliver(const Block& bytes, const Space& space);

 private:
  struct Destination {
    int64_t expected = 0, used = 0;
    std::shared_ptr<Block> block;  // The shared allocation. Each part keeps it alive.
    std::unique_ptr<Stream> stream;
  };

  const ExecutorOptions& options_;
  std::map<std::string, Destination> destinations_;  // By the name of the space.
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_DEVICES_H_
