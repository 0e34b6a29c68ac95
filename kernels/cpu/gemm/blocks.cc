#include "memfit/kernels/cpu/gemm/blocks.h"

#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

// Weights of up to this size stay in L2 from one block of rows to the next, so blocks can be small.
constexpr int64_t kCachedWeightBytes = 256 << 10;

// The size of the copy of A: for cached weights, and for those that each block streams.
constexpr int64_t kSmallCopyBytes = 16 << 10, kLargeCopyBytes = 256 << 10;

// Fewer rows than this would not pay for starting a block.
constexpr int64_t kRowsWorthABlock = 4 * kTileRows;

double TimeOf(const GemmBlocks& blocks, const Panels& all, const BlockCosts& costs, int64_t rows,
              int64_t panels) {
  const int64_t height = blocks.BlockRows(std::min(rows, blocks.run));
  const int64_t per_group = all.per_group();
  const auto multiply = [&](int64_t panel) { return costs.multiply(height, all[panel].columns); };
  const double share = static_cast<double>(panels) / per_group;
  const double columns = share * all.columns(), weights = columns * costs.depth;
  double block = share * ((per_group - 1) * multiply(0) + multiply(per_group - 1));
  if (panels < per_group) block = std::max(block, panels * multiply(0));
  block += VectorTime(height * columns, costs.per_result);
  block += VectorTime(weights, costs.per_weight);
  block += VectorTime(std::max(share, 1.0) * height * costs.depth, costs.per_element);
  // The neighbouring steps most likely split by rows, so a split by panels moves data between
  // cores.
  if (panels < all.count())
    block += CrossCoreTime(height * (all.channels() / 2.0 + columns) * costs.activation_bytes);
  const double count = static_cast<double>(rows) / height;
  return (count - 1) * block + WeightStreamingTime(block, weights * BitWidth(all.dtype()) / 8);
}

}  // namespace

int64_t GemmBlocks::BlockRows(int64_t rows) const {
  return rows <= max_rows ? rows : AlignUp(CeilDiv(rows, CeilDiv(rows, max_rows)), kTileRows);
}

void GemmBlocks::LimitRows(const Panels& panels, int64_t row_bytes, int64_t workspace_bytes) {
  const int64_t useful = panels.count() * panels.BytesOf(panels[0]) <= kCachedWeightBytes
                             ? std::max(kSmallCopyBytes, kRowsWorthABlock * row_bytes)
                             : kLargeCopyBytes;
  const int64_t tiles = std::min(useful, workspace_bytes) / row_bytes / kTileRows;
  max_rows = std::clamp(tiles * kTileRows, kTileRows, kBlockRows);
}

int64_t GemmBlocks::LargestBlock() const {
  const int64_t share = CeilDiv(split.rows, split.row_parts);
  return run >= split.rows && split.rows % split.row_parts == 0 ? BlockRows(share)
                                                                : std::min({share, run, max_rows});
}

void GemmBlocks::Split(int threads, int64_t rows, const Panels& panels, const BlockCosts& costs) {
  split = BestWorkSplit(threads, rows, panels.count(), [&](int64_t some, int64_t count, int) {
    return TimeOf(*this, panels, costs, some, count);
  });
}

}  // namespace memfit::cpu
