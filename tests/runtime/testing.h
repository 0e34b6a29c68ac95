// Helpers for the runtime's tests: hand-made plans, and an allocator that audits its use.
#ifndef MEMFIT_TESTS_RUNTIME_TESTING_H_
#define MEMFIT_TESTS_RUNTIME_TESTING_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "memfit/base/internal/testing.h"
#include "memfit/runtime/executor.h"
#include "memfit/runtime/host/host_allocator.h"

namespace memfit {

// A host allocator that CHECKs that each block is freed exactly once, with its original arguments.
class AuditedAllocator final : public Allocator {
 public:
  ~AuditedAllocator() override;

  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override;
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override;

  int64_t live_blocks() const;
  int64_t requests() const;

  // Requests for which this is true are refused. Set it while nothing allocates.
  std::function<bool(int64_t bytes)> refuses;

 private:
  HostAllocator host_;
  mutable std::mutex mutex_;
  std::map<std::byte*, std::pair<int64_t, int64_t>> live_;
  int64_t requests_ = 0;
};

// Builds a plan over vectors of floats. Names are in order of creation: v0, v1 and n0, n1.
class PlanBuilder {
 public:
  explicit PlanBuilder(MemoryMode memory = MemoryMode::kAuto) { plan.memory = memory; }

  // A value that fills a new storage.
  ValueId Add(int64_t elements, StorageKind kind = StorageKind::kArena, SpaceId space = SpaceId(0));
  ValueId Input(int64_t elements) { return Add(elements, StorageKind::kInput); }
  ValueId Output(int64_t elements) { return Add(elements, StorageKind::kOutput); }
  ValueId View(ValueId base, int64_t elements, int64_t offset = 0, int64_t stride = 1);
  StorageId Workspace(int64_t bytes, int64_t alignment);

  // The reference is good until the next step is added.
  Step& AddStep(std::vector<ValueId> inputs, std::vector<ValueId> outputs, Kernel kernel);

  // A step on the host that computes `output` = `scale` * the sum of `inputs`, through their
  // strides.
  Step& AddSum(const std::vector<ValueId>& inputs, ValueId output, float scale = 1);
  Kernel SumKernel(const std::vector<ValueId>& inputs, ValueId output, float scale) const;

  // Counts the references, and places each storage at the first offset that is free for its life.
  std::shared_ptr<Plan> Finish() const;
  std::unique_ptr<const Executor> Prepare(const ExecutorOptions& options = {}) const;

  Plan plan;
  std::vector<Kernel> kernels;
};

Tensor TensorOf(const std::vector<float>& elements);
std::vector<float> FloatsOf(const Tensor& tensor);

// The first output of a run on one input.
std::vector<float> RunOn(const Executor& executor, const std::vector<float>& input,
                         const RunOptions& options = {}, RunReport* report = nullptr);

// The resident memory of this process, as Linux reports it.
int64_t ResidentBytes();

// Options with a new context whose host memory comes from `allocator`.
ExecutorOptions OptionsOver(std::shared_ptr<Allocator> allocator, int64_t limit = kNoLimit);

}  // namespace memfit

#endif  // MEMFIT_TESTS_RUNTIME_TESTING_H_
