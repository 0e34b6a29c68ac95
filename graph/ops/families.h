// Lists the families of op definitions that AllOps collects. Each family is defined in the file of
// its name. A new op goes into one of them.
#ifndef MEMFIT_GRAPH_OPS_FAMILIES_H_
#define MEMFIT_GRAPH_OPS_FAMILIES_H_

#include <vector>

#include "memfit/graph/op.h"
#include "memfit/graph/ops/derived/families.h"

namespace memfit {

// These run only once, so they are marked cold, which makes them much quicker to compile.
[[gnu::cold]] std::vector<Op> AttendOps();
[[gnu::cold]] std::vector<Op> AttentionOps();
[[gnu::cold]] std::vector<Op> ConcatOps();
[[gnu::cold]] std::vector<Op> ControlOps();
[[gnu::cold]] std::vector<Op> ConvolutionOps();
[[gnu::cold]] std::vector<Op> EinsumOps();
[[gnu::cold]] std::vector<Op> ElementwiseOps();
[[gnu::cold]] std::vector<Op> FunctionOps();
[[gnu::cold]] std::vector<Op> IndexingOps();
[[gnu::cold]] std::vector<Op> NormalizationOps();
[[gnu::cold]] std::vector<Op> PoolingOps();
[[gnu::cold]] std::vector<Op> ProductOps();
[[gnu::cold]] std::vector<Op> RecurrentOps();  // In recurrent/.
[[gnu::cold]] std::vector<Op> ReductionOps();
[[gnu::cold]] std::vector<Op> ResizeOps();
[[gnu::cold]] std::vector<Op> SourceOps();
[[gnu::cold]] std::vector<Op> ViewOps();

// The float ops that ONNX Runtime adds to ONNX, in contrib/.
[[gnu::cold]] std::vector<Op> ContribActivationOps();
[[gnu::cold]] std::vector<Op> ContribAttentionOps();
[[gnu::cold]] std::vector<Op> ContribGroupQueryOps();
[[gnu::cold]] std::vector<Op> ContribNormalizationOps();
[[gnu::cold]] std::vector<Op> ContribPositionOps();
[[gnu::cold]] std::vector<Op> ContribProductOps();

// The families in signal/.
[[gnu::cold]] std::vector<Op> DeterminantOps();
[[gnu::cold]] std::vector<Op> FourierOps();
[[gnu::cold]] std::vector<Op> RandomOps();

// Branches and loops, in flow/. A subgraph sees only its inputs, so the outer values that it
// captures are the node's last inputs.
[[gnu::cold]] std::vector<Op> BranchOps();
[[gnu::cold]] std::vector<Op> LoopOps();
[[gnu::cold]] std::vector<Op> ScanOps();

// The families in quantized/.
[[gnu::cold]] std::vector<Op> BlockWeightOps();
[[gnu::cold]] std::vector<Op> ConversionOps();
[[gnu::cold]] std::vector<Op> IntegerProductOps();
[[gnu::cold]] std::vector<Op> NarrowProductOps();
[[gnu::cold]] std::vector<Op> QLinearFunctionOps();
[[gnu::cold]] std::vector<Op> QuantizeLinearOps();

// The families in vision/.
[[gnu::cold]] std::vector<Op> PatchOps();
[[gnu::cold]] std::vector<Op> SamplingOps();
[[gnu::cold]] std::vector<Op> SelectionOps();

inline constexpr std::vector<Op> (*kOpFamilies[])() = {
    AttendOps,
    AttentionOps,
    ConcatOps,
    ControlOps,
    ConvolutionOps,
    EinsumOps,
    ElementwiseOps,
    FunctionOps,
    IndexingOps,
    NormalizationOps,
    PoolingOps,
    ProductOps,
    RecurrentOps,
    ReductionOps,
    ResizeOps,
    SourceOps,
    ViewOps,
    ContribActivationOps,
    ContribAttentionOps,
    ContribGroupQueryOps,
    ContribNormalizationOps,
    ContribPositionOps,
    ContribProductOps,
    GgufOps,
    LayerOps,
    LinearAttentionOps,
    OptionalOps,
    PackingOps,
    PositionOps,
    FlexAttentionOps,
    NGramOps,
    DeterminantOps,
    FourierOps,
    RandomOps,
    BranchOps,
    LoopOps,
    ScanOps,
    BlockWeightOps,
    ConversionOps,
    IntegerProductOps,
    NarrowProductOps,
    QLinearFunctionOps,
    QuantizeLinearOps,
    PatchOps,
    SamplingOps,
    SelectionOps,
};

}  // namespace memfit

#endif  // MEMFIT_GRAPH_OPS_FAMILIES_H_
