// Chooses the CPU kernel for MatMul and for its Mixed and Quantized forms: a matrix-vector kernel
// or a GEMM. Constant weights are packed, and other operands are read with the strides that they
// come in.
#include <algorithm>

#include "memfit/base/bytes.h"
#include "memfit/kernels/cpu/gemm/block_gemm.h"
#include "memfit/kernels/cpu/gemm/gemm.h"
#include "memfit/kernels/cpu/gemm/integer_gemm.h"
#include "memfit/kernels/cpu/simd/gemv.h"

namespace memfit::cpu {
namespace {

// Maps each index of `rows`, the leading axes of the output, to an offset in the operand. The
// operand's last `dropped` axes are left out, and `added` axes follow along which it is broadcast.
RowMap RowsOf(const Operand& operand, const Shape& rows, int dropped, int added) {
  const int rank = operand.type.rank() - dropped;
  Shape shape(operand.shape().begin(), operand.shape().begin() + rank);
  Strides strides(operand.strides.begin(), operand.strides.begin() + rank);
  shape.resize(rank + added, 1);
  strides.resize(rank + added, 0);
  return {rows, {BroadcastStrides(shape, strides, rows)}};
}

// A batched GEMV: a MatMul in which each matrix of the output is one row or one column.
class MatrixTimesVector {
 public:
  // Where the vector and the matrix lie for each index of the batch.
  struct Addressing {
    int vector_input = 0;
    Matrix matrix;  // The sizes and strides only, with a row for each result.
    RowMap vectors, matrices;
  };

  MatrixTimesVector(Addressing operands, Epilogue epilogue, ThreadPoolPtr pool)
      : operands_(std::move(operands)), epilogue_(std::move(epilogue)), pool_(std::move(pool)) {
    split_ = BestWorkSplit(
        pool_->threads(), epilogue_.rows(), CeilDiv(operands_.matrix.rows, kMaxLanes),
        [&](int64_t batch, int64_t vectors, int) {
          const double elements = 1.0 * vectors * kMaxLanes * operands_.matrix.columns;
          return batch * WeightStreamingTime(VectorTime(elements, 2), elements * kFloatBytes);
        });
  }

  void Run(const Launch& launch) const {
    pool_->Run(split_.parts(), [&](int part) {
      const WorkSplit::Shard shard = split_.ShardOf(part);
      const int64_t end = std::min(shard.column_end * kMaxLanes, operands_.matrix.rows);
      for (int64_t index = shard.row_begin; index < shard.row_end; ++index) {
        for (int64_t first = shard.column_begin * kMaxLanes; first < end;
             first += kMaxVectorResults)
          RunBlock(launch, {index, 1, first, std::min(kMaxVectorResults, end - first)});
      }
    });
  }

  double time() const { return split_.time; }
  static int64_t workspace_bytes() { return 0; }
  std::vector<int> overwritable() const { return epilogue_.Overwritable(false); }

 private:
  void RunBlock(const Launch& launch, const Epilogue::Block& block) const {
    const auto& [vector_input, whole, vectors, matrices] = operands_;
    const Matrix matrix{AsFloats(launch.inputs[1 - vector_input]) + matrices.Offset(block.row) +
                            block.column * whole.row_stride,
                        block.columns, whole.columns, whole.row_stride, whole.column_stride};
    const Sink sink = epilogue_.SinkFor(launch, block);
    routines_.multiply(matrix, AsFloats(launch.inputs[vector_input]) + vectors.Offset(block.row),
                       sink);
    epilogue_.FinishBlock(launch, block, sink);
  }

  VectorRoutines routines_ = FindVectorRoutines();
  Addressing operands_;
  Epilogue epilogue_;
  ThreadPoolPtr pool_;
  WorkSplit split_;
};

// Chooses the matrix-vector kernel if it applies. Constant weights of several columns are left to
// the GEMM, since plans for other input shapes share their packed form.
Choice ChooseForVector(const Call& call, int64_t columns, const ThreadPoolPtr& pool) {
  const Operand &a = *call.inputs[0], &b = *call.inputs[1], &output = call.outputs[0];
  const int a_axes = std::min(a.type.rank(), 2), b_axes = std::min(b.type.rank(), 2);
  const int64_t depth = a.shape().back(), rows = a_axes == 2 ? a.shape().rbegin()[1] : 1;
  const int64_t a_step = a.strides.back(), b_step = b.strides.rbegin()[b_axes - 1];
  const bool by_rows = columns == 1 && rows > 1;
  if (b.type.dtype != DType::kFloat32) return std::nullopt;
  if (!by_rows && (rows > 1 || columns == 1 || b.constant)) return std::nullopt;
  const Matrix matrix = by_rows ? Matrix{nullptr, rows, depth, a.strides.rbegin()[1], a_step}
                                : Matrix{nullptr, columns, depth, b.strides.back(), b_step};
  const int axis = output.type.rank() - (by_rows ? b_axes : 1);
  if ((by_rows ? b_step : a_step) != 1 || output.strides[axis] != 1 || depth < kMaxLanes ||
      (matrix.row_stride != 1 && matrix.column_stride != 1)) {
    return std::nullopt;
  }
  const Shape batch(output.shape().begin(), output.shape().end() - (a_axes + b_axes - 2));
  const RowMap maps[] = {RowsOf(a, batch, a_axes, 0), RowsOf(b, batch, b_axes, 0)};
  return ChoiceFromCostedRunner(
      "cpu/matmul_vector",
      MatrixTimesVector({by_rows, matrix, maps[by_rows], maps[!by_rows]},
                        Epilogue(call, axis, Epilogue::Start::kWithoutBias), pool));
}

void WantContiguousRows(Operand& a) {
  if (a.shape().back() > 1 && a.strides.back() != 1) a.strides = DenseStrides(a.shape());
}

// A MatMul seen as a GEMM, whose rows are all the leading axes of the output.
struct Product {
  // Also sets the layouts of the output, and of a B that is to be packed.
  explicit Product(Call& call) {
    Operand &a = *call.inputs[0], &b = *call.inputs[1], &output = call.outputs[0];
    const bool has_rows = a.type.rank() > 1, has_columns = b.type.rank() > 1;
    depth = a.shape().back();
    columns = has_columns ? b.shape().back() : 1;
    column_axis = has_columns ? output.type.rank() - 1 : -1;
    rows.assign(output.shape().begin(), output.shape().end() - has_columns);
    if (!output.fixed_strides || (columns > 1 && output.strides.back() != 1))
      output.strides = DenseStrides(output.shape());
    if (b.constant && b.type.elements() == depth * columns) {
      b.strides = DenseStrides(b.shape());
      return;
    }
    const RowMap matrices = RowsOf(b, rows, 1 + has_columns, has_rows);
    unpacked = {matrices, matrices.row_stride() == 0 ? matrices.run() : 1,
                b.strides[b.type.rank() - 1 - has_columns], b.strides.back()};
  }

  KernelChoice WithPacking(const Panels& panels, const ThreadPoolPtr& pool,
                           KernelChoice choice) const {
    if (!unpacked) panels.Pack(1, {.channel = columns, .column = 1}, pool, choice);
    return choice;
  }

  int64_t depth, columns;
  int column_axis;
  Shape rows;
  std::optional<UnpackedRhs> unpacked;
};

}  // namespace

Choice ChooseMatMul(Call& call, const ThreadPoolPtr& pool) {
  if (!IsPlainOrConstant(*call.inputs[1])) return std::nullopt;
  const Product product(call);
  if (Choice choice = ChooseForVector(call, product.columns, pool)) return choice;
  WantDenseParameters(call);
  const Panels panels(1, 1, product.depth, product.columns, WeightWidener::FormatFor(call));
  const bool rounds = BlockGemm::Suits(call);
  if (rounds) WantContiguousRows(*call.inputs[0]);
  const Operand& a = *call.inputs[0];
  const RowMap rows = RowsOf(a, product.rows, 1, 0);
  Epilogue epilogue(call, product.column_axis, Epilogue::Start::kFromBias);
  return product.WithPacking(
      panels, pool,
      rounds
          ? ChoiceFromCostedRunner("cpu/matmul_blocks",
                                   BlockGemm(call, rows, panels, std::move(epilogue), pool))
          : ChoiceFromCostedRunner(
                "cpu/matmul", Gemm({rows, a.strides.back()}, panels, product.unpacked,
                                   WeightWidener::For(call, panels), std::move(epilogue), pool)));
}

Choice ChooseQuantizedMatMul(Call& call, const ThreadPoolPtr& pool) {
  const Product product(call);
  WantDenseParameters(call);
  Operand& a = *call.inputs[0];
  WantContiguousRows(a);
  const Panels panels(1, 1, product.depth, product.columns,
                      WeightFormat::ForIntegerGemm(call.inputs[1]->type.dtype));
  return product.WithPacking(
      panels, pool,
      ChoiceFromCostedRunner("cpu/matmul_int8",
                             IntegerGemm(call, RowPacker(a, RowsOf(a, product.rows, 1, 0)), panels,
                                         product.unpacked, product.column_axis, pool)));
}

}  // namespace memfit::cpu
