// What the reference kernels are written with: tensors of any type and strides, read and written
// one element at a time. Nothing here allocates.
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

// Holds every value of every element type exactly, so one kernel serves them all.
using Real = long double;

// Arithmetic on elements of `dtype`. Integers wrap at 64 bits, and so never lose their low bits.
Real Add(DType dtype, Real a, Real b);
Real Multiply(DType dtype, Real a, Real b);

using Index = std::array<int64_t, kMaxRank>;
using Visitor = absl::FunctionRef<void(const Index&)>;

// In row-major order.
void ForEachIndex(std::span<const int64_t> shape, Visitor visit);

// A set of axes, one bit each.
using AxisSet = uint32_t;
AxisSet SetOfAxes(std::span<const int64_t> axes);
inline AxisSet AxesFrom(int64_t first) { return ~AxisSet{0} << first; }

// Visits the indices that differ from `start` only on `axes`, where `start` is zero.
void ForEachAlong(std::span<const int64_t> shape, AxisSet axes, const Index& start, Visitor visit);

class Elements {
 public:
  Elements(const Operand& operand, const std::byte* data)
      : operand_(operand), data_(const_cast<std::byte*>(data)) {}

  const Shape& shape() const { return operand_.shape(); }
  int rank() const { return operand_.type.rank(); }
  DType dtype() const { return operand_.type.dtype; }

  Real operator[](const Index& index) const { return Get(Address(index)); }

  // The element at an index of a tensor of `rank` that this one broadcasts to.
  Real Broadcast(const Index& index, int rank) const;

  // Rounds to the nearest float, or toward zero to an integer, which then wraps. NaN is integer 0.
  void Set(const Index& index, Real value) const;
  void SetInteger(const Index& index, __int128 value) const;

  // Bit for bit, from a tensor of the same type.
  void Copy(const Index& index, const Elements& from, const Index& from_index) const;

 private:
  std::byte* Address(const Index& index) const;
  Real Get(const std::byte* address) const;

  const Operand& operand_;
  std::byte* data_;
};

// One launch of a call with one stage.
struct Job {
  bool has(size_t input) const { return input < call.inputs.size() && call.inputs[input]; }
  Elements in(size_t input) const { return {*call.inputs[input], launch.inputs[input]}; }
  Elements out(size_t output = 0) const { return {call.outputs[output], launch.outputs[output]}; }
  const Attributes& attributes() const { return call.attributes(); }
  int64_t Int(std::string_view name) const { return attributes().Int(name); }

  const Call& call;
  const Launch& launch;
};

struct Entry {
  std::string_view op;
  std::function<absl::Status(const Job&)> run;
  int64_t (*workspace_bytes)(const Call&) = nullptr;
};

// The table of kernels. Each family is defined in the file of its name.
std::vector<Entry> ElementwiseKernels();
std::vector<Entry> IndexingKernels();
std::vector<Entry> MovementKernels();
std::vector<Entry> NormalizationKernels();
std::vector<Entry> ProductKernels();
std::vector<Entry> ReductionKernels();
std::vector<Entry> WindowKernels();

}  // namespace memfit::reference

#endif  // MEMFIT_KERNELS_REFERENCE_JOB_H_
