// The strategies that repeat a greedy pass, and learn from where it overflows.
#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "memfit/planner/packing/first_fit.h"
#include "memfit/planner/packing/noise.h"
#include "memfit/planner/packing/skyline.h"
#include "memfit/planner/packing/strategy.h"
#include "memfit/planner/packing/urgency.h"

namespace memfit::packing {
namespace {

// The order for each pass of a greedy rule. An episode starts from some taste; after each pass the
// sections that overflowed gain weight, so that what crosses them is placed sooner.
class Coach {
 public:
  struct Opening {
    int sharpness;
    Taste taste;
  };

  // The first passes are the `openings`, which must outlive it, as they are.
  Coach(const Problem& problem, std::span<const Opening> openings, uint64_t seed)
      : problem_(problem), openings_(openings), noise_(seed) {}

  std::vector<int64_t> NextUrgencies(Budget& budget) {
    if (passes_left_ == 0) StartEpisode();
    --passes_left_;
    budget.Spend(15 * problem_.item_count());
    return Urgencies(problem_, weights_, taste_, noise_);
  }

  void Learn(const Offsets& offsets, int64_t target) {
    if (passes_left_ == 0) return;
    // For each section, how many items overflow in it.
    std::vector<int32_t> overflows(problem_.section_count() + 1);
    for (int32_t i = 0; i < problem_.item_count(); ++i) {
      const Item& item = problem_.item(i);
      if (offsets[i] <= target - item.size) continue;
      ++overflows[item.begin];
      --overflows[item.end];
    }
    std::partial_sum(overflows.begin(), overflows.end(), overflows.begin());
    const int64_t sections = overflows.size() - std::ranges::count(overflows, 0);
    const int64_t gain =
        std::reduce(weights_.begin(), weights_.end()) / std::max<int64_t>(sections, 1) / slowness_;
    for (size_t s = 0; s < weights_.size(); ++s) weights_[s] += overflows[s] > 0 ? gain : 0;
  }

 private:
  void StartEpisode() {
    if (!openings_.empty()) {
      weights_ = TightnessWeights(problem_, openings_[0].sharpness);
      taste_ = openings_[0].taste;
      openings_ = openings_.subspan(1);
      passes_left_ = 1;
      return;
    }
    constexpr int kSharpness[] = {0, 7, 8, 9, 10, 11, 12, 13, 14};
    constexpr int64_t kSizeExponents[] = {1, 16, 32, 64};
    weights_ = TightnessWeights(problem_, kSharpness[noise_.Below(std::size(kSharpness))]);
    taste_ = {.size = kSizeExponents[noise_.Below(std::size(kSizeExponents))],
              .alignment = 16 * noise_.Below(3),
              .noise = 2 << noise_.Below(4)};
    slowness_ = 2 << noise_.Below(2);
    passes_left_ = 4 * slowness_;
  }

  const Problem& problem_;
  std::span<const Opening> openings_;
  Noise noise_;
  Weights weights_;
  Taste taste_;
  int64_t slowness_ = 1;  // The total weight grows by 1 / slowness_ after a pass.
  int64_t passes_left_ = 0;
};

class SkylineStrategy : public Strategy {
 public:
  SkylineStrategy(const Problem& problem, std::span<const Coach::Opening> openings, uint64_t seed)
      : problem_(problem), skyline_(problem), coach_(problem, openings, seed) {}

  void Advance(Standing& standing, Budget& budget) override {
    const Offsets offsets = skyline_.Pack(coach_.NextUrgencies(budget), budget);
    standing.Offer(problem_, offsets);
    coach_.Learn(offsets, standing.goal());
  }

 private:
  const Problem& problem_;
  Skyline skyline_;
  Coach coach_;
};

class FitStrategy : public Strategy {
 public:
  FitStrategy(const Problem& problem, std::span<const Coach::Opening> openings, uint64_t seed)
      : problem_(problem), fit_(problem), coach_(problem, openings, seed) {}

  void Advance(Standing& standing, Budget& budget) override {
    if (!running_) Start(standing, budget);
    running_ = !fit_.Continue(budget);
    if (running_) return;
    standing.Offer(problem_, fit_.offsets());
    if (!refitting_) coach_.Learn(fit_.offsets(), standing.goal());
  }

 private:
  // Alternates between a fresh order and, if it has changed, the best packing from the bottom up:
  // that drops items into the holes which the skyline left.
  void Start(const Standing& standing, Budget& budget) {
    refitting_ = !refitting_ && standing.height < refitted_height_;
    if (!refitting_) return fit_.Start(coach_.NextUrgencies(budget));
    refitted_height_ = standing.height;
    std::vector<int64_t> urgency = standing.offsets;
    for (int64_t& offset : urgency) offset = -offset;
    fit_.Start(urgency);
  }

  const Problem& problem_;
  FirstFit fit_;
  Coach coach_;
  int64_t refitted_height_ = kTooHigh;
  bool running_ = false;
  bool refitting_ = false;
};

}  // namespace

std::unique_ptr<Strategy> MakeSkylineStrategy(const Problem& problem, int variant) {
  static constexpr Coach::Opening kOpenings[][2] = {
      {{10, {.size = 1}}, {0, {.size = 1}}},
      {{7, {.size = 8}}, {10, {.size = 64}}},
      {{0, {.size = 64}}, {0, {.weight = 1}}},
      {{5, {.size = 32}}, {20, {.size = 64}}},
  };
  return std::make_unique<SkylineStrategy>(problem, kOpenings[variant % std::size(kOpenings)],
                                           variant);
}

std::unique_ptr<Strategy> MakeFitStrategy(const Problem& problem, int variant) {
  // By size, by area, and by duration.
  static constexpr Coach::Opening kOpenings[] = {
      {0, {.weight = 1, .size = 1 << 14}}, {0, {}}, {10, {.size = 1}}};
  return std::make_unique<FitStrategy>(problem, std::span(kOpenings).first(variant == 0 ? 3 : 0),
                                       variant);
}

}  // namespace memfit::packing
