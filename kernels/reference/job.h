// The helpers that the reference kernels are written with: iteration over indices, and access to
// one element at a time of a tensor of any type and strides. Nothing here allocates.
#ifndef MEMFIT_KERNELS_REFERENCE_JOB_H_
#define MEMFIT_KERNELS_REFERENCE_JOB_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "memfit/graph/op.h"
#include "memfit/planner/call.h"
#include "memfit/runtime/kernel.h"

namespace memfit::reference {

// Real holds every value of every element type exactly, so one kernel serves all types.
using Real = long double;

// Arithmetic on elements of `dtype`. Integers wrap at 64 bits, and so never lose their low bits.
Real Add(DType dtype, Real a, Real b);
Real Multiply(DType dtype, Real a, Real b);

using Index = std::array<int64_t, kMaxRank>;
using Visitor = absl::FunctionRef<void(const Index&)>;

// Visits every index of `shape`, in row-major order.
void ForEachIndex(std::span<const int64_t> shape, Visitor visit);

// A set of axes, one bit each.
using AxisSet = uint32_t;
AxisSet SetOfAxes(std::span<const int64_t> axes);
inline AxisSet AxesFrom(int64_t first) { return ~AxisSet{0} << first; }

// Visits the indices that differ from `start` only on `axes`. On those axes `start` must be zero.
void ForEachAlong(std::span<const int64_t> shape, AxisSet axes, const Index& start, Visitor visit);

// A view of one operand's elements. The operand and the data must outlive it.
class Elements {
 public:
  Elements(const Operand& operand, const std::byte* data)
      : operand_(operand), data_(const_cast<std::byte*>(data)) {}

  const Shape& shape() const { return operand_.shape(); }
  int rank() const { return operand_.type.rank(); }
  DType dtype() const { return operand_.type.dtype; }

  Real operator[](const Index& index) const { return Get(Address(index)); }

  // Returns the element at `index` of this tensor, broadcast to a shape of `rank` axes.
  Real Broadcast(const Index& index, int rank) const;

  // Set rounds to the nearest value for a float type. For an integer type it rounds toward zero and
  // wraps, and NaN becomes 0. An 8-bit float saturates, where SetWithoutSaturation gives infinity
  // or NaN. SetInteger stores the low bits.
  void Set(const Index& index, Real value) const;
  void SetWithoutSaturation(const Index& index, Real value) const;
  void SetInteger(const Index& index, __int128 value) const;

  // Copies one element, bit for bit, from a tensor of the same type.
  void Copy(const Index& index, const Elements& from, const Index& from_index) const;

 private:
  std::byte* Address(const Index& index) const;
  Real Get(const std::byte* address) const;

  const Operand& operand_;
  std::byte* data_;
};

// The argument of a reference kernel: a call with one stage, and the addresses of one launch.
struct Job {
  bool has(size_t input) const { return input < call.inputs.size() && call.inputs[input]; }
  Elements in(size_t input) const { return {*call.inputs[input], launch.inputs[input]}; }
  Elements out(size_t output = 0) const { return {call.outputs[output], launch.outputs[output]}; }
  const Attributes& attributes() const { return call.attributes(); }
  int64_t Int(std::string_view name) const { return attributes().Int(name); }

  const Call& call;
  const Launch& launch;
};

// One op's row in the table of reference kernels.
struct Entry {
  std::string_view op;
  std::function<absl::Status(const Job&)> run;
  int64_t (*workspace_bytes)(const Call&) = nullptr;
};

// The rows of the table, by family of ops. Each function is defined in the file of its name.
std::vector<Entry> ConversionKernels();
std::vector<Entry> ElementwiseKernels();
std::vector<Entry> IndexingKernels();
std::vector<Entry> MovementKernels();
std::vector<Entry> NormalizationKernels();
std::vector<Entry> ProductKernels();
std::vector<Entry> RecurrentKernels();
std::vector<Entry> RandomKernels();
std::vector<Entry> ReductionKernels();
std::vector<Entry> SignalKernels();
std::vector<Entry> SamplingKernels();
std::vector<Entry> SelectionKernels();
std::vector<Entry> WindowKernels();

}  // namespace memfit::reference

#endif  // MEMFIT_KERNELS_REFERENCE_JOB_H_
