#include "memfit/tests/runtime/testing.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include "memfit/base/bytes.h"
#include "memfit/graph/op.h"
#include "memfit/planner/analysis/streams.h"

namespace memfit {

AuditedAllocator::~AuditedAllocator() { CHECK_EQ(live_.size(), 0) << "blocks have leaked"; }

absl::StatusOr<std::byte*> AuditedAllocator::Allocate(int64_t bytes, int64_t alignment) {
  const std::lock_guard lock(mutex_);
  CHECK_GT(bytes, 0);
  ++requests_;
  if (refuses && refuses(bytes)) return absl::ResourceExhaustedError("refused by the test");
  MEMFIT_ASSIGN_OR_RETURN(std::byte* const data, host_.Allocate(bytes, alignment));
  live_[data] = {bytes, alignment};
  return data;
}

void AuditedAllocator::Free(std::byte* data, int64_t bytes, int64_t alignment) {
  const std::lock_guard lock(mutex_);
  const auto block = live_.extract(data);
  CHECK(!block.empty()) << "freed twice, or never allocated";
  CHECK(block.mapped() == std::pair(bytes, alignment)) << "not freed as it was allocated";
  host_.Free(data, bytes, alignment);
}

int64_t AuditedAllocator::live_blocks() const {
  const std::lock_guard lock(mutex_);
  return live_.size();
}

int64_t AuditedAllocator::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

ValueId PlanBuilder::Add(int64_t elements, StorageKind kind, SpaceId space) {
  if (kind == StorageKind::kArena && plan.memory == MemoryMode::kDynamic) {
    kind = StorageKind::kDynamic;
  }
  const std::string name = absl::StrCat("v", plan.graph.values.size());
  const ValueId value =
      plan.graph.values.Add({.name = name, .type = {DType::kFloat32, {elements}}, .space = space});
  const StorageId storage =
      plan.storages.Add({.kind = kind, .space = space, .bytes = 4 * elements, .alignment = 4});
  plan.placements.Add({storage, {{1}, 0}});
  if (kind == StorageKind::kInput) plan.graph.inputs.push_back(value);
  if (kind == StorageKind::kOutput) plan.graph.outputs.push_back({name, value});
  return value;
}

ValueId PlanBuilder::View(ValueId base, int64_t elements, int64_t offset, int64_t stride) {
  plan.placements.Add({plan.placements[base].storage, {{stride}, offset}});
  return plan.graph.values.Add({.name = absl::StrCat("v", plan.graph.values.size()),
                                .type = {DType::kFloat32, {elements}},
                                .space = plan.graph.values[base].space});
}

StorageId PlanBuilder::Workspace(int64_t bytes, int64_t alignment) {
  const bool dynamic = plan.memory == MemoryMode::kDynamic;
  return plan.storages.Add({.kind = dynamic ? StorageKind::kDynamic : StorageKind::kArena,
                            .bytes = bytes,
                            .alignment = alignment});
}

Step& PlanBuilder::AddStep(std::vector<ValueId> inputs, std::vector<ValueId> outputs,
                           Kernel kernel) {
  const NodeId node =
      plan.graph.nodes.Add({.name = absl::StrCat("n", plan.graph.nodes.size()), .op = &OpaqueOp()});
  kernels.push_back(std::move(kernel));
  return plan.steps[plan.steps.Add(
      {.nodes = {node}, .inputs = std::move(inputs), .outputs = std::move(outputs)})];
}

Step& PlanBuilder::AddSum(const std::vector<ValueId>& inputs, ValueId output, float scale) {
  return AddStep(inputs, {output}, SumKernel(inputs, output, scale));
}

Kernel PlanBuilder::SumKernel(const std::vector<ValueId>& inputs, ValueId output,
                              float scale) const {
  std::vector<int64_t> strides;
  strides.reserve(inputs.size());
  for (const ValueId input : inputs) strides.push_back(plan.placements[input].layout.strides[0]);
  const int64_t stride = plan.placements[output].layout.strides[0];
  const int64_t count = plan.graph.values[output].type.elements();
  return [=](const Launch& launch) {
    for (int64_t i = 0; i < count; ++i) {
      float sum = 0;
      for (size_t k = 0; k < strides.size(); ++k) {
        sum += reinterpret_cast<const float*>(launch.inputs[k])[i * strides[k]];
      }
      reinterpret_cast<float*>(launch.outputs[0])[i * stride] = scale * sum;
    }
    return absl::OkStatus();
  };
}

std::shared_ptr<Plan> PlanBuilder::Finish() const {
  auto done = std::make_shared<Plan>(plan);
  IdVector<StorageId, std::pair<StepId, StepId>> lives(plan.storages.size());
  const IdVector<StepId, int32_t> horizons = ReuseHorizons(plan);
  for (const StepId step : plan.steps.ids()) {
    for (const StorageId id : StoragesOf(plan, plan.steps[step])) {
      if (done->storages[id].references++ == 0) lives[id].first = step;
      lives[id].second = std::max(lives[id].second, StepId(horizons[step] - 1));
    }
  }
  done->arena_bytes.resize(plan.graph.spaces.size());
  std::multimap<int64_t, StorageId> placed;
  for (const StorageId id : plan.storages.ids()) {
    Storage& storage = done->storages[id];
    if (storage.kind != StorageKind::kArena) continue;
    for (const auto& [offset, other] : placed) {
      const bool apart =
          lives[other].second < lives[id].first || lives[id].second < lives[other].first;
      if (done->storages[other].space != storage.space) continue;
      if (apart && plan.memory != MemoryMode::kNoReuse) continue;
      if (storage.offset + storage.bytes <= offset) break;
      const int64_t end = offset + done->storages[other].bytes;
      storage.offset =
          std::max(storage.offset, AlignUp(end, std::max<int64_t>(storage.alignment, 64)));
    }
    placed.emplace(storage.offset, id);
    int64_t& height = done->arena_bytes[storage.space];
    height = std::max(height, storage.offset + storage.bytes);
  }
  return done;
}

std::unique_ptr<const Executor> PlanBuilder::Prepare(const ExecutorOptions& options) const {
  return Must(Executor::Prepare(Finish(), kernels, {}, options));
}

Tensor TensorOf(const std::vector<float>& elements) {
  Tensor tensor = Must(Tensor::Allocate({DType::kFloat32, {std::ssize(elements)}}));
  std::ranges::copy(elements, Must(tensor.Elements<float>()).begin());
  return tensor;
}

std::vector<float> FloatsOf(const Tensor& tensor) {
  const std::span<const float> elements = Must(tensor.Elements<const float>());
  return {elements.begin(), elements.end()};
}

std::vector<float> RunOn(const Executor& executor, const std::vector<float>& input,
                         const RunOptions& options, RunReport* report) {
  std::vector<Tensor> outputs(executor.plan().graph.outputs.size());
  const RunReport got = Must(executor.Run(std::vector{TensorOf(input)}, outputs, options));
  if (report != nullptr) *report = got;
  return FloatsOf(outputs[0]);
}

int64_t ResidentBytes() {
  int64_t pages = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

ExecutorOptions OptionsOver(std::shared_ptr<Allocator> allocator, int64_t limit) {
  return {.context = std::make_shared<Context>(MemoryOptions{std::move(allocator), limit})};
}

}  // namespace memfit
