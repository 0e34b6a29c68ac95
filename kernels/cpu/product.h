// Drives the microkernel through a whole product, for MatMul and for convolutions.
#ifndef MEMFIT_KERNELS_CPU_PRODUCT_H_
#define MEMFIT_KERNELS_CPU_PRODUCT_H_

#include <cstdint>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "memfit/kernels/cpu/cost.h"
#include "memfit/kernels/cpu/epilogue.h"
#include "memfit/kernels/cpu/kernels.h"
#include "memfit/kernels/cpu/panels.h"
#include "memfit/kernels/cpu/window.h"

namespace memfit::cpu {

// Input 0 is A and input 1 is B. A block of rows meets each panel in turn, a slab of its depth at a
// time, while the next slab is prefetched. Each sum is made in one order, however work is divided.
class Product {
 public:
  struct Left {
    std::variant<RowMap, Window> rows;
    int64_t step = 1;  // Between channels.
  };

  // A B that is not packed. Its slabs are copied to workspace 0, unless few rows read them.
  struct Unpacked {
    RowMap matrices;  // For each row of the output, where its B starts.
    int64_t run = 0;  // Rows that share a B.
    int64_t row_stride = 0, column_stride = 0;
  };

  Product(Left left, const Panels& panels, std::optional<Unpacked> unpacked, Epilogue epilogue,
          Pool pool);

  void Run(const Launch& launch) const;

  // Computes some rows of some panels on the calling thread. B must be packed.
  void Run(const Launch& launch, const Grid::Share& share) const;

  const Panels& panels() const { return panels_; }
  const Epilogue& epilogue() const { return epilogue_; }

  double time() const { return grid_.time; }
  int64_t workspace_bytes() const { return grid_.parts() * slab_floats_ * kFloatBytes; }
  std::vector<int> overwritable() const { return epilogue_.Overwritable(true); }

 private:
  // Some of the segments, which lie within `depth` rows of B from `b_row` on.
  struct Slab {
    int64_t first = 0, count = 0;
    int64_t b_row = 0, depth = 0;
    int64_t piece = 0;  // Of the panel, if each slab is one.
  };

  class Share;

  void CutIntoSlabs(std::span<const Segment> taps);
  double TimeOf(int64_t rows, int64_t panels) const;

  ProductRoutines routines_ = FindProductRoutines();
  Left left_;
  Panels panels_;
  std::optional<Unpacked> unpacked_;
  Epilogue epilogue_;
  Pool pool_;
  int64_t run_;
  bool stages_;  // Whether sums wait for the epilogue outside the output.
  const PairRoutines* pairs_ = nullptr;
  int64_t slab_floats_ = 0;
  std::vector<Segment> segments_;  // Their rows of B count from their slab's.
  std::vector<Slab> slabs_;
  Grid grid_;
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_PRODUCT_H_
