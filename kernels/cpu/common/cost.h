// The CPU's cost model: estimated times, in nanoseconds, by which kernels, thread counts and tiles
// are chosen. They are formulas of the sizes, fitted to one recent core. Nothing is timed, so
// planning is repeatable.
#ifndef MEMFIT_KERNELS_CPU_COMMON_COST_H_
#define MEMFIT_KERNELS_CPU_COMMON_COST_H_

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace memfit::cpu {

// The time of one call of the GEMM microkernel, with its operands in cache. `depth` is the total
// over all segments.
double MultiplyTime(int64_t rows, int64_t columns, int64_t depth, int64_t segments = 1);

// Like MultiplyTime, for the paired microkernel of simd/paired_gemm.h.
double PairedTime(int64_t rows, int64_t columns, int64_t depth, int64_t segments);

// The time to run `operations` vector instructions on each vector of `elements` floats.
double VectorTime(double elements, double operations);

// The time of work that takes `time` in cache, but also streams `bytes` of weights, which no core's
// own cache keeps between runs.
double WeightStreamingTime(double time, double bytes);

// The time to move `bytes` between the caches of two cores.
double CrossCoreTime(double bytes);

// The time of a launch, with its overhead, whose slowest thread works for `time`.
double LaunchTime(double time, int threads);

// The time of a oneDNN primitive that does `operations` scalar multiply-adds.
double OneDnnTime(double operations, double weight_bytes, int threads);

// A division of rows x columns work items among threads, into one rectangular shard for each.
struct WorkSplit {
  struct Shard {
    int64_t row_begin, row_end, column_begin, column_end;
  };

  int parts() const { return row_parts * column_parts; }
  Shard ShardOf(int part) const;

  int64_t rows = 0, columns = 0;
  int row_parts = 1, column_parts = 1;
  double time = 0;  // The estimated time of the whole launch.
};

// Returns the fastest split into at most `threads` shards. `time` estimates one shard of the given
// size, when there are `parts` shards in all.
WorkSplit BestWorkSplit(int threads, int64_t rows, int64_t columns,
                        absl::FunctionRef<double(int64_t rows, int64_t columns, int parts)> time);

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_COMMON_COST_H_
