// Implements ToHtml of report.h: writes the report as JSON, and embeds that in the page with the
// style sheet and the scripts. page/data.js reads the JSON.
#include <span>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "memfit/report/internal/peak.h"
#include "memfit/report/page/page_text.h"
#include "memfit/report/report.h"
#include "nlohmann/json.hpp"

namespace memfit {
namespace {

using Json = nlohmann::json;

constexpr size_t kHoldersListed = 200;

// Writes an integer without loss. JavaScript would round one beyond 2^53, so that is written as a
// string.
Json Exact(int64_t number) {
  constexpr int64_t kSafe = int64_t{1} << 53;
  return -kSafe < number && number < kSafe ? Json(number) : Json(absl::StrCat(number));
}

Json ExactOrNull(std::optional<int64_t> number) { return number ? Exact(*number) : Json(); }

template <typename Items, typename Write>
Json List(const Items& items, Write write) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(write(item));
  return list;
}

// Records that can be numerous are written as arrays, which are shorter than objects.

Json SegmentRow(const Report::Segment& segment) {
  return Json::array({segment.begin, segment.end, Exact(segment.offset), Exact(segment.bytes)});
}

Json StoredValueRow(const Report::StoredValue& value) {
  return Json::array({value.base_name, value.tile, value.type, Exact(value.bytes), value.begin,
                      value.end, value.parts});
}

Json BlockRow(const Report::Block& block) {
  const bool whole = block.segments.size() == 1 && block.segments[0].begin == block.begin &&
                     block.segments[0].end == block.end && block.segments[0].bytes == block.bytes;
  return Json::array({block.name, block.role, block.family, block.begin, block.end,
                      ExactOrNull(block.offset), Exact(block.bytes),
                      List(block.values, StoredValueRow),
                      whole ? Json() : List(block.segments, SegmentRow)});
}

Json StepRow(const Report::Step& step) {
  return Json::array({step.name, step.ops, step.kernel, step.stream});
}

Json FigureObject(const Report::Figure& figure) {
  return {{"label", figure.label}, {"bytes", Exact(figure.bytes)}, {"meaning", figure.meaning}};
}

Json HolderObject(const Peak::Holder& holder) {
  return {{"block", holder.block},
          {"count", holder.count},
          {"bytes", Exact(holder.bytes)},
          {"peakWithout", Exact(holder.peak_without)}};
}

Json AreaObject(const Report::Area& area, int32_t moments) {
  const Peak peak = PeakOf(area.blocks, moments);
  const auto listed = std::span(peak.holders).first(std::min(peak.holders.size(), kHoldersListed));
  return {{"name", area.name},
          {"note", area.note},
          {"height", ExactOrNull(area.height)},
          {"capacity", ExactOrNull(area.capacity)},
          {"loads", List(peak.live_bytes, Exact)},
          {"peakMoment", peak.moment},
          {"holders", List(listed, HolderObject)},
          {"holderCount", peak.holders.size()},
          {"blocks", List(area.blocks, BlockRow)}};
}

}  // namespace

std::string ToHtml(const Report& report) {
  Json json = {{"title", report.title},
               {"subtitle", report.subtitle},
               {"failure", report.failure},
               {"notes", report.notes},
               {"figures", List(report.figures, FigureObject)},
               {"remedies", List(report.remedies, FigureObject)},
               {"passes", List(report.passes, FigureObject)},
               {"steps", List(report.steps, StepRow)},
               {"times", List(report.times, Exact)}};
  json["areas"] = List(
      report.areas, [&](const Report::Area& area) { return AreaObject(area, report.moments()); });
  // Escapes every '<', so that no name can close the script element or start an HTML comment in it.
  const std::string data = absl::StrReplaceAll(
      json.dump(-1, ' ', false, Json::error_handler_t::replace), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(
      kPageHtml, {{"/*STYLE*/", kPageStyle}, {"/*DATA*/", data}, {"/*SCRIPT*/", kPageScript}});
}

}  // namespace memfit
