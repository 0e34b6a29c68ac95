// The C API for models: loads a graph, plans it and runs it. Tensors are DLPack's: row-major,
// aligned for their elements, and never copied. api/model.h has the whole contract.
//
// An element of fewer than 8 bits takes a whole byte. A DLTensor cannot say so, so pass such a port
// as int8 if it is a signed integer, and otherwise as uint8. The outputs of memfit_model_run have
// their own type, and DLPack's flag for padded elements.
//
// Where the graph has inputs or outputs on a GPU, a run first waits for CUDA's legacy default
// stream. Work on those tensors that is still queued elsewhere must be ordered before that stream.
// Outputs are complete when the run returns.
#ifndef MEMFIT_C_MODEL_H_
#define MEMFIT_C_MODEL_H_

#include <stddef.h>
#include <stdint.h>

#include "dlpack/dlpack.h"
#include "memfit/c/error.h"

#ifdef __cplusplus
extern "C" {
#endif

// Any number of threads may use one model at once.
typedef struct memfit_model memfit_model;

// An input or an output, as the graph declares it.
typedef struct memfit_port {
  const char* name;
  DLDataType dtype;
  int32_t ndim;                // -1 if the graph declares no type.
  const int64_t* shape;        // -1 for an extent that is not fixed.
  const char* const* symbols;  // The name of each such extent, or "".
} memfit_port;

// A plan's memory figures. Each field means the same as that JSON key of `memfit plan`.
typedef struct memfit_figures {
  int64_t arena_bytes, lower_bound_bytes, no_reuse_bytes, weight_bytes, working_bytes;
  // The number of values whose shapes have no bound. The other figures leave them out.
  int64_t dynamic_values;
} memfit_figures;

// Reads a graph, an ONNX model or a saved plan. Options are the flags of `memfit run`: threads=N,
// goal=speed|memory, budget=SIZE, memory=MODE, dim=NAME=N, max-dim=NAME=N, device=cpu|cuda|cuda:N,
// tf32=BOOL, seed=N. The load also packs the weights, unless prepare=false: that is for planning
// alone.
memfit_error* memfit_model_load(const char* path, const char* const* options, memfit_model** model);
void memfit_model_free(memfit_model* model);

// These return the ports in the graph's order, in arrays that live as long as the model. A null
// model has no ports.
const memfit_port* memfit_model_inputs(const memfit_model* model, size_t* count);
const memfit_port* memfit_model_outputs(const memfit_model* model, size_t* count);

// Computes the memory that a run on the declared inputs will hold, with each symbolic dimension at
// its dim or max-dim. Reads no weights. Also saves the plan, unless `path` is null.
memfit_error* memfit_model_plan(const memfit_model* model, const char* path,
                                memfit_figures* figures);

// Runs the model. The caller owns the outputs, which may outlive the model, and must call each
// one's deleter. After an error there are none.
memfit_error* memfit_model_run(const memfit_model* model, const DLTensor* inputs,
                               size_t input_count, DLManagedTensorVersioned** outputs,
                               size_t output_count);

// Like memfit_model_run, but writes the outputs into the caller's tensors.
memfit_error* memfit_model_run_into(const memfit_model* model, const DLTensor* inputs,
                                    size_t input_count, const DLTensor* outputs,
                                    size_t output_count);

#ifdef __cplusplus
}
#endif

#endif  // MEMFIT_C_MODEL_H_
