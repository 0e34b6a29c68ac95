// The CPU kernels that only move elements: copies of views, Concat and constant Pad. Each is a list
// of strided copies.
#include <algorithm>
#include <cstring>

#include "memfit/graph/op.h"
#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/common/loop_tiling.h"
#include "memfit/kernels/cpu/simd/gemm.h"
#include "memfit/kernels/cpu/simd/quantized/bytes.h"
#include "memfit/kernels/view_layouts.h"

namespace memfit::cpu {
namespace {

constexpr int64_t kTileElements = 4096;
constexpr int kZero = -1;  // As Copy::input, stands for a zero of any type.

struct Copy {
  int output = 0, input = 0;
  int64_t to = 0, from = 0;  // In elements.
  LoopTiling tiling;
};

Copy MakeCopy(const Shape& shape, int output, const Layout& to, int input, const Layout& from) {
  const Strides strides[] = {to.strides, from.strides};
  return {output, input, to.offset, from.offset, LoopTiling(shape, strides, kTileElements)};
}

struct Steps {
  int64_t count, to, from;
};

template <typename Word>
void CopyTile(Steps rows, Steps columns, Word* to, const Word* from) {
  if constexpr (sizeof(Word) == sizeof(float)) {
    if (columns.to == 1 && (columns.count >= 8 || rows.from == 1)) {
      return FindGemmRoutines().copy({reinterpret_cast<const float*>(from), rows.count,
                                      columns.count, rows.from, columns.from},
                                     reinterpret_cast<float*>(to), rows.to);
    }
  }
  if constexpr (sizeof(Word) == 1) {
    if (columns.to == 1 && columns.from != 1 && rows.from == 1) {
      return FindByteRoutines().transpose(from, columns.from, rows.count, columns.count, to,
                                          rows.to);
    }
  }
  const bool runs = columns.to == 1 && columns.from == 1 && columns.count >= 8;
  if (!runs && columns.count < std::min<int64_t>(rows.count, 16)) std::swap(rows, columns);
  for (int64_t row = 0; row < rows.count; ++row, to += rows.to, from += rows.from) {
    if (runs) {
      std::memcpy(to, from, columns.count * sizeof(Word));
      continue;
    }
#pragma GCC unroll 4
    for (int64_t i = 0; i < columns.count; ++i) to[i * columns.to] = from[i * columns.from];
  }
}

template <typename Word>
void CopyTiles(const Copy& copy, int64_t begin, int64_t end, const Launch& launch) {
  static constexpr Word kZeroWord = 0;
  Word* to = reinterpret_cast<Word*>(launch.outputs[copy.output]) + copy.to;
  const Word* from = copy.input == kZero
                         ? &kZeroWord
                         : reinterpret_cast<const Word*>(launch.inputs[copy.input]) + copy.from;
  const LoopTiling& tiling = copy.tiling;
  for (int64_t tile = begin; tile < end; ++tile) {
    int64_t offsets[2];
    const auto [rows, columns] = tiling.Locate(tile, offsets);
    CopyTile({rows, tiling.row_stride(0), tiling.row_stride(1)},
             {columns, tiling.column_stride(0), tiling.column_stride(1)}, to + offsets[0],
             from + offsets[1]);
  }
}

// Makes a kernel of copies that write disjoint elements. Each copy is divided among the threads.
KernelChoice CopyKernel(std::string name, std::vector<Copy> copies, const Call& call,
                        const ThreadPoolPtr& pool) {
  std::erase_if(copies, [](const Copy& copy) { return copy.tiling.tiles() == 0; });
  const int64_t width = ByteWidth(call.outputs[0].type.dtype);
  const auto copy_tiles = width == 1   ? CopyTiles<uint8_t>
                          : width == 2 ? CopyTiles<uint16_t>
                          : width == 4 ? CopyTiles<uint32_t>
                                       : CopyTiles<uint64_t>;
  const int parts = pool->PartsFor(call.outputs[0].type.elements());
  return Ready(std::move(name), [=, all = std::make_shared<const std::vector<Copy>>(
                                        std::move(copies))](const Launch& launch) {
    pool->Run(parts, [&](int part) {
      for (size_t i = 0; i < all->size(); ++i) {
        const int64_t tiles = (*all)[i].tiling.tiles();
        const int64_t share = tiles < parts ? (part + i) % parts : part;
        copy_tiles((*all)[i], tiles * share / parts, tiles * (share + 1) / parts, launch);
      }
    });
    return absl::OkStatus();
  });
}

}  // namespace

Choice ChooseViewCopy(Call& call, const ThreadPoolPtr& pool) {
  const Layouts layouts = ViewedLayouts(call);
  std::vector<Copy> copies;
  copies.reserve(layouts.size());
  for (int i = 0; i < layouts.size(); ++i) {
    const Operand& output = call.outputs[i];
    copies.push_back(MakeCopy(output.shape(), i, {output.strides}, 0, layouts[i]));
  }
  return CopyKernel("cpu/copy", std::move(copies), call, pool);
}

Choice ChooseConcat(Call& call, const ThreadPoolPtr& pool) {
  Operand& output = call.outputs[0];
  if (!output.fixed_strides) output.strides = DenseStrides(output.shape(), OrderOfInputs(call));
  const int64_t axis = call.attributes().Int("axis");
  std::vector<Copy> copies;
  Layout slice{output.strides};
  for (int i = 0; i < call.inputs.size(); ++i) {
    const Operand& input = *call.inputs[i];
    copies.push_back(MakeCopy(input.shape(), 0, slice, i, {input.strides}));
    slice.offset += input.shape()[axis] * output.strides[axis];
  }
  return CopyKernel("cpu/concat", std::move(copies), call, pool);
}

// Fills the border as two boxes for each axis, which leave out the borders of earlier axes, and
// then copies the interior.
Choice ChoosePad(Call& call, const ThreadPoolPtr& pool) {
  if (call.attributes().String("mode") != "constant") return std::nullopt;
  const Operand& input = *call.inputs[0];
  Operand& output = call.outputs[0];
  if (!output.fixed_strides) output.strides = DenseStrides(output.shape(), OrderOfInputs(call));
  const Ints& pads = call.attributes().List("pads");
  const int rank = input.type.rank(), filler = call.inputs[2] ? 2 : kZero;
  const Layout everywhere{Strides(rank, 0)};
  std::vector<Copy> copies;
  Shape box = output.shape();
  Layout to{output.strides}, from{input.strides};
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t before = std::max<int64_t>(pads[axis], 0),
                  after = std::max<int64_t>(pads[rank + axis], 0);
    const int64_t extent = box[axis];
    for (const auto& [start, thickness] :
         {std::pair<int64_t, int64_t>(0, before), {extent - after, after}}) {
      box[axis] = thickness;
      copies.push_back(
          MakeCopy(box, 0, {to.strides, to.offset + start * to.strides[axis]}, filler, everywhere));
    }
    box[axis] = extent - before - after;
    to.offset += before * to.strides[axis];
    from.offset += (before - pads[axis]) * from.strides[axis];
  }
  copies.push_back(MakeCopy(box, 0, to, 0, from));
  return CopyKernel("cpu/pad", std::move(copies), call, pool);
}

}  // namespace memfit::cpu
