// Tests Tensor, its conversion to and from DLPack, and Scope.
#include "memfit/runtime/tensor.h"

#include <algorithm>

#include "memfit/runtime/dlpack.h"
#include "memfit/runtime/scope.h"
#include "memfit/tests/runtime/testing.h"

namespace memfit {
namespace {

using testing::Each;
using testing::ElementsAre;

TensorType Floats(int64_t count) { return {DType::kFloat32, {count}}; }

TEST(Tensor, IsACheckedViewThatKeepsItsBlock) {
  const Tensor tail = Must(Tensor::View(Floats(2), TensorOf({1, 2, 3}).block(), 4));
  EXPECT_THAT(FloatsOf(tail), ElementsAre(2, 3));
  const Block& block = tail.block();
  EXPECT_THAT(Tensor::View(Floats(2), block, 8),
              FailsWith("do not fit at offset 8 of a block of 12"));
  EXPECT_THAT(Tensor::View(Floats(0), block, -4), FailsWith("do not fit"));
  EXPECT_THAT(Tensor::View(Floats(0), block, kNoLimit), FailsWith("do not fit"));
  EXPECT_THAT(Tensor::View(Floats(2), block, 2), FailsWith("not a multiple of 4"));
  EXPECT_THAT(Tensor::View(Floats(-1), block), FailsWith("negative"));
  EXPECT_THAT(Tensor::View(Floats(0), Block()), FailsWith("none"));
  EXPECT_THAT(tail.Elements<int32_t>(), FailsWith("cannot be read as int32"));
  EXPECT_THAT(Tensor().Elements<float>(), FailsWith("none"));
}

TEST(Tensor, BorrowsExactlyWhatItIsGiven) {
  std::vector<float> elements = {1, 2}, empty;
  Must(Must(Tensor::Borrow({1, 2}, elements)).Elements<float>())[1] = 5;
  EXPECT_THAT(elements, ElementsAre(1, 5));
  EXPECT_THAT(Tensor::Borrow({1}, elements), FailsWith("takes 4 bytes, but 8 were given"));
  EXPECT_THAT(Must(Tensor::Borrow({2}, std::as_const(elements))).Elements<float>(),
              FailsWith("read-only"));
  EXPECT_TRUE(Must(Tensor::Borrow({0}, empty)));
}

TEST(DLPack, RoundTripsEveryTypeWithoutACopy) {
  const auto audit = std::make_shared<AuditedAllocator>();
  for (const DType dtype : kDTypes) {
    for (const Shape& shape : {Shape{}, Shape{2, 3}}) {
      Tensor tensor = Must(Tensor::Allocate({dtype, shape}, audit));
      const std::byte* const data = tensor.data();
      DLManagedTensorVersioned* const managed = Must(ToDLPack(std::exchange(tensor, {})));
      tensor = Must(FromDLPack(managed));
      EXPECT_EQ(tensor.data(), data);
      EXPECT_EQ(tensor.type(), (TensorType{dtype, shape}));
      EXPECT_EQ(audit->live_blocks(), 1);
    }
  }
  EXPECT_EQ(audit->live_blocks(), 0);
  EXPECT_EQ(Must(FromDLPack(Must(ToDLPack(TensorOf({}))))).type(), Floats(0));
}

TEST(DLPack, NarrowTypesHaveTheCodesOfDLPack) {
  const std::pair<DType, DLDataTypeCode> codes[] = {{DType::kBFloat16, kDLBfloat},
                                                    {DType::kFloat8E4M3FN, kDLFloat8_e4m3fn},
                                                    {DType::kFloat8E4M3FNUZ, kDLFloat8_e4m3fnuz},
                                                    {DType::kFloat8E5M2, kDLFloat8_e5m2},
                                                    {DType::kFloat8E5M2FNUZ, kDLFloat8_e5m2fnuz},
                                                    {DType::kFloat8E8M0, kDLFloat8_e8m0fnu},
                                                    {DType::kFloat4E2M1, kDLFloat4_e2m1fn},
                                                    {DType::kInt4, kDLInt},
                                                    {DType::kUint2, kDLUInt}};
  for (const auto& [dtype, code] : codes) EXPECT_EQ(ToDLPack(dtype).code, code) << Name(dtype);
}

TEST(DLPack, RefusesPackedElements) {
  DLManagedTensorVersioned* const managed =
      Must(ToDLPack(Must(Tensor::Allocate({DType::kInt4, {4}}))));
  managed->flags &= ~DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED;
  EXPECT_THAT(FromDLPack(managed).status(), FailsWith("packed int4"));
}

TEST(DLPack, ReadsAForeignTensorAndCallsItsDeleterOnce) {
  float elements[] = {0, 1, 2, 3, 4};
  int64_t shape[] = {2, 1, 2}, strides[] = {2, 99, 1}, transposed[] = {1, 1, 2};
  int deleted = 0;
  const DLManagedTensorVersioned good = {
      {1, 0},
      &deleted,
      [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      DLPACK_FLAG_BITMASK_READ_ONLY,
      {elements, {kDLCPU, 0}, 3, {kDLFloat, 32, 1}, shape, strides, 4}};
  DLManagedTensorVersioned managed = good;
  {
    const Tensor tensor = Must(FromDLPack(&managed));
    EXPECT_THAT(FloatsOf(tensor), ElementsAre(1, 2, 3, 4));
    DLManagedTensorVersioned* const again = Must(ToDLPack(tensor));
    EXPECT_EQ(again->flags, DLPACK_FLAG_BITMASK_READ_ONLY);
    EXPECT_THAT(std::vector(again->dl_tensor.strides, again->dl_tensor.strides + 3),
                ElementsAre(2, 2, 1));
    again->deleter(again);
    EXPECT_EQ(deleted, 0);
  }
  EXPECT_EQ(deleted, 1);
  const auto refuses = [&](const std::string& message) {
    deleted = 0;
    EXPECT_THAT(FromDLPack(&managed), FailsWith(message));
    EXPECT_EQ(deleted, 1);
    managed = good;
  };
  managed.version.major = 2;
  refuses("version 2");
  managed.dl_tensor.strides = transposed;
  refuses("not row-major");
  managed.dl_tensor.byte_offset = 2;
  refuses("not a multiple of 4");
  managed.dl_tensor.byte_offset = -4;
  refuses("past the end of memory");
  managed.dl_tensor.dtype.code = kDLBfloat;
  refuses("code 4, 32 bits");
  managed.dl_tensor.device.device_type = kDLVulkan;
  refuses("device type 7");
  managed.dl_tensor.ndim = -1;
  refuses("rank -1");
  managed.dl_tensor.data = nullptr;
  refuses("null");
}

TEST(DLPack, PinnedMemoryHasTheNumberZero) {
  const auto host = std::make_shared<HostAllocator>();
  for (const bool pinned : {false, true}) {
    DLManagedTensorVersioned* const managed =
        Must(ToDLPack(Must(Tensor::Allocate(Floats(1), host, {DeviceKind::kCuda, 2, pinned}))));
    EXPECT_EQ(managed->dl_tensor.device.device_type, pinned ? kDLCUDAHost : kDLCUDA);
    EXPECT_EQ(managed->dl_tensor.device.device_id, pinned ? 0 : 2);
    EXPECT_EQ(Must(FromDLPack(managed)).place().on_host(), pinned);
  }
}

Tensor Filled(Scope& scope, int64_t count, float value) {
  Tensor tensor = Must(scope.Allocate(Floats(count)));
  std::ranges::fill(Must(tensor.Elements<float>()), value);
  return tensor;
}

TEST(Scope, IterationsReuseOneSizeAndLeaveTheWeightsAlone) {
  const auto audit = std::make_shared<AuditedAllocator>();
  const ExecutorOptions options = OptionsOver(audit);
  PlanBuilder builder;
  const ValueId x = builder.Input(100);
  builder.AddSum({x}, builder.Output(100), 2);
  const auto executor = builder.Prepare(options);
  ScopeStack stack(options.context);
  Scope outer(stack);
  const auto weights = Must(Filled(outer, 1000, 7).Elements<float>());
  int64_t requests = 0;
  for (int i = 0; i < 10; ++i) {
    if (i == 2) requests = audit->requests();
    Scope iteration(stack);
    const Tensor input = Filled(iteration, 100, i);
    Tensor output;
    ASSERT_OK(executor->Run({&input, 1}, {&output, 1}, {.scope = &iteration}));
    for (int k = 0; k < 3; ++k) {
      Scope inner(stack);
      Filled(inner, 5000, -1);
    }
    EXPECT_THAT(FloatsOf(output), Each(2 * i));
  }
  EXPECT_EQ(audit->requests(), requests);
  EXPECT_EQ(options.context->host().pool->stats().peak, 0);
  stack.Release();
  EXPECT_EQ(audit->live_blocks(), 1);
  EXPECT_THAT(weights, Each(7));
}

TEST(Scope, TensorsThatEscapeStayValidAndHoldLittleMore) {
  const auto context =
      std::make_shared<Context>(MemoryOptions{std::make_shared<AuditedAllocator>()});
  std::vector<Tensor> kept;
  {
    ScopeStack stack(context);
    for (int i = 0; i < 500; ++i) {
      Scope iteration(stack);
      Filled(iteration, 4096, -1);
      kept.push_back(Filled(iteration, 64, i));
      Filled(iteration, 4096, -1);
    }
  }
  for (int i = 0; i < 500; ++i) EXPECT_THAT(FloatsOf(kept[i]), Each(i));
  EXPECT_LE(context->host().direct->stats().peak, 2 * 500 * 256 + 3 * 8 * 4096);
}

}  // namespace
}  // namespace memfit
