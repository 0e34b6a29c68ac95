#include "memfit/api/internal/weights/file_tables.h"

#include <atomic>
#include <cstring>
#include <functional>
#include <span>

#include "memfit/base/internal/input_file.h"
#include "memfit/base/internal/pages.h"
#include "memfit/base/status.h"
#include "memfit/graph/op.h"
#include "memfit/kernels/bounds.h"
#include "memfit/kernels/recipe.h"

namespace memfit {
namespace {

constexpr int64_t kLeastTableBytes = 1 << 20;

// A table is loaded whole if one run gathers more than this share of its rows.
constexpr double kMaxShareOfRows = 0.25;

// Rows are cached unless reading them in every run takes no more than a small share of the run's
// arithmetic.
constexpr double kNanosecondsPerRow = 400;
constexpr double kFlopsPerThreadNanosecond = 100;
constexpr double kShareOfRun = 0.02;

enum RowState : uint8_t { kAbsent, kBeingCached, kCached };

bool IsDense(const Plan& plan, ValueId value) {
  return IsRowMajor(plan.graph.values[value].type.shape, plan.placements[value].layout.strides);
}

// Whether the step copies whole rows of its first input, which is a constant as it is stored.
bool GathersRows(const Plan& plan, const Step& step) {
  if (!step.recipe || !step.recipe->gathers_on_host || step.nodes.size() != 1) return false;
  const ValueId table = step.inputs[0];
  const TensorType& type = plan.graph.values[table].type;
  return plan.graph.nodes[step.nodes[0]].attributes.Int("axis") == 0 &&
         type.dtype != DType::kBool && plan.graph.values[table].constant && IsDense(plan, table) &&
         IsDense(plan, step.inputs[1]) && IsDense(plan, step.outputs[0]);
}

double RowsGathered(const Plan& plan, const FileTable& table) {
  double rows = 0;
  for (const StepId id : table.gathers)
    rows += plan.graph.values[plan.steps[id].inputs[1]].type.elements();
  return rows;
}

double EstimateRunNanoseconds(const Plan& plan) {
  double flops = 0;
  for (const Step& step : plan.steps) flops += FlopsOf(plan.graph, plan.graph.nodes[step.nodes[0]]);
  return flops / (kFlopsPerThreadNanosecond * plan.threads);
}

absl::StatusOr<std::shared_ptr<std::byte>> MapZeros(int64_t size, int kind) {
  MEMFIT_ASSIGN_OR_RETURN(std::byte* const start, At(MapPages(size, 1, kind), "the weights"));
  return std::shared_ptr<std::byte>(start, [size](std::byte* data) { UnmapPages(data, size); });
}

}  // namespace

std::map<StorageId, FileTable> FindFileTables(const Plan& plan) {
  std::map<StorageId, FileTable> tables;
  for (const ValueId id : plan.placements.ids()) {
    const ConstantPtr& constant = plan.graph.values[id].constant;
    const StorageId storage = plan.placements[id].storage;
    const auto* range = constant && storage ? std::get_if<FileRange>(&constant->elements) : nullptr;
    if (range != nullptr && range->size >= kLeastTableBytes && constant->type.rank() > 0 &&
        !IsSubByte(constant->type.dtype))
      tables[storage] = {*range, constant->type.shape[0]};
  }
  for (const StepId id : plan.steps.ids()) {
    const Step& step = plan.steps[id];
    for (size_t i = 0; i < step.inputs.size(); ++i) {
      if (!step.inputs[i]) continue;
      const auto table = tables.find(plan.placements[step.inputs[i]].storage);
      if (table == tables.end()) continue;
      if (i == 0 && GathersRows(plan, step)) {
        table->second.gathers.push_back(id);
      } else {
        tables.erase(table);
      }
    }
  }
  std::erase_if(tables, [&](const auto& each) {
    const FileTable& table = each.second;
    return table.gathers.empty() || RowsGathered(plan, table) > kMaxShareOfRows * table.rows;
  });
  for (auto& [storage, table] : tables) {
    table.caches_rows =
        RowsGathered(plan, table) * kNanosecondsPerRow > kShareOfRun * EstimateRunNanoseconds(plan);
  }
  return tables;
}

absl::StatusOr<std::shared_ptr<const TableReader>> TableReader::Open(const FileTable& table) {
  const int64_t size = table.range.size;
  MEMFIT_RETURN_IF_ERROR(table.range.file->Checksum(table.range.offset, size));
  auto reader = std::make_shared<TableReader>();
  reader->range_ = table.range;
  reader->rows_ = table.rows;
  reader->row_bytes_ = size / table.rows;
  MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> zeros, MapZeros(size, kNoFile));
  reader->placeholder_ = Block(std::span<const std::byte>(zeros.get(), size), {}, zeros);
  MEMFIT_ASSIGN_OR_RETURN(reader->cache_, MapZeros(size + table.rows, kSharedZeros));
  return reader;
}

// A row enters the cache only after it has been read and checked, and only one thread writes it.
absl::Status TableReader::ReadThroughCache(int64_t row, std::span<char> to) const {
  std::byte* const cached = cache_.get() + row * row_bytes_;
  const std::atomic_ref state(reinterpret_cast<RowState*>(cache_.get() + range_.size)[row]);
  if (state.load(std::memory_order_acquire) == kCached) {
    std::memcpy(to.data(), cached, to.size());
    return absl::OkStatus();
  }
  MEMFIT_RETURN_IF_ERROR(range_.file->ReadParts(
      1, [&](int64_t) { return InputFile::Part{range_.offset + row * row_bytes_, to}; }));
  if (RowState absent = kAbsent; state.compare_exchange_strong(absent, kBeingCached)) {
    std::memcpy(cached, to.data(), to.size());
    state.store(kCached, std::memory_order_release);
  }
  return absl::OkStatus();
}

template <typename Index>
absl::Status TableReader::Gather(int64_t count, bool caches_rows, const Launch& launch) const {
  const std::span indices(reinterpret_cast<const Index*>(launch.inputs[1]), count);
  for (int64_t index : indices) MEMFIT_RETURN_IF_ERROR(NormalizeIndex(index, rows_));
  const auto row = [&](int64_t i) { return indices[i] < 0 ? indices[i] + rows_ : indices[i]; };
  const auto output = [&](int64_t i) {
    return std::span(reinterpret_cast<char*>(launch.outputs[0]) + i * row_bytes_, row_bytes_);
  };
  if (!caches_rows) {
    return range_.file->ReadParts(count, [&](int64_t i) {
      return InputFile::Part{range_.offset + row(i) * row_bytes_, output(i)};
    });
  }
  for (int64_t i = 0; i < count; ++i) MEMFIT_RETURN_IF_ERROR(ReadThroughCache(row(i), output(i)));
  return absl::OkStatus();
}

Kernel TableReader::GatherKernel(const Plan& plan, StepId gather, bool caches_rows) const {
  const TensorType& indices = plan.graph.values[plan.steps[gather].inputs[1]].type;
  return std::bind_front(indices.dtype == DType::kInt32 ? &TableReader::Gather<int32_t>
                                                        : &TableReader::Gather<int64_t>,
                         shared_from_this(), indices.elements(), caches_rows);
}

}  // namespace memfit
