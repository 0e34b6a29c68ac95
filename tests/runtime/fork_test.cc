// Tests that models keep working in both processes after a fork, whatever other threads were doing.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <latch>
#include <thread>

#include "memfit/runtime/host/mapped_file_allocator.h"
#include "memfit/tests/runs.h"

namespace memfit {
namespace {

constexpr char kAccumulate[] = "tests/runtime/accumulate.txtpb";

// Runs `work` in a child process, and expects it to pass. The parent goes on until this is dropped.
class Child {
 public:
  explicit Child(absl::FunctionRef<void()> work) {
    std::fflush(stdout);
    pid_ = fork();
    if (pid_ != 0) return;
    alarm(60);  // Turns a hang into a failure.
    work();
    std::fflush(stdout);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }

  ~Child() {
    int status = -1;
    waitpid(pid_, &status, 0);
    EXPECT_EQ(status, 0);
  }

 private:
  pid_t pid_;
};

void InChild(absl::FunctionRef<void()> work) { const Child child(work); }

int64_t CountThreads() {
  return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
}

// Its second convolution has weights that are fed, and so is oneDNN's.
TestGraph Network(uint64_t seed = 0) {
  TestGraph g(seed);
  const ValueId input = g.Input({1, 16, 48, 48});
  g.graph().values[input].declared->shape[2] = {.symbol = "height"};
  const ValueId x = g("Conv", {input, g.Constant({16, 16, 3, 3})}, {{"pads", Ints(4, 1)}});
  g.Output(g("Softmax", {g("Conv", {g("Softmax", {x}), g.Input({16, 16, 3, 3})})}));
  return g;
}

std::shared_ptr<Allocator> MappedFiles() {
  return Must(MappedFileAllocator::Create(testing::TempDir() + "/mapped"));
}

TEST(Fork, DescendantsRunDropAndReloadWithTheirThreads) {
  const TestGraph g = Network();
  std::unique_ptr<Model> model = ModelOf(g, {.threads = 3});
  const std::vector<Tensor> expected = Must(model->Run(g.inputs()));
  const auto run = [&] {
    ExpectSameBits(Must(model->Run(g.inputs())), expected);
    EXPECT_GE(CountThreads(), 3);
  };
  const auto reload = [&] {
    model.reset();
    model = ModelOf(g, {.threads = 3});
    run();
  };
  InChild(reload);
  InChild([&] {
    InChild(run);
    run();
    InChild(reload);
    run();
  });
  run();
}

TEST(Fork, DoesNotWaitForARunWhoseArenaAndStateTheChildThenGets) {
  std::latch entered(1), leave(1);
  bool first = true;
  ModelOptions options{.memory = MemoryMode::kNoReuse};
  options.executor.arena = std::make_shared<Arena>(ArenaOptions{.max_copies = 1});
  options.executor.instrument = [&](const Plan&, const Step&, const Kernel& kernel) -> Kernel {
    return [&, kernel](const Launch& launch) {
      if (std::exchange(first, false)) entered.count_down(), leave.wait();
      return kernel(launch);
    };
  };
  const auto model = Must(Model::Load(kAccumulate, options));
  const Tensor x = TensorOf({DType::kFloat32, {4}}, {1, 2, 3, 4});
  const auto run = [&] { return NumbersOf(Must(model->Run({x}))[0]); };
  std::jthread running(run);
  entered.wait();
  ASSERT_GT(options.executor.arena->bytes(), 0);
  InChild([&] {
    EXPECT_EQ(run(), (Numbers{2, 4, 6, 8}));
    EXPECT_EQ(run(), (Numbers{4, 8, 12, 16}));
  });
  leave.count_down();
  running.join();
  EXPECT_EQ(run(), (Numbers{4, 8, 12, 16}));
}

TEST(Fork, LeavesNoLockHeldByThreadsThatRunPlanAndLoad) {
  const TestGraph g = Network();
  const auto model = ModelOf(g, {.threads = 2, .memory = MemoryMode::kDynamic, .max_plans = 3});
  const auto counter = Must(Model::Load(kAccumulate));
  const Tensor x = TensorOf({DType::kFloat32, {4}}, {1, 2, 3, 4});
  const std::vector<Tensor> expected = Must(model->Run(g.inputs()));
  const std::function<void(int)> jobs[] = {
      [&](int) { ExpectSameBits(Must(model->Run(g.inputs())), expected); },
      [&](int) { EXPECT_OK(counter->Run({x})); },
      [&](int) { EXPECT_OK(Model::Load(kAccumulate, {.threads = 2})); },
      [&](int i) {
        EXPECT_OK(model->Prepare(
            Types{{DType::kFloat32, {1, 16, 3 + i % 40, 48}}, g.inputs()[1].type()}));
      }};
  std::vector<std::jthread> threads;
  for (const auto& job : jobs) {
    threads.emplace_back([&](const std::stop_token& stop) {
      Arena on_this_stack;
      for (int i = 0; !stop.stop_requested(); ++i) job(i);
    });
  }
  for (int i = 0; i < 30 && !HasFailure(); ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    InChild([&] {
      for (const auto& job : jobs) std::jthread(job, i).join();
      InChild([&] { jobs[0](i); });
    });
  }
}

TEST(Fork, GivesEachProcessItsOwnMappedArena) {
  const TestGraph g = Network(), other = Network(1);
  const ExecutorOptions setups[] = {
      {.arena = std::make_shared<Arena>(ArenaOptions{.host_allocator = MappedFiles()})},
      {.arena = std::make_shared<Arena>(
           ArenaOptions{.buffers = {Must(Block::Allocate(MappedFiles(), 4 << 20))}})},
      {.context = std::make_shared<Context>(MemoryOptions{.allocator = MappedFiles()})}};
  for (const ExecutorOptions& setup : setups) {
    const auto model = ModelOf(g, {.threads = 1, .executor = setup});
    const auto repeat = [&](const std::vector<Tensor>& inputs,
                            const std::vector<Tensor>& expected) {
      for (int i = 0; i < 100 && !HasFailure(); ++i)
        ExpectSameBits(Must(model->Run(inputs)), expected);
    };
    const std::vector<Tensor> ours = Must(model->Run(g.inputs())),
                              theirs = Must(model->Run(other.inputs()));
    const Child child([&] { repeat(other.inputs(), theirs); });
    repeat(g.inputs(), ours);
  }
}

TEST(Fork, GivesTheChildMappedOutputsAndStatesAsTheyWere) {
  const auto context = std::make_shared<Context>(MemoryOptions{.allocator = MappedFiles()});
  const auto model = Must(Model::Load(kAccumulate, {.executor = {.context = context}}));
  const Tensor x = TensorOf({DType::kFloat32, {4}}, {1, 2, 3, 4});
  Tensor y = Must(model->Run({x}))[0];
  int parent_done[2];
  ASSERT_EQ(pipe(parent_done), 0);
  {
    const Child child([&] {
      char byte = 0;
      ASSERT_EQ(read(parent_done[0], &byte, 1), 1);
      EXPECT_EQ(NumbersOf(y), (Numbers{2, 4, 6, 8}));
      ASSERT_OK(model->Run({&x, 1}, {&y, 1}));
      EXPECT_EQ(NumbersOf(y), (Numbers{4, 8, 12, 16}));
    });
    for (int i = 0; i < 4; ++i) EXPECT_OK(model->Run({&x, 1}, {&y, 1}));
    EXPECT_EQ(write(parent_done[1], "", 1), 1);
  }
  EXPECT_EQ(NumbersOf(y), (Numbers{10, 20, 30, 40}));
}

}  // namespace
}  // namespace memfit
