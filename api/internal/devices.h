// What a model needs in order to run on a GPU.
#ifndef MEMFIT_API_INTERNAL_DEVICES_H_
#define MEMFIT_API_INTERNAL_DEVICES_H_

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "memfit/runtime/block.h"
#include "memfit/runtime/executor.h"

namespace memfit {

// Has the device and its pinned memory serve the spaces that a plan for a GPU has. The device is
// opened unless the context has it already.
absl::Status UseGpu(Place device, ExecutorOptions& options);

// Puts one plan's constants on the devices that serve their spaces. Not thread-safe.
class Uploader {
 public:
  // `options` must outlive this.
  explicit Uploader(const ExecutorOptions& options) : options_(options) {}

  bool IsOnDevice(const Space& space) const;

  // Announces a constant for a device. Those announced together get one allocation, because a
  // driver rounds each up, by a quarter of all for a transformer's weights.
  void Expect(int64_t bytes, const Space& space);

  // The host's `bytes`, or a copy of them on the device that serves `space`. That must have been
  // expected. Like all weights, it is outside the context's limit.
  absl::StatusOr<Block> Deliver(const Block& bytes, const Space& space);

 private:
  struct Destination {
    int64_t expected = 0, used = 0;
    std::shared_ptr<Block> block;  // It lives while any part does.
    std::unique_ptr<Stream> stream;
  };

  const ExecutorOptions& options_;
  std::map<std::string, Destination> destinations_;  // By the name of the space.
};

}  // namespace memfit

#endif  // MEMFIT_API_INTERNAL_DEVICES_H_
