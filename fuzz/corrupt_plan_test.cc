// Corrupts good plans. Each must be refused, or still give the right outputs: both when it is run
// as it stands, which is what the verifier promises, and when a model is loaded from it.
#include <algorithm>
#include <cstring>
#include <iostream>
#include <map>

#include "memfit/api/internal/weights/weights.h"
#include "memfit/base/file.h"
#include "memfit/kernels/cpu/cpu_target.h"
#include "memfit/kernels/recipe.h"
#include "memfit/runtime/host/host_allocator.h"
#include "memfit/tests/random_graph.h"
#include "memfit/tests/random_network.h"
#include "memfit/tests/runs.h"

namespace memfit {
namespace {

// Draws corruptions of a plan that has a step. None of them changes its graph.
class Corrupter {
 public:
  Corrupter(Plan& plan, TestGraph& random) : plan_(plan), g_(random) {}

  void Offsets() {
    Storage& storage = plan_.storages[Scratch()];
    const Storage& other = plan_.storages[Scratch()];
    Layout& layout = plan_.placements[Placed()].layout;
    if (const int way = g_.OneOf({0, 0, 0, 1, 2, 3}); way == 0) {
      storage.offset = other.offset + g_.OneOf<int64_t>({0, 0, 64, -64, other.bytes});
    } else if (way == 1) {
      storage.offset = Near(storage.offset, 64);
    } else if (way == 2 || layout.strides.empty()) {
      layout.offset = Near(layout.offset, g_.OneOf({1, 16}));
    } else {
      int64_t& stride = Any(layout.strides);
      stride = g_.OneIn(2) ? Near(stride) : std::exchange(Any(layout.strides), stride);
    }
  }

  void Order() {
    std::vector<Step> steps(plan_.steps.begin(), plan_.steps.end());
    const int64_t last = std::ssize(steps) - 1, from = g_.Between(0, last);
    const int64_t to = std::clamp<int64_t>(from + g_.OneOf({-5, -2, -1, 1, 2, 5}), 0, last);
    const Step step = steps[from];
    const int way = g_.OneOf({0, 0, 0, 1, 1, 2, 3});
    if (way == 0) std::swap(steps[from], steps[to]);
    if (way == 1 || (way == 2 && last > 0)) steps.erase(steps.begin() + from);
    if (way == 1 || way == 3) steps.insert(steps.begin() + to, step);
    plan_.steps = {};
    for (Step& each : steps) plan_.steps.Add(std::move(each));
  }

  void Aliases() {
    Step& step = AnyStep();
    const StorageId from = Scratch(), to = g_.OneIn(4) ? AnyStorage() : Scratch();
    if (const int way = g_.OneOf({0, 1, 1, 2, 3}); way == 0) {
      plan_.placements[Placed()].storage = to;
    } else if (way == 1) {
      for (Placement& placement : plan_.placements) {
        if (placement.storage == from) placement.storage = to;
      }
    } else if (way == 2 && !step.workspaces.empty()) {
      Any(step.workspaces) = to;
    } else if (const ValueId input = step.inputs.empty() ? ValueId() : Any(step.inputs)) {
      plan_.placements[step.outputs[0]] = plan_.placements[input];
    } else {
      std::swap(plan_.placements[Placed()].storage, plan_.placements[Placed()].storage);
    }
  }

  void Counts() {
    Storage& storage = plan_.storages[g_.OneIn(3) ? AnyStorage() : Scratch()];
    int64_t& arena = plan_.arena_bytes[storage.space];
    const int way = g_.OneOf({0, 0, 1, 1, 2, 3, 4});
    if (way == 0) storage.references = static_cast<int32_t>(Near(storage.references));
    if (way == 1) storage.bytes = Near(storage.bytes, g_.OneOf({1, 64}));
    if (way == 2) arena = Near(arena, g_.OneOf({1, 64}));
    if (way == 3) storage.alignment = g_.OneOf({0, 1, 3, 4, 128, 4096});
    if (way == 4) storage.kind = static_cast<StorageKind>(g_.Between(0, 4));
  }

  // A plan file has no checksum, but these figures follow from the rest and would give it away.
  void MakeFiguresRight(bool counts_too) {
    for (const Storage& storage : plan_.storages) {
      if (storage.kind != StorageKind::kArena || !IsModest(storage.offset) ||
          !IsModest(storage.bytes)) {
        continue;
      }
      int64_t& arena = plan_.arena_bytes[storage.space];
      arena = std::max(arena, storage.offset + storage.bytes);
    }
    if (!counts_too) return;
    for (Storage& storage : plan_.storages) storage.references = 0;
    for (const Step& step : plan_.steps) {
      for (const StorageId id : StoragesOf(plan_, step)) ++plan_.storages[id].references;
    }
  }

 private:
  static bool IsModest(int64_t bytes) { return bytes >= 0 && bytes < (1 << 30); }

  int64_t Near(int64_t number, int64_t unit = 1) {
    if (g_.OneIn(10)) return g_.OneOf<int64_t>({0, -unit, 1LL << 55, INT64_MAX, INT64_MIN});
    return IsModest(number) ? number + unit * g_.OneOf({-4, -2, -1, 1, 2, 4}) : 0;
  }

  template <typename List>
  typename List::reference Any(List& list) {
    return list[g_.Between(0, std::ssize(list) - 1)];
  }

  Step& AnyStep() { return plan_.steps[StepId(g_.Between(0, std::ssize(plan_.steps) - 1))]; }
  StorageId AnyStorage() { return StorageId(g_.Between(0, std::ssize(plan_.storages) - 1)); }

  // One in the arena or a dynamic one, if there are any to speak of.
  StorageId Scratch() {
    StorageId id = AnyStorage();
    for (int tries = 0; tries < 20 && plan_.storages[id].kind > StorageKind::kDynamic; ++tries)
      id = AnyStorage();
    return id;
  }

  ValueId Placed() {
    for (;;) {
      const ValueId id(g_.Between(0, std::ssize(plan_.placements) - 1));
      if (plan_.placements[id].storage) return id;
    }
  }

  Plan& plan_;
  TestGraph& g_;
};

Plan Corrupt(Plan plan, TestGraph& g) {
  Corrupter corrupter(plan, g);
  bool counts = false;
  do {
    const auto way =
        g.OneOf({&Corrupter::Offsets, &Corrupter::Order, &Corrupter::Aliases, &Corrupter::Counts});
    (corrupter.*way)();
    counts |= way == &Corrupter::Counts;
  } while (g.OneIn(4));
  if (!counts || g.OneIn(2)) corrupter.MakeFiguresRight(!counts);
  return plan;
}

void CopyElements(const TensorType& type, const std::byte* from, const Strides& from_strides,
                  std::byte* to, const Strides& to_strides) {
  const int64_t width = ByteWidth(type.dtype);
  for (int64_t element = 0; element < type.elements(); ++element) {
    int64_t source = 0, target = 0, rest = element;
    for (int axis = 0; axis < type.rank(); rest /= type.shape[axis++]) {
      source += rest % type.shape[axis] * from_strides[axis];
      target += rest % type.shape[axis] * to_strides[axis];
    }
    std::memcpy(to + target * width, from + source * width, width);
  }
}

// Runs verified corruptions of one plan at their own addresses, with that plan's kernels.
class Runner {
 public:
  explicit Runner(const Plan& good) : good_(good) {
    const ExecutorOptions options;
    Uploader uploader(options);
    constants_ = Must(weights_.Supply(good, CpuTarget(1), uploader, {})).constants;
    for (const Step& step : good.steps)
      kernels_[step.nodes[0]] = {&step, Must(step.recipe->build())};
  }

  absl::StatusOr<std::vector<Tensor>> Run(Plan plan, const std::vector<Tensor>& inputs,
                                          bool check) const {
    Constants constants = Supply(plan);
    std::vector<Kernel> kernels;
    for (const Step& step : plan.steps) {
      kernels.emplace_back([&](const Launch& launch) { return Adapt(plan, step, launch); });
    }
    MEMFIT_ASSIGN_OR_RETURN(
        const auto executor,
        Executor::Prepare(std::make_shared<Plan>(plan), std::move(kernels), std::move(constants)));
    std::vector<Tensor> outputs(plan.graph.outputs.size());
    MEMFIT_RETURN_IF_ERROR(executor->Run(inputs, outputs, {.check = check}).status());
    return outputs;
  }

 private:
  // Each constant storage holds the first value that is placed in it. A packed one has the size
  // that its kernel gives it.
  Constants Supply(Plan& plan) const {
    Constants constants{IdVector<StorageId, const std::byte*>(plan.storages.size())};
    for (const ValueId id : plan.placements.ids()) {
      const StorageId now = plan.placements[id].storage, before = good_.placements[id].storage;
      if (!now || constants.addresses[now] != nullptr) continue;
      constants.addresses[now] = constants_.addresses[before];
      if (!good_.storages[before].format.empty())
        plan.storages[now].bytes = good_.storages[before].bytes;
    }
    return constants;
  }

  // A kernel is built for its strides and its workspaces, which the verifier cannot know. Where the
  // plan has others, the kernel gets a stand-in, and the plan's bytes are read or written around
  // it.
  absl::Status Adapt(const Plan& plan, const Step& step, const Launch& launch) const {
    const auto& [built_for, kernel] = kernels_.at(step.nodes[0]);
    std::vector<const std::byte*> inputs(launch.inputs.begin(), launch.inputs.end());
    std::vector<std::byte*> outputs(launch.outputs.begin(), launch.outputs.end());
    std::vector<std::byte*> workspaces(launch.workspaces.begin(), launch.workspaces.end());
    std::vector<Block> blocks;
    const auto allocate = [&](const Storage& like) {
      const auto host = std::make_shared<HostAllocator>();
      return blocks.emplace_back(Must(Block::Allocate(host, like.bytes, 4096))).data();
    };
    const auto type = [&](ValueId id) { return plan.graph.values[id].type; };
    const auto now = [&](ValueId id) { return plan.placements[id].layout.strides; };
    const auto before = [&](ValueId id) { return good_.placements[id].layout.strides; };
    const auto stand_in = [&](ValueId id) -> std::byte* {
      if (!id || SameStrides(type(id).shape, now(id), before(id))) return nullptr;
      const auto& [storage, layout] = good_.placements[id];
      return allocate(good_.storages[storage]) + layout.offset * ByteWidth(type(id).dtype);
    };
    for (size_t i = 0; i < inputs.size(); ++i) {
      const ValueId id = step.inputs[i];
      if (std::byte* const room = stand_in(id))
        CopyElements(type(id), std::exchange(inputs[i], room), now(id), room, before(id));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (std::byte* const room = stand_in(step.outputs[i])) outputs[i] = room;
    }
    for (size_t i = 0; i < workspaces.size(); ++i) {
      const Storage &given = plan.storages[step.workspaces[i]],
                    &needed = good_.storages[built_for->workspaces[i]];
      std::memset(workspaces[i], 0xff, std::min<int64_t>(given.bytes, 1 << 20));
      if (given.bytes < needed.bytes || given.alignment < needed.alignment)
        workspaces[i] = allocate(needed);
    }
    MEMFIT_RETURN_IF_ERROR(kernel({launch.stream, inputs, outputs, workspaces}));
    for (size_t i = 0; i < outputs.size(); ++i) {
      const ValueId id = step.outputs[i];
      if (outputs[i] != launch.outputs[i])
        CopyElements(type(id), outputs[i], before(id), launch.outputs[i], now(id));
    }
    return absl::OkStatus();
  }

  const Plan& good_;
  Weights weights_;
  Constants constants_;
  std::map<NodeId, std::pair<const Step*, Kernel>> kernels_;
};

class CorruptPlanTest : public testing::Test {
 protected:
  // A verified plan may still ask for more memory than there is.
  std::string Judge(const absl::StatusOr<std::vector<Tensor>>& outputs, const std::string& how) {
    if (absl::IsResourceExhausted(outputs.status())) return "out of memory";
    EXPECT_OK(outputs);
    if (outputs.ok()) ExpectSameBits(*outputs, expected);
    return how;
  }

  std::string Verified(const Runner& runner, const std::vector<Tensor>& inputs) {
    const absl::StatusOr<GraphFile> file = ReadGraphFile(path);
    if (!file.ok()) return "refused";
    Judge(runner.Run(*file->plan, inputs, /*check=*/true), "");
    return Judge(runner.Run(*file->plan, inputs, /*check=*/false), "ran as it was");
  }

  std::string Loaded(const std::vector<Tensor>& inputs) {
    const absl::StatusOr<std::unique_ptr<Model>> model = Model::Load(path);
    if (model.ok())
      return Judge((*model)->Run(inputs),
                   (*model)->planned_again() ? "made anew" : "ran as it was");
    EXPECT_THAT(model, FailsWith(path + ": the plan is"));
    return "refused";
  }

  std::string Save(const Plan& plan) const {
    CHECK_OK(WritePlan(plan, path));
    return std::string(Must(ReadFile(path)));
  }

  const std::string path = testing::TempDir() + "/corrupt.binpb";
  std::vector<Tensor> expected;
};

// With MEMFIT_TEST_SEEDS=20 there are 10,000 corruptions, of 200 plans.
TEST_F(CorruptPlanTest, IsRefusedOrGivesTheRightOutputs) {
  std::map<std::string, int> tally;
  ForSeeds(10, [&](TestGraph& g) {
    const bool network = g.OneIn(5);
    network ? AddRandomImageNetwork(g) : AddRandomNodes(g, 20);
    const ModelOptions options{.threads = 1,
                               .memory = g.OneOf({MemoryMode::kAuto, MemoryMode::kStatic,
                                                  MemoryMode::kDynamic, MemoryMode::kNoReuse}),
                               .goal = network ? Goal::kMemory : Goal::kSpeed};
    const Outcome good = RunRepeatedly(*ModelOf(g, options), g.inputs());
    ASSERT_TRUE(good.plan);
    expected = good.outputs;
    ExpectClose(expected, ReferenceOutputs(g), {.absolute = 1e-5, .of_largest = 1e-4});
    const Runner runner(*good.plan);
    const std::string whole = Save(*good.plan);
    for (int count = 0; count < 50 && !HasFailure();) {
      if (Save(Corrupt(*good.plan, g)) == whole) continue;
      SCOPED_TRACE(absl::StrCat("corruption ", count++));
      ++tally["verify: " + Verified(runner, g.inputs())];
      ++tally["load: " + Loaded(g.inputs())];
    }
  });
  for (const auto& [outcome, count] : tally) std::cout << outcome << ": " << count << "\n";
  for (const char* outcome :
       {"verify: refused", "verify: ran as it was", "load: made anew", "load: ran as it was"}) {
    EXPECT_GT(tally[outcome], 10) << outcome;
  }
}

}  // namespace
}  // namespace memfit
