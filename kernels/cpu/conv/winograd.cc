// A block of tiles is multiplied by one panel of the filters, a few input channels at a time: both
// are transformed into the workspace, and one small GEMM runs for each point of the transform. The
// filters are transformed again for each block, unless they are small enough to stay in the
// workspace. So no transformed copy of all the weights is ever stored.
#include "memfit/kernels/cpu/conv/winograd.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/simd/winograd.h"
#include "memfit/kernels/cpu/simd/winograd_accuracy.h"

namespace memfit::cpu {
namespace {

// A thread's workspace must stay in L2, beside the input and the weights that stream through.
constexpr int64_t kMaxPartBytes = 704 << 10;
constexpr int64_t kMaxTiles = kMaxStripTiles;         // Per block.
constexpr int64_t kMaxResidentTiles = 2 * kTileRows;  // More would gain nothing.
constexpr int64_t kMaxPassTiles = 4096;
constexpr int64_t kMinChannels = 8, kMaxChannels = 64;

// A workspace must save this fraction of the time for each of its bytes.
constexpr double kPriceOfBytes = 0.1 / (1 << 20);

// The sizes of what a thread holds at once, and so the layout of its workspace.
struct Blocking {
  int64_t input_row() const { return AlignUp(channels, kMaxLanes); }
  int64_t sums_row() const { return AlignUp(columns, kMaxLanes); }
  int filter_points() const { return resident ? variant->points() : variant->band; }
  int64_t floats() const {
    return variant->points() * (PointStride(tiles, input_row()) + PointStride(tiles, sums_row())) +
           filter_points() * PointStride(channels, sums_row()) +
           widened_taps * channels * sums_row();
  }
  // The stride between points is an odd number of cache lines, so that they do not map to the same
  // cache set.
  static int64_t PointStride(int64_t rows, int64_t row) { return rows * row | kMaxLanes; }

  const WinogradVariant* variant = nullptr;
  int64_t channels = 0, columns = 0;
  bool resident = false;     // Whether the whole filter is transformed once, for all blocks.
  int64_t widened_taps = 0;  // The taps of a narrow filter, which is widened for its transform.
  int64_t tiles = 0;
  WorkSplit split;  // Its rows are tiles, and its columns are panels.
};

bool MatchesFilter(const WinogradVariant& variant, const Window& window) {
  return variant.y.taps == window.y.taps && variant.x.taps == window.x.taps;
}

class Winograd {
 public:
  Winograd(const Call& call, const Gemm& direct, ThreadPoolPtr pool)
      : window_(call), panels_(direct.panels()), direct_(direct), pool_(std::move(pool)) {}

  // Picks the best blocking whose workspace fits in `room` bytes. Returns false if none beats the
  // direct kernel.
  bool Plan(int64_t room) {
    double time = direct_.time();
    const auto consider = [&](Blocking candidate) {
      if (direct_.widener()) candidate.widened_taps = panels_.taps();
      if (!Fit(candidate, room)) return;
      const double bytes = PartFloats(candidate) * kFloatBytes;
      const double price = candidate.split.time * (1 + kPriceOfBytes * bytes);
      if (price >= time) return;
      time = price;
      blocking_ = candidate;
    };
    const int64_t channels = panels_.channels(), lanes = routines_.lanes;
    const int64_t whole = AlignUp(panels_.width(), lanes), half = AlignUp(whole / 2, lanes);
    for (const WinogradVariant& variant : FindWinogradVariants()) {
      if (!MatchesFilter(variant, window_)) continue;
      for (const int64_t columns : {whole, half}) {
        if (channels <= kMaxChannels) consider({&variant, channels, columns, true});
        for (int64_t most = kMaxChannels; most >= 2 * kMinChannels; most /= 2) {
          if (most / 2 < channels || most == 2 * kMinChannels)
            consider({&variant, std::min(most, channels), columns});
        }
        if (half < 2 * lanes) break;
      }
    }
    return blocking_.variant != nullptr;
  }

  void Run(const Launch& launch) const {
    pool_->Run(blocking_.split.parts(), [&](int part) { RunShard(launch, part); });
  }

  std::string name() const {
    return absl::StrCat("cpu/winograd", blocking_.variant->y.outputs, "x",
                        blocking_.variant->x.outputs);
  }
  double time() const { return blocking_.split.time; }
  int64_t workspace_bytes() const {
    return blocking_.split.parts() * PartFloats(blocking_) * kFloatBytes;
  }
  std::vector<int> overwritable() const { return direct_.epilogue().Overwritable(false); }

 private:
  // The tiles from `first` on, each with a flag that says whether Winograd is accurate for it.
  struct Tiles {
    int64_t first = 0;
    std::span<bool> accurate;
  };

  // A block of tiles, and some columns of a panel.
  struct Job {
    const Launch& launch;
    PointMatrices input, filter, sums;
    float* widened = nullptr;
    const RowStart* rows = nullptr;
    Tiles block;
    Panels::Panel panel;
    int64_t column = 0, columns = 0;  // Within the panel.
  };

  // Tiles that are neighbours on one line.
  struct Strip {
    int64_t row, tiles;          // `row` counts the tiles of the strips before it.
    int64_t image, line, pixel;  // The position of its first output.
    int64_t lines, pixels;       // Its size, cut off at the edge of the output.
  };

  // The direct kernel, which computes the inaccurate tiles last, uses the same workspace.
  int64_t PartFloats(const Blocking& blocking) const {
    return std::max(blocking.floats(), direct_.k_block_floats());
  }

  int64_t TilesAcross(const WinogradVariant& variant) const {
    return CeilDiv(window_.x.outputs, variant.x.outputs);
  }
  int64_t TilesDown(const WinogradVariant& variant) const {
    return CeilDiv(window_.y.outputs, variant.y.outputs);
  }

  // Returns the tiles per block: the most that are useful and fit in `bytes`, or fewer if that
  // divides a thread's `share` of the tiles more evenly. Returns 0 if none fits.
  static int64_t TilesFor(Blocking blocking, int64_t share, int64_t bytes) {
    blocking.tiles = 0;
    const int64_t spare = std::min(bytes, kMaxPartBytes) / kFloatBytes - blocking.floats();
    const int64_t each = blocking.variant->points() * (blocking.input_row() + blocking.sums_row());
    const int64_t most = std::min(spare / each, blocking.resident ? kMaxResidentTiles : kMaxTiles);
    return most < 1 ? 0 : CeilDiv(share, CeilDiv(share, most));
  }

  // Sets the blocking's work split and tiles per block. Returns false if it does not fit in `room`.
  bool Fit(Blocking& blocking, int64_t room) const {
    const int64_t tiles =
        window_.images * TilesDown(*blocking.variant) * TilesAcross(*blocking.variant);
    const auto time = [&](int64_t share, int64_t panels, int parts) {
      blocking.tiles = TilesFor(blocking, share, room / parts);
      return blocking.tiles > 0 ? TimeOf(blocking, share, panels) : INFINITY;
    };
    const WorkSplit split = blocking.split =
        BestWorkSplit(pool_->threads(), tiles, panels_.count(), time);
    blocking.tiles = TilesFor(blocking, CeilDiv(tiles, split.row_parts), room / split.parts());
    return blocking.tiles > 0;
  }

  // Estimates one thread's time. The transforms are limited by L2 bandwidth, which their counts of
  // operations allow for.
  double TimeOf(const Blocking& blocking, int64_t tiles, int64_t panels) const {
    const auto& [variant, channels, columns, resident, widened_taps, height, split] = blocking;
    const double depth = panels_.channels(), blocks = CeilDiv(tiles, height);
    const double width = 1.0 * panels * panels_.columns() * panels_.groups() / panels_.count();
    const double products = variant->points() * std::max(width / columns, 1.0);
    const double filter =
        VectorTime(products * depth * columns, 7) + VectorTime(widened_taps * depth * width, 3);
    const double block =
        products *
            (depth / channels *
                 (MultiplyTime(height, columns, channels) + VectorTime(height * columns, 2)) +
             VectorTime(height * (AlignUp(depth, routines_.lanes) + columns), 8)) +
        VectorTime(height * width * variant->y.outputs * variant->x.outputs,
                   direct_.epilogue().operations()) +
        (panels < panels_.count() ? CrossCoreTime(height * variant->y.outputs * variant->x.outputs *
                                                  (depth / 2 + width) * kFloatBytes)
                                  : 0);
    return WeightStreamingTime(block + filter,
                               width * panels_.depth() * ByteWidth(panels_.dtype())) +
           (blocks - 1) * (resident ? block : block + filter);
  }

  void RunShard(const Launch& launch, int part) const {
    const auto [tile_begin, tile_end, panel_begin, panel_end] = blocking_.split.ShardOf(part);
    float* next = AsFloats(launch.workspaces[0]) + part * PartFloats(blocking_);
    const auto take = [&](int points, int64_t rows, int64_t row) {
      const int64_t stride = Blocking::PointStride(rows, row);
      return PointMatrices{std::exchange(next, next + points * stride), stride, row};
    };
    const int points = blocking_.variant->points();
    Job job{launch, take(points, blocking_.tiles, blocking_.input_row()),
            take(blocking_.filter_points(), blocking_.channels, blocking_.sums_row()),
            take(points, blocking_.tiles, blocking_.sums_row())};
    job.widened = next;
    RowStart rows[kMaxTiles];
    for (int64_t i = 0; i < blocking_.tiles; ++i) rows[i] = {i * job.input.row_stride, 0};
    job.rows = rows;
    bool accurate[kMaxPassTiles];
    const int64_t pass = kMaxPassTiles / blocking_.tiles * blocking_.tiles;
    for (int64_t begin = panel_begin, end = 0; begin < panel_end; begin = end) {
      end = std::min(panel_end, (panels_[begin].group + 1) * panels_.per_group());
      for (int64_t first = tile_begin; first < tile_end; first += pass)
        RunPass(job, {first, std::span(accurate, std::min(pass, tile_end - first))}, begin, end);
    }
  }

  // Computes some tiles for some panels of one group. Tiles are checked for accuracy just before
  // their first use, which also brings their input into the cache.
  void RunPass(Job& job, const Tiles& tiles, int64_t panel_begin, int64_t panel_end) const {
    const FilterStats filters =
        panels_.FilterStatsOf(AsFloats(job.launch.inputs[1]), panel_begin, panel_end);
    const int64_t count = tiles.accurate.size();
    PixelNormCache norms;
    int64_t checked = 0;
    for (int64_t index = panel_begin; index < panel_end; ++index) {
      job.panel = panels_[index];
      for (job.column = 0; job.column < job.panel.columns; job.column += blocking_.columns) {
        job.columns = std::min(blocking_.columns, job.panel.columns - job.column);
        bool has_filter = false;
        for (int64_t i = 0; i < count; i += blocking_.tiles) {
          job.block = {tiles.first + i,
                       tiles.accurate.subspan(i, std::min(blocking_.tiles, count - i))};
          while (checked < i + std::ssize(job.block.accurate)) {
            checked += CheckStrip(job, {tiles.first + checked, tiles.accurate.subspan(checked)},
                                  filters, norms);
          }
          if (std::ranges::count(job.block.accurate, true) == 0) continue;
          RunJob(job, std::exchange(has_filter, blocking_.resident));
        }
      }
    }
    RunDirectly(job, tiles, panel_begin, panel_end);
  }

  // Sets the flags of the first of `tiles`, up to the end of their line, and returns how many. The
  // strips of one line after another then share their overlapping pixels' norms.
  int64_t CheckStrip(const Job& job, Tiles tiles, const FilterStats& filters,
                     PixelNormCache& norms) const {
    const int64_t across = TilesAcross(*blocking_.variant);
    tiles.accurate = tiles.accurate.first(
        std::min({std::ssize(tiles.accurate), kMaxStripTiles, across - tiles.first % across}));
    std::ranges::fill(tiles.accurate, std::isfinite(filters.shortfall));
    ForEachStrip(tiles, true, [&](const Strip& strip) {
      FindAccurateTiles(*blocking_.variant, InputOf(job, strip, 0, panels_.channels()), strip.lines,
                        strip.pixels, filters, norms, tiles.accurate.data());
    });
    return std::ssize(tiles.accurate);
  }

  void RunJob(const Job& job, bool has_filter) const {
    for (int64_t first = 0; first < panels_.channels(); first += blocking_.channels) {
      const int64_t channels = std::min(blocking_.channels, panels_.channels() - first);
      ForEachStrip(job.block, true, [&](const Strip& strip) {
        blocking_.variant->transform_input(InputOf(job, strip, first, channels),
                                           From(job.input, strip.row));
      });
      Multiply(job, first, channels, has_filter);
    }
    ForEachStrip(job.block, true, [&](const Strip& strip) { TransformOutput(job, strip); });
  }

  // Computes the inaccurate tiles with the direct kernel, in as few ranges of GEMM rows as
  // possible.
  void RunDirectly(const Job& job, const Tiles& tiles, int64_t panel_begin,
                   int64_t panel_end) const {
    WorkSplit::Shard range{0, 0, panel_begin, panel_end};
    ForEachStrip(tiles, false, [&](const Strip& strip) {
      for (int64_t line = 0; line < strip.lines; ++line) {
        const int64_t row = OutputRow(strip, line);
        if (row != range.row_end) {
          direct_.Run(job.launch, range, job.input.data);
          range.row_begin = row;
        }
        range.row_end = row + strip.pixels;
      }
    });
    direct_.Run(job.launch, range, job.input.data);
  }

  // Returns the job's weights for some input channels of each tap, as float32.
  FilterRows Weights(const Job& job, int64_t first, int64_t channels) const {
    if (!direct_.widener()) {
      const std::byte* const row = panels_.RowsOf(job.launch.inputs[1], job.panel, first, 1).data();
      return {AsFloats(row) + job.column, panels_.channels() * job.panel.columns, job.panel.columns,
              channels, job.columns};
    }
    const int64_t stride = blocking_.sums_row();
    for (int64_t tap = 0; tap < panels_.taps(); ++tap) {
      direct_.widener()->Widen(
          job.launch, job.panel,
          {tap * panels_.channels() + first, channels, job.column, job.columns},
          job.widened + tap * channels * stride, stride);
    }
    return {job.widened, channels * stride, stride, channels, job.columns};
  }

  // Visits the strips of those tiles whose flag equals `accurate`.
  void ForEachStrip(const Tiles& tiles, bool accurate,
                    absl::FunctionRef<void(const Strip&)> visit) const {
    const WinogradVariant& variant = *blocking_.variant;
    const int64_t across = TilesAcross(variant), down = TilesDown(variant);
    const auto begin = tiles.accurate.begin(), end = tiles.accurate.end();
    int64_t row = 0;
    for (auto at = begin; (at = std::find(at, end, accurate)) != end;) {
      const int64_t tile = tiles.first + (at - begin), band = tile / across, along = tile % across;
      const int64_t count = std::find(at, at + std::min(across - along, end - at), !accurate) - at;
      const int64_t line = band % down * variant.y.outputs, pixel = along * variant.x.outputs;
      visit({row, count, band / down, line, pixel,
             std::min<int64_t>(variant.y.outputs, window_.y.outputs - line),
             std::min(count * variant.x.outputs, window_.x.outputs - pixel)});
      row += count;
      at += count;
    }
  }

  // Returns the GEMM row of the first output pixel on one of a strip's lines.
  int64_t OutputRow(const Strip& strip, int64_t line) const {
    return (strip.image * window_.y.outputs + strip.line + line) * window_.x.outputs + strip.pixel;
  }

  static PointMatrices From(PointMatrices all, int64_t row) {
    all.data += row * all.row_stride;
    return all;
  }

  InputTiles InputOf(const Job& job, const Strip& strip, int64_t first, int64_t channels) const {
    const auto& [images, image_stride, y, x] = window_;
    return {.x = AsFloats(job.launch.inputs[0]) + strip.image * image_stride +
                 job.panel.group * panels_.channels() + first,
            .line_stride = y.input_stride,
            .pixel_stride = x.input_stride,
            .lines = y.inputs,
            .pixels = x.inputs,
            .first_line = y.At(strip.line, 0),
            .first_pixel = x.At(strip.pixel, 0),
            .tiles = strip.tiles,
            .channels = channels};
  }

  // Returns what to prefetch during one point's GEMM: its share of the next channels' weights, or
  // of the next panel's first ones.
  std::span<const std::byte> Upcoming(const Job& job, int64_t next_channel, uint32_t point) const {
    const uint32_t shares = blocking_.variant->points() / static_cast<uint32_t>(panels_.taps());
    if (point / shares >= panels_.taps()) return {};
    const int64_t row = next_channel < panels_.channels() ? next_channel : panels_.depth();
    const std::span<const std::byte> rows =
        panels_.RowsOf(job.launch.inputs[1], job.panel, row + point / shares * panels_.channels(),
                       blocking_.channels);
    const uint32_t share = static_cast<uint32_t>(rows.size()) / shares;
    return rows.subspan(size_t{point % shares} * share, share);
  }

  void Multiply(const Job& job, int64_t first, int64_t channels, bool has_filter) const {
    const WinogradVariant& variant = *blocking_.variant;
    const FilterRows weights = has_filter ? FilterRows() : Weights(job, first, channels);
    const Segment segment{.depth = channels};
    GemmJob gemm{.a = job.input.data,
                 .rows = std::span(job.rows, std::ranges::count(job.block.accurate, true)),
                 .segments = std::span(&segment, 1),
                 .b_stride = job.filter.row_stride,
                 .columns = AlignUp(job.columns, routines_.lanes),
                 .sink = {job.sums.data, job.sums.row_stride}};
    PointMatrices filter = job.filter;
    for (int band = 0, point = 0; point < variant.points(); ++band) {
      if (!has_filter) variant.transform_filter(weights, band, filter);
      for (int i = 0; i < variant.band; ++i, ++point) {
        gemm.b = filter.data + i * filter.point_stride;
        if (first > 0) gemm.initial = {gemm.sink.data, gemm.sink.stride};
        if (!has_filter) gemm.upcoming = Upcoming(job, first + channels, point);
        routines_.multiply(gemm);
        gemm.a += job.input.point_stride;
        gemm.sink.data += job.sums.point_stride;
      }
      if (blocking_.resident) filter.data += variant.band * filter.point_stride;
    }
  }

  void TransformOutput(const Job& job, const Strip& strip) const {
    const Epilogue& epilogue = direct_.epilogue();
    const int64_t column = job.panel.column + job.column;
    const auto block = [&](int64_t line) {
      return Epilogue::Block{OutputRow(strip, line), strip.pixels, column, job.columns};
    };
    Sink sinks[kMaxTileLines];
    for (int64_t i = 0; i < strip.lines; ++i) sinks[i] = epilogue.SinkFor(job.launch, block(i));
    blocking_.variant->transform_output(From(job.sums, strip.row),
                                        {std::span(sinks, strip.lines), strip.pixels, job.columns,
                                         epilogue.Bias(job.launch, column)});
    for (int64_t i = 0; i < strip.lines; ++i) epilogue.FinishBlock(job.launch, block(i), sinks[i]);
  }

  GemmRoutines routines_ = FindGemmRoutines();
  Window window_;
  Panels panels_;
  Gemm direct_;
  ThreadPoolPtr pool_;
  Blocking blocking_;
};

}  // namespace

bool IsWinogradEligible(const Call& call, const Panels& panels) {
  const auto is_ones = [&](std::string_view name) {
    return std::ranges::max(call.attributes().List(name)) == 1;
  };
  const auto matches = [window = Window(call)](const auto& variant) {
    return MatchesFilter(variant, window);
  };
  return std::min(panels.channels(), panels.columns()) >= kMinChannels && !panels.format().scaled &&
         is_ones("strides") && is_ones("dilations") &&
         std::ranges::any_of(FindWinogradVariants(), matches);
}

Choice ChooseWinograd(const Call& call, const Gemm& direct, const ThreadPoolPtr& pool) {
  if (call.workspace_limit == 0) return std::nullopt;
  Winograd winograd(call, direct, pool);
  if (!winograd.Plan(call.workspace_limit)) return std::nullopt;
  std::string name = winograd.name();
  return ChoiceFromCostedRunner(std::move(name), std::move(winograd));
}

}  // namespace memfit::cpu
