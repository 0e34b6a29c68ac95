// The CPU kernels for reductions, ArgMax, ArgMin, softmax and norms. Each asks for a layout in
// which the reduced axes are adjacent in memory, so that a tensor is a list of rows or of matrices
// for the row routines of simd/routines.h.
#include <algorithm>
#include <optional>

#include "memfit/base/bytes.h"
#include "memfit/graph/ops/inference.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/reduce/axis_extents.h"
#include "memfit/kernels/cpu/reduce/integers.h"
#include "memfit/kernels/cpu/simd/routines.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kColumnsPerPart = 32, kRowsPerPart = 16;

// Returns nullopt unless `axes` are adjacent in memory.
std::optional<AxisExtents> ExtentsOf(const Shape& shape, const AxisOrder& order, const Ints& axes) {
  AxisExtents extents;
  for (const int axis : order) {
    if (shape[axis] == 1) continue;
    const bool combined = std::ranges::count(axes, axis) > 0;
    if (combined && extents.inner > 1) return std::nullopt;
    (combined ? extents.length : extents.length > 1 ? extents.inner : extents.outer) *= shape[axis];
  }
  return extents;
}

AxisOrder WithInnermost(AxisOrder order, const Ints& axes) {
  std::ranges::stable_partition(order,
                                [&](int axis) { return std::ranges::count(axes, axis) == 0; });
  return order;
}

// Strides for the output of a reduction, with its axes in the input's order.
Strides ReducedStrides(Shape shape, const AxisOrder& order, const Ints& axes, const Shape& output) {
  for (const int64_t axis : axes) shape[axis] = 1;
  return *ReshapeStrides(shape, DenseStrides(shape, order), output);
}

// Whether `operand` is one number, or one row that follows the last axes of `shape` from `axis` on.
bool IsOneRow(const Operand& operand, const Shape& shape, int64_t axis) {
  const int64_t elements = operand.type.elements();
  const int leading = operand.type.rank() - (static_cast<int>(shape.size()) - axis);
  return elements == 1 ||
         (elements == ElementCount(std::span(shape).subspan(axis)) &&
          ElementCount(std::span(operand.shape()).first(std::max(leading, 0))) == 1);
}

// Returns the stride between an operand's rows. The operand is first made dense, unless its rows
// are contiguous and evenly spaced already.
int64_t ArrangeRows(Operand& operand, int64_t rows, int64_t length) {
  const std::optional<Strides> strides =
      ReshapeStrides(operand.shape(), operand.strides, {rows, length});
  if (strides && (length == 1 || (*strides)[1] == 1)) return (*strides)[0];
  operand.strides = DenseStrides(operand.shape());
  return length;
}

// Lets the output overwrite input 0. The kernel must have read all it needs of an element before it
// writes over it.
KernelChoice InPlace(KernelChoice choice) {
  choice.may_overwrite = {0};
  return choice;
}

// Gives a reduction's operands dense layouts in which `axes` lie together.
AxisExtents ArrangeReduction(Call& call, const Ints& axes) {
  Operand &input = *call.inputs[0], &output = call.outputs[0];
  AxisOrder order = OrderOf(input.shape(), input.strides);
  if (!ExtentsOf(input.shape(), order, axes)) order = WithInnermost(order, axes);
  input.strides = DenseStrides(input.shape(), order);
  output.strides = ReducedStrides(input.shape(), order, axes, output.shape());
  return *ExtentsOf(input.shape(), order, axes);
}

// Reduces down the columns of one matrix, as a global pool does, or all of a tensor. Each thread
// reduces a band of the rows, which it most likely wrote itself, and the partial results are then
// combined.
KernelChoice ReduceInBands(Reduction kind, int64_t rows, int64_t columns, float divisor,
                           const ThreadPoolPtr& pool) {
  const int parts = pool->PartsFor(rows * columns);
  KernelChoice choice =
      Ready("cpu/reduce", [=, routines = FindRowRoutines()](const Launch& launch) {
        float* const partial = AsFloats(launch.workspaces[0]);
        pool->Run(parts, [&](int part) {
          const int64_t begin = rows * part / parts, end = rows * (part + 1) / parts;
          const float* const band = AsFloats(launch.inputs[0]) + begin * columns;
          if (columns == 1)
            return routines.reduce_rows(kind, band, 1, end - begin, 1, partial + part);
          routines.reduce_columns(kind, band, end - begin, columns, columns, 1,
                                  partial + part * columns);
        });
        routines.reduce_columns(kind, partial, parts, columns, columns, divisor,
                                AsFloats(launch.outputs[0]));
        return absl::OkStatus();
      });
  choice.workspaces = {{parts * columns * kFloatBytes}};
  return choice;
}

}  // namespace

Choice ChooseArg(Call& call, const ThreadPoolPtr& pool, bool largest) {
  const int64_t axis = call.attributes().Int("axis");
  const DType dtype = call.inputs[0]->type.dtype;
  if (call.inputs[0]->shape()[axis] > INT32_MAX) return std::nullopt;
  const auto [outer, length, inner] = ArrangeReduction(call, {axis});
  const bool last = call.attributes().Int("select_last_index") != 0;
  if (!IsFloat(dtype)) return IntegerArg(dtype, {outer, length, inner}, largest, last, pool);
  const auto find = [=, routines = FindRowRoutines()](const float* x, int64_t columns,
                                                      int64_t* out) {
    if (inner == 1 && !last) {
      float extreme = 0;
      routines.reduce_rows(largest ? Reduction::kMax : Reduction::kMin, x, 1, length, 1, &extreme);
      *out = routines.find_first(x, length, extreme);
      return;
    }
    routines.find_largest(last ? x + (length - 1) * inner : x, length, last ? -inner : inner,
                          columns, largest ? 1 : -1, out);
    for (int64_t i = 0; last && i < columns; ++i) out[i] = length - 1 - out[i];
  };
  const int64_t strips = CeilDiv(inner, kColumnsPerPart);
  return Ready("cpu/arg", [=](const Launch& launch) {
    pool->Split(outer * strips, outer * length * inner, [&](int64_t begin, int64_t end) {
      for (int64_t part = begin; part < end; ++part) {
        const int64_t block = part / strips, first = part % strips * kColumnsPerPart;
        find(AsFloats(launch.inputs[0]) + block * length * inner + first,
             std::min(kColumnsPerPart, inner - first),
             reinterpret_cast<int64_t*>(launch.outputs[0]) + block * inner + first);
      }
    });
    return absl::OkStatus();
  });
}

Choice ChooseReduce(Call& call, const ThreadPoolPtr& pool, Reduction kind, bool mean) {
  const DType dtype = call.inputs[0]->type.dtype;
  if ((SetOf(dtype) & kNarrow) != 0) return std::nullopt;
  const auto [outer, length, inner] = ArrangeReduction(call, call.attributes().List("axes"));
  if (!IsFloat(dtype)) return IntegerReduction(dtype, {outer, length, inner}, kind, pool);
  const float divisor = mean ? length : 1;
  if (outer == 1 && length >= kRowsPerPart * pool->threads() &&
      pool->PartsFor(length * inner) > 1) {
    return ReduceInBands(kind, length, inner, divisor, pool);
  }
  const int64_t strips = CeilDiv(inner, kColumnsPerPart);
  return Ready("cpu/reduce", [=, routines = FindRowRoutines()](const Launch& launch) {
    const float* x = AsFloats(launch.inputs[0]);
    float* out = AsFloats(launch.outputs[0]);
    pool->Split(outer * strips, outer * length * inner, [&](int64_t begin, int64_t end) {
      if (inner == 1)
        return routines.reduce_rows(kind, x + begin * length, end - begin, length, divisor,
                                    out + begin);
      for (int64_t block = begin / strips; block * strips < end; ++block) {
        const int64_t first = std::max<int64_t>(begin - block * strips, 0) * kColumnsPerPart;
        const int64_t last = std::min((end - block * strips) * kColumnsPerPart, inner);
        routines.reduce_columns(kind, x + block * length * inner + first, length, inner,
                                last - first, divisor, out + block * inner + first);
      }
    });
    return absl::OkStatus();
  });
}

Choice ChooseSoftmax(Call& call, const ThreadPoolPtr& pool, bool logarithm) {
  Operand& input = *call.inputs[0];
  const int64_t axis = call.attributes().Int("axis");
  const Ints axes =
      AxisRange(axis, call.attributes().Int("trailing") != 0 ? input.type.rank() : axis + 1);
  const AxisOrder order = WithInnermost(OrderOf(input.shape(), input.strides), axes);
  call.outputs[0].strides = input.strides = DenseStrides(input.shape(), order);
  const AxisExtents extents = *ExtentsOf(input.shape(), order, axes);
  return InPlace(Ready("cpu/softmax", [=,
                                       softmax = FindRowRoutines().softmax](const Launch& launch) {
    pool->Split(extents.outer, 4 * extents.outer * extents.length, [&](int64_t begin, int64_t end) {
      softmax(logarithm, AsFloats(launch.inputs[0]) + begin * extents.length, end - begin,
              extents.length, AsFloats(launch.outputs[0]) + begin * extents.length);
    });
    return absl::OkStatus();
  }));
}

Choice ChooseRowNorm(Call& call, const ThreadPoolPtr& pool, bool centred) {
  const Shape& shape = call.outputs[0].shape();
  const int64_t axis = call.attributes().Int("axis");
  const auto fits = [&](const std::optional<Operand>& operand) {
    return !operand || IsOneRow(*operand, shape, axis);
  };
  if (call.outputs.size() > 1 || !std::all_of(call.inputs.begin() + 1, call.inputs.end(), fits))
    return std::nullopt;
  for (std::optional<Operand>& input : std::span(call.inputs).subspan(1)) {
    if (input) input->strides = DenseStrides(input->shape());
  }
  const bool shifted = centred && call.inputs[2];
  const bool one_scale = call.inputs[1]->type.elements() == 1;
  const bool one_shift = !shifted || call.inputs[2]->type.elements() == 1;
  const int64_t rows = ElementCount(std::span(shape).first(axis)),
                length = ElementCount(shape) / rows;
  const int64_t in_stride = ArrangeRows(*call.inputs[0], rows, length),
                out_stride = ArrangeRows(call.outputs[0], rows, length);
  const float epsilon = call.attributes().Float("epsilon");
  return InPlace(
      Ready("cpu/normalize", [=, normalize = FindRowRoutines().normalize](const Launch& launch) {
        const float zero = 0;
        const Rows scale{AsFloats(launch.inputs[1]), 0, one_scale};
        const Rows shift{shifted ? AsFloats(launch.inputs[2]) : &zero, 0, one_shift};
        pool->Split(rows, 2 * rows * length, [&](int64_t begin, int64_t end) {
          normalize(centred, epsilon, {AsFloats(launch.inputs[0]) + begin * in_stride, in_stride},
                    scale, shift, end - begin, length,
                    AsFloats(launch.outputs[0]) + begin * out_stride, out_stride);
        });
        return absl::OkStatus();
      }));
}

}  // namespace memfit::cpu
