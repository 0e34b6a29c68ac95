// The contents of an HTML memory report, as plain values. plan_report.h fills it in from a plan,
// and table_report.h from a packed table of buffers. ToHtml embeds it in a page, which the scripts
// in page/ draw.
//
//   absl::Status status = WriteFile("report.html", absl::Cord(ToHtml(ReportOn(plan))));
#ifndef MEMFIT_REPORT_REPORT_H_
#define MEMFIT_REPORT_REPORT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace memfit {

// A report's time axis is counted in "moments". For a plan they are its steps. For a table they are
// the intervals between the distinct times that it names. All ranges are half-open.
struct Report {
  // A rectangle that a block occupies: `bytes` bytes at `offset` from the start of the block,
  // during the moments `begin` to `end`.
  struct Segment {
    int32_t begin = 0, end = 0;
    int64_t offset = 0, bytes = 0;
  };

  // A value that is stored in a block, from its first write until its last reader has run.
  struct StoredValue {
    std::string base_name;  // "x" for the tile "x[8:16]".
    std::string tile;       // "[8:16]", or empty.
    std::string type;
    int64_t bytes = 0;
    int32_t begin = 0, end = 0;
    int32_t parts = 0;  // How many separate writes make it up: several for an in-place Concat.
  };

  enum class Role : uint8_t { kValue, kWorkspace, kOutput, kPinned };

  // A storage of a plan, or a row of a table.
  struct Block {
    std::string name;
    Role role = Role::kValue;
    int32_t family = 0;  // Shared by the tiles of one value, and by the workspaces of one node.
    int32_t begin = 0, end = 0;
    std::optional<int64_t> offset;  // A block without an offset is not drawn on the map.
    int64_t bytes = 0;
    std::vector<Segment> segments;  // The bytes that it occupies: all, except during its gaps.
    std::vector<StoredValue> values;
  };

  // The blocks of one memory map: a memory space, a plan's outputs, or a table.
  struct Area {
    std::string name;
    std::string note;
    std::vector<Block> blocks;
    // The size of the arena. Unset if there is none, as when the offsets serve only for drawing.
    std::optional<int64_t> height;
    std::optional<int64_t> capacity;
  };

  struct Step {
    std::string name, ops, kernel;
    int32_t stream = 0;
  };

  // A labelled number of bytes, with a short explanation.
  struct Figure {
    std::string label;
    int64_t bytes = 0;
    std::string meaning;
  };

  std::string title, subtitle;
  std::string failure;
  std::vector<std::string> notes;
  std::vector<Figure> figures;   // The headline numbers. The remedies try to lower the first.
  std::vector<Figure> remedies;  // The first figure after each of several possible changes.
  std::vector<Figure> passes;    // The peak live bytes as written, and after each pass.

  // A plan has steps. A table has times, one more than it has moments.
  std::vector<Step> steps;
  std::vector<int64_t> times;
  std::vector<Area> areas;

  int32_t moments() const { return times.empty() ? steps.size() : times.size() - 1; }
};

// Renders a self-contained HTML page. The report's strings may hold any bytes; those that are not
// UTF-8 are replaced.
std::string ToHtml(const Report& report);

}  // namespace memfit

#endif  // MEMFIT_REPORT_REPORT_H_
