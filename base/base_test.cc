// Tests the byte counts of bytes.h and the file functions of file.h.
#include <filesystem>
#include <limits>

#include "memfit/base/bytes.h"
#include "memfit/base/file.h"
#include "memfit/base/internal/testing.h"

namespace memfit {
namespace {

TEST(Bytes, ParsesSizesAsPeopleWriteThem) {
  EXPECT_EQ(Must(ParseBytes("1048576")), 1048576);
  EXPECT_EQ(Must(ParseBytes("64KiB")), 65536);
  EXPECT_EQ(Must(ParseBytes(" 1.5 mib ")), 1572864);
  EXPECT_EQ(Must(ParseBytes("2GB")), 2'000'000'000);
  EXPECT_EQ(Must(ParseBytes("9223372036854775807")), std::numeric_limits<int64_t>::max());
  for (const char* text : {"", "-1", "1.5", "1,024", "1.2.3MB", "MiB", "1M", "1e6"}) {
    EXPECT_THAT(ParseBytes(text), FailsWith("is not a size")) << text;
  }
  EXPECT_THAT(ParseBytes("9000000TiB"), FailsWith("too large"));
}

TEST(Bytes, Formats) {
  EXPECT_EQ(FormatBytes(1023), "1023 B");
  EXPECT_EQ(FormatBytes(1572864), "1.50 MiB");
}

TEST(Bytes, NoticesOverflow) {
  EXPECT_EQ(CheckedMul(int64_t{1} << 31, int64_t{1} << 31), int64_t{1} << 62);
  EXPECT_EQ(CheckedMul(int64_t{1} << 32, int64_t{1} << 31), std::nullopt);
  EXPECT_EQ(CheckedAdd(std::numeric_limits<int64_t>::max(), 1), std::nullopt);
}

TEST(File, WritesThroughALink) {
  const std::string real = testing::TempDir() + "/real", link = testing::TempDir() + "/link";
  ASSERT_OK(WriteFile(real, absl::Cord("old")));
  std::filesystem::create_symlink(real, link);
  ASSERT_OK(WriteFile(link, absl::Cord("new")));
  EXPECT_EQ(Must(ReadFile(real)), "new");
}

TEST(File, WritesAllFilesOrNone) {
  const std::string old = testing::TempDir() + "/old", fresh = testing::TempDir() + "/fresh";
  ASSERT_OK(WriteFile(old, absl::Cord("old")));
  const FileContents files[] = {
      {old, absl::Cord("new")}, {fresh, {}}, {"/dev/full", absl::Cord("x")}};
  EXPECT_THAT(WriteFiles(files), FailsWith("No space left"));
  EXPECT_THAT(WriteFiles(std::span(files).first(2), [] { return true; }), FailsWith("interrupted"));
  EXPECT_EQ(Must(ReadFile(old)), "old");
  EXPECT_FALSE(std::filesystem::exists(fresh));
}

TEST(File, ErrorsNameThePath) {
  EXPECT_THAT(ReadFile("/no/such"), FailsWith("/no/such: No such file"));
  EXPECT_THAT(ReadFile("/"), FailsWith("/: Is a directory"));
  EXPECT_THAT(WriteFile("/no/such", {}), FailsWith("/no/such: its folder: No such file"));
  EXPECT_THAT(WriteFile("/dev/full", absl::Cord("x")), FailsWith("No space left"));
}

}  // namespace
}  // namespace memfit
