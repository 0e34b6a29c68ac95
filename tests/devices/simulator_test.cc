// Tests the simulated device itself, and the context, the stream cache and scopes on top of it.
#include <algorithm>
#include <set>

#include "memfit/runtime/host/host_device.h"
#include "memfit/runtime/scope.h"
#include "memfit/tests/devices/conformance.h"
#include "memfit/tests/devices/simulated_device.h"
#include "memfit/tests/runtime/testing.h"

namespace memfit {
namespace {

using testing::ElementsAre;

INSTANTIATE_TEST_SUITE_P(Host, DeviceConformance, testing::Values(NewHostDevice));
INSTANTIATE_TEST_SUITE_P(Simulated, DeviceConformance,
                         testing::Values([] { return SimulatedDevice::Create(1); },
                                         [] { return SimulatedDevice::Create(2); },
                                         [] {
                                           return SimulatedDevice::Create(3,
                                                                          {DeviceKind::kCuda, 1});
                                         }));

constexpr Place kDevice{DeviceKind::kCustom, 0};
constexpr Place kPinned{DeviceKind::kCustom, 0, true};

// Appends `letter` to `log` when the stream gets to it.
void Note(Stream& stream, std::string& log, char letter) {
  EXPECT_OK(OnSimulator([&log, letter](const Launch&) {
    log += letter;
    return absl::OkStatus();
  })({&stream}));
}

TEST(Simulator, RunsOnlyWhatIsAwaitedInEveryAllowedOrder) {
  std::set<std::string> orders;
  for (uint32_t seed = 0; seed < 200; ++seed) {
    const auto device = SimulatedDevice::Create(seed);
    const auto a = Must(device->NewStream()), b = Must(device->NewStream());
    const auto event = Must(device->NewEvent());
    std::string log;
    Note(*a, log, 'a');
    Note(*a, log, 'A');
    ASSERT_OK(a->Record(*event));
    Note(*a, log, '!');
    Note(*b, log, 'b');
    ASSERT_OK(b->Wait(*event));
    Note(*b, log, 'B');
    EXPECT_FALSE(event->Done());
    EXPECT_EQ(log, "");
    ASSERT_OK(b->Synchronize());
    orders.insert(log);
  }
  EXPECT_THAT(orders, ElementsAre("aAbB", "abAB", "baAB"));
}

TEST(Simulator, ReportsAUseAfterFree) {
  const auto device = SimulatedDevice::Create(1);
  const auto stream = Must(device->NewStream());
  const std::byte source{};
  ASSERT_OK(stream->Copy(Must(Block::Allocate(device->memory(), 1)).data(), &source, 1));
  EXPECT_THAT(stream->Synchronize(), FailsWith("illegal address"));
}

class OnADevice : public testing::Test {
 protected:
  OnADevice() { EXPECT_OK(context_->AddDevice(device_, {}, {.allocator = pinned_audit_})); }

  std::vector<float> Download(const std::byte* data, int64_t count) {
    const Tensor result = TensorOf(std::vector<float>(count));
    EXPECT_OK(stream_->Copy(result.data(), data, 4 * count));
    EXPECT_OK(stream_->Synchronize());
    return FloatsOf(result);
  }

  const std::shared_ptr<AuditedAllocator> pinned_audit_ = std::make_shared<AuditedAllocator>();
  const std::shared_ptr<SimulatedDevice> device_ = SimulatedDevice::Create(1);
  const std::shared_ptr<Context> context_ = std::make_shared<Context>();
  const std::unique_ptr<Stream> stream_ = Must(device_->NewStream());
};

TEST_F(OnADevice, TheContextFindsEachByKindAndNumber) {
  EXPECT_THAT(context_->AddDevice(SimulatedDevice::Create(2)),
              FailsWith("already has the device custom:0"));
  EXPECT_THAT(context_->Find({DeviceKind::kCustom, 1}), FailsWith("no device custom:1"));
  ASSERT_OK(
      context_->AddDevice(SimulatedDevice::Create(2, {DeviceKind::kCustom, 1}), {.limit = 100}));
  EXPECT_EQ(Must(context_->Find({DeviceKind::kCustom, 1})).direct->stats().limit, 100);
  EXPECT_EQ(Must(context_->Find(kDevice)).device, device_);
}

// h = -x, pinned; a delayed upload of h[2:4]; g = |x|, pinned.
TEST_F(OnADevice, PinnedMemoryIsNotReusedEarlyThroughAnInteriorPointer) {
  const Memory pinned = Must(context_->Find(kPinned));
  const Block target = Must(Block::Allocate(device_->memory(), 8));
  const auto stage = [&](const std::vector<float>& elements) {
    Tensor tensor = Must(Tensor::Allocate({DType::kFloat32, {4}}, pinned.cache, kPinned));
    std::ranges::copy(elements, Must(tensor.Elements<float>()).begin());
    return tensor;
  };
  for (const bool recorded : {true, false}) {
    const int64_t waits = device_->host_waits();
    Tensor h = stage({-1, 2, -3, 4});
    const std::byte* const address = h.data();
    ASSERT_OK(stream_->Copy(target.data(), address + 8, 8));
    EXPECT_THAT(pinned.cache->RecordUse(address + 16, *stream_), FailsWith("in no block"));
    if (recorded) {
      ASSERT_OK(pinned.cache->RecordUse(address + 8, *stream_));
    }
    h = {};
    const Tensor g = stage({1, 2, 3, 4});
    EXPECT_EQ(device_->host_waits(), waits);
    EXPECT_THAT(Download(target.data(), 2), ElementsAre(recorded ? -3 : 3, 4));
    if (recorded) {
      EXPECT_EQ(stage({}).data(), address);
    }
  }
}

TEST_F(OnADevice, ACacheWaitsOnlyWhenMemoryHasRunOut) {
  const Memory pinned = Must(context_->Find(kPinned));
  pinned.direct->set_limit(128);
  for (int i = 0; i < 3; ++i) {
    const Block block = Must(Block::Allocate(pinned.cache, 64));
    EXPECT_EQ(device_->host_waits() > 0, i == 2);
    ASSERT_OK(stream_->Copy(block.data(), block.data() + 1, 1));
    ASSERT_OK(pinned.cache->RecordUse(block.data(), *stream_));
  }
}

TEST_F(OnADevice, AScopeReleasesHostDeviceAndPinnedMemoryAtOnce) {
  const auto in_use = [&] {
    std::vector<int64_t> bytes;
    for (const Place place : {Place{}, kDevice, kPinned}) {
      bytes.push_back(Must(context_->Find(place)).direct->stats().in_use);
    }
    return bytes;
  };
  ScopeStack stack(context_);
  for (int i = 0; i < 3; ++i) {
    Scope scope(stack);
    const TensorType type{DType::kFloat32, {16}};
    for (const Place place : {Place{}, kDevice, kDevice, kPinned})
      ASSERT_OK(scope.Allocate(type, place));
    EXPECT_THAT(Must(scope.Allocate(type, kDevice)).Elements<float>(), FailsWith("cannot address"));
    EXPECT_THAT(in_use(), ElementsAre(64, 192, 64));
  }
  stack.Release();
  EXPECT_THAT(in_use(), ElementsAre(0, 0, 0));
}

}  // namespace
}  // namespace memfit
