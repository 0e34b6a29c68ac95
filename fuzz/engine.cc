// Connects a Fuzzer to libFuzzer. tools/fuzz.sh runs it as `fuzz --target=NAME --folder=FOLDER
// ...`.
//
// GCC's coverage instrumentation only calls __sanitizer_cov_trace_pc in each basic block, which
// libFuzzer does not support. The linker redirects those calls here, where they increment
// libFuzzer's extra counters. On exit, the return address of each call that was made is written to
// FOLDER/reached, for coverage.py.
#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <span>

#include "absl/log/check.h"
#include "absl/log/globals.h"
#include "absl/strings/str_cat.h"
#include "memfit/fuzz/fuzzer.h"

extern "C" {
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern const char __executable_start;
size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);
}

namespace memfit::fuzz {
namespace {

// This state is global because libFuzzer's callbacks take no context.
[[gnu::section("__libfuzzer_extra_counters"), gnu::aligned(64)]] uint8_t counters[1 << 18];
// Indexed by offset in the program. Only the pages that are touched take memory.
bool reached[1 << 28];
size_t last_reached = 0;
const Fuzzer* fuzzer = nullptr;
std::string* folder = nullptr;

std::string Flag(std::span<char*> arguments, std::string_view prefix) {
  const auto found = std::ranges::find_if(
      arguments, [&](std::string_view argument) { return argument.starts_with(prefix); });
  CHECK(found != arguments.end()) << prefix << " is needed";
  return *found + prefix.size();
}

void WriteReached() {
  std::ofstream file(*folder + "/reached");
  for (size_t offset = 0; offset <= last_reached; ++offset) {
    if (reached[offset]) file << offset << "\n";
  }
}

void MutateWithLibFuzzer(std::string& bytes, Random& random) {
  if (bytes.empty() || random() % 3 == 0) return MutateBytes(bytes, random);
  const size_t size = bytes.size();
  bytes.resize(size + 64);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

}  // namespace

extern "C" {

// NOLINTNEXTLINE(bugprone-reserved-identifier)
[[gnu::no_sanitize("address", "undefined")]] void __wrap___sanitizer_cov_trace_pc() {
  const size_t offset = static_cast<const char*>(__builtin_return_address(0)) - &__executable_start;
  reached[offset] = true;
  if (offset > last_reached) last_reached = offset;
  uint8_t& counter = counters[offset * 0x9e3779b97f4a7c15 >> 46];
  counter += counter < 255;
}

int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);  // Protobuf logs bad UTF-8.
  const std::span arguments(*argv, *argc);
  folder = new std::string(Flag(arguments, "--folder="));
  fuzzer = new Fuzzer(Flag(arguments, "--target="), {*folder});
  std::filesystem::create_directories(*folder + "/seeds");
  for (size_t i = 0; i < fuzzer->seeds().size(); ++i) {
    std::ofstream(absl::StrCat(*folder, "/seeds/", i), std::ios::binary) << fuzzer->seeds()[i];
  }
  std::fill_n(reached, last_reached + 1, false);  // Making the seeds does not count.
  return std::atexit(WriteReached);
}

size_t LLVMFuzzerCustomMutator(char* data, size_t size, size_t max_size, unsigned seed) {
  Random random(seed);
  const std::string mutated = fuzzer->Mutate({data, size}, random, MutateWithLibFuzzer);
  return mutated.size() <= max_size ? mutated.copy(data, max_size) : size;
}

int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  CHECK_OK(fuzzer->Run({data, size}).status());
  return 0;
}
}

}  // namespace memfit::fuzz
