// A tour of the runtime's memory: one short function for each part. docs/runtime.md is the manual.
//
//   ./bazelw run //examples/runtime:tour
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <thread>
#include <vector>

#include "absl/log/check.h"
#include "memfit/api/model.h"
#include "memfit/runtime/dlpack.h"
#include "memfit/runtime/host/host_allocator.h"
#include "memfit/runtime/host/mapped_file_allocator.h"
#include "memfit/runtime/scope.h"

namespace memfit {
namespace {

// From x, 1024 floats, to y, of as many. StatusOr::value() ends the program on an error.
constexpr char kGraph[] = "examples/runtime/running_sum.txtpb";
constexpr int64_t kCount = 1024;

Tensor Ones() {
  Tensor tensor = Tensor::Allocate({DType::kFloat32, {kCount}}).value();
  std::ranges::fill(tensor.Elements<float>().value(), 1);
  return tensor;
}

RunReport RunOnce(const Model& model, const RunOptions& options = {}) {
  Tensor x = Ones(), y;
  return model.Run({&x, 1}, {&y, 1}, options).value();
}

// An allocator of one's own needs two functions. This one has no large blocks.
class Fragmented final : public Allocator {
 public:
  absl::StatusOr<std::byte*> Allocate(int64_t bytes, int64_t alignment) override {
    if (bytes > 8192) return OutOfMemory(bytes, 8192);
    return host_.Allocate(bytes, alignment);
  }
  void Free(std::byte* data, int64_t bytes, int64_t alignment) override {
    host_.Free(data, bytes, alignment);
  }

 private:
  HostAllocator host_;
};

void OwnAllocatorAndFallback() {
  const auto context = std::make_shared<Context>(
      MemoryOptions{.allocator = std::make_shared<Fragmented>(), .limit = 1 << 20});
  const RunReport report =
      RunOnce(*Model::Load(kGraph, {.executor = {.context = context}}).value());
  CHECK(report.fell_back());
  std::cout << "fell back, because of " << report.fallback.message() << "\n"
            << "the pool's peak was " << context->host().pool->stats().peak << " bytes\n";
  context->host().pool->Trim();
  CHECK_EQ(context->host().direct->stats().in_use, 0);
}

void OneArenaForManyModels() {
  const ExecutorOptions shared;
  const auto first = Model::Load(kGraph, {.executor = shared}).value();
  const auto second = Model::Load(kGraph, {.executor = shared}).value();
  RunOnce(*first);
  RunOnce(*second);
  std::cout << "two models share " << shared.arena->bytes() << " bytes\n";
  shared.arena->Release();
}

void OtherArenas(const Model& model) {
  std::vector<std::byte> buffer(1 << 16);
  Arena own({.buffers = {Block(std::span(buffer))}});
  CHECK(!RunOnce(model, {.arena = &own}).fell_back());

  const std::filesystem::path path = std::filesystem::temp_directory_path() / "arena";
  Arena mapped({.host_allocator = MappedFileAllocator::Create(path).value()});
  CHECK(!RunOnce(model, {.arena = &mapped}).fell_back());
}

void BoundTensorsStatesAndThreads(const Model& model) {
  const auto client = [&] {
    State state(model.graph().states);
    std::vector<float> xs(kCount, 1), ys(kCount);
    Tensor x = Tensor::Borrow({kCount}, xs).value(), y = Tensor::Borrow({kCount}, ys).value();
    for (int run = 0; run < 3; ++run) CHECK_OK(model.Run({&x, 1}, {&y, 1}, state));
    CHECK_EQ(ys[0], 3);
  };
  const std::jthread first(client), second(client);
}

void ViewsAndDLPack() {
  const Tensor tail = Tensor::View({DType::kFloat32, {2, 4}}, Ones().block(), 64).value();
  DLManagedTensorVersioned* const exported = ToDLPack(tail).value();
  CHECK_EQ(FromDLPack(exported).value().data(), tail.data());
}

void SpillAndLearn() {
  const auto arena = std::make_shared<SpillArena>(std::make_shared<HostAllocator>(), 1024);
  for (int cycle = 0; cycle < 2; ++cycle) {
    CHECK_OK(Block::Allocate(arena, 4096));
    std::cout << "cycle " << cycle << " spilled " << arena->spilled_bytes() << " bytes\n";
    arena->EndCycle();
  }
}

void Scopes(const Model& model) {
  ScopeStack stack(std::make_shared<Context>());
  Scope weights(stack);
  const Tensor table = weights.Allocate({DType::kFloat32, {256, 256}}).value();
  Tensor last;
  for (int i = 0; i < 3; ++i) {
    Scope iteration(stack);
    Tensor x = iteration.Allocate({DType::kFloat32, {kCount}}).value(), y;
    std::ranges::fill(x.Elements<float>().value(), i);
    CHECK_OK(model.Run({&x, 1}, {&y, 1}, {.scope = &iteration}));
    last = y;  // It escapes, and stays valid.
  }
  std::cout << "the last result starts with " << last.Elements<float>().value()[0] << "\n";
}

// With a GPU, `memory` is context.Find({DeviceKind::kCuda, 0, /*pinned=*/true}).
void Staging(const Memory& memory) {
  const std::unique_ptr<Stream> stream = memory.device->NewStream().value();
  const Block target = Block::Allocate(memory.device->memory(), 64).value();
  {
    const Block staging = Block::Allocate(memory.cache, 128).value();
    std::fill_n(staging.data(), 128, std::byte{1});
    CHECK_OK(stream->Copy(target.data(), staging.data() + 64, 64));
    CHECK_OK(memory.cache->RecordUse(staging.data() + 64, *stream));
  }  // Freed without waiting. Nobody gets the block until the copy has ended.
  CHECK_OK(stream->Synchronize());
}

void Tour() {
  OwnAllocatorAndFallback();
  OneArenaForManyModels();
  const auto model = Model::Load(kGraph).value();
  OtherArenas(*model);
  BoundTensorsStatesAndThreads(*model);
  ViewsAndDLPack();
  SpillAndLearn();
  Scopes(*model);
  Staging(Context().host());
  RunOnce(*model, {.check = true});
}

}  // namespace
}  // namespace memfit

int main() { memfit::Tour(); }  // NOLINT(bugprone-exception-escape)
