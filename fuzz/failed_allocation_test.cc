// Fails each allocation in turn while a model is loaded and run. The linker's --wrap redirects here
// the calls with which memfit allocates and frees weights, arenas, pools and tensors.
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <iostream>
#include <set>

#include "memfit/tests/runs.h"

namespace {

// While an instance exists, it tracks the live allocations and fails the requests numbered `first`
// to `last`, inclusive.
class Failures {
 public:
  Failures(int first, int last) : first_(first), last_(last) { current = this; }
  ~Failures() { current = nullptr; }

  bool Refuses() {
    const int number = requests_++;
    refused_ += number >= first_ && number <= last_;
    return number >= first_ && number <= last_;
  }
  void Stop() { last_ = -1; }
  int refused() const { return refused_; }

  // Global, like the heap. It needs no lock, because the models have one thread.
  static inline Failures* current = nullptr;
  std::set<void*> blocks;
  int64_t mapped_pages = 0;

 private:
  int first_, last_, requests_ = 0, refused_ = 0;
};

bool Refuses() {
  if (Failures::current == nullptr || !Failures::current->Refuses()) return false;
  errno = ENOMEM;
  return true;
}

void CountPages(size_t bytes, int sign) {
  const size_t page = sysconf(_SC_PAGESIZE);
  if (Failures::current)
    Failures::current->mapped_pages += sign * int64_t((bytes + page - 1) / page);
}

}  // namespace

extern "C" {

decltype(aligned_alloc) __real_aligned_alloc;
decltype(posix_memalign) __real_posix_memalign;
decltype(free) __real_free;
decltype(mmap) __real_mmap;
decltype(mprotect) __real_mprotect;
decltype(munmap) __real_munmap;

void* __wrap_aligned_alloc(size_t alignment, size_t bytes) {
  if (Refuses()) return nullptr;
  void* const data = __real_aligned_alloc(alignment, bytes);
  if (Failures::current) Failures::current->blocks.insert(data);
  return data;
}

int __wrap_posix_memalign(void** data, size_t alignment, size_t bytes) {
  if (Refuses()) return ENOMEM;
  const int error = __real_posix_memalign(data, alignment, bytes);
  if (Failures::current && error == 0) Failures::current->blocks.insert(*data);
  return error;
}

void __wrap_free(void* data) {
  if (Failures::current) Failures::current->blocks.erase(data);
  __real_free(data);
}

void* __wrap_mmap(void* at, size_t bytes, int access, int flags, int file, off_t offset) {
  if (Refuses()) return MAP_FAILED;
  void* const data = __real_mmap(at, bytes, access, flags, file, offset);
  if (data != MAP_FAILED) CountPages(bytes, 1);
  return data;
}

int __wrap_mprotect(void* data, size_t bytes, int access) {
  return Refuses() ? -1 : __real_mprotect(data, bytes, access);
}

int __wrap_munmap(void* data, size_t bytes) {
  CountPages(bytes, -1);
  return __real_munmap(data, bytes);
}
}

namespace memfit {
namespace {

// A network with packed weights, folded weights, a computed shape, and rewrite patterns that read
// constants.
void AddNetwork(TestGraph& g) {
  ValueId x = g.Input({1, 8, 64, 64});
  const ValueId weights = g("Mul", {g.Constant({16, 8, 3, 3}), g.Scalar(0.25)});
  x = g("Relu", {g("Conv", {x, weights, g.Constant({16})}, {{"pads", Ints(4, 1)}})});
  x = g("Add", {x, g("Softmax", {x})});
  x = g("MaxPool", {x}, {{"kernel_shape", Ints{8, 8}}, {"strides", Ints{8, 8}}});
  const ValueId one = g.Constant({1}, {1}, DType::kInt64), rest = g("Neg", {one});
  x = g("Reshape", {x, g("Concat", {one, rest}, {{"axis", 0}})});
  const ValueId square = g("ReduceMean", {g("Pow", {x, g.Scalar(2)})}, {{"axes", Ints{-1}}});
  x = g("Div", {x, g("Sqrt", {g("Add", {square, g.Scalar(1e-5)})})});
  g.Output(g("MatMul", {x, g.Constant({1024, 600})}));
}

void AddShapesFromData(TestGraph& g) {
  const ValueId x = g("Softmax", {g.Input({4, 6})});
  const ValueId found = g("NonZero", {g("Greater", {x, g.Scalar(0.2)})});
  const ValueId shaped = g("Reshape", {g("Exp", {x}), g.Input({2}, {3, 8}, DType::kInt64)});
  g.Output(g("Add", {found, g.Constant({}, {1}, DType::kInt64)}));
  g.Output(g("MatMul", {shaped, g.Constant({8, 5})}));
}

// A graph with a state, which a failed run must not advance.
void AddState(TestGraph& g) {
  const ValueId x = g.Input({4}), state = g.graph().values.Add({.name = "state"});
  const ConstantPtr initial = MakeFloats({DType::kFloat32, {4}}, Numbers{1, 2, 3, 4});
  g.graph().values[state].declared = Declare(g.graph().values[state].type = initial->type);
  g.graph().inputs.push_back(state);
  g.graph().states = {initial};
  const ValueId next = g("Add", {state, g("Softmax", {x})});
  g.Output(g("Softmax", {g("Mul", {next, next})}));
  g.Output(next);
}

// Loads a model and runs it. A call after an error tries again, with the same model if that was
// loaded.
class Attempt {
 public:
  Attempt(std::string path, MemoryMode mode) : path_(std::move(path)), mode_(mode) {}

  absl::StatusOr<std::vector<Tensor>> operator()(const std::vector<Tensor>& inputs) {
    if (!model_) {
      MEMFIT_ASSIGN_OR_RETURN(model_, Model::Load(path_, {.threads = 1, .memory = mode_}));
    }
    return model_->Run(inputs);
  }

 private:
  std::string path_;
  MemoryMode mode_;
  std::unique_ptr<Model> model_;
};

struct Tally {
  int errors = 0, survived = 0;
};

// For each k, fails the k-th request alone, and then that one and all that follow.
void FailEachAllocation(const std::string& path, MemoryMode mode, const std::vector<Tensor>& inputs,
                        Tally& tally) {
  const std::vector<Tensor> expected = Must(Attempt(path, mode)(inputs));
  for (int k = 0; !testing::Test::HasFailure(); ++k) {
    for (const int last : {k, INT_MAX}) {
      SCOPED_TRACE(absl::StrCat(path, ", mode ", int(mode), ", requests ", k, " to ", last));
      Failures failures(k, last);
      {
        Attempt attempt(path, mode);
        absl::StatusOr<std::vector<Tensor>> outputs = attempt(inputs);
        if (failures.refused() == 0) return;
        failures.Stop();
        ++(outputs.ok() ? tally.survived : tally.errors);
        if (!outputs.ok()) {
          EXPECT_TRUE(absl::IsResourceExhausted(outputs.status())) << outputs.status();
          outputs = attempt(inputs);
        }
        ASSERT_OK(outputs);
        ExpectSameBits(*outputs, expected);
      }
      EXPECT_THAT(failures.blocks, testing::IsEmpty());
      EXPECT_EQ(failures.mapped_pages, 0);
    }
  }
}

TEST(FailedAllocationTest, GivesACleanErrorNoLeakAndARightResultAfterwards) {
  const std::string graph = testing::TempDir() + "/graph.binpb",
                    plan = testing::TempDir() + "/plan.binpb";
  for (const auto add : {AddNetwork, AddShapesFromData, AddState}) {
    TestGraph g;
    add(g);
    ASSERT_OK(WriteGraph(g.graph(), graph));
    Tally tally;
    for (const MemoryMode mode : kMemoryModes) FailEachAllocation(graph, mode, g.inputs(), tally);
    const std::unique_ptr<Model> model = ModelOf(g, {.threads = 1});
    ASSERT_OK(WritePlan(*Must(model->PlanFor(Must(model->InputTypes()))), plan));
    FailEachAllocation(plan, MemoryMode::kAuto, g.inputs(), tally);
    std::cout << tally.errors << " gave an error, and " << tally.survived << " were got round\n";
    EXPECT_GT(tally.errors, 5);
  }
}

TEST(FailedAllocationTest, TheBooksSeeEachKindOfBlock) {
  Failures failures(-1, -1);
  const Literal literal = Must(Literal::Allocate({DType::kUint8, {1}}));
  const Tensor small = Must(Tensor::Allocate({DType::kUint8, {1}}));
  const Tensor large = Must(Tensor::Allocate({DType::kUint8, {1 << 20}}));
  EXPECT_EQ(failures.blocks.size(), 2);
  EXPECT_GT(failures.mapped_pages, 0);
}

}  // namespace
}  // namespace memfit
