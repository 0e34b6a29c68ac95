// Tests that InputFile notices every change of a file's contents, and ignores renames and chmod.
#include "memfit/base/internal/input_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>

#include "memfit/base/file.h"
#include "memfit/base/internal/testing.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kSize = 1 << 20;

class InputFileTest : public testing::Test {
 protected:
  std::shared_ptr<InputFile> Open() const {
    fs::remove(other);
    CHECK_OK(WriteFile(path, absl::Cord(contents)));
    return Must(InputFile::Open(path));
  }

  // Opens the file again with only one descriptor left, so that it is read into memory.
  std::shared_ptr<InputFile> ReopenInMemory() const {
    const int lowest_free = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    CHECK_EQ(close(lowest_free), 0);
    rlimit usual = {};
    CHECK_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
    const rlimit scarce = {static_cast<rlim_t>(lowest_free) + 1, usual.rlim_max};
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &scarce), 0);
    const absl::StatusOr<std::shared_ptr<InputFile>> file = InputFile::Open(path);
    CHECK_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
    return Must(file);
  }

  void Overwrite(int64_t offset) const {
    std::fstream(path, std::ios::in | std::ios::out).seekp(offset).put('!');
  }

  const std::string path = testing::TempDir() + "/input", other = testing::TempDir() + "/other";
  const std::string contents = std::string(kSize / 2, 'a') + std::string(kSize / 2, 'b');
};

TEST_F(InputFileTest, KeepsItsBytesWhileOnlyNamesAndModesChange) {
  const std::function<void()> changes[] = {
      [&] { CHECK_OK(WriteFile(path, absl::Cord("new"))); },
      [&] { fs::remove(path); },
      [&] { fs::rename(path, other); },
      [&] { fs::create_hard_link(path, other); },
      [&] { fs::permissions(path, fs::perms::owner_exec, fs::perm_options::add); },
      [&] { fs::permissions(path, fs::status(path).permissions()); },
  };
  for (const auto& change : changes) {
    const auto file = Open();
    EXPECT_EQ(Must(file->ReadString(10, 2)), "aa");
    change();
    EXPECT_TRUE(Must(file->ReadString(0, kSize)) == contents);
  }
}

TEST_F(InputFileTest, FailsAfterAnyWriteHoweverSoon) {
  const std::function<void()> changes[] = {
      [&] { Overwrite(kSize - 1); },
      [&] { fs::resize_file(path, 0); },
      [&] { fs::resize_file(path, kSize + 1); },
  };
  for (const auto& change : changes) {
    const auto file = Open();
    change();
    EXPECT_THAT(file->ReadString(0, 1), FailsWith(path + ": the file has been modified"));
  }
}

TEST_F(InputFileTest, ChecksumsRevealAWriteThatRestoresTheMtime) {
  const auto file = Open();
  ASSERT_OK(file->Checksum(0, kSize));
  const fs::file_time_type mtime = fs::last_write_time(path);
  Overwrite(kSize / 3);
  fs::last_write_time(path, mtime);
  std::string byte = " ";
  EXPECT_THAT(file->ReadParts(1, [&](int64_t) { return InputFile::Part{kSize / 3, byte}; }),
              FailsWith("modified"));
}

TEST_F(InputFileTest, FailsIfTheFileChangesBetweenParts) {
  const auto file = Open();
  std::string bytes = "   ";
  const auto part = [&](int64_t i) {
    if (i == 2) Overwrite(0);
    return InputFile::Part{i * 2, std::span(bytes).subspan(i, 1)};
  };
  EXPECT_THAT(file->ReadParts(3, part), FailsWith("modified"));
}

TEST_F(InputFileTest, ReadsAdjacentAndScatteredPartsFromTheFileOrFromMemory) {
  auto file = Open();
  const int64_t offsets[] = {kSize - 1, kSize / 2 - 1, kSize / 2, 0};
  for (const bool in_memory : {false, true}) {
    if (in_memory) {
      file = ReopenInMemory();
      fs::resize_file(path, 0);
    }
    std::string bytes = "    ";
    ASSERT_OK(file->ReadParts(
        4, [&](int64_t i) { return InputFile::Part{offsets[i], std::span(bytes).subspan(i, 1)}; }));
    EXPECT_EQ(bytes, "baba");
  }
}

}  // namespace
}  // namespace memfit
