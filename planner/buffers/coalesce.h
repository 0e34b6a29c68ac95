// Copy elision, a pass of buffer assignment: removes a copy by having the producer of its source
// write directly to its destination.
#ifndef MEMFIT_PLANNER_BUFFERS_COALESCE_H_
#define MEMFIT_PLANNER_BUFFERS_COALESCE_H_

#include "memfit/planner/buffers/alias_analysis.h"

namespace memfit {

// Removes the copies that it can. This is how a result is written directly into its slice of a
// Concat, and how a transposition becomes its producer's output strides.
//
// Every kernel that reads or writes the source must accept the new strides with no more workspace,
// and together they may lose no more time than the copy took. The destination becomes live earlier.
// That may raise the live bytes up to `limit`, or up to their previous peak while either storage
// was live.
void Coalesce(AliasAnalysis& analysis, KernelCache& kernel_cache, int64_t limit);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_COALESCE_H_
