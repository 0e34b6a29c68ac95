#include "memfit/c/pack.h"

#include <algorithm>
#include <span>
#include <stop_token>
#include <vector>

#include "memfit/c/internal/boundary.h"
#include "memfit/planner/packing/pack.h"

namespace memfit::c {
namespace {

std::optional<int64_t> AddressAt(const int64_t* column, size_t row) {
  return column != nullptr && column[row] >= 0 ? std::optional(column[row]) : std::nullopt;
}

absl::StatusOr<std::vector<Buffer>> RowsOf(const memfit_buffers& table) {
  MEMFIT_RETURN_IF_ERROR(CheckPointers({{"lower", table.lower, table.count},
                                        {"upper", table.upper, table.count},
                                        {"size", table.size, table.count},
                                        {"gaps", table.gaps, table.gap_count}}));
  std::vector<Buffer> rows;
  rows.reserve(table.count);
  for (size_t i = 0; i < table.count; ++i) {
    rows.push_back({table.lower[i], table.upper[i], table.size[i],
                    table.alignment != nullptr ? table.alignment[i] : 1, AddressAt(table.offset, i),
                    AddressAt(table.hint, i)});
  }
  for (const memfit_gap& gap : std::span(table.gaps, table.gap_count)) {
    if (gap.buffer < 0 || gap.buffer >= std::ssize(rows))
      return Invalid("gaps: there is no buffer ", gap.buffer, " among ", rows.size());
    rows[gap.buffer].gaps.push_back({gap.lower, gap.upper, gap.window_lower, gap.window_upper});
  }
  return rows;
}

}  // namespace

extern "C" memfit_error* memfit_pack(const memfit_buffers* buffers, const char* const* options,
                                     memfit_progress progress, void* context, int64_t* offsets,
                                     memfit_packing* packing) {
  return Guard({{"buffers", buffers}, {"packing", packing}}, [&] {
    MEMFIT_RETURN_IF_ERROR(CheckPointers({{"offsets", offsets, buffers->count}}));
    std::stop_source stop;
    PackOptions chosen{.stop = stop.get_token()};
    MEMFIT_RETURN_IF_ERROR(ReadOptions(options, {{"capacity", IntoBytes(chosen.capacity)},
                                                 {"minimize", Into(chosen.minimize)},
                                                 {"effort", Into(chosen.effort)},
                                                 {"timeout", Into(chosen.timeout)},
                                                 {"threads", Into(chosen.threads)}}));
    if (progress != nullptr) {
      chosen.progress = [&](const PackProgress& now) {
        if (progress(context, now.lower_bound, now.height) != 0) stop.request_stop();
      };
    }
    MEMFIT_ASSIGN_OR_RETURN(const std::vector<Buffer> rows, RowsOf(*buffers));
    MEMFIT_ASSIGN_OR_RETURN(const Packing found, Pack(rows, chosen));
    std::fill(std::ranges::copy(found.offsets, offsets).out, offsets + rows.size(), -1);
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
    *packing = {PackStatusName(found.status).data(), found.fits(), found.height, found.lower_bound};
    return absl::OkStatus();
  });
}

}  // namespace memfit::c
