// Tests that a steady-state run does not allocate. It counts every heap allocation during a run,
// and counts oneDNN's apart from memfit's own.
#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "memfit/api/samples.h"
#include "memfit/tests/random_graph.h"
#include "memfit/tests/runs.h"
#include "oneapi/dnnl/dnnl.h"

namespace {

// Global, as the heap is.
std::atomic<int64_t> own = 0, onednn = 0;
std::atomic<bool> in_onednn = false;

void Count() { ++(in_onednn ? onednn : own); }

}  // namespace

extern "C" {

// The linker sends memfit's calls here. While one lasts, the other threads work only for oneDNN.
decltype(dnnl_primitive_execute) __real_dnnl_primitive_execute;
dnnl_status_t __wrap_dnnl_primitive_execute(const_dnnl_primitive_t primitive, dnnl_stream_t stream,
                                            int count, const dnnl_exec_arg_t* arguments) {
  in_onednn = true;
  const dnnl_status_t status = __real_dnnl_primitive_execute(primitive, stream, count, arguments);
  in_onednn = false;
  return status;
}

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)

void __sanitizer_malloc_hook(const volatile void* /*pointer*/, size_t /*bytes*/) { Count(); }

#else

// Every operator new ends in one of these.
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t bytes) noexcept { return Count(), __libc_malloc(bytes); }
void* calloc(size_t count, size_t bytes) noexcept { return Count(), __libc_calloc(count, bytes); }
void* realloc(void* old, size_t bytes) noexcept { return Count(), __libc_realloc(old, bytes); }
void* memalign(size_t alignment, size_t bytes) noexcept {
  return Count(), __libc_memalign(alignment, bytes);
}
void* aligned_alloc(size_t alignment, size_t bytes) noexcept { return memalign(alignment, bytes); }
int posix_memalign(void** result, size_t alignment, size_t bytes) noexcept {
  *result = memalign(alignment, bytes);
  return *result != nullptr ? 0 : ENOMEM;
}

#endif
}

namespace memfit {
namespace {

struct Allocations {
  int64_t own, onednn;
};

Allocations During(absl::FunctionRef<void()> work) {
  own = onednn = 0;
  work();
  return {own, onednn};
}

Allocations OfSteadyRun(const Model& model, const std::vector<Tensor>& inputs) {
  std::vector<Tensor> outputs = Must(model.Run(inputs));
  return During([&] { CHECK_OK(model.Run(inputs, outputs).status()); });
}

TEST(AllocationTest, TheCountSeesEachKindOfAllocation) {
  void* volatile pointer = nullptr;
  EXPECT_EQ(During([&] { std::free(pointer = std::malloc(8)); }).own, 1);
  EXPECT_EQ(During([&] { operator delete(pointer = operator new(8)); }).own, 1);
  constexpr std::align_val_t kPage{4096};
  EXPECT_EQ(During([&] { operator delete(pointer = operator new(8, kPage), kPage); }).own, 1);
}

TEST(AllocationTest, AStaticRunWithBoundOutputsAllocatesNothing) {
  ForSeeds(100, [](TestGraph& g) {
    AddRandomNodes(g, 30);
    const auto model = ModelOf(g, {.threads = g.OneOf({1, 2}), .memory = MemoryMode::kStatic});
    EXPECT_EQ(OfSteadyRun(*model, g.inputs()).own, 0);
  });
}

TEST(AllocationTest, SubPlansAllocateNothing) {
  ForSeeds(20, [](TestGraph& g) {
    AddRandomNodes(g, 8);
    const TestGraph nested = NestInControlFlow(g, 2).fed;
    EXPECT_EQ(OfSteadyRun(*ModelOf(nested, {.threads = 1}), nested.inputs()).own, 0);
  });
}

TEST(AllocationTest, LessCommonKernelsAllocateNothing) {
  TestGraph g;
  const ValueId x = g.Input({2, 3, 4, 5}), integers = g.Input({2, 3, 4, 5}, DType::kInt64);
  const ValueId deep = g.Input({2, 1, 2, 1, 2, 1, 2, 2}, DType::kFloat64);
  g.Output(g("Mod", {integers, g.Constant({}, Numbers{7}, DType::kInt64)}));
  g.Output(g("MatMul", {deep, deep}));
  g.Output(g("Add", {deep, deep}));
  g.Output(g("Softmax", {deep}));
  g.Output(g("ReduceSum", {integers}, {{"axes", Ints{1, 3}}}));
  g.Output(g("ArgMax", {x}));
  g.Output(g("CumSum", {x}, {{"axis", 1}}));
  g.Output(g("Pad", {x}, {{"pads", Ints(8, 1)}, {"mode", "reflect"}}));
  g.Output(g.Many("TopK", {x}, {{"k", 2}}, 2)[1]);
  g.Output(g.Many("MaxPool", {x}, {{"kernel_shape", Ints{2, 2}}}, 2)[1]);
  g.Output(g.Many("LayerNormalization", {x, g.Scalar(1)}, {}, 3)[2]);
  for (const Output& output : std::vector(g.graph().outputs)) {
    g.graph().outputs = {output};
    EXPECT_EQ(OfSteadyRun(*ModelOf(g), g.inputs()).own, 0) << output.name << ", " << g.Describe();
  }
}

TEST(AllocationTest, ResNet18AllocatesNothing) {
  for (const int threads : {1, 2}) {
    const auto model = Must(Model::Load("examples/resnet18.txtpb", {.threads = threads}));
    const auto plan = Must(model->PlanFor(Must(model->InputTypes())));
    const Allocations allocations = OfSteadyRun(*model, Must(SampleInputs(*plan)));
    EXPECT_EQ(allocations.own, 0);
    EXPECT_EQ(allocations.onednn, 0);
  }
}

}  // namespace
}  // namespace memfit
