#include "memfit/api/internal/weights/weights.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "memfit/api/internal/weights/weight_buffer.h"
#include "memfit/api/internal/weights/weight_packer.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

constexpr int64_t kSmallWeightBytes = 2 << 20;

// Returns the value that fills each constant storage, which is the first one placed in it. Large
// values come first, so that their temporaries are freed before the model reaches its full size.
// Small ones keep their order, which is mostly that of the file.
Values StoredConstants(const Plan& plan) {
  Values constants;
  IdVector<StorageId, bool> filled(plan.storages.size());
  for (const ValueId value : plan.placements.ids()) {
    const StorageId id = plan.placements[value].storage;
    if (!id || plan.storages[id].kind != StorageKind::kConstant || filled[id]) continue;
    filled[id] = true;
    constants.push_back(value);
  }
  std::ranges::stable_sort(constants, std::greater(), [&](ValueId value) {
    return plan.graph.values[value].type.bytes() / kSmallWeightBytes;
  });
  return constants;
}

// Computes the bytes of a constant. A packed one is put in `buffer`, which is null if the constant
// will be uploaded to a device.
absl::StatusOr<Literal> Make(WeightPacker& packer, ValueId value, const Storage& storage,
                             WeightBuffer* buffer) {
  if (storage.format.empty()) return packer.Plain(value);
  MEMFIT_ASSIGN_OR_RETURN(Literal destination,
                          buffer != nullptr ? buffer->Take(storage.bytes)
                                            : Literal::Allocate({DType::kUint8, {storage.bytes}}));
  MEMFIT_RETURN_IF_ERROR(packer.Pack(value, destination.data()));
  return destination;
}

}  // namespace

absl::StatusOr<Weights::Supplied> Weights::Supply(const Plan& plan, const Target& target,
                                                  Uploader& uploader, std::span<Kernel> kernels) {
  absl::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
  const auto held = std::make_shared<Entries>();
  const IdVector<ValueId, uint64_t> numbers = NumberValues(plan.graph, *held);
  WeightPacker packer(plan, target);
  Constants constants{IdVector<StorageId, const std::byte*>(plan.storages.size()), held};
  std::vector<std::pair<ValueId, Entry*>> wanted;
  absl::flat_hash_set<const Entry*> expected;
  const std::map<StorageId, FileTable> tables = FindFileTables(plan);
  WeightBuffer buffer;
  for (const ValueId value : StoredConstants(plan)) {
    const Storage& storage = plan.storages[plan.placements[value].storage];
    const bool on_device = uploader.IsOnDevice(plan.graph.spaces[storage.space]);
    Entry& entry =
        Intern({absl::StrCat("held ", numbers[value], " ", storage.format, " ", on_device)}, *held);
    wanted.emplace_back(value, &entry);
    if (entry.bytes || !expected.insert(&entry).second) continue;
    if (on_device) uploader.Expect(storage.bytes, plan.graph.spaces[storage.space]);
    if (!on_device && !storage.format.empty()) buffer.Expect(storage.bytes);
  }
  int64_t new_bytes = 0;
  for (const auto& [value, entry] : wanted) {
    const StorageId id = plan.placements[value].storage;
    const Space& space = plan.graph.spaces[plan.storages[id].space];
    if (const auto table = tables.find(id); table != tables.end() && !entry->bytes) {
      if (!entry->reader) {
        MEMFIT_ASSIGN_OR_RETURN(entry->reader, TableReader::Open(table->second));
        new_bytes += entry->reader->placeholder().size();
      }
      constants.addresses[id] = entry->reader->placeholder().data();
      if (kernels.empty()) continue;
      for (const StepId step : table->second.gathers)
        kernels[step.index()] = entry->reader->GatherKernel(plan, step, table->second.caches_rows);
      continue;
    }
    if (!entry->bytes) {
      MEMFIT_ASSIGN_OR_RETURN(
          const Literal literal,
          Make(packer, value, plan.storages[id], uploader.IsOnDevice(space) ? nullptr : &buffer));
      MEMFIT_ASSIGN_OR_RETURN(entry->bytes,
                              uploader.Deliver(Tensor::Share(literal).block(), space));
      new_bytes += entry->bytes->size();
    }
    constants.addresses[id] = entry->bytes->data();
  }
  return Supplied{std::move(constants), new_bytes};
}

int64_t Weights::bytes() const {
  int64_t total = 0;
  for (const auto& [key, known] : entries_) {
    const std::shared_ptr<Entry> entry = known.lock();
    if (entry)
      total += entry->bytes.value_or(entry->reader ? entry->reader->placeholder() : Block()).size();
  }
  return total;
}

Weights::Entry& Weights::Intern(Key key, Entries& held) {
  std::weak_ptr<Entry>& known = entries_[std::move(key)];
  std::shared_ptr<Entry> entry = known.lock();
  if (!entry) known = entry = std::make_shared<Entry>(++last_number_);
  return *held.emplace_back(std::move(entry));
}

IdVector<ValueId, uint64_t> Weights::NumberValues(const Graph& graph, Entries& held) {
  IdVector<ValueId, uint64_t> numbers(graph.values.size());
  for (const ValueId id : graph.values.ids()) {
    const ConstantPtr& constant = graph.values[id].constant;
    if (!constant) continue;
    Entry& entry = Intern({IdentityOf(*constant)}, held);
    entry.source = constant;
    numbers[id] = entry.number;
  }
  for (const Node& node : graph.nodes) {
    if (std::ranges::any_of(node.inputs,
                            [&](ValueId input) { return input && numbers[input] == 0; }))
      continue;
    std::string text = absl::StrCat(node.op->name, " ", node.outputs.size());
    for (const ValueId input : node.inputs) absl::StrAppend(&text, " ", input ? numbers[input] : 0);
    const uint64_t number = Intern({std::move(text), node.attributes}, held).number;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      numbers[node.outputs[i]] =
          i == 0 ? number : Intern({absl::StrCat("output ", i, " ", number)}, held).number;
    }
  }
  return numbers;
}

}  // namespace memfit
