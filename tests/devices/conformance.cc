#include "memfit/tests/devices/conformance.h"

#include <algorithm>
#include <cstring>
#include <thread>
#include <vector>

#include "memfit/base/internal/testing.h"
#include "memfit/runtime/block.h"
#include "memfit/runtime/pool.h"
#include "memfit/runtime/stream_cache.h"

namespace memfit {

void DeviceConformance::SetUp() {
  device_ = GetParam()();
  if (device_ == nullptr) GTEST_SKIP() << "this machine has no such device";
}

namespace {

constexpr int64_t kBytes = 1 << 16;

Block OnDevice(Device& device) { return Must(Block::Allocate(device.memory(), kBytes)); }

Block Pinned(Device& device, int fill) {
  Block block = Must(Block::Allocate(device.pinned_memory(), kBytes));
  std::memset(block.data(), fill, kBytes);
  return block;
}

int64_t CountOf(const Block& block, int fill) {
  return std::count(block.data(), block.data() + block.size(), static_cast<std::byte>(fill));
}

void Copy(Stream& stream, const Block& to, const Block& from) {
  EXPECT_OK(stream.Copy(to.data(), from.data(), kBytes));
}

TEST_P(DeviceConformance, AllocatesAlignedAndRecoversFromARefusal) {
  for (const auto& allocator : {device_->memory(), device_->pinned_memory()}) {
    EXPECT_EQ(allocator->Allocate(int64_t{1} << 55, 64).status().code(),
              absl::StatusCode::kResourceExhausted);
    for (const int64_t alignment : {1, 64, 256, 4096, 1 << 16}) {
      for (const int64_t bytes : {1, 1000, 1 << 20}) {
        EXPECT_EQ(
            PaddingBefore(Must(Block::Allocate(allocator, bytes, alignment)).data(), alignment), 0);
      }
    }
  }
  EXPECT_OK(Must(device_->NewStream())->Synchronize());
}

TEST_P(DeviceConformance, MemoryOutlivesTheDevice) {
  const Block block = OnDevice(*device_), pinned = Pinned(*device_, 1);
  device_.reset();
  EXPECT_EQ(CountOf(pinned, 1), kBytes);
}

TEST_P(DeviceConformance, AStreamCopiesInOrderAtAnyOffset) {
  const auto stream = Must(device_->NewStream());
  EXPECT_EQ(&stream->device(), device_.get());
  const Block ones = Pinned(*device_, 1), result = Pinned(*device_, 0);
  const Block a = OnDevice(*device_), b = OnDevice(*device_);
  const std::vector<std::byte> pageable(5, std::byte{2});
  Copy(*stream, a, ones);
  EXPECT_OK(stream->Copy(a.data() + 3, pageable.data(), 5));
  EXPECT_OK(stream->Copy(a.data(), pageable.data(), 0));
  Copy(*stream, b, a);
  Copy(*stream, result, b);
  ASSERT_OK(stream->Synchronize());
  EXPECT_EQ(CountOf(result, 1), kBytes - 5);
  EXPECT_TRUE(std::ranges::equal(std::span(result.data() + 3, 5), pageable));
}

TEST_P(DeviceConformance, AnEventThatWasNeverRecordedIsDone) {
  const auto event = Must(device_->NewEvent());
  const auto stream = Must(device_->NewStream());
  EXPECT_TRUE(event->Done());
  EXPECT_OK(event->Synchronize());
  EXPECT_OK(stream->Wait(*event));
  EXPECT_OK(stream->Synchronize());
}

TEST_P(DeviceConformance, AnEventOutlivesItsStreamWhoseWorkStillRuns) {
  const Block ones = Pinned(*device_, 1), result = Pinned(*device_, 0), a = OnDevice(*device_);
  const auto event = Must(device_->NewEvent());
  auto stream = Must(device_->NewStream());
  Copy(*stream, a, ones);
  Copy(*stream, result, a);
  ASSERT_OK(stream->Record(*event));
  stream.reset();
  ASSERT_OK(event->Synchronize());
  EXPECT_TRUE(event->Done());
  EXPECT_EQ(CountOf(result, 1), kBytes);
}

// One event serves every hand-over, so each wait must keep the point that it saw.
TEST_P(DeviceConformance, TwoStreamsHandABufferToAndFro) {
  const std::unique_ptr<Stream> up = Must(device_->NewStream()), down = Must(device_->NewStream());
  const auto event = Must(device_->NewEvent());
  const Block shared = OnDevice(*device_);
  std::vector<Block> sources, results;
  for (int i = 1; i <= 8; ++i) {
    Copy(*up, shared, sources.emplace_back(Pinned(*device_, i)));
    EXPECT_OK(up->Record(*event));
    EXPECT_OK(down->Wait(*event));
    Copy(*down, results.emplace_back(Pinned(*device_, 0)), shared);
    EXPECT_OK(down->Record(*event));
    EXPECT_OK(up->Wait(*event));
  }
  ASSERT_OK(up->Synchronize());
  for (int i = 1; i <= 8; ++i) EXPECT_EQ(CountOf(results[i - 1], i), kBytes) << i;
}

TEST_P(DeviceConformance, ThePinnedCacheNeverHandsOutABlockInFlight) {
  const auto stream = Must(device_->NewStream());
  const auto cache =
      std::make_shared<StreamCache>(std::make_shared<Pool>(device_->pinned_memory()));
  const Block uploaded = OnDevice(*device_), result = Pinned(*device_, 0);
  constexpr int kParts = 64;
  for (int i = 0; i < kParts; ++i) {
    const Block staging = Must(Block::Allocate(cache, kBytes));
    std::memset(staging.data(), i, kBytes);
    const int64_t offset = i * (kBytes / kParts);
    EXPECT_OK(stream->Copy(uploaded.data() + offset, staging.data() + offset, kBytes / kParts));
    EXPECT_OK(cache->RecordUse(staging.data() + offset, *stream));
  }
  Copy(*stream, result, uploaded);
  ASSERT_OK(stream->Synchronize());
  for (int i = 0; i < kParts; ++i) EXPECT_EQ(CountOf(result, i), kBytes / kParts) << i;
}

TEST_P(DeviceConformance, ARecordingOfTwoStreamsRunsAtEachReplayAndNotBefore) {
  const std::unique_ptr<Stream> origin = Must(device_->NewStream()),
                                side = Must(device_->NewStream());
  const auto event = Must(device_->NewEvent());
  const Block source = Pinned(*device_, 1), result = Pinned(*device_, 0), a = OnDevice(*device_);
  const auto recording = origin->Capture([&] {
    Copy(*origin, a, source);
    MEMFIT_RETURN_IF_ERROR(origin->Record(*event));
    MEMFIT_RETURN_IF_ERROR(side->Wait(*event));
    Copy(*side, result, a);
    MEMFIT_RETURN_IF_ERROR(side->Record(*event));
    return origin->Wait(*event);
  });
  if (absl::IsUnimplemented(recording.status())) GTEST_SKIP() << recording.status();
  ASSERT_OK(recording);
  ASSERT_OK(side->Synchronize());
  EXPECT_EQ(CountOf(result, 0), kBytes);
  for (const int fill : {2, 3}) {
    std::memset(source.data(), fill, kBytes);
    ASSERT_OK(origin->Replay(**recording));
    ASSERT_OK(origin->Synchronize());
    EXPECT_EQ(CountOf(result, fill), kBytes);
  }
}

TEST_P(DeviceConformance, ThreadsUseAStreamEach) {
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (int t = 1; t <= 4; ++t) {
    threads.emplace_back([&, t] {
      const auto stream = Must(device_->NewStream());
      const Block source = Pinned(*device_, t), result = Pinned(*device_, 0),
                  a = OnDevice(*device_);
      Copy(*stream, a, source);
      Copy(*stream, result, a);
      EXPECT_OK(stream->Synchronize());
      EXPECT_EQ(CountOf(result, t), kBytes);
    });
  }
}

}  // namespace

}  // namespace memfit
