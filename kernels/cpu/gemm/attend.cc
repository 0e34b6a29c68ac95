// The CPU kernel for Attend (scaled dot-product attention). As in FlashAttention (Dao et al.,
// 2022), the matrix of scores is never stored whole: a panel of queries visits the keys one block
// at a time, and an online softmax rescales the partial results. The workspace so grows with the
// head size, and not with the sequence length.
//
// Everything is computed transposed, with the queries as columns. So K and V are the microkernel's
// left operand, which may have any strides and is never repacked, and softmax needs no sums across
// lanes. A block of keys that is masked for the whole panel is not read.
#include <algorithm>
#include <cmath>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/common/cost.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/row_map.h"
#include "memfit/kernels/cpu/gemm/gemm.h"
#include "memfit/kernels/cpu/gemm/panels.h"
#include "memfit/kernels/cpu/simd/gemv.h"

namespace memfit::cpu {
namespace {

// Keys per block. Blocks are smaller if a mask, a bias or causality may hide keys, so that more of
// them can be skipped.
constexpr int64_t kUnmaskedKeys = 16 * kTileRows, kMaskedKeys = 64;
constexpr int64_t kCachedBlockMasks = 1024;
enum Input : uint8_t { kQ, kK, kV, kBias, kMask };

// Exporters mask a key with a bias of about -3.4e38. A bias of at most kMaskingBias gives a softmax
// weight of zero, provided that the query has another score above kMinVisibleScore.
constexpr float kMaskingBias = -1e30f, kMinVisibleScore = -1e29f;

// An operand viewed as one matrix for each head, that is, for each index of Q's leading axes.
struct HeadMatrices {
  HeadMatrices() = default;
  HeadMatrices(const Operand& operand, Shape shape, int64_t rows, int64_t columns) {
    const size_t batch = shape.size() - 2;
    shape[batch] = rows;
    shape[batch + 1] = columns;
    const Strides strides = BroadcastStrides(operand.shape(), operand.strides, shape);
    row_stride = strides[batch];
    column_stride = strides[batch + 1];
    shape.resize(batch);
    heads = RowMap(shape, {strides});
  }

  int64_t Offset(int64_t head, int64_t row, int64_t column) const {
    return heads.Offset(head) + row * row_stride + column * column_stride;
  }

  RowMap heads;
  int64_t row_stride = 0, column_stride = 0;
};

// Whether to run one query at a time on the matrix-vector routines. A few queries, as in decoding,
// would leave most lanes of a panel empty. Those routines need K and V to have contiguous rows or
// columns.
bool RunsPerQuery(const Call& call) {
  const auto has_runs = [&](Input input) {
    const Operand& operand = *call.inputs[input];
    const auto runs_along = [&](int i) {
      return operand.strides.rbegin()[i] == 1 && operand.shape().rbegin()[i] > 1;
    };
    return runs_along(0) || runs_along(1);
  };
  return call.inputs[kQ]->shape().rbegin()[1] <= 3 && has_runs(kK) && has_runs(kV);
}

class Attention {
 public:
  Attention(const Call& call, ThreadPoolPtr pool)
      : queries_(call.inputs[kQ]->shape().rbegin()[1]),
        depth_(call.inputs[kQ]->shape().back()),
        keys_(call.inputs[kK]->shape().back()),
        width_(call.inputs[kV]->shape().back()),
        scale_(call.attributes().Float("scale")),
        fill_(call.attributes().Has("fill") ? call.attributes().Float("fill") : -INFINITY),
        causal_(call.attributes().Has("causal") ? call.attributes().Int("causal") : keys_),
        zero_nan_(call.attributes().Int("zero_nan") != 0),
        per_query_(RunsPerQuery(call)),
        panels_(1, 1, 1, queries_, {}, per_query_ ? 1 : 0),
        pool_(std::move(pool)) {
    const Shape& shape = call.outputs[0].shape();
    q_ = {*call.inputs[kQ], shape, queries_, depth_};
    k_ = {*call.inputs[kK], shape, depth_, keys_};
    v_ = {*call.inputs[kV], shape, keys_, width_};
    out_ = {call.outputs[0], shape, queries_, width_};
    if (call.inputs[kBias]) bias_.emplace(*call.inputs[kBias], shape, queries_, keys_);
    if (call.inputs[kMask]) mask_.emplace(*call.inputs[kMask], shape, queries_, keys_);
    block_keys_ = std::min(keys_, bias_ || mask_ || causal_ < keys_ ? kMaskedKeys : kUnmaskedKeys);
    const int64_t heads = ElementCount(shape) / queries_ / width_;
    split_ = BestWorkSplit(pool_->threads(), heads * panels_.count(), 1,
                           [&](int64_t jobs, int64_t, int) { return jobs * TimeOfJob(); });
  }

  void Run(const Launch& launch) const {
    pool_->Run(split_.parts(), [&](int part) {
      const WorkSplit::Shard shard = split_.ShardOf(part);
      float* const workspace = AsFloats(launch.workspaces[0]) + part * floats_of_part();
      BlockMaskCache caches[2];
      for (int64_t index = shard.row_begin; index < shard.row_end; ++index)
        RunJob(JobAt(launch, index, workspace), caches);
    });
  }

  double time() const { return split_.time; }
  int64_t workspace_bytes() const { return split_.parts() * floats_of_part() * kFloatBytes; }
  static std::vector<int> overwritable() { return {kQ}; }

 private:
  // One panel of one head's queries. `q` has a row for each element of the depth, and `scores` a
  // row for each key of a block. Each row has `softmax.columns` floats.
  struct Job {
    const Launch& launch;
    int64_t head, first, queries;
    float *q, *scores;
    OnlineSoftmax softmax;
  };

  struct Keys {
    int64_t first, count;
  };

  // How the mask or the bias affects a block of keys. For a bias, kAllVisible needs all zeros.
  enum class BlockMask : uint8_t { kUnknown, kAllMasked, kPartlyMasked, kAllVisible };

  // Heads mostly share their mask and their bias, so each block is classified once for all of them.
  struct BlockMaskCache {
    int64_t matrix = 0;  // The offset of the mask or bias matrix that `blocks` describes.
    BlockMask blocks[kCachedBlockMasks] = {};
  };

  int64_t floats_of_part() const {
    return (depth_ + block_keys_ + width_ + 2) * AlignUp(panels_.width(), kMaxLanes);
  }

  double TimeOfJob() const {
    if (per_query_) return 200 + VectorTime(keys_ * (depth_ + width_), 8);
    const int64_t columns = AlignUp(CeilDiv(queries_, panels_.count()), routines_.lanes);
    const int64_t seen = std::clamp<int64_t>(causal_ + (queries_ + columns) / 2, 1, keys_);
    return MultiplyTime(seen, columns, depth_) + MultiplyTime(width_, columns, seen) +
           VectorTime(seen * columns, bias_ || mask_ ? 24 : 16) +
           VectorTime((depth_ + width_) * columns, 16);
  }

  Job JobAt(const Launch& launch, int64_t index, float* workspace) const {
    const Panels::Panel panel = panels_[index % panels_.count()];
    const int64_t columns = per_query_ ? 1 : AlignUp(panel.columns, routines_.lanes);
    const auto take = [&](int64_t rows) {
      return std::exchange(workspace, workspace + rows * columns);
    };
    return {launch,
            index / panels_.count(),
            panel.column,
            panel.columns,
            take(depth_),
            take(block_keys_),
            {columns, take(1), take(1), take(width_), width_}};
  }

  void RunJob(const Job& job, BlockMaskCache (&caches)[2]) const {
    Start(job);
    const int64_t end = std::min(keys_, job.first + job.queries + causal_);
    for (int64_t first = 0; first < end; first += block_keys_) {
      const Keys keys{first, std::min(block_keys_, end - first)};
      const BlockMask masked =
          mask_ ? CachedBlockMask(job, kMask, keys, caches[0]) : BlockMask::kAllVisible;
      const BlockMask biased =
          bias_ ? CachedBlockMask(job, kBias, keys, caches[1]) : BlockMask::kAllVisible;
      const bool hidden = masked == BlockMask::kAllMasked ||
                          (biased == BlockMask::kAllMasked && HasVisibleKeys(job));
      if (hidden && OutweighsFill(job)) continue;
      Score(job, keys, biased != BlockMask::kAllVisible);
      if (masked != BlockMask::kAllVisible) ApplyMask(job, keys);
      ApplyCausality(job, keys);
      (per_query_ ? vectors_.update_softmax : update_softmax_)(job.softmax, job.scores, keys.count);
      const Matrix values{AsFloats(job.launch.inputs[kV]) + v_.Offset(job.head, first, 0), width_,
                          keys.count, v_.column_stride, v_.row_stride};
      Multiply(values, job.scores, job.softmax.columns, true, job.softmax.totals);
    }
    Finish(job);
  }

  // Copies columns [first, first + rows) of the job's queries in `from` to `to`, transposed. The
  // lanes beyond the last query are set to zero.
  void Load(const Job& job, Input input, const HeadMatrices& from, int64_t first, int64_t rows,
            float* to) const {
    const int64_t columns = job.softmax.columns;
    if (job.queries < columns) std::fill_n(to, rows * columns, 0);
    routines_.copy({AsFloats(job.launch.inputs[input]) + from.Offset(job.head, job.first, first),
                    rows, job.queries, from.column_stride, from.row_stride},
                   to, columns);
  }

  static void Apply(MapRoutine routine, float* x, int64_t rows, int64_t columns, Rows y) {
    routine({{{x, columns}, y}, x, columns, rows, columns});
  }

  void Start(const Job& job) const {
    const OnlineSoftmax& softmax = job.softmax;
    Load(job, kQ, q_, 0, depth_, job.q);
    Apply(multiply_, job.q, 1, depth_ * softmax.columns, {&scale_, 0, true});
    std::fill_n(softmax.largest, softmax.columns, -INFINITY);
    std::fill_n(softmax.sums, softmax.columns, 0);
    std::fill_n(softmax.totals, width_ * softmax.columns, 0);
  }

  // Computes out = A B, or out += A B with `adds`. The product is summed before it is added, so
  // that its terms are not rounded at the magnitude of a bias.
  void Multiply(const Matrix& a, const float* b, int64_t columns, bool adds, float* out) const {
    RowStart starts[kBlockRows];
    const Segment segment{.depth = a.columns};
    for (int64_t first = 0; first < a.rows; first += kBlockRows, out += kBlockRows * columns) {
      const int64_t rows = std::min(kBlockRows, a.rows - first);
      if (per_query_) {
        vectors_.multiply(
            {a.data + first * a.row_stride, rows, a.columns, a.row_stride, a.column_stride}, b,
            {out, 0, {adds ? out : nullptr}});
        continue;
      }
      for (int64_t i = 0; i < rows; ++i) starts[i] = {(first + i) * a.row_stride, 0};
      routines_.multiply({a.data,
                          std::span(starts, rows),
                          std::span(&segment, 1),
                          a.column_stride,
                          b,
                          columns,
                          columns,
                          {},
                          {out, columns, {adds ? out : nullptr, columns}}});
    }
  }

  void Score(const Job& job, Keys keys, bool biased) const {
    if (biased) Load(job, kBias, *bias_, keys.first, keys.count, job.scores);
    const Matrix k{AsFloats(job.launch.inputs[kK]) + k_.Offset(job.head, 0, keys.first), keys.count,
                   depth_, k_.column_stride, k_.row_stride};
    Multiply(k, job.q, job.softmax.columns, biased, job.scores);
  }

  // Whether every element of a block of the bias or the mask passes a test.
  template <typename T, typename Test>
  static bool AllOf(const Job& job, Input input, const HeadMatrices& from, Keys keys, Test test) {
    const T* row = reinterpret_cast<const T*>(job.launch.inputs[input]) +
                   from.Offset(job.head, job.first, keys.first);
    const int64_t rows = from.row_stride == 0 ? 1 : job.queries, step = from.column_stride;
    if (!test(*row)) return false;
    for (int64_t i = 0; i < rows; ++i) {
      const T* const line = row + i * from.row_stride;
      int count = 0;
      if (step == 1) {
        for (int64_t key = 0; key < keys.count; ++key) count += test(line[key]);
      } else {
        for (int64_t key = 0; key < keys.count; ++key) count += test(line[key * step]);
      }
      if (count < keys.count) return false;
    }
    return true;
  }

  BlockMask ClassifyBlock(const Job& job, Input input, Keys keys) const {
    const auto mask = [&](auto test) { return AllOf<uint8_t>(job, kMask, *mask_, keys, test); };
    const auto bias = [&](auto test) { return AllOf<float>(job, kBias, *bias_, keys, test); };
    if (input == kMask ? mask([](uint8_t flag) { return flag != 0; })
                       : bias([](float number) { return number == 0; })) {
      return BlockMask::kAllVisible;
    }
    const bool hidden = input == kMask ? mask([](uint8_t flag) { return flag == 0; })
                                       : bias([](float number) { return number <= kMaskingBias; });
    return hidden ? BlockMask::kAllMasked : BlockMask::kPartlyMasked;
  }

  BlockMask CachedBlockMask(const Job& job, Input input, Keys keys, BlockMaskCache& known) const {
    const int64_t matrix = (input == kMask ? mask_ : bias_)->heads.Offset(job.head);
    if (known.matrix != matrix) known = {matrix};
    const int64_t block =
        job.first / panels_.width() * CeilDiv(keys_, block_keys_) + keys.first / block_keys_;
    if (block >= kCachedBlockMasks) return ClassifyBlock(job, input, keys);
    BlockMask& block_mask = known.blocks[block];
    if (block_mask == BlockMask::kUnknown) block_mask = ClassifyBlock(job, input, keys);
    return block_mask;
  }

  // Whether every query of the job has met a key that is not masked.
  static bool HasVisibleKeys(const Job& job) {
    const float* const largest = job.softmax.largest;
    return std::all_of(largest, largest + job.queries,
                       [](float x) { return x > kMinVisibleScore; });
  }

  // Whether a score of `fill` has a weight of zero for each query, beside those that it has seen.
  bool OutweighsFill(const Job& job) const {
    constexpr float kUnderflow = 104;  // exp(-104) is below the least float.
    const float* const largest = job.softmax.largest;
    return std::none_of(largest, largest + job.queries,
                        [&](float x) { return x - fill_ <= kUnderflow; });
  }

  void ApplyMask(const Job& job, Keys keys) const {
    const std::byte* const mask =
        job.launch.inputs[kMask] + mask_->Offset(job.head, job.first, keys.first);
    const int64_t step = mask_->row_stride, queries = job.queries;
    for (int64_t key = 0; key < keys.count; ++key) {
      const std::byte* const flags = mask + key * mask_->column_stride;
      float* const scores = job.scores + key * job.softmax.columns;
      for (int64_t i = 0; i < queries; ++i) {
        if (flags[i * step] == std::byte{0}) scores[i] = fill_;
      }
    }
  }

  void ApplyCausality(const Job& job, Keys keys) const {
    // Key j of the block is hidden from the panel's first j + lead queries.
    const int64_t lead = keys.first - causal_ - job.first;
    for (int64_t key = std::max<int64_t>(1 - lead, 0); key < keys.count; ++key)
      std::fill_n(job.scores + key * job.softmax.columns, key + lead, -INFINITY);
  }

  void Finish(const Job& job) const {
    const auto& [columns, largest, sums, totals, width] = job.softmax;
    // A sum is zero only for a query whose keys are all masked. Its result is then NaN.
    for (int64_t i = 0; i < columns; ++i) largest[i] = 1 / sums[i];
    Apply(multiply_, totals, width, columns, {largest});
    float* const out = AsFloats(job.launch.outputs[0]) + out_.Offset(job.head, job.first, 0);
    routines_.copy({totals, job.queries, width, 1, columns}, out, out_.row_stride);
    for (int64_t i = 0; zero_nan_ && i < job.queries; ++i) {
      if (!(sums[i] > 0)) std::fill_n(out + i * out_.row_stride, width, 0);
    }
  }

  GemmRoutines routines_ = FindGemmRoutines();
  VectorRoutines vectors_ = FindVectorRoutines();
  SoftmaxUpdateRoutine update_softmax_ = FindSoftmaxUpdateRoutine();
  MapRoutine multiply_ = FindMapRoutine("Mul");
  int64_t queries_, depth_, keys_, width_;
  int64_t block_keys_ = 0;
  float scale_, fill_;
  int64_t causal_;
  bool zero_nan_;
  bool per_query_;
  Panels panels_;  // How the queries are split into panels.
  ThreadPoolPtr pool_;
  HeadMatrices q_, k_, v_, out_;
  std::optional<HeadMatrices> bias_, mask_;
  WorkSplit split_;
};

}  // namespace

Choice ChooseAttend(Call& call, const ThreadPoolPtr& pool) {
  Operand& output = call.outputs[0];
  if (!output.fixed_strides || (output.shape().back() > 1 && output.strides.back() != 1)) {
    AxisOrder order = OrderOf(call.inputs[kQ]->shape(), call.inputs[kQ]->strides);
    std::ranges::stable_partition(order, [&](int axis) { return axis + 1 < output.type.rank(); });
    output.strides = DenseStrides(output.shape(), order);
  }
  return ChoiceFromCostedRunner("cpu/attend", Attention(call, pool));
}

}  // namespace memfit::cpu
