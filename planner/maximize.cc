#include "memfit/planner/maximize.h"

#include <algorithm>
#include <map>

#include "memfit/base/status.h"
#include "memfit/graph/specialize/bindings.h"
#include "memfit/graph/validate.h"

namespace memfit {
namespace {

constexpr int64_t kAllTriedUpTo = 1024;
constexpr int64_t kMinScanLength = 64;
constexpr int64_t kPastAll = kMaxTensorBytes + 1;

class Search {
 public:
  explicit Search(absl::FunctionRef<absl::Status(int64_t)> plan_at) : plan_at_(plan_at) {}

  absl::StatusOr<Maximum> Run() && {
    const std::optional<int64_t> first = First();
    MEMFIT_RETURN_IF_ERROR(fatal_);
    if (!first) return Outcome(1);
    scan_length_ = std::clamp(2 * *first, kMinScanLength, 2 * kAllTriedUpTo);
    int64_t best = Outcome(*first).ok() ? GallopFrom(*first, *first) : *first;
    while (const std::optional<int64_t> fit = FitBeyond(best)) best = GallopFrom(*fit, *fit - best);
    MEMFIT_RETURN_IF_ERROR(fatal_);
    MEMFIT_RETURN_IF_ERROR(Outcome(best));
    return Maximum{.extent = best, .next = NextValid(best + 1)};
  }

 private:
  const absl::Status& Outcome(int64_t extent) {
    if (!fatal_.ok()) return fatal_;
    const auto [known, is_new] = outcomes_.try_emplace(extent);
    if (is_new) known->second = plan_at_(extent);
    if (absl::IsInternal(known->second)) fatal_ = known->second;
    return known->second;
  }

  bool IsValid(int64_t extent) {
    return Outcome(extent).ok() || absl::IsOutOfRange(Outcome(extent));
  }

  std::optional<int64_t> First() {
    for (int64_t extent = 1; extent < kPastAll; extent += extent < kAllTriedUpTo ? 1 : extent) {
      if (IsValid(extent)) return extent;
    }
    return std::nullopt;
  }

  // Returns the first valid extent from `begin` on, looking at most `scan_length_` further and
  // stopping before `end`.
  std::optional<int64_t> NextValid(int64_t begin, int64_t end = kPastAll) {
    for (int64_t extent = begin; extent < std::min(begin + scan_length_ + 1, end); ++extent) {
      if (IsValid(extent)) return extent;
    }
    return std::nullopt;
  }

  // Returns the largest fitting extent found from `fit`, by doubling `step` until a probe fails and
  // then bisecting.
  int64_t GallopFrom(int64_t fit, int64_t step) {
    for (int64_t end = kPastAll; end - fit > 1;) {
      const int64_t probe = fit + std::min(step, (end - fit) / 2);
      if (const std::optional<int64_t> valid = NextValid(probe, end);
          valid && Outcome(*valid).ok()) {
        fit = *valid;
        step = std::min(2 * step, kPastAll);
      } else {
        end = probe;
      }
    }
    return fit;
  }

  std::optional<int64_t> FitBeyond(int64_t extent) {
    std::optional<int64_t> valid = extent;
    for (int i = 0; i < kExtentsBeyond && (valid = NextValid(*valid + 1)); ++i) {
      if (Outcome(*valid).ok()) return valid;
    }
    return std::nullopt;
  }

  const absl::FunctionRef<absl::Status(int64_t)> plan_at_;
  std::map<int64_t, absl::Status> outcomes_;
  absl::Status fatal_;
  int64_t scan_length_ = kMinScanLength;
};

}  // namespace

absl::StatusOr<Maximum> LargestFit(absl::FunctionRef<absl::Status(int64_t extent)> plan_at) {
  return Search(plan_at).Run();
}

absl::StatusOr<Maximum> Maximize(const GraphPtr& source, const Target& target, PlanOptions options,
                                 const std::string& symbol) {
  if (!options.budget) return Invalid("'", symbol, "' can be maximized only under a budget");
  if (!options.bindings.emplace(symbol, 1).second)
    return Invalid("'", symbol, "' cannot both have an extent and be maximized");
  options.inputs.reset();
  MEMFIT_RETURN_IF_ERROR(Validate(*source));
  MEMFIT_RETURN_IF_ERROR(BindInputs(*source, std::nullopt, options.bindings).status());
  return LargestFit([&](int64_t extent) {
    options.bindings[symbol] = extent;
    return At(PlanValidGraph(source, target, options).status(), "with ", symbol, "=", extent);
  });
}

}  // namespace memfit
