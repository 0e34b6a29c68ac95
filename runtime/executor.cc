#include "memfit/runtime/executor.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "memfit/base/status.h"
#include "memfit/runtime/internal/frame.h"
#include "memfit/runtime/internal/program.h"

namespace memfit {
namespace {

// One call of Executor::Run. It leases the arena and runs the frame. If memory runs out, it frees
// the caches and retries with exact-size blocks, and then, if the plan allows, without the arena.
class Invocation {
 public:
  Invocation(const Program& program, Frame& frame, Arena& arena)
      : program_(program), plan_(*program.plan), frame_(frame), arena_(arena) {
    if (program.has_arena) lease_.emplace(arena);
  }

  absl::StatusOr<RunReport> Run(Attempt attempt) {
    MEMFIT_RETURN_IF_ERROR(TakePlanes());
    absl::StatusOr<int64_t> peak = frame_.Run(attempt);
    attempt.bypass_pool = true;
    if (frame_.exhausted_space()) {
      FreeWhatIsIdle();
      MEMFIT_RETURN_IF_ERROR(TakePlanes());
      peak = frame_.Run(attempt);
    }
    if (frame_.exhausted_space() && plane_bytes_ > 0 && MayFallBack()) {
      FreeWhatIsIdle();
      GiveUpPlanes(peak.status());
      peak = frame_.Run(attempt);
    }
    if (frame_.exhausted_space())
      return ExplainOutOfMemory(frame_.exhausted_space(), peak.status());
    if (!peak.ok()) return peak.status();
    return RunReport{.memory = Use(),
                     .fallback = fallback_,
                     .working_bytes = *peak,
                     .replayed = frame_.replayed()};
  }

 private:
  bool MayFallBack() const {
    return plan_.memory != MemoryMode::kStatic && plan_.memory != MemoryMode::kNoReuse;
  }

  absl::Status TakePlanes() {
    fallback_ = absl::OkStatus();
    plane_bytes_ = 0;
    if (!lease_) return absl::OkStatus();
    for (const SpaceId space : program_.memories.ids()) {
      const int64_t bytes = plan_.arena_bytes[space];
      const auto taken =
          lease_->Take(program_.memories[space], bytes, program_.arena_alignments[space]);
      const std::span<std::byte> plane = taken.value_or(std::span<std::byte>());
      frame_.UsePlane(space, plane);
      plane_bytes_ += plane.size();
      if (std::ssize(plane) == bytes) continue;
      if (taken.ok()) {
        fallback_ = At(OutOfMemory(bytes, plane.size()), "the arena's buffer");
        if (!MayFallBack()) return fallback_;
      } else {
        fallback_ = At(taken.status(), "the arena");
        if (!MayFallBack()) return ExplainOutOfMemory(space, fallback_);
      }
    }
    return absl::OkStatus();
  }

  void GiveUpPlanes(const absl::Status& cause) {
    fallback_ = At(cause, "beside the arena");
    plane_bytes_ = 0;
    for (const SpaceId space : program_.memories.ids()) frame_.UsePlane(space, {});
  }

  void FreeWhatIsIdle() {
    lease_ ? lease_->Release() : arena_.Release();
    for (const Memory& memory : program_.memories) memory.Trim();
  }

  MemoryUse Use() const {
    const bool blocks =
        program_.has_dynamic || !fallback_.ok() || plan_.memory == MemoryMode::kDynamic;
    if (!blocks) return MemoryUse::kStatic;
    return plane_bytes_ > 0 ? MemoryUse::kMixed : MemoryUse::kDynamic;
  }

  absl::Status ExplainOutOfMemory(SpaceId space, const absl::Status& cause) {
    FreeWhatIsIdle();
    const Memory& memory = program_.memories[space];
    const int64_t needed = PeakBytes(program_, memory.place, /*with_arena=*/!MayFallBack());
    const AllocatorStats stats = memory.direct->stats();
    const int64_t available = std::max<int64_t>(stats.limit - stats.in_use, 0);
    if (available < needed) return At(OutOfMemory(needed, available), ToString(memory.place));
    return absl::ResourceExhaustedError(absl::StrCat(ToString(memory.place),
                                                     ": out of memory: the run needs ",
                                                     DescribeBytes(needed), ": ", cause.message()));
  }

  const Program& program_;
  const Plan& plan_;
  Frame& frame_;
  Arena& arena_;
  std::optional<Arena::Lease> lease_;
  int64_t plane_bytes_ = 0;
  absl::Status fallback_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<const Executor>> Executor::Prepare(std::shared_ptr<const Plan> plan,
                                                                  std::vector<Kernel> kernels,
                                                                  Constants constants,
                                                                  const ExecutorOptions& options) {
  if (!options.context || !options.arena) return Invalid("a context and an arena are needed");
  if (kernels.size() != plan->steps.size()) {
    return Invalid("there are ", kernels.size(), " kernels for ", plan->steps.size(), " steps");
  }
  for (const StepId id : plan->steps.ids()) {
    Kernel& kernel = kernels[id.index()];
    if (options.instrument) kernel = options.instrument(*plan, plan->steps[id], std::move(kernel));
  }
  MEMFIT_ASSIGN_OR_RETURN(Program program,
                          BuildProgram(std::move(plan), *options.context, options.places));
  std::unique_ptr<Executor> executor(new Executor);
  executor->program_ = std::make_unique<Program>(std::move(program));
  executor->constants_ = std::move(constants);
  executor->kernels_ = std::move(kernels);
  executor->arena_ = options.arena;
  MEMFIT_ASSIGN_OR_RETURN(executor->idle_frames_, executor->TakeFrame());
  return executor;
}

Executor::Executor() = default;
Executor::~Executor() = default;

const Plan& Executor::plan() const { return *program_->plan; }

absl::StatusOr<RunReport> Executor::Run(std::span<const Tensor> inputs, std::span<Tensor> outputs,
                                        const RunOptions& options) const {
  MEMFIT_RETURN_IF_ERROR(CheckOperands(*program_, inputs, outputs));
  MEMFIT_ASSIGN_OR_RETURN(Frames frame, TakeFrame());
  const absl::Cleanup give_back = [&] { GiveBack(frame); };
  return Invocation(*program_, *frame.front(), options.arena != nullptr ? *options.arena : *arena_)
      .Run({inputs, outputs, options});
}

absl::Status Executor::RunNested(const Launch& launch) const {
  MEMFIT_ASSIGN_OR_RETURN(Frames frame, TakeFrame());
  const absl::Cleanup give_back = [&] { GiveBack(frame); };
  return frame.front()->RunNested(launch);
}

absl::StatusOr<Executor::Frames> Executor::TakeFrame() const {
  Frames taken;
  if (const std::lock_guard lock(mutex_); !idle_frames_.empty()) {
    taken.splice(taken.begin(), idle_frames_, idle_frames_.begin());
    unused_frames_ = std::min(unused_frames_, idle_frames_.size());
    return taken;
  }
  MEMFIT_ASSIGN_OR_RETURN(taken.emplace_back(),
                          Frame::Create(*program_, kernels_, constants_.addresses));
  return taken;
}

void Executor::GiveBack(Frames& frame) const {
  const std::lock_guard lock(mutex_);
  idle_frames_.splice(idle_frames_.begin(), frame);
  if (idle_frames_.size() > 1) scavenger_.Schedule();
}

bool Executor::DropUnusedFrames() {
  const std::lock_guard lock(mutex_);
  for (; unused_frames_ > 0 && idle_frames_.size() > 1; --unused_frames_) idle_frames_.pop_back();
  unused_frames_ = idle_frames_.size();
  return idle_frames_.size() > 1;
}

}  // namespace memfit
