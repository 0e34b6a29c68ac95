// A Plan is the planner's result and the executor's input: the steps that compute a graph, and the
// location of every byte that they read or write.
#ifndef MEMFIT_PLANNER_PLAN_H_
#define MEMFIT_PLANNER_PLAN_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "memfit/base/id.h"
#include "memfit/graph/graph.h"
#include "memfit/graph/tensor/layout.h"

namespace memfit {

using StorageId = Id<struct StorageTag>;
using StepId = Id<struct StepTag>;

// The data from which a target builds a step's kernel. The planner only passes it on.
struct KernelRecipe;
struct DeferredGraph;
struct Plan;

// The limit on the total size of a plan's values.
inline constexpr int64_t kMaxPlanBytes = int64_t{1} << 58;
inline constexpr int kMaxThreads = 4096;

// MemoryMode, Goal and StorageKind are numbered as in plan.proto.
enum class MemoryMode : uint8_t {
  kAuto,     // One arena; a run that cannot have it uses reference-counted blocks.
  kStatic,   // One arena, or the run fails.
  kDynamic,  // Reference-counted blocks.
  kNoReuse,  // One arena in which nothing shares bytes. For debugging.
};

enum class Goal : uint8_t {
  kSpeed,   // Takes every saving of memory that costs no time.
  kMemory,  // Takes the least memory within about 1.3 times the time of kSpeed.
};

// The optional passes that lower peak memory. They are numbered as in plan.proto.
enum class Pass : uint8_t { kFusion, kAliasing, kOrdering, kTiling };
inline constexpr std::string_view kPassNames[] = {"fusion", "aliasing", "ordering", "tiling"};

// The user's choices that a plan remembers. PlanOptions describes each of them.
struct PlanSettings {
  MemoryMode memory = MemoryMode::kAuto;
  Goal goal = Goal::kSpeed;
  std::optional<int64_t> budget;
  std::set<Pass> without;
  Bindings value_bounds;
};

struct Figures {
  // The working bytes that are not the arena's: the outputs and the dynamic blocks.
  int64_t beside_arena() const { return working_bytes - arena_bytes; }

  int64_t arena_bytes = 0;        // Summed over the spaces.
  int64_t lower_bound_bytes = 0;  // The most arena bytes that are live at one step.
  int64_t no_reuse_bytes = 0;     // The arena if no result or workspace shared bytes with another.
  int64_t weight_bytes = 0;
  // The most bytes that a run holds at once, beyond the weights and the caller's inputs: the arena,
  // dynamic blocks and outputs.
  int64_t working_bytes = 0;
};

enum class StorageKind : uint8_t {
  kArena,     // At `offset` in its space's arena.
  kDynamic,   // Allocated by the first step that touches it, and freed at zero references.
  kInput,     // The caller's. Never written.
  kOutput,    // The caller's, or allocated for the run by the first step that touches it.
  kConstant,  // The model's. Never written.
};

// Bytes that one or more values share, or a workspace.
struct Storage {
  StorageKind kind = StorageKind::kArena;
  SpaceId space{0};
  int64_t bytes = 0;
  int64_t alignment = 1;
  int64_t offset = 0;
  // The number of steps that read or write the storage. The executor drops one reference as each of
  // them is enqueued.
  int32_t references = 0;
  // For a constant that a kernel has repacked, the name of the packed format. Otherwise empty.
  std::string format;
};

// Where a value lies. A value that exists only inside a step, or only while constants are being
// folded, has no storage.
struct Placement {
  StorageId storage;
  Layout layout;
};

// The parts of a step's Call (call.h) that do not follow from the rest of the plan. With them, a
// saved plan can ask a target for the same kernel again.
struct KernelRequest {
  friend bool operator==(const KernelRequest&, const KernelRequest&) = default;

  // The strides that each input was offered with. Empty if the kernel took all of them.
  std::vector<Strides> input_strides;
  bool fixed_strides = false;  // Whether the kernel had to keep the operands' strides.
  int64_t workspace_limit = kMaxTensorBytes;
};

// The back end that a kernel belongs to.
enum class KernelKind : uint8_t {
  kOther,      // A tuned CPU kernel, or an Opaque node that has no kernel.
  kReference,  // A slow fallback from kernels/reference/.
  kCuda,       // One of memfit's CUDA kernels, or a call of cuBLASLt or cuDNN.
  kCustom,     // A user's kernel, on the host or on a GPU.
};

// One kernel launch. It computes its first node and the element-wise nodes fused after that one.
struct Step {
  std::vector<NodeId> nodes;
  std::string kernel;
  std::vector<ValueId> inputs;  // In the kernel's order. An omitted input has a null id.
  std::vector<ValueId> outputs;
  std::vector<StorageId> workspaces;
  // The steps of one stream run in order. A step also starts after the earlier steps in its
  // `waits`, and is unordered with respect to the rest.
  int32_t stream = 0;
  std::vector<StepId> waits;
  std::shared_ptr<const KernelRecipe> recipe;  // Not saved.
  KernelRequest request;
  KernelKind kernel_kind = KernelKind::kOther;
  // The sub-plans of a node that has bodies, in the order of BodiesOf (graph/bodies.h). The step's
  // first workspace is their arena. Such a step has no recipe.
  std::vector<std::shared_ptr<const Plan>> bodies;
};

// Each input and each output of `graph` fills a storage of its own, in row-major order, and needs
// only its element's alignment.
//
// A node that is in no step is one of:
// - a view, which reinterprets its input's bytes;
// - an in-place Concat, whose inputs already lie in their slices of its result;
// - folded: computed from constants when the plan is prepared.
struct Plan : PlanSettings {
  GraphPtr source;
  Graph graph;  // The source, bound and rewritten. Inputs and outputs keep their order and names.
  Bindings bindings;
  int threads = 1;  // The number of threads that the kernels were chosen for.
  IdVector<ValueId, Placement> placements;
  IdVector<StorageId, Storage> storages;
  IdVector<StepId, Step> steps;
  IdVector<SpaceId, int64_t> arena_bytes;

  // If some shapes depend on data, `deferred_graph` computes the values with such shapes. That
  // graph is planned during the run and is not saved. The outputs of `graph` are then the values
  // that it hands to `deferred_graph`.
  std::shared_ptr<const DeferredGraph> deferred_graph;

  // The names of those values. If their shapes have bounds, they are `bounded`, and
  // `deferred_figures` is the most that computing them takes. Otherwise they are `unplanned`, and
  // the plan is mixed.
  std::vector<std::string> bounded, unplanned;
  std::optional<Figures> deferred_figures;

  // Why a mixed plan has no bound, and the first numbers that `value_bounds` could give one.
  // Neither is saved.
  std::string unbounded_cause;
  std::vector<std::string> unbounded;

  // The peak of live bytes, outputs included, for the graph as written and after each pass that
  // ran. The kernels' workspaces count from aliasing on.
  int64_t peak_as_written = 0;
  std::map<Pass, int64_t> peak_after_pass;

  // A hash of this plan and of the bound graph that it was made from. A plan whose digest is absent
  // or wrong is made anew when it is loaded. The offsets of storages may be changed freely.
  std::optional<uint64_t> digest;
};

// The storages that `step` reads or writes, workspaces included, each once.
std::vector<StorageId> StoragesOf(const Plan& plan, const Step& step);

// Returns `plan`, followed by its sub-plans at every depth.
std::vector<const Plan*> WithSubPlans(const Plan& plan);

// Whether a step can run `plan`, which must then be static, have no states, and keep all its values
// in one space on the host.
bool CanBeSubPlan(const Plan& plan);

// Returns the alignment that the start of a space's arena needs.
int64_t ArenaAlignment(const Plan& plan, SpaceId space);

}  // namespace memfit

#endif  // MEMFIT_PLANNER_PLAN_H_
