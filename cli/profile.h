// The per-step profiler behind `run --profile` and `run --trace`.
#ifndef MEMFIT_CLI_PROFILE_H_
#define MEMFIT_CLI_PROFILE_H_

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "memfit/cli/summary.h"

namespace memfit {

// Times each launch on the host. Steps that compute tiles of one node are summed. Concurrent runs
// are not supported.
class Profile {
 public:
  // For ExecutorOptions::instrument. This must outlive the kernel's launches.
  Kernel Instrument(const Plan& plan, const Step& step, Kernel kernel);

  // Call this after each run. `counts` is false for the warm-up, which the means leave out.
  void EndRun(bool counts);

  // Adds the mean of the runs, by node and by kernel.
  void Report(int threads, Summary& summary) const;

  // The last run, in the Trace Event Format, which Perfetto opens.
  std::string Trace() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct Totals {
    void operator+=(const Totals& other);

    double launches = 0, nanoseconds = 0, flops = 0, bytes = 0;
  };

  struct Row {
    std::string node, kernel, result;
    Totals totals;
  };

  struct Event {
    Row* row;
    double flops, bytes;
    Clock::time_point start, end;
  };

  std::deque<Row> rows_;  // In the order of their first steps.
  std::map<std::pair<std::string, std::string>, Row*> by_name_;
  std::vector<Event> events_, last_run_;
  int64_t runs_ = 0;
};

}  // namespace memfit

#endif  // MEMFIT_CLI_PROFILE_H_
