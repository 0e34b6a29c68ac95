// Frame, the mutable state of one run: operand addresses, kernels, streams and reference counts.
// The Executor gives each concurrent run its own frame, and reuses frames between runs.
#ifndef MEMFIT_RUNTIME_INTERNAL_FRAME_H_
#define MEMFIT_RUNTIME_INTERNAL_FRAME_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "memfit/runtime/internal/operands.h"
#include "memfit/runtime/internal/program.h"
#include "memfit/runtime/internal/stream_set.h"
#include "memfit/runtime/kernel.h"
#include "memfit/runtime/run_options.h"
#include "memfit/runtime/tensor.h"

namespace memfit {

// The arguments of one attempt at a run. The tensors have been checked against the plan.
struct Attempt {
  std::span<const Tensor> inputs;
  std::span<Tensor> outputs;
  const RunOptions& options;
  // Whether to take exact-size blocks from the direct allocator. A retry sets this, since memory
  // may be too short for the pool's rounding.
  bool bypass_pool = false;
};

// A frame holds the address of every operand of every step, and patches them only when a storage
// moves. A static run is therefore a plain loop over the kernels. On a device, the second static
// run on the same addresses captures its launches, and that run and later ones replay the
// recording. The first run is not captured, because it loads code and chooses algorithms.
class Frame {
 public:
  // `program` must outlive the frame.
  static absl::StatusOr<std::unique_ptr<Frame>> Create(
      const Program& program, std::vector<Kernel> kernels,
      const IdVector<StorageId, const std::byte*>& constants);

  // Sets the arena's buffer for one space, for the following runs. Storages that lie past its end
  // get reference-counted blocks instead.
  void UsePlane(SpaceId space, std::span<std::byte> plane);

  // Runs the steps, and returns the peak of the bytes held. Even after a failure, no work is left
  // queued and no block is left held. The unbound outputs are set only on success.
  absl::StatusOr<int64_t> Run(const Attempt& attempt);

  // See Executor::RunNested.
  absl::Status RunNested(const Launch& launch);

  // The space in which the last run could not allocate, if that is why it failed.
  SpaceId exhausted_space() const { return exhausted_space_; }

  // Whether the last run replayed recordings.
  bool replayed() const { return replayed_; }

 private:
  Frame(const Program& program, std::vector<Kernel> kernels);
  void PrepareLaunches();

  void BindInputsAndOutputs(const Attempt& attempt);
  bool IsStatic(const Attempt& attempt) const;
  absl::Status RunSteps(const Attempt& attempt);
  absl::Status RunHostSegment(const Program::Segment& segment);
  absl::Status RunStatic();
  void Record();
  // Launches the steps one by one. Each storage is acquired before its first use, and released when
  // its reference count reaches zero.
  absl::Status RunCounted(const Attempt& attempt);
  absl::Status RunCounted(StepId step, const Attempt& attempt);
  absl::Status Enqueue(StepId step, const Attempt& attempt);
  void Unwind(const Attempt& attempt);

  void Bind(StorageId id, const std::byte* address);
  bool InPlane(const Storage& storage) const;
  void MarkPlanes(bool live) const;
  void MarkStorage(const Storage& storage, bool live) const;
  absl::Status Acquire(StorageId id, const Attempt& attempt);
  absl::Status AllocateBlock(StorageId id, const Attempt& attempt);
  absl::StatusOr<std::byte*> AllocateFromSpace(StorageId id, int64_t alignment,
                                               const Attempt& attempt);
  absl::Status AcquireOutput(StorageId id, const Attempt& attempt);
  absl::Status AcquireAllOutputs(const Attempt& attempt);
  absl::Status Release(StorageId id, const Attempt& attempt);
  void Free(StorageId id, const Attempt& attempt);
  Allocator& AllocatorOf(StorageId id, const Attempt& attempt) const;
  void AddHeldBytes(int64_t bytes);

  const Program& program_;
  const Plan& plan_;
  std::vector<Kernel> kernels_;
  std::vector<std::byte*> slots_;
  std::vector<Launch> launches_;
  RandomState random_;  // The current run's. The launches point to it.
  StreamSet streams_;
  std::vector<std::unique_ptr<Recording>> recordings_;  // Empty, or one entry for each segment.
  // Another thread can spoil a capture by synchronising the device, so a few may fail.
  int captures_left_ = 4;
  bool warm_ = false;  // Whether a run has already used the device steps' current addresses.
  bool replayed_ = false;
  IdVector<SpaceId, std::span<std::byte>> planes_;
  IdVector<StorageId, const std::byte*> addresses_;

  IdVector<StorageId, int32_t> references_;  // The remaining uses of each live storage, or 0.
  IdVector<StorageId, std::byte*> blocks_;   // The dynamic blocks that the run holds.
  std::vector<Tensor> results_;              // The outputs that the run has allocated.
  OverlapCheck check_overlaps_;
  int64_t held_ = 0;
  int64_t peak_ = 0;
  SpaceId exhausted_space_;
};

}  // namespace memfit

#endif  // MEMFIT_RUNTIME_INTERNAL_FRAME_H_
