// A pass of buffer assignment that applies the input-output aliases which Opaque nodes declare.
#ifndef MEMFIT_PLANNER_BUFFERS_DECLARED_ALIASES_H_
#define MEMFIT_PLANNER_BUFFERS_DECLARED_ALIASES_H_

#include "memfit/planner/buffers/alias_analysis.h"

namespace memfit {

// Places an output at the start of its aliased input's storage, if that storage is not used after
// the step and merging does not raise the peak.
void ShareDeclared(AliasAnalysis& analysis);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_DECLARED_ALIASES_H_
