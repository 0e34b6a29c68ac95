#include "memfit/runtime/internal/checker.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "memfit/base/status.h"
#include "memfit/runtime/block.h"

namespace memfit {
namespace {

// Returns bytes that are float32 signalling NaNs. Each `salt` gives a different pattern, so that a
// kernel that copies one guard over another is caught.
std::vector<std::byte> Poison(int64_t bytes, uint32_t salt) {
  const auto word = std::bit_cast<std::array<std::byte, 4>>(0xFFA5FD00U + salt % 255 + 1);
  std::vector<std::byte> poison(bytes);
  for (int64_t i = 0; i < bytes; ++i) poison[i] = word[i % 4];
  return poison;
}

absl::Status CopyNow(Stream& stream, std::byte* to, const std::byte* from, int64_t bytes) {
  MEMFIT_RETURN_IF_ERROR(stream.Copy(to, from, bytes));
  return stream.Synchronize();
}

// Copies the elements of a strided view between two buffers with the same layout. `from` and `to`
// point to the element at index zero.
void CopyElements(std::span<const int64_t> shape, std::span<const int64_t> strides, int64_t width,
                  const std::byte* from, std::byte* to) {
  if (shape.empty()) {
    std::memcpy(to, from, width);
    return;
  }
  for (int64_t i = 0; i < shape[0]; ++i) {
    const int64_t at = shape[0] == 1 ? 0 : i * strides[0] * width;
    CopyElements(shape.subspan(1), strides.subspan(1), width, from + at, to + at);
  }
}

struct Operand {
  size_t slot = 0;  // The index among the step's inputs, outputs and workspaces, in that order.
  ValueId value;    // Null for a workspace.
  bool written = false;
  // The byte offset of the element at index zero. Like `range`, it is relative to the storage.
  int64_t zero = 0;
  ByteRange range;
};

// A guarded copy of the part of one storage that the step touches.
struct Shadow {
  std::vector<Operand> operands;
  ByteRange extent{kMaxAllocation, 0};
  std::vector<std::byte> expected;  // A guard, the bytes of `extent`, and another guard.
  Block block;
  std::byte* copy = nullptr;  // Points into `block`, with the alignment of the real bytes.

  int64_t size() const { return extent.end - extent.begin; }
  int64_t IndexOf(int64_t offset) const { return kGuardBytes + offset - extent.begin; }
};

class CheckedStep {
 public:
  CheckedStep(const Program& program, StepId id, Stream& stream,
              const IdVector<StorageId, const std::byte*>& addresses)
      : program_(program), plan_(*program.plan), id_(id), stream_(stream), addresses_(addresses) {}

  absl::Status Run(const Kernel& kernel, const Launch& launch) {
    // The shadows must outlast whatever a kernel has queued before it failed.
    const absl::Cleanup wait = [&] { stream_.Synchronize().IgnoreError(); };
    MEMFIT_RETURN_IF_ERROR(PoisonWhere(&Program::StorageInfo::first));
    FindOperands();
    const size_t inputs = launch.inputs.size(), outputs = launch.outputs.size();
    std::vector<std::byte*> slots(inputs + outputs + launch.workspaces.size());
    uint32_t salt = 0;
    for (auto& [storage, shadow] : shadows_) {
      MEMFIT_RETURN_IF_ERROR(CopyIn(storage, shadow, ++salt));
      for (const Operand& operand : shadow.operands) {
        slots[operand.slot] = shadow.copy + shadow.IndexOf(operand.zero);
      }
    }
    const std::span all(slots);
    MEMFIT_RETURN_IF_ERROR(kernel({&stream_, all.first(inputs), all.subspan(inputs, outputs),
                                   all.subspan(inputs + outputs), launch.random, /*check=*/true}));
    for (auto& [storage, shadow] : shadows_) MEMFIT_RETURN_IF_ERROR(CopyOut(storage, shadow));
    return PoisonWhere(&Program::StorageInfo::last);
  }

 private:
  std::byte* AddressOf(StorageId id) const { return const_cast<std::byte*>(addresses_[id]); }

  absl::Status PoisonWhere(StepId Program::StorageInfo::* end_of_life) {
    if (program_.has_overlaps) return absl::OkStatus();
    for (const StorageId id : program_.steps[id_].counted) {
      if (program_.storages[id].*end_of_life != id_) continue;
      const std::vector<std::byte> poison = Poison(plan_.storages[id].bytes, 0);
      MEMFIT_RETURN_IF_ERROR(CopyNow(stream_, AddressOf(id), poison.data(), poison.size()));
    }
    return absl::OkStatus();
  }

  void FindOperands() {
    const Step& step = plan_.steps[id_];
    size_t slot = 0;
    for (const ValueId value : step.inputs) AddValue(slot++, value, /*written=*/false);
    for (const ValueId value : step.outputs) AddValue(slot++, value, /*written=*/true);
    for (const StorageId id : step.workspaces) {
      Add(id, {.slot = slot++, .written = true, .range = {0, plan_.storages[id].bytes}});
    }
  }

  void AddValue(size_t slot, ValueId value, bool written) {
    if (!value) return;
    const auto& [id, layout] = plan_.placements[value];
    const TensorType& type = plan_.graph.values[value].type;
    // A repacked constant's layout does not tell where its elements are.
    const ByteRange whole{0, plan_.storages[id].bytes};
    const bool packed = !plan_.storages[id].format.empty();
    Add(id, {slot, value, written, OffsetOf(plan_, value),
             packed ? whole : BytesSpanned(type, layout).value_or(whole)});
  }

  void Add(StorageId id, Operand operand) {
    if (operand.range.begin == operand.range.end) operand.range = {operand.zero, operand.zero};
    Shadow& shadow = shadows_[id];
    shadow.extent = {std::min(shadow.extent.begin, operand.range.begin),
                     std::max(shadow.extent.end, operand.range.end)};
    shadow.operands.push_back(operand);
  }

  absl::Status CopyIn(StorageId id, Shadow& shadow, uint32_t salt) {
    const Storage& storage = plan_.storages[id];
    const std::byte* const real = AddressOf(id) + shadow.extent.begin;
    shadow.expected = Poison(shadow.size() + 2 * kGuardBytes, salt);
    MEMFIT_RETURN_IF_ERROR(CopyNow(stream_, &shadow.expected[kGuardBytes], real, shadow.size()));
    const int64_t alignment = AlignmentOf(plan_, storage);
    const int64_t shift = (reinterpret_cast<uintptr_t>(real) - kGuardBytes) & (alignment - 1);
    MEMFIT_ASSIGN_OR_RETURN(shadow.block,
                            Block::Allocate(program_.memories[storage.space].pool,
                                            shift + shadow.expected.size(), alignment));
    shadow.copy = shadow.block.data() + shift;
    return CopyNow(stream_, shadow.copy, shadow.expected.data(), shadow.expected.size());
  }

  absl::Status CopyOut(StorageId id, Shadow& shadow) {
    std::vector<std::byte> actual(shadow.expected.size());
    MEMFIT_RETURN_IF_ERROR(CopyNow(stream_, actual.data(), shadow.copy, actual.size()));
    AcceptAll(shadow, actual);
    if (actual != shadow.expected) {
      const int64_t index = std::ranges::mismatch(actual, shadow.expected).in1 - actual.begin();
      return Blame(shadow, index - shadow.IndexOf(0));
    }
    if (std::ranges::none_of(shadow.operands, &Operand::written)) return absl::OkStatus();
    std::byte* const real = AddressOf(id) + shadow.extent.begin;
    if (program_.has_overlaps) {
      // The step may have written another storage between these operands.
      MEMFIT_RETURN_IF_ERROR(CopyNow(stream_, &shadow.expected[kGuardBytes], real, shadow.size()));
      AcceptAll(shadow, actual);
    }
    return CopyNow(stream_, real, &shadow.expected[kGuardBytes], shadow.size());
  }

  void AcceptAll(Shadow& shadow, const std::vector<std::byte>& actual) const {
    for (const Operand& operand : shadow.operands) {
      if (operand.written) Accept(operand, shadow, actual);
    }
  }

  // Copies the bytes that the kernel was allowed to write into `expected`, so that they compare
  // equal.
  void Accept(const Operand& operand, Shadow& shadow, const std::vector<std::byte>& actual) const {
    if (operand.value) {
      const TensorType& type = plan_.graph.values[operand.value].type;
      const Strides& strides = plan_.placements[operand.value].layout.strides;
      if (type.elements() > 0 && !IsDense(type.shape, strides)) {
        const int64_t zero = shadow.IndexOf(operand.zero);
        CopyElements(type.shape, strides, ByteWidth(type.dtype), &actual[zero],
                     &shadow.expected[zero]);
        return;
      }
    }
    const int64_t begin = shadow.IndexOf(operand.range.begin);
    std::copy_n(&actual[begin], operand.range.end - operand.range.begin, &shadow.expected[begin]);
  }

  // Returns the error for an illegal change of the byte at `offset`. It names the input that
  // contains the byte, or else the nearest operand.
  absl::Status Blame(const Shadow& shadow, int64_t offset) const {
    const auto distance = [&](const Operand& operand) {
      const int64_t gap =
          std::max({operand.range.begin - offset, offset - operand.range.end + 1, int64_t{0}});
      return std::pair(gap, operand.written == (gap == 0));
    };
    const Operand& nearest = *std::ranges::min_element(shadow.operands, {}, distance);
    const bool inside = !nearest.written && distance(nearest).first == 0;
    const std::string name = nearest.value
                                 ? absl::StrCat(nearest.written ? "its output '" : "its input '",
                                                plan_.graph.values[nearest.value].name, "'")
                                 : "a workspace";
    return absl::DataLossError(absl::StrCat("step ", id_.index(),
                                            inside ? " changed " : " wrote out of the bounds of ",
                                            name, ", at byte ", offset - nearest.range.begin,
                                            " of ", nearest.range.end - nearest.range.begin));
  }

  const Program& program_;
  const Plan& plan_;
  const StepId id_;
  Stream& stream_;
  const IdVector<StorageId, const std::byte*>& addresses_;
  std::map<StorageId, Shadow> shadows_;
};

}  // namespace

absl::Status LaunchChecked(const Program& program, StepId step, const Kernel& kernel,
                           const Launch& launch,
                           const IdVector<StorageId, const std::byte*>& addresses) {
  return CheckedStep(program, step, *launch.stream, addresses).Run(kernel, launch);
}

}  // namespace memfit
