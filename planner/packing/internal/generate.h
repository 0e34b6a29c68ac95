// Generators of random packing problems, for tests, benchmarks and the fuzzer. A seed gives the
// same problem on every machine.
#ifndef MEMFIT_PLANNER_PACKING_INTERNAL_GENERATE_H_
#define MEMFIT_PLANNER_PACKING_INTERNAL_GENERATE_H_

#include <cstdint>
#include <vector>

#include "memfit/planner/packing/buffer.h"
#include "memfit/planner/packing/internal/rng.h"

namespace memfit::packing {

inline constexpr int64_t kPerfectHeight = 1 << 20;

struct PerfectShape {
  int count = 0;  // The approximate number of buffers.
  uint64_t seed = 0;
  // Whether every cut goes right through a rectangle. Otherwise the buffers interlock.
  bool guillotine = false;
  bool aligned = false;  // Adds alignments of up to 16 KiB that the perfect packing meets.
  bool hinted = false;   // Gives the offsets of the perfect packing as hints.
};

// Cuts a rectangle of height kPerfectHeight into buffers, and shuffles them. The problem therefore
// has a perfect packing: one with no unused byte.
std::vector<Buffer> PerfectProblem(const PerfectShape& shape);

// Buffers that start at random among `count` times and last up to `max_duration`. Sizes are
// log-uniform from 1 KiB to 1 MiB.
std::vector<Buffer> RandomProblem(int64_t count, int64_t max_duration, uint64_t seed);

struct TinyShape {
  int count = 0;
  bool alignments = false;
  bool pins = false;  // Pinned buffers may overlap each other.
  bool gaps = false;
  bool windows = false;
};

// A problem small enough for brute force, with times from 0 to kTinyTimes and sizes of a few bytes.
inline constexpr int kTinyTimes = 8;
std::vector<Buffer> TinyProblem(uint64_t seed, const TinyShape& shape);

}  // namespace memfit::packing

#endif  // MEMFIT_PLANNER_PACKING_INTERNAL_GENERATE_H_
