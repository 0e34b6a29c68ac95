#include "memfit/api/internal/weights/file_tables.h"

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

// A table stays in its file if reading the rows takes no more than a small share of the run's
// arithmetic, plus an allowance for each MiB of memory that is saved.
constexpr double kNanosecondsPerRow = 400;
constexpr double kFlopsPerThreadNanosecond = 100;
constexpr double kShareOfRun = 0.02;
constexpr double kNanosecondsPerMiB = 2000;

bool IsDense(const Plan& plan, ValueId value) {
  return IsRowMajor(plan.graph.values[value].type.shape, plan.placements[value].layout.strides);
}

// Whether the step copies whole rows of its first input, which is all of a storage.
bool GathersRows(const Plan& plan, const Step& step) {
  if (!step.recipe->gathers_on_host || step.nodes.size() != 1) return false;
  const ValueId table = step.inputs[0];
  const TensorType& type = plan.graph.values[table].type;
  return plan.graph.nodes[step.nodes[0]].attributes.Int("axis") == 0 &&
         type.dtype != DType::kBool &&
         type.bytes() == plan.storages[plan.placements[table].storage].bytes &&
         IsDense(plan, table) && IsDense(plan, step.inputs[1]) && IsDense(plan, step.outputs[0]);
}

bool IsWorthLeaving(const Plan& plan, const FileTable& table) {
  double rows = 0, flops = 0;
  for (const StepId id : table.gathers)
    rows += plan.graph.values[plan.steps[id].inputs[1]].type.elements();
  for (const Step& step : plan.steps) flops += FlopsOf(plan.graph, plan.graph.nodes[step.nodes[0]]);
  const double run_nanoseconds = flops / (kFlopsPerThreadNanosecond * plan.threads);
  return rows * kNanosecondsPerRow <=
         kShareOfRun * run_nanoseconds + kNanosecondsPerMiB * table.range.size / (1 << 20);
}

template <typename Index>
absl::Status ReadRows(const FileRange& table, int64_t rows, int64_t count, const Launch& launch) {
  const std::span indices(reinterpret_cast<const Index*>(launch.inputs[1]), count);
  for (int64_t index : indices) MEMFIT_RETURN_IF_ERROR(NormalizeIndex(index, rows));
  const int64_t row_bytes = table.size / rows;
  char* const output = reinterpret_cast<char*>(launch.outputs[0]);
  return table.file->ReadParts(count, [&](int64_t i) {
    const int64_t row = indices[i] < 0 ? indices[i] + rows : indices[i];
    return InputFile::Part{table.offset + row * row_bytes,
                           std::span(output + i * row_bytes, row_bytes)};
  });
}

}  // namespace

std::map<StorageId, FileTable> FindFileTables(const Plan& plan) {
  std::map<StorageId, FileTable> tables;
  for (const ValueId id : plan.placements.ids()) {
    const ConstantPtr& constant = plan.graph.values[id].constant;
    const StorageId storage = plan.placements[id].storage;
    const auto* range = constant && storage ? std::get_if<FileRange>(&constant->elements) : nullptr;
    if (range != nullptr && range->size >= kLeastTableBytes) tables[storage].range = *range;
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
    return each.second.gathers.empty() || !IsWorthLeaving(plan, each.second);
  });
  return tables;
}

absl::StatusOr<Block> OpenTable(const FileTable& table) {
  const int64_t size = table.range.size;
  MEMFIT_RETURN_IF_ERROR(table.range.file->Checksum(table.range.offset, size));
  MEMFIT_ASSIGN_OR_RETURN(std::byte* const start, At(MapPages(size, 1, kNoFile), "the weights"));
  const std::shared_ptr<std::byte> pages(start,
                                         [size](std::byte* data) { UnmapPages(data, size); });
  return Block(std::span<const std::byte>(start, size), {}, pages);
}

Kernel GatherFromFile(const Plan& plan, StepId gather, const FileTable& table) {
  const Step& step = plan.steps[gather];
  const TensorType& indices = plan.graph.values[step.inputs[1]].type;
  return std::bind_front(indices.dtype == DType::kInt32 ? ReadRows<int32_t> : ReadRows<int64_t>,
                         table.range, plan.graph.values[step.inputs[0]].type.shape[0],
                         indices.elements());
}

}  // namespace memfit
