#include "memfit/planner/verify/replay.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

// A byte of a space's arena, or of a storage that stands alone.
struct Address {
  int64_t memory = 0;
  int64_t byte = 0;

  friend auto operator<=>(const Address&, const Address&) = default;
};

struct Extent {
  Address begin;
  int64_t bytes = 0;
};

class Replayer {
 public:
  Replayer(const Plan& plan, const Roots& roots)
      : plan_(plan), roots_(roots), tenants_(plan.graph.values.size()) {}

  absl::Status Run() {
    for (const ValueId input : plan_.graph.inputs) tenants_[input.index()].written = true;
    for (const StepId step : plan_.steps.ids()) {
      const absl::Status status = RunStep(step);
      if (!status.ok()) return At(status, Describe(plan_, step));
    }
    for (const Output& output : plan_.graph.outputs) {
      MEMFIT_RETURN_IF_ERROR(At(CheckIntact(output.value), "output '", output.name, "'"));
    }
    return absl::OkStatus();
  }

 private:
  struct Eviction {
    size_t by = 0;
    StepId step;
    ByteRange bytes;
  };

  // What holds bytes for a time: first the values, by id, then each use of a workspace.
  struct Tenant {
    bool written = false;
    std::optional<Eviction> evicted;
  };

  struct Occupancy {
    int64_t end = 0;
    size_t tenant = 0;
  };

  absl::Status RunStep(StepId id) {
    const Step& step = plan_.steps[id];
    for (const ValueId input : step.inputs) {
      if (input) MEMFIT_RETURN_IF_ERROR(CheckIntact(input));
    }
    std::vector<size_t> writers;
    for (const StorageId workspace : step.workspaces) {
      writers.push_back(tenants_.size());
      tenants_.emplace_back();
      Write(writers.back(), {Start(workspace), plan_.storages[workspace].bytes}, id);
    }
    for (const ValueId output : step.outputs) {
      writers.push_back(output.index());
      Write(writers.back(), ExtentOf(output), id);
    }
    for (const size_t writer : writers) MEMFIT_RETURN_IF_ERROR(CheckTenant(writer));
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (step.inputs[i] && !IsOverwrittenInPlace(step, i))
        MEMFIT_RETURN_IF_ERROR(CheckIntact(step.inputs[i]));
    }
    return absl::OkStatus();
  }

  // Whether each element of the input is read only by nodes that allow it, and then replaced by the
  // output element of the same index.
  bool IsOverwrittenInPlace(const Step& step, size_t index) const {
    const Node& first = plan_.graph.nodes[step.nodes[0]];
    const ValueId input = step.inputs[index], output = step.outputs[0];
    const TensorType& type = plan_.graph.values[input].type;
    return (first.op->elementwise || (first.op->in_place && index == 0) ||
            index >= first.inputs.size()) &&
           type == plan_.graph.values[output].type &&
           ExtentOf(input).begin == ExtentOf(output).begin &&
           SameStrides(type.shape, plan_.placements[input].layout.strides,
                       plan_.placements[output].layout.strides);
  }

  Address Start(StorageId id) const {
    const Storage& storage = plan_.storages[id];
    if (storage.kind == StorageKind::kArena) return {storage.space.index(), storage.offset};
    return {-1 - id.index(), 0};
  }

  Extent ExtentOf(ValueId value) const {
    const auto& [storage, layout] = plan_.placements[value];
    const ByteRange range = *BytesSpanned(plan_.graph.values[value].type, layout);
    const Address start = Start(storage);
    return {{start.memory, start.byte + range.begin}, range.end - range.begin};
  }

  void Write(size_t tenant, const Extent& extent, StepId step) {
    tenants_[tenant].written = true;
    if (extent.bytes == 0) return;
    const auto [memory, begin] = extent.begin;
    const int64_t end = begin + extent.bytes;
    auto next = occupied_.lower_bound({memory, end});
    while (next != occupied_.begin()) {
      const auto& [address, held] = *--next;
      if (address.memory != memory || held.end <= begin) break;
      tenants_[held.tenant].evicted = {
          tenant, step, {std::max(begin, address.byte), std::min(end, held.end)}};
      next = occupied_.erase(next);
    }
    occupied_[extent.begin] = {end, tenant};
  }

  absl::Status CheckIntact(ValueId value) const {
    const bool constant =
        plan_.storages[plan_.placements[value].storage].kind == StorageKind::kConstant;
    return constant ? absl::OkStatus() : CheckTenant(roots_[value].index());
  }

  absl::Status CheckTenant(size_t tenant) const {
    const auto& [written, evicted] = tenants_[tenant];
    if (!written) return Invalid(NameOf(tenant), " is needed, but has not been computed");
    if (!evicted) return absl::OkStatus();
    return Invalid(NameOf(tenant), " is needed, but step ", evicted->step.index(), " writes ",
                   NameOf(evicted->by), " over its bytes ", evicted->bytes.begin, " to ",
                   evicted->bytes.end);
  }

  std::string NameOf(size_t tenant) const {
    if (tenant >= plan_.graph.values.size()) return "a workspace";
    return absl::StrCat("'", plan_.graph.values[ValueId(tenant)].name, "'");
  }

  const Plan& plan_;
  const Roots& roots_;
  std::vector<Tenant> tenants_;
  absl::btree_map<Address, Occupancy> occupied_;  // Disjoint ranges, by their first byte.
};

}  // namespace

absl::Status Replay(const Plan& plan, const Roots& roots) { return Replayer(plan, roots).Run(); }

}  // namespace memfit
