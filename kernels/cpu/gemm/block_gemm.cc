#include "memfit/kernels/cpu/gemm/block_gemm.h"

#include <algorithm>
#include <numeric>

#include "memfit/base/bytes.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kVectorBytes = kMaxLanes * kFloatBytes;

BlockRoutines RoutinesFor(const Call& call) {
  return FindBlockRoutines(BitWidth(call.inputs[1]->type.dtype));
}

// The activations are rounded in groups that divide the weights' blocks.
int64_t GroupSize(const Call& call) {
  return std::gcd(std::gcd(call.attributes().Int("block_size"), call.inputs[1]->shape()[0]),
                  RoutinesFor(call).max_group_size);
}

}  // namespace

bool BlockGemm::Suits(const Call& call) {
  const Attributes& attributes = call.attributes();
  return attributes.Has("int8_activations") && attributes.Int("int8_activations") != 0 &&
         !IsFloat(call.inputs[1]->type.dtype) && RoutinesFor(call).multiply != nullptr &&
         GroupSize(call) >= kMaxLanes;
}

BlockGemm::BlockGemm(const Call& call, RowMap rows, const Panels& panels, Epilogue epilogue,
                     ThreadPoolPtr pool)
    : routines_(RoutinesFor(call)),
      rows_(std::move(rows)),
      panels_(panels),
      weights_(*WeightWidener::For(call, panels)),
      epilogue_(std::move(epilogue)),
      pool_(std::move(pool)),
      group_size_(GroupSize(call)),
      group_count_(panels.depth() / group_size_),
      block_count_(CeilDiv(panels.depth(), weights_.block_size())) {
  const std::optional<Operand>& zero_point = call.inputs[WeightWidener::kZeroPointInput];
  has_one_zero_point_ =
      weights_.zero_points().is_uniform() && !(zero_point && IsFloat(zero_point->type.dtype));
  const int64_t depth = panels_.depth(), group_bytes = group_count_ * sizeof(RoundedGroup);
  blocks_.run = std::min(epilogue_.run(), rows_.run());
  blocks_.LimitRows(panels_, depth + group_bytes, call.workspace_limit / pool_->threads());
  const auto multiply = [&](int64_t height, int64_t columns) {
    return MultiplyTime(height, columns, depth / 4 + 3 * group_count_);
  };
  blocks_.Split(pool_->threads(), epilogue_.rows(), panels_,
                {.multiply = multiply,
                 .depth = depth,
                 .per_result = 2.0 + epilogue_.operations(),
                 .per_element = 12});
  zero_points_at_ = block_count_ * kMaxPanelColumns * kFloatBytes;
  groups_at_ = zero_points_at_ * (has_one_zero_point_ ? 1 : 2);
  elements_at_ = groups_at_ + AlignUp(blocks_.LargestBlock() * group_bytes, kVectorBytes);
  part_bytes_ = elements_at_ + AlignUp(blocks_.LargestBlock() * depth, kVectorBytes);
}

class BlockGemm::Worker {
 public:
  Worker(const BlockGemm& gemm, const Launch& launch, int part)
      : gemm_(gemm),
        panels_(gemm.panels_),
        launch_(launch),
        workspace_(launch.workspaces[0] + part * gemm.part_bytes_) {}

  void StartRows(int64_t row, int64_t rows) {
    row_ = row;
    rows_ = rows;
    RoundJob job{.depth = panels_.depth(),
                 .group_size = gemm_.group_size_,
                 .zero_point = gemm_.has_one_zero_point_ ? PackedZeroPoint() : 1};
    for (int64_t i = 0; i < rows; ++i) {
      job.row = AsFloats(launch_.inputs[0]) + gemm_.rows_.Offset(row + i);
      job.elements = workspace_ + gemm_.elements_at_ + i * job.depth;
      job.groups = groups() + i * gemm_.group_count_;
      gemm_.routines_.round(job);
    }
  }

  void Multiply(const Panels::Panel& panel, const Panels::Panel* next) {
    const Epilogue::Block block{row_, rows_, panel.column, panel.columns};
    BlockJob job{.a = workspace_ + gemm_.elements_at_,
                 .groups = groups(),
                 .rows = rows_,
                 .group_count = gemm_.group_count_,
                 .group_size = gemm_.group_size_,
                 .b = launch_.inputs[1] + panels_.OffsetOf(panel),
                 .columns = panel.columns,
                 .groups_per_block = gemm_.weights_.block_size() / gemm_.group_size_,
                 .scales = Load(gemm_.weights_.scales(), panel, 0),
                 .offset = static_cast<float>(panels_.format().offset),
                 .bias = gemm_.epilogue_.Bias(launch_, panel.column),
                 .sink = gemm_.epilogue_.SinkFor(launch_, block)};
    if (!gemm_.has_one_zero_point_)
      job.zero_points = Load(gemm_.weights_.zero_points(), panel, gemm_.zero_points_at_);
    if (next != nullptr)
      job.upcoming = std::span(launch_.inputs[1] + panels_.OffsetOf(*next), panels_.BytesOf(*next));
    gemm_.routines_.multiply(job);
    gemm_.epilogue_.FinishBlock(launch_, block, job.sink);
  }

 private:
  RoundedGroup* groups() const {
    return reinterpret_cast<RoundedGroup*>(workspace_ + gemm_.groups_at_);
  }

  int32_t PackedZeroPoint() const {
    float zero_point = 0;
    gemm_.weights_.zero_points().Load(launch_, 0, 1, 0, 1, &zero_point);
    return static_cast<int32_t>(zero_point) + panels_.format().offset;
  }

  // Copies the panel's part of `parameter` to the workspace. Lanes past its columns get zeros,
  // since stray subnormal numbers would be slow.
  const float* Load(const WeightParameter& parameter, const Panels::Panel& panel,
                    int64_t at) const {
    float* const to = AsFloats(workspace_ + at);
    if (panel.columns % kMaxLanes != 0) std::fill_n(to, gemm_.block_count_ * kMaxPanelColumns, 0);
    parameter.Load(launch_, 0, gemm_.block_count_, panel.column, panel.columns, to);
    return to;
  }

  const BlockGemm& gemm_;
  const Panels& panels_;
  const Launch& launch_;
  std::byte* const workspace_;
  int64_t row_ = 0, rows_ = 0;
};

void BlockGemm::Run(const Launch& launch) const {
  blocks_.RunAll<Worker>(*pool_, panels_, *this, launch);
}

}  // namespace memfit::cpu
