// A pass of buffer assignment that lets a value which is written tile by tile overwrite one which
// is consumed tile by tile, although their lifetimes overlap.
#ifndef MEMFIT_PLANNER_BUFFERS_TILE_SHARING_H_
#define MEMFIT_PLANNER_BUFFERS_TILE_SHARING_H_

#include "memfit/planner/buffers/alias_analysis.h"

namespace memfit {

// Merges two storages if each write to the later one lands only on bytes of the earlier one that
// are not read again, and if their sizes are equal or merging lowers the peak.
void ShareTileByTile(AliasAnalysis& analysis);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_BUFFERS_TILE_SHARING_H_
