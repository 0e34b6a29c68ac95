#include "memfit/api/internal/weights/weights.h"

#include <algorithm>
#include <bit>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "memfit/api/internal/weights/file_tables.h"
#include "memfit/api/internal/weights/weight_buffer.h"
#include "memfit/api/internal/weights/weight_packer.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

constexpr int64_t kSmallWeightBytes = 2 << 20;

struct KeyOf {
  std::string operator()(int64_t integer) const { return absl::StrCat(integer); }
  std::string operator()(float real) const { return absl::StrCat(std::bit_cast<uint32_t>(real)); }
  std::string operator()(const std::string& text) const {
    return absl::StrCat(text.size(), ":", text);
  }
  std::string operator()(const Ints& list) const { return ToString(list); }
  std::string operator()(const Floats& list) const {
    return absl::StrJoin(list, ",", [&](std::string* out, float real) { *out += (*this)(real); });
  }
  std::string operator()(const ConstantPtr& constant) const { return IdentityOf(*constant); }
  std::string operator()(const GraphPtr& graph) const {
    return absl::StrCat("@", absl::Hex(graph.get()));
  }
};

// The value that fills each constant storage, which comes before its views. The largest are first:
// what they are made from is then gone before the model is at its full size. Small ones keep their
// order, which is mostly the file's.
Values Fillers(const Plan& plan) {
  Values fillers;
  IdVector<StorageId, bool> filled(plan.storages.size());
  for (const ValueId value : plan.placements.ids()) {
    const StorageId id = plan.placements[value].storage;
    if (!id || plan.storages[id].kind != StorageKind::kConstant || filled[id]) continue;
    filled[id] = true;
    fillers.push_back(value);
  }
  std::ranges::stable_sort(fillers, std::greater(), [&](ValueId value) {
    return plan.graph.values[value].type.bytes() / kSmallWeightBytes;
  });
  return fillers;
}

// `buffer` is for a packed value, unless that is on its way to a device.
absl::StatusOr<Literal> Make(WeightPacker& packer, ValueId value, const Storage& storage,
                             WeightBuffer* buffer) {
  if (storage.format.empty()) return packer.Plain(value);
  MEMFIT_ASSIGN_OR_RETURN(Literal room, buffer != nullptr
                                            ? buffer->Take(storage.bytes)
                                            : Literal::Allocate({DType::kUint8, {storage.bytes}}));
  MEMFIT_RETURN_IF_ERROR(packer.Pack(value, room.data()));
  return room;
}

}  // namespace

absl::StatusOr<Constants> Weights::Supply(const Plan& plan, const Target& target,
                                          Uploader& uploader, std::span<Kernel> kernels) {
  absl::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
  const auto held = std::make_shared<Entries>();
  const IdVector<ValueId, uint64_t> numbers = Identify(plan.graph, *held);
  WeightPacker packer(plan, target);
  Constants constants{IdVector<StorageId, const std::byte*>(plan.storages.size()), held};
  std::vector<std::pair<ValueId, Entry*>> wanted;
  absl::flat_hash_set<const Entry*> expected;
  const std::map<StorageId, FileTable> tables = FindFileTables(plan);
  WeightBuffer buffer;
  for (const ValueId value : Fillers(plan)) {
    const Storage& storage = plan.storages[plan.placements[value].storage];
    const bool on_device = uploader.IsOnDevice(plan.graph.spaces[storage.space]);
    Entry& entry =
        Intern(absl::StrCat("held ", numbers[value], " ", storage.format, " ", on_device), *held);
    wanted.emplace_back(value, &entry);
    if (entry.bytes || !expected.insert(&entry).second) continue;
    if (on_device) uploader.Expect(storage.bytes, plan.graph.spaces[storage.space]);
    if (!on_device && !storage.format.empty()) buffer.Expect(storage.bytes);
  }
  for (const auto& [value, entry] : wanted) {
    const StorageId id = plan.placements[value].storage;
    const Space& space = plan.graph.spaces[plan.storages[id].space];
    if (const auto table = tables.find(id); table != tables.end() && !entry->bytes) {
      if (!entry->placeholder) {
        MEMFIT_ASSIGN_OR_RETURN(entry->placeholder, OpenTable(table->second));
      }
      constants.addresses[id] = entry->placeholder->data();
      if (kernels.empty()) continue;
      for (const StepId step : table->second.gathers)
        kernels[step.index()] = GatherFromFile(plan, step, table->second);
      continue;
    }
    if (!entry->bytes) {
      MEMFIT_ASSIGN_OR_RETURN(
          const Literal literal,
          Make(packer, value, plan.storages[id], uploader.IsOnDevice(space) ? nullptr : &buffer));
      MEMFIT_ASSIGN_OR_RETURN(entry->bytes,
                              uploader.Deliver(Tensor::Share(literal).block(), space));
    }
    constants.addresses[id] = entry->bytes->data();
  }
  return constants;
}

int64_t Weights::bytes() const {
  int64_t total = 0;
  for (const auto& [key, known] : entries_) {
    const std::shared_ptr<Entry> entry = known.lock();
    if (entry) total += entry->bytes.value_or(entry->placeholder.value_or(Block())).size();
  }
  return total;
}

Weights::Entry& Weights::Intern(const std::string& key, Entries& held) {
  std::weak_ptr<Entry>& known = entries_[key];
  std::shared_ptr<Entry> entry = known.lock();
  if (!entry) known = entry = std::make_shared<Entry>(++last_number_);
  return *held.emplace_back(std::move(entry));
}

IdVector<ValueId, uint64_t> Weights::Identify(const Graph& graph, Entries& held) {
  IdVector<ValueId, uint64_t> numbers(graph.values.size());
  for (const ValueId id : graph.values.ids()) {
    const ConstantPtr& constant = graph.values[id].constant;
    if (!constant) continue;
    Entry& entry = Intern(KeyOf()(constant), held);
    entry.source = constant;
    numbers[id] = entry.number;
  }
  for (const Node& node : graph.nodes) {
    if (std::ranges::any_of(node.inputs,
                            [&](ValueId input) { return input && numbers[input] == 0; }))
      continue;
    std::string key = absl::StrCat(node.op->name, " ", node.outputs.size());
    for (const ValueId input : node.inputs) absl::StrAppend(&key, " ", input ? numbers[input] : 0);
    for (const auto& [name, value] : node.attributes)
      absl::StrAppend(&key, " ", name, "=", std::visit(KeyOf(), value));
    const uint64_t number = Intern(key, held).number;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      numbers[node.outputs[i]] =
          i == 0 ? number : Intern(absl::StrCat("output ", i, " ", number), held).number;
    }
  }
  return numbers;
}

}  // namespace memfit
