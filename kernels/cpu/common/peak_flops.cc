#include "memfit/kernels/cpu/common/peak_flops.h"

#include <algorithm>
#include <chrono>

#include "memfit/kernels/cpu/simd/gemm.h"

namespace memfit {

double MeasurePeakGflops() {
  constexpr int kRounds = 20, kCalls = 200;
  const cpu::GemmRoutines routines = cpu::FindGemmRoutines();
  // Every row of A, of B and of the result lies in one place.
  alignas(64) float ones[cpu::kMaxPanelColumns], out[cpu::kMaxPanelColumns];
  std::ranges::fill(ones, 1);
  const cpu::RowStart rows[cpu::kTileRows] = {};
  const cpu::Segment segment{.depth = 1024};
  const cpu::GemmJob job{ones, rows, {&segment, 1}, 0, ones, 0, routines.panel_columns, {}, {out}};
  std::chrono::nanoseconds best = std::chrono::nanoseconds::max();
  for (int round = 0; round < kRounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int call = 0; call < kCalls; ++call) routines.multiply(job);
    best = std::min(best, std::chrono::steady_clock::now() - start);
  }
  return 2.0 * kCalls * cpu::kTileRows * segment.depth * job.columns / best.count();
}

}  // namespace memfit
