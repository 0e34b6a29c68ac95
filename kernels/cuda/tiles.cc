#include "memfit/kernels/cuda/tiles.h"

#include <algorithm>
#include <cmath>

#include "memfit/base/bytes.h"

namespace memfit::cuda {
namespace {

// So many results keep a GPU at work in a library's tiles, which are then faster than ours. cuDNN
// needs more, and a second launch for the bias.
constexpr int64_t kFillsTheGpu = kProcessors * 64 * 64;
constexpr int64_t kMaxOfProduct = kFillsTheGpu, kMaxOfConvolution = 8 * kFillsTheGpu;
constexpr int64_t kMaxInner = int64_t{1} << 24;
constexpr int64_t kMaxSplits = 32;
constexpr int64_t kMaxWorkspace = kFillsTheGpu * sizeof(float);

// Times are in nanoseconds, fitted to the layers of eight networks on an H100.
struct Time {
  double Of(int64_t fetches) const { return start + fetches * each_fetch; }

  double start, each_fetch;
};
constexpr double kAddingSplits = 2900;
constexpr double kSplitBytesPerNanosecond = 6000;

struct Size {
  int rows, columns;
  Time launch, block;  // The latter for each block of the busiest processor.
  Grid (*make)(const TiledProduct&);
};

template <int kRows, int kColumns>
constexpr Size SizeOf(Time launch, Time block) {
  return {kRows, kColumns, launch, block,
          [](const TiledProduct& product) -> Grid { return Tiled<kRows, kColumns>{product}; }};
}

constexpr Size kSizes[] = {SizeOf<32, 32>({2200, 290}, {520, 310}),
                           SizeOf<32, 64>({2350, 310}, {890, 530}),
                           SizeOf<64, 64>({1490, 160}, {2640, 1030})};

int64_t ElementsOf(const TiledProduct& product) {
  return product.batches.value * product.rows * product.columns;
}

int64_t SplitBytes(const TiledProduct& product) {
  return AlignUp(ElementsOf(product), kQuad) * sizeof(float);
}

int64_t TilesOf(const TiledProduct& product, const Size& size) {
  return product.batches.value * CeilDiv(product.rows, size.rows) *
         CeilDiv(product.columns, size.columns);
}

struct Cut {
  const Size* size = nullptr;
  int64_t splits = 1, fetches = 0;
  double nanoseconds = INFINITY;
};

Cut QuickestCut(const TiledProduct& product, int64_t room) {
  const int64_t all_fetches = CeilDiv(product.inner, TiledProduct::kDepth);
  const int64_t most =
      std::clamp<int64_t>(std::min(room, kMaxWorkspace) / SplitBytes(product), 1, kMaxSplits);
  Cut best;
  for (const Size& size : kSizes) {
    for (int64_t wanted = 1; wanted <= most; ++wanted) {
      const int64_t fetches = CeilDiv(all_fetches, wanted), splits = CeilDiv(all_fetches, fetches);
      double time = size.launch.Of(fetches) +
                    CeilDiv(TilesOf(product, size) * splits, kProcessors) * size.block.Of(fetches);
      if (splits > 1)
        time += kAddingSplits + splits * SplitBytes(product) / kSplitBytesPerNanosecond;
      if (time < best.nanoseconds) best = {&size, splits, fetches, time};
    }
  }
  return best;
}

std::vector<Slot> Joined(std::vector<Slot> first, const std::vector<Slot>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

std::optional<Pieces> TiledPieces(const Call& call, const Settings& settings, TiledProduct product,
                                  TiledOp op, const CompiledFormula& finish) {
  const bool convolves = op == TiledOp::kConvolution;
  if (PrecisionOf(call, settings) != Precision::kFloat32 || product.inner == 0 ||
      product.inner > kMaxInner ||
      ElementsOf(product) > (convolves ? kMaxOfConvolution : kMaxOfProduct)) {
    return std::nullopt;
  }
  const Cut cut = QuickestCut(product, call.room);
  const int64_t elements = ElementsOf(product);
  product.blocks = TilesOf(product, *cut.size) * cut.splits;
  product.terms = cut.fetches * TiledProduct::kDepth;
  product.split_stride = AlignUp(elements, kQuad);
  product.row_tiles = Divisor::Of(CeilDiv(product.rows, cut.size->rows));
  product.column_tiles = Divisor::Of(CeilDiv(product.columns, cut.size->columns));
  const std::vector<Slot> operands = {InputSlot(convolves ? 1 : 0), InputSlot(convolves ? 0 : 1)};
  Pieces step{.name = "cuda/tiles", .nanoseconds = cut.nanoseconds};
  if (cut.splits == 1) {
    product.formula = finish.formula;
    step.pieces = {{cut.size->make(product), Joined(operands, finish.slots)}};
  } else {
    const Slot splits = AddWorkspace(cut.splits * SplitBytes(product), step);
    product.formula = {.output = {.view = ViewOf({cut.splits * product.split_stride}, {1}, {0})}};
    step.pieces = {
        {cut.size->make(product), Joined(operands, {splits})},
        {AddSplits{product.split_stride / kQuad, elements, int(cut.splits), finish.formula},
         Joined({splits}, finish.slots)}};
  }
  for (int i = 2; i < call.inputs.size(); ++i) {
    if (call.inputs[i]) step.may_overwrite.push_back(i);
  }
  return step;
}

}  // namespace memfit::cuda
