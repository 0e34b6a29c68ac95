#include "memfit/kernels/cpu/common/cost.h"

#include <algorithm>
#include <cmath>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/simd/gemm.h"

namespace memfit::cpu {
namespace {

// Times are in nanoseconds.
constexpr double kCycle = 0.235;
constexpr double kIssuedPerCycle = 2;  // Vector multiply-adds per cycle, and also loads.
constexpr double kLatencyCycles = 4;
constexpr double kWeightBytesPerNanosecond = 45;
constexpr double kCrossCoreBytesPerNanosecond = 12;
constexpr double kLaunch = 40;
constexpr double kOneDnnLaunch = 1000;
// Includes the traffic between the cores' caches that follows the wake-up.
constexpr double kThreadWakeup = 2000;

}  // namespace

double MultiplyTime(int64_t rows, int64_t columns, int64_t depth, int64_t segments) {
  const double tiles = CeilDiv(rows, kTileRows), height = rows / tiles;
  const double vectors = CeilDiv(columns, FindGemmRoutines().lanes);
  const double step =
      std::max(kLatencyCycles, std::max(height * vectors, height + vectors + 1) / kIssuedPerCycle);
  return kCycle * (40 + tiles * (depth * step + 4 * segments + 12 + height * vectors));
}

double PairedTime(int64_t rows, int64_t columns, int64_t depth, int64_t segments) {
  return 0.83 * MultiplyTime(rows, columns, depth) + VectorTime(segments * rows * columns, 8);
}

double VectorTime(double elements, double operations) {
  return kCycle * elements / FindGemmRoutines().lanes * operations / kIssuedPerCycle;
}

// Prefetching overlaps the computation with the streaming, so the longer of the two dominates
// unless they are close.
double WeightStreamingTime(double time, double bytes) {
  return std::hypot(time, bytes / kWeightBytesPerNanosecond);
}

double CrossCoreTime(double bytes) { return bytes / kCrossCoreBytesPerNanosecond; }

double LaunchTime(double time, int threads) {
  return kLaunch + time + (threads > 1 ? kThreadWakeup : 0);
}

double OneDnnTime(double operations, double weight_bytes, int threads) {
  return kOneDnnLaunch +
         LaunchTime(WeightStreamingTime(VectorTime(operations, 1.15), weight_bytes) / threads,
                    threads);
}

WorkSplit::Shard WorkSplit::ShardOf(int part) const {
  if (parts() == 1) return {0, rows, 0, columns};
  const int row = part / column_parts, column = part % column_parts;
  return {rows * row / row_parts, rows * (row + 1) / row_parts, columns * column / column_parts,
          columns * (column + 1) / column_parts};
}

WorkSplit BestWorkSplit(int threads, int64_t rows, int64_t columns,
                        absl::FunctionRef<double(int64_t, int64_t, int)> time) {
  WorkSplit best{rows, columns, 1, 1, LaunchTime(time(rows, columns, 1), 1)};
  for (int row_parts = std::min<int64_t>(threads, rows); row_parts > 0; --row_parts) {
    const int column_parts = std::min<int64_t>(threads / row_parts, columns);
    const int parts = row_parts * column_parts;
    if (parts == 1) continue;
    const double estimate =
        LaunchTime(time(CeilDiv(rows, row_parts), CeilDiv(columns, column_parts), parts), parts);
    if (estimate < best.time) best = {rows, columns, row_parts, column_parts, estimate};
  }
  return best;
}

}  // namespace memfit::cpu
