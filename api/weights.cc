#include "memfit/api/weights.h"

#include <algorithm>
#include <bit>

#include "absl/strings/str_join.h"
#include "memfit/api/slab.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/recipe.h"

namespace memfit {
namespace {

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

// For each constant storage, a recipe that can pack it.
IdVector<StorageId, const KernelRecipe*> Packers(const Plan& plan) {
  IdVector<StorageId, const KernelRecipe*> packers(plan.storages.size());
  for (const Step& step : plan.steps) {
    for (const ValueId input : step.inputs) {
      if (input) packers[plan.placements[input].storage] = step.recipe.get();
    }
  }
  return packers;
}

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
    return plan.graph.values[value].type.bytes() / kResidentBytes;
  });
  return fillers;
}

// The value that `value` is the transpose of, if it is a matrix and there is one.
ValueId Untransposed(const Graph& graph, ValueId value, NodeId producer) {
  const TensorType& type = graph.values[value].type;
  if (!producer || type.rank() != 2) return {};
  const Node& node = graph.nodes[producer];
  if (node.op->view == nullptr || node.outputs.size() != 1) return {};
  const Shape& shape = graph.values[node.inputs[0]].type.shape;
  const std::optional<Layouts> viewed =
      node.op->view({node.attributes, shape, {DenseStrides(shape)}, {&type, 1}});
  const bool flips = viewed && viewed->front().offset == 0 &&
                     SameStrides(type.shape, viewed->front().strides, {1, type.shape[0]});
  return flips ? node.inputs[0] : ValueId();
}

// Makes the bytes of a plan's constants, on the host.
class Maker {
 public:
  Maker(const Plan& plan, const Target& target)
      : plan_(plan), evaluator_(plan.graph, target.evaluator()) {}

  // `slab` is for a packed value, unless that is on its way to a device.
  absl::StatusOr<Literal> Make(ValueId value, Slab* slab) {
    const StorageId id = plan_.placements[value].storage;
    const Storage& storage = plan_.storages[id];
    if (storage.format.empty()) return evaluator_.Get(value);
    MEMFIT_ASSIGN_OR_RETURN(Literal room,
                            slab != nullptr ? slab->Take(storage.bytes)
                                            : Literal::Allocate({DType::kUint8, {storage.bytes}}));
    // A packed value is a copy of the plain one, which is all that may need computing.
    const ValueId plain = plan_.graph.nodes[producers_[value]].inputs[0];
    if (PackFromFile(*packers_[id], plain, room.data())) return room;
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal, evaluator_.Get(plain));
    MEMFIT_RETURN_IF_ERROR(packers_[id]->pack(literal, room.data()));
    return room;
  }

 private:
  // False if the value has to be loaded or computed first.
  bool PackFromFile(const KernelRecipe& packer, ValueId plain, std::byte* room) const {
    const ValueId flipped = Untransposed(plan_.graph, plain, producers_[plain]);
    const ConstantPtr& constant = plan_.graph.values[flipped ? flipped : plain].constant;
    const auto* cord = constant ? std::get_if<absl::Cord>(&constant->elements) : nullptr;
    const std::optional<std::string_view> bytes = cord != nullptr ? cord->TryFlat() : std::nullopt;
    if (!bytes || !packer.pack_from_file) return false;
    packer.pack_from_file(reinterpret_cast<const std::byte*>(bytes->data()), bool{flipped}, room);
    DropPages(*cord);
    return true;
  }

  const Plan& plan_;
  const IdVector<StorageId, const KernelRecipe*> packers_ = Packers(plan_);
  const IdVector<ValueId, NodeId> producers_ = Producers(plan_.graph);
  Evaluator evaluator_;
};

}  // namespace

absl::StatusOr<Constants> Weights::Supply(const Plan& plan, const Target& target,
                                          Uploader& uploader) {
  absl::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
  const auto held = std::make_shared<Entries>();
  const IdVector<ValueId, uint64_t> numbers = Identify(plan.graph, *held);
  Maker maker(plan, target);
  Constants constants{IdVector<StorageId, const std::byte*>(plan.storages.size()), held};
  std::vector<std::pair<ValueId, Entry*>> wanted;
  Slab slab;
  for (const ValueId value : Fillers(plan)) {
    const Storage& storage = plan.storages[plan.placements[value].storage];
    const bool on_device = uploader.IsOnDevice(plan.graph.spaces[storage.space]);
    Entry& entry =
        Intern(absl::StrCat("held ", numbers[value], " ", storage.format, " ", on_device), *held);
    wanted.emplace_back(value, &entry);
    if (!entry.bytes && !storage.format.empty() && !on_device) slab.Expect(storage.bytes);
  }
  for (const auto& [value, entry] : wanted) {
    const StorageId id = plan.placements[value].storage;
    const Space& space = plan.graph.spaces[plan.storages[id].space];
    if (!entry->bytes) {
      MEMFIT_ASSIGN_OR_RETURN(const Literal literal,
                              maker.Make(value, uploader.IsOnDevice(space) ? nullptr : &slab));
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
    if (entry && entry->bytes) total += entry->bytes->size();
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
