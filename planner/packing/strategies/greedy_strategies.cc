// The greedy strategies of strategy.h. Each repeats a skyline or first-fit pass, and adapts the
// order of the items to where the last pass was too high.
#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "memfit/planner/packing/internal/rng.h"
#include "memfit/planner/packing/strategies/first_fit.h"
#include "memfit/planner/packing/strategies/priority.h"
#include "memfit/planner/packing/strategies/skyline.h"
#include "memfit/planner/packing/strategies/strategy.h"

namespace memfit::packing {
namespace {

// Chooses the items' priorities for each pass of a greedy heuristic. Passes come in episodes, each
// with a random PriorityFormula. After a pass, the sections in which the packing exceeded the
// target gain weight, so that the items that are live in them are placed sooner in the next pass.
class PriorityLearner {
 public:
  struct Preset {
    int sharpness;
    PriorityFormula formula;
  };

  // The first passes use the `presets`, one each and without learning. They must outlive the
  // learner.
  PriorityLearner(const Problem& problem, std::span<const Preset> presets, uint64_t seed)
      : problem_(problem), presets_(presets), rng_(seed) {}

  std::vector<int64_t> NextPriorities(WorkLimit& work_limit) {
    if (passes_left_ == 0) StartEpisode();
    --passes_left_;
    work_limit.Spend(15 * problem_.item_count());
    return Priorities(problem_, weights_, formula_, rng_);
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
        std::reduce(weights_.begin(), weights_.end()) / std::max<int64_t>(sections, 1) / damping_;
    for (size_t s = 0; s < weights_.size(); ++s) weights_[s] += overflows[s] > 0 ? gain : 0;
  }

 private:
  void StartEpisode() {
    if (!presets_.empty()) {
      weights_ = TightnessWeights(problem_, presets_[0].sharpness);
      formula_ = presets_[0].formula;
      presets_ = presets_.subspan(1);
      passes_left_ = 1;
      return;
    }
    constexpr int kSharpness[] = {0, 7, 8, 9, 10, 11, 12, 13, 14};
    constexpr int64_t kSizeExponents[] = {1, 16, 32, 64};
    weights_ = TightnessWeights(problem_, kSharpness[rng_.Below(std::size(kSharpness))]);
    formula_ = {.size = kSizeExponents[rng_.Below(std::size(kSizeExponents))],
                .alignment = 16 * rng_.Below(3),
                .noise = 2 << rng_.Below(4)};
    damping_ = 2 << rng_.Below(2);
    passes_left_ = 4 * damping_;
  }

  const Problem& problem_;
  std::span<const Preset> presets_;
  Rng rng_;
  Weights weights_;
  PriorityFormula formula_;
  int64_t damping_ = 1;  // The total weight grows by 1 / slowness_ after a pass.
  int64_t passes_left_ = 0;
};

class SkylineStrategy : public Strategy {
 public:
  SkylineStrategy(const Problem& problem, std::span<const PriorityLearner::Preset> presets,
                  uint64_t seed)
      : problem_(problem), skyline_(problem), learner_(problem, presets, seed) {}

  void Advance(SolverState& state, WorkLimit& work_limit) override {
    const Offsets offsets = skyline_.Pack(learner_.NextPriorities(work_limit), work_limit);
    state.Offer(problem_, offsets);
    learner_.Learn(offsets, state.goal());
  }

 private:
  const Problem& problem_;
  Skyline skyline_;
  PriorityLearner learner_;
};

class FitStrategy : public Strategy {
 public:
  FitStrategy(const Problem& problem, std::span<const PriorityLearner::Preset> presets,
              uint64_t seed)
      : problem_(problem), fit_(problem), learner_(problem, presets, seed) {}

  void Advance(SolverState& state, WorkLimit& work_limit) override {
    if (!running_) Start(state, work_limit);
    running_ = !fit_.Continue(work_limit);
    if (running_) return;
    state.Offer(problem_, fit_.offsets());
    if (!refitting_) learner_.Learn(fit_.offsets(), state.goal());
  }

 private:
  // Alternates between two kinds of pass. One uses new priorities. The other, which runs only if
  // the best packing has improved, places its items again from the bottom up, which drops them into
  // the holes that the skyline left.
  void Start(const SolverState& state, WorkLimit& work_limit) {
    refitting_ = !refitting_ && state.height < refitted_height_;
    if (!refitting_) return fit_.Start(learner_.NextPriorities(work_limit));
    refitted_height_ = state.height;
    std::vector<int64_t> priority = state.offsets;
    for (int64_t& offset : priority) offset = -offset;
    fit_.Start(priority);
  }

  const Problem& problem_;
  FirstFit fit_;
  PriorityLearner learner_;
  int64_t refitted_height_ = kInfinity;
  bool running_ = false;
  bool refitting_ = false;
};

}  // namespace

std::unique_ptr<Strategy> MakeSkylineStrategy(const Problem& problem, int variant) {
  static constexpr PriorityLearner::Preset kPresets[][2] = {
      {{10, {.size = 1}}, {0, {.size = 1}}},
      {{7, {.size = 8}}, {10, {.size = 64}}},
      {{0, {.size = 64}}, {0, {.weight = 1}}},
      {{5, {.size = 32}}, {20, {.size = 64}}},
  };
  return std::make_unique<SkylineStrategy>(problem, kPresets[variant % std::size(kPresets)],
                                           variant);
}

std::unique_ptr<Strategy> MakeFitStrategy(const Problem& problem, int variant) {
  // The classic greedy orders: by size, by area, and by duration.
  static constexpr PriorityLearner::Preset kPresets[] = {
      {0, {.weight = 1, .size = 1 << 14}}, {0, {}}, {10, {.size = 1}}};
  return std::make_unique<FitStrategy>(problem, std::span(kPresets).first(variant == 0 ? 3 : 0),
                                       variant);
}

}  // namespace memfit::packing
