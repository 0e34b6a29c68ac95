// Measures the runtime's memory figures. docs/benchmarks.md says what each part does.
//
//   memory fallback|modes|shared|pool THREADS MODEL...
//   memory flat THREADS benchmarks/runtime/varying.txtpb
//   memory steps 1
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <random>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "memfit/api/model.h"
#include "memfit/api/samples.h"
#include "memfit/tests/runtime/testing.h"

namespace memfit {
namespace {

using Paths = std::span<char* const>;

double MiB(int64_t bytes) { return bytes / 1048576.0; }

double Median(std::vector<double> numbers) {
  std::ranges::sort(numbers);
  return numbers[numbers.size() / 2];
}

// Calls each in turn for about `seconds`, and gives the median time of each, in seconds.
std::vector<double> Alternate(const std::vector<std::function<void()>>& contenders,
                              double seconds) {
  std::vector<std::vector<double>> times(contenders.size());
  while (seconds > 0 || times[0].size() < 9) {
    for (size_t i = 0; i < contenders.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      contenders[i]();
      seconds -= times[i].emplace_back(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
  }
  std::vector<double> medians(times.size());
  std::ranges::transform(times, medians.begin(), Median);
  return medians;
}

struct Subject {
  Subject(const std::filesystem::path& path, const ModelOptions& options)
      : name(path.stem()),
        model(Must(Model::Load(path, options))),
        plan(Must(model->PlanFor(Must(model->InputTypes())))),
        inputs(Must(SampleInputs(*plan))) {}

  RunReport Run(const RunOptions& options = {}) {
    outputs.assign(plan->graph.outputs.size(), Tensor());
    return Must(model->Run(inputs, outputs, options));
  }

  std::string name;
  std::unique_ptr<Model> model;
  std::shared_ptr<const Plan> plan;
  std::vector<Tensor> inputs, outputs;
};

bool SameBits(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  return std::ranges::equal(a, b, std::ranges::equal, &Tensor::bytes, &Tensor::bytes);
}

void Fallback(int threads, Paths paths) {
  for (const char* path : paths) {
    const auto allocator = std::make_shared<AuditedAllocator>();
    Subject subject(path, {.threads = threads, .executor = OptionsOver(allocator)});
    const int64_t arena = FiguresOf(*subject.plan).arena_bytes;
    allocator->refuses = [=](int64_t bytes) { return bytes >= arena; };
    const RunReport refused = subject.Run();
    const std::vector<Tensor> outputs = subject.outputs;
    allocator->refuses = nullptr;
    const RunReport later = subject.Run();
    absl::PrintF("%s: arena %d; refused: %s, %d bytes (%s); later: %s, %d bytes; same bits: %v\n",
                 subject.name, arena, Name(refused.memory), refused.working_bytes,
                 refused.fallback.message(), Name(later.memory), later.working_bytes,
                 SameBits(outputs, subject.outputs));
  }
}

void Modes(int threads, Paths paths) {
  absl::PrintF("%-20s %9s %10s %6s %10s %10s %10s %s\n", "model", "static ms", "dynamic ms",
               "ratio", "most live", "pool peak", "reserved", "same bits");
  for (const char* path : paths) {
    const ExecutorOptions executor;
    Subject blocks(path,
                   {.threads = threads, .memory = MemoryMode::kDynamic, .executor = executor});
    Subject arena(path, {.threads = threads, .memory = MemoryMode::kStatic});
    // An idle model's workers spin for a moment, so each turn is several runs.
    const auto five_runs = [](Subject& subject) {
      for (int run = 0; run < 5; ++run) subject.Run();
    };
    const auto times = Alternate({[&] { five_runs(arena); }, [&] { five_runs(blocks); }}, 4);
    const AllocatorStats pool = executor.context->host().pool->stats();
    absl::PrintF("%-20s %9.3f %10.3f %6.3f %10d %10d %10d %v\n", arena.name, times[0] * 200,
                 times[1] * 200, times[1] / times[0], FiguresOf(*blocks.plan).working_bytes,
                 pool.peak, pool.reserved, SameBits(arena.outputs, blocks.outputs));
  }
}

void Shared(int threads, Paths paths) {
  const ExecutorOptions executor;
  std::vector<Subject> subjects;
  int64_t largest = 0, sum = 0;
  for (const char* path : paths) {
    subjects.emplace_back(path, ModelOptions{.threads = threads, .executor = executor}).Run();
    const int64_t bytes = FiguresOf(*subjects.back().plan).arena_bytes;
    largest = std::max(largest, bytes);
    sum += bytes;
  }
  const int64_t shared = executor.arena->bytes(), resident = ResidentBytes();
  executor.arena->Release();
  absl::PrintF("sum %d, largest %d, shared %d; resident memory fell by %d\n", sum, largest, shared,
               resident - ResidentBytes());
  for (Subject& subject : subjects) {
    const std::vector<Tensor> before = subject.outputs;
    subject.Run();
    CHECK(SameBits(before, subject.outputs)) << subject.name;
  }
}

struct Request {
  int32_t block = 0;
  bool frees = false;
  int64_t bytes = 0;
};

// The allocations and frees of one dynamic run.
std::vector<Request> TraceOf(const Plan& plan) {
  std::vector<Request> trace;
  IdVector<StorageId, int32_t> touches(plan.storages.size());
  for (const Step& step : plan.steps) {
    std::vector<Request> frees;
    for (const StorageId id : StoragesOf(plan, step)) {
      const Storage& storage = plan.storages[id];
      if (storage.kind != StorageKind::kDynamic || storage.bytes == 0) continue;
      if (touches[id]++ == 0) trace.push_back({id.index(), false, storage.bytes});
      if (touches[id] == storage.references) frees.push_back({id.index(), true, storage.bytes});
    }
    trace.insert(trace.end(), frees.begin(), frees.end());
  }
  return trace;
}

constexpr int kReplays = 20;

// With `touch`, one byte of each page is written, as the kernel that gets the block would.
template <typename Allocate, typename Free>
std::function<void()> Replay(const Plan& plan, bool touch, Allocate allocate, Free free) {
  return [=, trace = TraceOf(plan), blocks = std::vector<void*>(plan.storages.size())]() mutable {
    for (int replay = 0; replay < kReplays; ++replay) {
      for (const auto [block, frees, bytes] : trace) {
        if (frees) {
          free(blocks[block], bytes);
          continue;
        }
        auto* const data = static_cast<volatile char*>(blocks[block] = allocate(bytes));
        for (int64_t at = 0; touch && at < bytes; at += 4096) data[at] = 1;
      }
    }
  };
}

void PoolAgainstMalloc(int threads, Paths paths) {
  absl::PrintF("ns a block %20s %8s %8s | touched: %8s %8s %8s\n", "pool", "malloc", "aligned",
               "pool", "malloc", "aligned");
  for (const char* path : paths) {
    const Subject subject(path, {.threads = threads, .memory = MemoryMode::kDynamic});
    const Plan& plan = *subject.plan;
    const Context context;
    Allocator& pool = *context.host().pool;
    const auto take = [&](int64_t bytes) { return *pool.Allocate(bytes, 64); };
    const auto give = [&](void* data, int64_t bytes) {
      pool.Free(static_cast<std::byte*>(data), bytes, 64);
    };
    const auto plain = [](int64_t bytes) { return std::malloc(bytes); };
    const auto aligned = [](int64_t bytes) { return std::aligned_alloc(64, (bytes + 63) & -64); };
    const auto free = [](void* data, int64_t /*bytes*/) { std::free(data); };
    absl::PrintF("%-22s", subject.name);
    for (const bool touch : {false, true}) {
      for (const double time :
           Alternate({Replay(plan, touch, take, give), Replay(plan, touch, plain, free),
                      Replay(plan, touch, aligned, free)},
                     0.5)) {
        absl::PrintF(" %8.1f", 2e9 * time / kReplays / TraceOf(plan).size());
      }
      absl::PrintF("%s", touch ? "\n" : " |         ");
    }
  }
}

void Flat(int threads, Paths paths) {
  CHECK_EQ(paths.size(), 1) << "give one graph, whose input is float32[N]";
  for (const MemoryMode mode : {MemoryMode::kDynamic, MemoryMode::kAuto}) {
    const auto model = Must(Model::Load(paths[0], {.threads = threads, .memory = mode}));
    const std::vector<float> ones(1 << 18, 1);
    std::mt19937 random(1);
    absl::PrintF("%s, most resident MiB in each 10,000 runs:",
                 mode == MemoryMode::kAuto ? "auto" : "dynamic");
    for (int part = 0; part < 10; ++part) {
      int64_t most = 0;
      for (int run = 0; run < 10'000; ++run) {
        const int64_t count = std::exp2(std::uniform_real_distribution<>(4, 18)(random));
        Must(model->Run({Must(Tensor::Borrow({count}, std::span(ones).first(count)))}));
        if (run % 10 == 0) most = std::max(most, ResidentBytes());
      }
      absl::PrintF(" %.1f", MiB(most));
    }
    absl::PrintF("\n");
  }
}

void Steps(int /*threads*/, Paths /*paths*/) {
  for (const int steps : {1, 10'000}) {
    for (const MemoryMode mode : {MemoryMode::kStatic, MemoryMode::kDynamic}) {
      PlanBuilder builder(mode);
      ValueId value = builder.Input(1);
      for (int step = 1; step <= steps; ++step) {
        const ValueId next = step == steps ? builder.Output(1) : builder.Add(1);
        builder.AddStep({std::exchange(value, next)}, {next},
                        [](const Launch&) { return absl::OkStatus(); });
      }
      const auto executor = builder.Prepare();
      Tensor input = TensorOf({1}), output = TensorOf({1});
      const auto hundred_runs = [&] {
        for (int run = 0; run < 100; ++run) CHECK_OK(executor->Run({&input, 1}, {&output, 1}));
      };
      absl::PrintF("%d empty steps, %s: %.1f ns a step\n", steps,
                   mode == MemoryMode::kStatic ? "static" : "dynamic",
                   1e7 * Alternate({hundred_runs}, 0.5)[0] / steps);
    }
  }
}

}  // namespace
}  // namespace memfit

int main(int argc, char** argv) {
  const std::map<std::string, void (*)(int, memfit::Paths)> parts = {
      {"fallback", memfit::Fallback},      {"modes", memfit::Modes}, {"shared", memfit::Shared},
      {"pool", memfit::PoolAgainstMalloc}, {"flat", memfit::Flat},   {"steps", memfit::Steps}};
  int threads = 0;
  if (argc < 3 || !parts.contains(argv[1]) || !absl::SimpleAtoi(argv[2], &threads)) {
    absl::FPrintF(stderr, "usage: memory fallback|modes|shared|pool|flat|steps THREADS MODEL...\n");
    return 2;
  }
  parts.at(argv[1])(threads, {argv + 3, argv + argc});
}
