// The C API for the packer, which gives offsets to buffers with known sizes and lifetimes.
// planner/packing/pack.h has the whole contract.
#ifndef MEMFIT_C_PACK_H_
#define MEMFIT_C_PACK_H_

#include <stddef.h>
#include <stdint.h>

#include "memfit/c/error.h"

#ifdef __cplusplus
extern "C" {
#endif

// From time `lower` to `upper`, a buffer holds only its bytes `window_lower` to `window_upper`.
typedef struct memfit_gap {
  int64_t buffer, lower, upper, window_lower, window_upper;
} memfit_gap;

// The buffers, as parallel arrays of `count` entries. Buffer i is live from time lower[i] until
// just before upper[i].
typedef struct memfit_buffers {
  size_t count;
  const int64_t *lower, *upper, *size;
  const int64_t* alignment;  // If null, every alignment is 1.
  const int64_t* offset;     // A fixed offset. If null or negative, the packer chooses.
  const int64_t* hint;       // An offset to try first. Ignored if null or negative.
  const memfit_gap* gaps;
  size_t gap_count;
} memfit_buffers;

typedef struct memfit_packing {
  const char* status;  // "optimal", "feasible", "infeasible" or "unknown". Never freed.
  int fits;            // Whether the status is "optimal" or "feasible".
  int64_t height;      // The greatest offset plus size.
  int64_t lower_bound;
} memfit_packing;

// A progress callback, called on the caller's thread many times a second. A nonzero result stops
// the search, which keeps its best packing so far.
typedef int (*memfit_progress)(void* context, int64_t lower_bound, int64_t height);

// Fills `offsets`, one for each buffer, with the lowest packing found, even if that exceeds the
// capacity; with -1 if pinned buffers clash. Neither is an error. `progress` may be null.
// Options: capacity=SIZE, minimize=BOOL, effort=REAL, timeout=TIME, threads=N. Thread-safe.
memfit_error* memfit_pack(const memfit_buffers* buffers, const char* const* options,
                          memfit_progress progress, void* context, int64_t* offsets,
                          memfit_packing* packing);

#ifdef __cplusplus
}
#endif

#endif  // MEMFIT_C_PACK_H_
