// Offset assignment, also known as dynamic storage allocation: given the lifetimes and sizes of
// buffers, finds offsets that minimise the height, which is the size of the arena. This is the
// packer's entry point. It knows no graph, and the planner calls it for each memory space.
//
//   const std::vector<Buffer> buffers = {{.lower = 0, .upper = 2, .size = 64},
//                                        {.lower = 1, .upper = 3, .size = 32},
//                                        {.lower = 2, .upper = 4, .size = 64}};
//   absl::StatusOr<Packing> packing = Pack(buffers);  // packing->height == 96
#ifndef MEMFIT_PLANNER_PACKING_PACK_H_
#define MEMFIT_PLANNER_PACKING_PACK_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <stop_token>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "memfit/planner/packing/buffer.h"

namespace memfit {

// The state of a running search. The optimal height lies between these two values.
struct PackProgress {
  int64_t lower_bound = 0;
  int64_t height = 0;
};

// An effort for interactive use, at which the search takes some tens of milliseconds at most.
inline constexpr double kQuickEffort = 0.01;

struct PackOptions {
  // With a capacity, the search stops at the first packing that fits. Without, it minimises.
  std::optional<int64_t> capacity = {};

  // Whether to go on minimising after a packing fits the capacity.
  bool minimize = false;

  // Bounds the work done, and not the time, so that the result is the same on every machine. 1 is
  // a few seconds of one core, and five times that while nothing fits the capacity. One pass over
  // the buffers is always made, even at 0.
  double effort = 1;

  // Replaces `effort` with a bound on the wall-clock time, which may be infinite.
  std::optional<absl::Duration> timeout = {};

  // The number of threads affects how soon the result comes, but never the result.
  int threads = 1;

  // A request to stop returns the best packing so far.
  std::stop_token stop = {};

  // Called on the caller's thread between rounds of the search, many times a second.
  std::function<void(const PackProgress&)> progress = {};
};

enum class PackStatus {
  kOptimal,     // No packing is lower: proved.
  kFeasible,    // The packing is valid and within the capacity. A lower one may exist.
  kInfeasible,  // No packing is within the capacity, or two pinned buffers clash: proved.
  kUnknown,     // The search gave up before it found a packing within the capacity.
};

// "optimal", "feasible", "infeasible" or "unknown".
std::string_view PackStatusName(PackStatus status);

// The reason that a problem is infeasible: a set of buffers that cannot all be placed at one time.
struct PackConflict {
  enum class Kind {
    kLoad,  // Together, with their padding, they need more than the capacity.
    kPins,  // They are pinned to the same bytes.
  };
  Kind kind = Kind::kLoad;
  int64_t time = 0;
  int64_t bytes = 0;            // The bytes that they need (kLoad), or that they share (kPins).
  std::vector<size_t> buffers;  // Indices, the largest buffer first.
};

struct Packing {
  PackStatus status = PackStatus::kUnknown;

  // One for each buffer: the lowest valid packing found, even if it exceeds the capacity. Empty
  // only when pinned buffers clash.
  std::vector<int64_t> offsets;

  int64_t height = 0;       // The greatest offset plus size.
  int64_t max_load = 0;     // The most bytes that are live at one time.
  int64_t lower_bound = 0;  // No packing is lower. At least `max_load`.

  // Why the problem is infeasible, if a single point in time shows it.
  std::optional<PackConflict> conflict;

  bool fits() const { return status == PackStatus::kOptimal || status == PackStatus::kFeasible; }
};

// Gives each buffer an offset such that no two hold the same byte at the same time. It returns as
// soon as the height meets the lower bound. Without a timeout or a stop, the result depends only on
// the buffers, the capacity and the effort. An error means malformed input, or sizes that overflow
// 64 bits. Thread-safe.
absl::StatusOr<Packing> Pack(std::span<const Buffer> buffers, const PackOptions& options = {});

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PACKING_PACK_H_
