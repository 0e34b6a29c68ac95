// What the kernels know about each element-wise op apart from its formula: whether it needs special
// treatment, what it costs, and which attributes it reads. The CPU, CUDA and reference kernels ask
// this one table, and so never test an op's name.
#ifndef MEMFIT_KERNELS_ELEMENTWISE_OPS_H_
#define MEMFIT_KERNELS_ELEMENTWISE_OPS_H_

#include <cstdint>

#include "memfit/graph/op.h"
#include "memfit/planner/call.h"

namespace memfit {

// The element-wise ops that some kernel fuses, merges or compiles in a way of its own.
enum class ElementwiseKind : uint8_t {
  kOther,  // Any other op, element-wise or not.
  kAdd,
  kBitCast,
  kCast,
  kClip,
  kDequantize,
  kDivision,  // Fails if an integer is divided by zero.
  kGelu,
  kMul,
  kPow,
  kQuantize,
  kRelu,
  kVariadic,  // Takes any number of inputs.
};

ElementwiseKind ElementwiseKindOf(const Op& op);

// The estimated number of CPU vector instructions for one vector of the op's result.
int ElementwiseCostOf(const Op& op);

// The values of the attributes that an op's formula reads. The op's row in elementwise_ops.cc names
// them. A string counts as 0 if it is the default and as 1 otherwise; an unused coefficient is 0.
struct Coefficients {
  float alpha = 0, beta = 0;
};

Coefficients CoefficientsOf(const Stage& stage);

}  // namespace memfit

#endif  // MEMFIT_KERNELS_ELEMENTWISE_OPS_H_
