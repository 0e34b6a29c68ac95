#include "memfit/kernels/cuda/tiled_gemm.h"

#include <algorithm>
#include <cmath>

#include "memfit/base/bytes.h"

namespace memfit::cuda {
namespace {

// With this many output elements, a library's tiles keep the whole GPU busy, and are faster than
// ours. The limit is higher for cuDNN, which needs more, and a second launch for the bias.
constexpr int64_t kFillsTheGpu = kProcessors * 64 * 64;
constexpr int64_t kMaxOfProduct = kFillsTheGpu, kMaxOfConvolution = 8 * kFillsTheGpu;
constexpr int64_t kMaxInner = int64_t{1} << 24;
constexpr int64_t kMaxSplits = 32;
constexpr int64_t kMaxWorkspace = kFillsTheGpu * sizeof(float);

// A time that is linear in the number of tiles fetched along the inner dimension. All times here
// are in nanoseconds, fitted to the layers of eight networks on an H100.
struct LinearCost {
  double Of(int64_t fetches) const { return start + fetches * each_fetch; }

  double start, each_fetch;
};
constexpr double kAddSplitsNanoseconds = 2900;
constexpr double kSplitBytesPerNanosecond = 6000;

struct TileSize {
  int rows, columns;
  LinearCost launch, block;  // `block` is paid for each block of the busiest multiprocessor.
  Grid (*make)(const TiledProduct&);
};

template <int kRows, int kColumns>
constexpr TileSize MakeTileSize(LinearCost launch, LinearCost block) {
  return {kRows, kColumns, launch, block,
          [](const TiledProduct& product) -> Grid { return Tiled<kRows, kColumns>{product}; }};
}

constexpr TileSize kTileSizes[] = {MakeTileSize<32, 32>({2200, 290}, {520, 310}),
                                   MakeTileSize<32, 64>({2350, 310}, {890, 530}),
                                   MakeTileSize<64, 64>({1490, 160}, {2640, 1030})};

int64_t ElementsOf(const TiledProduct& product) {
  return product.batches.value * product.rows * product.columns;
}

int64_t SplitBytes(const TiledProduct& product) {
  return AlignUp(ElementsOf(product), kQuad) * sizeof(float);
}

int64_t TilesOf(const TiledProduct& product, const TileSize& size) {
  return product.batches.value * CeilDiv(product.rows, size.rows) *
         CeilDiv(product.columns, size.columns);
}

// A tile size and a number of split-K parts, with the estimated time.
struct TileConfig {
  const TileSize* size = nullptr;
  int64_t splits = 1, fetches = 0;
  double nanoseconds = INFINITY;
};

TileConfig FastestConfig(const TiledProduct& product, int64_t room) {
  const int64_t all_fetches = CeilDiv(product.inner, TiledProduct::kDepth);
  const int64_t most =
      std::clamp<int64_t>(std::min(room, kMaxWorkspace) / SplitBytes(product), 1, kMaxSplits);
  TileConfig best;
  for (const TileSize& size : kTileSizes) {
    for (int64_t wanted = 1; wanted <= most; ++wanted) {
      const int64_t fetches = CeilDiv(all_fetches, wanted), splits = CeilDiv(all_fetches, fetches);
      double time = size.launch.Of(fetches) +
                    CeilDiv(TilesOf(product, size) * splits, kProcessors) * size.block.Of(fetches);
      if (splits > 1)
        time += kAddSplitsNanoseconds + splits * SplitBytes(product) / kSplitBytesPerNanosecond;
      if (time < best.nanoseconds) best = {&size, splits, fetches, time};
    }
  }
  return best;
}

std::vector<Slot> Concatenated(std::vector<Slot> first, const std::vector<Slot>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

std::optional<GpuStep> TiledStep(const Call& call, const Settings& settings, TiledProduct product,
                                 TiledOp op, const CompiledFormula& finish) {
  const bool convolves = op == TiledOp::kConvolution;
  if (PrecisionOf(call, settings) != Precision::kFloat32 || product.inner == 0 ||
      product.inner > kMaxInner ||
      ElementsOf(product) > (convolves ? kMaxOfConvolution : kMaxOfProduct)) {
    return std::nullopt;
  }
  const TileConfig config = FastestConfig(product, call.workspace_limit);
  const int64_t elements = ElementsOf(product);
  product.blocks = TilesOf(product, *config.size) * config.splits;
  product.terms = config.fetches * TiledProduct::kDepth;
  product.split_stride = AlignUp(elements, kQuad);
  product.row_tiles = Divisor::Of(CeilDiv(product.rows, config.size->rows));
  product.column_tiles = Divisor::Of(CeilDiv(product.columns, config.size->columns));
  const std::vector<Slot> operands = {InputSlot(convolves ? 1 : 0), InputSlot(convolves ? 0 : 1)};
  GpuStep step{.name = "cuda/tiles", .nanoseconds = config.nanoseconds};
  if (config.splits == 1) {
    product.formula = finish.formula;
    step.launches = {{config.size->make(product), Concatenated(operands, finish.slots)}};
  } else {
    const Slot splits = AddWorkspace(config.splits * SplitBytes(product), step);
    product.formula = {
        .output = {.view = ViewOf({config.splits * product.split_stride}, {1}, {0})}};
    step.launches = {
        {config.size->make(product), Concatenated(operands, {splits})},
        {AddSplits{product.split_stride / kQuad, elements, int(config.splits), finish.formula},
         Concatenated({splits}, finish.slots)}};
  }
  for (int i = 2; i < call.inputs.size(); ++i) {
    if (call.inputs[i]) step.may_overwrite.push_back(i);
  }
  return step;
}

}  // namespace memfit::cuda
