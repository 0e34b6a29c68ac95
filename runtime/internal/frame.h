// Everything that changes during one run. Internal to the executor.
#ifndef MEMFIT_RUNTIME_INTERNAL_FRAME_H_
#define MEMFIT_RUNTIME_INTERNAL_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "memfit/runtime/internal/lanes.h"
#include "memfit/runtime/internal/operands.h"
#include "memfit/runtime/internal/program.h"
#include "memfit/runtime/kernel.h"
#include "memfit/runtime/run_options.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

// One try at a run. The tensors have been checked against the plan.
struct Attempt {
  std::span<const Tensor> inputs;
  std::span<Tensor> outputs;
  const RunOptions& options;
  // Takes blocks of their exact sizes from the direct allocator, where memory is too short for the
  // pool's rounding.
  bool frugal = false;
};

// A frame holds the address of every operand of every step, and patches them only when a storage
// moves. So a static run is a bare loop over the kernels. On a device, the second one on the same
// addresses records its launches, and it and later ones replay them. The first is left to load code
// and choose algorithms, which a recording could not hold.
class Frame {
 public:
  // `program` must outlive the frame.
  static absl::StatusOr<std::unique_ptr<Frame>> Create(
      const Program& program, std::vector<Kernel> kernels,
      const IdVector<StorageId, const std::byte*>& constants);

  // Sets a space's part of the arena for the next runs. Storages that lie past its end are given
  // reference-counted blocks.
  void UsePlane(SpaceId space, std::span<std::byte> plane);

  // Returns the most bytes that it held at once. However it ends, no work is left queued and no
  // block is left held, and only success sets the outputs that were not bound.
  absl::StatusOr<int64_t> Run(const Attempt& attempt);

  // The space in which the last run could not allocate, if that is why it failed.
  SpaceId starved() const { return starved_; }

  // Whether the last run replayed recordings.
  bool replayed() const { return replayed_; }

 private:
  Frame(const Program& program, std::vector<Kernel> kernels);
  void PrepareLaunches();

  void BindCallers(const Attempt& attempt);
  bool IsStatic(const Attempt& attempt) const;
  absl::Status RunSteps(const Attempt& attempt);
  absl::Status RunBare(const Program::Segment& segment);
  absl::Status RunStatic();
  void Record();
  absl::Status RunCounted(const Attempt& attempt);
  absl::Status RunCounted(StepId step, const Attempt& attempt);
  absl::Status Enqueue(StepId step, const Attempt& attempt);
  void Unwind(const Attempt& attempt);

  void Bind(StorageId id, const std::byte* address);
  bool InPlane(const Storage& storage) const;
  void MarkPlanes(bool live) const;
  void Mark(const Storage& storage, bool live) const;
  absl::Status Acquire(StorageId id, const Attempt& attempt);
  absl::Status AllocateBlock(StorageId id, const Attempt& attempt);
  absl::StatusOr<std::byte*> Request(StorageId id, int64_t alignment, const Attempt& attempt);
  absl::Status AcquireOutput(StorageId id, const Attempt& attempt);
  absl::Status AcquireAllOutputs(const Attempt& attempt);
  absl::Status Release(StorageId id, const Attempt& attempt);
  void Free(StorageId id, const Attempt& attempt);
  Allocator& AllocatorOf(StorageId id, const Attempt& attempt) const;
  void Count(int64_t bytes);

  const Program& program_;
  const Plan& plan_;
  std::vector<Kernel> kernels_;
  std::vector<std::byte*> slots_;
  std::vector<Launch> launches_;
  Lanes lanes_;
  std::vector<std::unique_ptr<Recording>> recordings_;  // By segment, or none at all.
  // Another thread can spoil a capture by synchronising the device, so a few may fail.
  int captures_left_ = 4;
  bool warm_ = false;  // Whether a run has launched on the addresses that the queues now see.
  bool replayed_ = false;
  IdVector<SpaceId, std::span<std::byte>> planes_;
  IdVector<StorageId, const std::byte*> addresses_;

  IdVector<StorageId, int32_t> references_;  // Of the storages that are live; else zero.
  IdVector<StorageId, std::byte*> blocks_;   // Those that the run has allocated and not freed.
  std::vector<Tensor> results_;              // The outputs that it has allocated.
  OverlapCheck check_overlaps_;
  int64_t held_ = 0;
  int64_t peak_ = 0;
  SpaceId starved_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_FRAME_H_
