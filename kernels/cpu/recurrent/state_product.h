// The product of Recur's hidden states with its weights, which are packed in panels, gate by gate.
#ifndef MEMFIT_KERNELS_CPU_RECURRENT_STATE_PRODUCT_H_
#define MEMFIT_KERNELS_CPU_RECURRENT_STATE_PRODUCT_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "memfit/kernels/cpu/common/kernels.h"
#include "memfit/kernels/cpu/gemm/panels.h"
#include "memfit/kernels/cpu/recurrent/cells.h"
#include "memfit/kernels/cpu/simd/quantized/integer_gemm.h"

namespace memfit::cpu {

// A block is the units that share a panel. Each gate of each direction has one panel for each
// block.
class StateProduct {
 public:
  // Computes the bias plus the product, for some gates and blocks of some sequences.
  struct Job {
    const std::byte* packed = nullptr;
    int64_t direction = 0;
    int64_t gate_begin = 0, gate_end = 0, block_begin = 0, block_end = 0;
    // Whether to take the panels from the last to the first. If steps alternate, each starts with
    // the weights that are still in the cache. The results are the same.
    bool backwards = false;
    int64_t rows = 0;
    const float* states = nullptr;  // [rows, units]
    float* sums = nullptr;          // [rows, gates * units]
    std::byte* scratch = nullptr;   // Of scratch_bytes().
  };

  // With more units, a sum of products of bytes could overflow int32.
  static constexpr int64_t kMaxQuantizedUnits = 1 << 15;

  // The call's operands must be dense, and 8-bit weights must be constant.
  StateProduct(const Call& call, const Recurrence& recurrence);

  int64_t blocks() const { return panels_.per_group(); }
  int64_t block_units() const { return panels_.width(); }
  int64_t scratch_bytes() const;

  // The estimated time of all the gates of that many rows and blocks.
  double Time(int64_t rows, int64_t blocks) const;

  // Constant weights are packed once, by the choice's recipe. Others are packed in each launch,
  // into a space of packed_bytes().
  void PackOnce(const ThreadPoolPtr& pool, KernelChoice& choice) const;
  void Pack(const float* weights, std::byte* packed) const;
  int64_t packed_bytes() const;

  void Multiply(const Launch& launch, const Job& job) const;

 private:
  static constexpr int64_t kBlockRows = 8 * kTileRows;

  struct QuantizedRows;

  float* SumsOf(const Job& job, const Panels::Panel& panel) const;
  template <typename Visit>
  void ForEachPanel(const Job& job, const Visit& visit) const;
  void MultiplyFloats(const Launch& launch, const Job& job) const;
  void MultiplyBytes(const Launch& launch, const Job& job) const;
  QuantizedRows Quantize(const Job& job) const;
  void Rescale(const Launch& launch, const Job& job, const Panels::Panel& panel,
               const QuantizedRows& rows, const int32_t* products) const;

  int64_t units_, gates_;
  Panels panels_;
  std::array<RowStart, kBlockRows> row_starts_ = {};
  CellRoutines cells_ = FindCellRoutines();
  GemmRoutines floats_ = FindGemmRoutines();
  IntegerRoutines integers_ = FindIntegerRoutines();
};

}  // namespace memfit::cpu

#endif  // MEMFIT_KERNELS_CPU_RECURRENT_STATE_PRODUCT_H_
