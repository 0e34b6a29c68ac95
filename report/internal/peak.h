// Computes the live bytes of a report's area at each moment, and which blocks make up their peak.
// html.cc adds the result to the page.
#ifndef MEMFIT_REPORT_INTERNAL_PEAK_H_
#define MEMFIT_REPORT_INTERNAL_PEAK_H_

#include <cstdint>
#include <span>
#include <vector>

#include "memfit/report/report.h"

namespace memfit {

struct Peak {
  // The blocks of one family that are live at the peak.
  struct Holder {
    int32_t block = 0;  // The index of the first of them.
    int32_t count = 0;
    int64_t bytes = 0;
    int64_t peak_without = 0;  // The peak live bytes if the whole family took no bytes.
  };

  std::vector<int64_t> live_bytes;  // One for each moment.
  int32_t moment = 0;               // The first moment with the most live bytes.
  std::vector<Holder> holders;      // The largest come first.
};

// Takes O((segments + moments) log moments).
Peak PeakOf(std::span<const Report::Block> blocks, int32_t moments);

}  // namespace memfit

#endif  // MEMFIT_REPORT_INTERNAL_PEAK_H_
