#include "memfit/report/table_report.h"

#include <algorithm>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"

namespace memfit {
namespace {

constexpr double kRemedyEffort = 0.1;

std::vector<int64_t> TimesOf(std::span<const Buffer> buffers) {
  std::vector<int64_t> times;
  for (const Buffer& buffer : buffers) {
    times.insert(times.end(), {buffer.lower, buffer.upper});
    for (const Gap& gap : buffer.gaps) times.insert(times.end(), {gap.lower, gap.upper});
  }
  std::ranges::sort(times);
  times.erase(std::unique(times.begin(), times.end()), times.end());
  return times;
}

Report::Block BlockOf(const Buffer& buffer, std::span<const int64_t> times) {
  const auto moment = [&](int64_t time) -> int32_t {
    return std::ranges::lower_bound(times, time) - times.begin();
  };
  Report::Block block{.role = buffer.offset ? Report::Role::kPinned : Report::Role::kValue,
                      .begin = moment(buffer.lower),
                      .end = moment(buffer.upper),
                      .offset = buffer.offset,
                      .bytes = buffer.size};
  int32_t reached = block.begin;
  const auto hold = [&](int32_t end, int64_t offset, int64_t bytes) {
    if (reached < end && bytes > 0) block.segments.push_back({reached, end, offset, bytes});
    reached = end;
  };
  std::vector<Gap> gaps = buffer.gaps;
  std::ranges::sort(gaps, {}, &Gap::lower);
  for (const Gap& gap : gaps) {
    if (gap.lower == gap.upper) continue;
    hold(moment(gap.lower), 0, buffer.size);
    hold(moment(gap.upper), gap.window_lower, gap.window_upper - gap.window_lower);
  }
  hold(block.end, 0, buffer.size);
  return block;
}

std::vector<Report::Figure> RemediesFor(std::span<const Buffer> buffers, const Packing& packing,
                                        bool stopped_at_fit) {
  std::vector<Report::Figure> remedies;
  const auto repack = [&](std::span<const Buffer> changed, const char* label, const char* meaning) {
    const absl::StatusOr<Packing> other = Pack(changed, {.effort = kRemedyEffort});
    if (other.ok() && other->height < packing.height)
      remedies.push_back({label, other->height, meaning});
  };
  const auto relax = [&](absl::FunctionRef<void(Buffer&)> change, const char* label) {
    std::vector<Buffer> changed(buffers.begin(), buffers.end());
    std::ranges::for_each(changed, change);
    if (!std::ranges::equal(changed, buffers)) repack(changed, label, "Packed again, briefly");
  };
  if (packing.height == packing.max_load) return remedies;
  if (stopped_at_fit) repack(buffers, "--minimize", "Goes on below the capacity");
  relax([](Buffer& buffer) { buffer.offset.reset(); }, "Without the pins");
  relax([](Buffer& buffer) { buffer.alignment = 1; }, "Without alignment");
  if (packing.lower_bound < packing.height) {
    remedies.push_back({"A perfect packing", packing.lower_bound,
                        "A bound, which a greater --effort may or may not reach"});
  }
  return remedies;
}

}  // namespace

Report ReportOn(const BufferTable& table, const Packing& packing, std::optional<int64_t> capacity) {
  const std::span<const Buffer> buffers = table.buffers();
  const bool placed = packing.offsets.size() == buffers.size();
  Report report{
      .subtitle = absl::StrCat(buffers.size(), buffers.size() == 1 ? " buffer, " : " buffers, ",
                               PackStatusName(packing.status)),
      .times = TimesOf(buffers)};
  Report::Area& area = report.areas.emplace_back();
  area.name = "buffers";
  area.capacity = capacity;
  for (size_t row = 0; row < buffers.size(); ++row) {
    Report::Block& block = area.blocks.emplace_back(BlockOf(buffers[row], report.times));
    block.name = table.id(row);
    block.family = row;
    if (placed) block.offset = packing.offsets[row];
  }
  if (placed) {
    area.height = packing.height;
    report.figures = {{"Height", packing.height, "of the lowest packing found"},
                      {"Lower bound", packing.lower_bound, "no packing is lower"}};
    report.remedies =
        RemediesFor(buffers, packing, capacity && packing.status == PackStatus::kFeasible);
  } else {
    area.note = "There is no packing, so only the pinned buffers are on the map.";
  }
  report.figures.push_back({"Peak", packing.max_load, "the most that is live at one time"});
  if (capacity) report.figures.push_back({"Capacity", *capacity, "as asked for"});
  return report;
}

}  // namespace memfit
