#include "memfit/kernels/cpu/recurrent/state_product.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/common/cost.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kVectorBytes = kMaxLanes * kFloatBytes;

// Panels of floats are wider than the GEMM microkernel's, for the sake of a single row.
Panels PanelsFor(const Operand& weights, const Recurrence& recurrence) {
  const int64_t groups = recurrence.directions * recurrence.gates, units = weights.shape()[2];
  const DType dtype = weights.type.dtype;
  return IsByte(dtype) ? Panels(groups, 1, units, units, WeightFormat::ForIntegerGemm(dtype))
                       : Panels(groups, 1, units, units, {}, kMaxPanelColumns);
}

// The bias of a panel's first column, or null.
const float* BiasOf(const Launch& launch, const Panels::Panel& panel) {
  const float* const bias = AsFloats(launch.inputs[Recurrence::kBias]);
  return bias != nullptr ? bias + panel.column : nullptr;
}

// Rounds to the nearest integer and adds the zero point. NaN becomes 0.
uint8_t ToByte(float x, int32_t zero_point) {
  const float shifted = std::rint(x) + static_cast<float>(zero_point);
  return shifted > 0 ? static_cast<uint8_t>(std::min(shifted, 255.0f)) : 0;
}

}  // namespace

// The parameters of a tile of hidden states that have been quantised into a job's scratch.
struct StateProduct::QuantizedRows {
  float scales[kTileRows];
  int32_t zero_points[kTileRows];
  int32_t sums[kTileRows];  // Of each row's elements less their zero point.
  bool split[kTileRows];
};

StateProduct::StateProduct(const Call& call, const Recurrence& recurrence)
    : units_(call.inputs[Recurrence::kWeights]->shape()[2]),
      gates_(recurrence.gates),
      panels_(PanelsFor(*call.inputs[Recurrence::kWeights], recurrence)) {
  for (int64_t row = 0; row < kBlockRows; ++row) row_starts_[row].offset = row * units_;
}

// A row of bytes has twice its length, so that it can be split.
int64_t StateProduct::scratch_bytes() const {
  return IsByte(panels_.dtype()) ? kTileRows * 2 * AlignUp(units_, kVectorBytes) : 0;
}

double StateProduct::Time(int64_t rows, int64_t blocks) const {
  const double weights = 1.0 * gates_ * blocks * block_units() * units_;
  return WeightStreamingTime(VectorTime(rows * weights, 1), weights * ByteWidth(panels_.dtype()));
}

void StateProduct::PackOnce(const ThreadPoolPtr& pool, KernelChoice& choice) const {
  panels_.Pack(Recurrence::kWeights, {.group = units_ * units_, .channel = 1, .column = units_},
               pool, choice);
}

int64_t StateProduct::packed_bytes() const {
  return panels_.groups() * units_ * units_ * kFloatBytes + kVectorBytes;
}

void StateProduct::Pack(const float* weights, std::byte* packed) const {
  for (int64_t index = 0; index < panels_.count(); ++index) {
    const Panels::Panel panel = panels_[index];
    floats_.copy({weights + panel.column * units_, units_, panel.columns, 1, units_},
                 AsFloats(packed + panels_.OffsetOf(panel)), panel.columns);
  }
  std::fill_n(packed + packed_bytes() - kVectorBytes, kVectorBytes, std::byte{0});
}

// Where the first row's sums for a panel go.
float* StateProduct::SumsOf(const Job& job, const Panels::Panel& panel) const {
  return job.sums + (panel.column - job.direction * gates_ * units_);
}

template <typename Visit>
void StateProduct::ForEachPanel(const Job& job, const Visit& visit) const {
  const auto ordered = [&](int64_t i, int64_t begin, int64_t end) {
    return job.backwards ? begin + end - 1 - i : i;
  };
  for (int64_t i = job.gate_begin; i < job.gate_end; ++i) {
    const int64_t gate = ordered(i, job.gate_begin, job.gate_end);
    for (int64_t j = job.block_begin; j < job.block_end; ++j) {
      const int64_t block = ordered(j, job.block_begin, job.block_end);
      visit(panels_[(job.direction * gates_ + gate) * blocks() + block]);
    }
  }
}

void StateProduct::Multiply(const Launch& launch, const Job& job) const {
  const bool bytes = IsByte(panels_.dtype());
  const int64_t each = bytes ? kTileRows : kBlockRows;
  for (int64_t row = 0; row < job.rows; row += each) {
    Job part = job;
    part.rows = std::min(each, job.rows - row);
    part.states += row * units_;
    part.sums += row * gates_ * units_;
    bytes ? MultiplyBytes(launch, part) : MultiplyFloats(launch, part);
  }
}

void StateProduct::MultiplyFloats(const Launch& launch, const Job& job) const {
  const Segment whole = {.depth = units_};
  ForEachPanel(job, [&](const Panels::Panel& panel) {
    const float* const weights = AsFloats(job.packed + panels_.OffsetOf(panel));
    const float* const bias = BiasOf(launch, panel);
    if (job.rows == 1) {
      cells_.multiply_row(job.states, weights, units_, panel.columns, bias, SumsOf(job, panel));
      return;
    }
    for (int64_t first = 0; first < panel.columns; first += floats_.panel_columns) {
      floats_.multiply({.a = job.states,
                        .rows = std::span(row_starts_).first(job.rows),
                        .segments = {&whole, 1},
                        .b = weights + first,
                        .b_stride = panel.columns,
                        .columns = std::min(floats_.panel_columns, panel.columns - first),
                        .initial = {bias != nullptr ? bias + first : nullptr},
                        .sink = {SumsOf(job, panel) + first, gates_ * units_}});
    }
  });
}

void StateProduct::MultiplyBytes(const Launch& launch, const Job& job) const {
  static constexpr int32_t kNoTerms[kMaxPanelColumns] = {};
  const QuantizedRows rows = Quantize(job);
  alignas(kVectorBytes) int32_t products[kTileRows * kMaxPanelColumns];
  ForEachPanel(job, [&](const Panels::Panel& panel) {
    integers_.multiply({.a = job.scratch,
                        .a_stride = scratch_bytes() / kTileRows,
                        .rows = job.rows,
                        .steps = CeilDiv(units_, 4),
                        .split = rows.split,
                        .b = job.packed + panels_.OffsetOf(panel),
                        .columns = panel.columns,
                        .column_terms = kNoTerms,
                        .sums = products});
    Rescale(launch, job, panel, rows, products);
  });
}

StateProduct::QuantizedRows StateProduct::Quantize(const Job& job) const {
  QuantizedRows rows = {};
  const int64_t stride = scratch_bytes() / kTileRows;
  for (int64_t row = 0; row < job.rows; ++row) {
    const std::span state(job.states + row * units_, units_);
    float low = 0, high = 0;
    for (const float x : state) {
      low = std::min(low, x);
      high = std::max(high, x);
    }
    const float step = (high - low) / 255, scale = step == 0 ? 1 : step;
    const int32_t zero_point = ToByte(-low / scale, 0);
    std::byte* const bytes = job.scratch + row * stride;
    std::ranges::transform(state, bytes,
                           [&](float x) { return std::byte{ToByte(x / scale, zero_point)}; });
    rows.scales[row] = scale;
    rows.zero_points[row] = zero_point;
    rows.sums[row] = integers_.sum_row(bytes, units_) - zero_point * static_cast<int32_t>(units_);
  }
  if (integers_.split_rows != nullptr) {
    integers_.split_rows(job.scratch, stride, job.rows, units_, panels_.LargestPairOf(job.packed),
                         rows.split);
  }
  return rows;
}

// Takes the zero points out of the integer products as IntegerGemm does, and stores the sums.
void StateProduct::Rescale(const Launch& launch, const Job& job, const Panels::Panel& panel,
                           const QuantizedRows& rows, const int32_t* products) const {
  const int32_t* const column_sums = panels_.ColumnSums(job.packed) + panel.column;
  const std::byte* const zero_points = launch.inputs[Recurrence::kZeroPoint] + panel.column;
  const float* const scales = AsFloats(launch.inputs[Recurrence::kScale]) + panel.column;
  const float* const bias = BiasOf(launch, panel);
  const int offset = panels_.format().offset;
  for (int64_t row = 0; row < job.rows; ++row, products += integers_.sums_stride) {
    float* const sums = SumsOf(job, panel) + row * gates_ * units_;
    for (int64_t i = 0; i < panel.columns; ++i) {
      const auto zero_point = static_cast<int8_t>(static_cast<int>(zero_points[i]) ^ offset);
      const int32_t exact =
          products[i] - rows.zero_points[row] * column_sums[i] - zero_point * rows.sums[row];
      sums[i] = static_cast<float>(exact) * (rows.scales[row] * scales[i]) +
                (bias != nullptr ? bias[i] : 0);
    }
  }
}

}  // namespace memfit::cpu
