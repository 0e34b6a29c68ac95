// The C API for the planner alone, for a compiler that has its own operators.
// planner/embed/opaque_graph.h has the whole contract. In the structs that describe a graph, a
// field that is left zero has its default.
#ifndef MEMFIT_C_PLAN_H_
#define MEMFIT_C_PLAN_H_

#include <stddef.h>
#include <stdint.h>

#include "memfit/c/error.h"

#ifdef __cplusplus
extern "C" {
#endif

// Values and operators have ids, each counted from 0 in the order of adding. An id that does not
// exist is reported by memfit_graph_assign. Adding is not thread-safe, and keeps no pointer.
typedef struct memfit_graph memfit_graph;

typedef struct memfit_space {
  const char* name;
  int64_t alignment;  // Default: 64.
  int64_t capacity;   // Default: no limit.
} memfit_space;

typedef struct memfit_value {
  const char* name;
  int64_t bytes;
  int64_t alignment;  // Default: its space's.
  int32_t space;
  // How much the value gains from moving to a space that has a capacity, such as on-chip memory.
  // Default: it stays in `space`.
  int64_t benefit;
} memfit_value;

// Allows an output to start at an input's address. Both are indices into the operator's own lists.
typedef struct memfit_alias {
  int32_t output, input;
} memfit_alias;

typedef struct memfit_operator {
  const char* name;
  const int32_t* inputs;
  size_t input_count;
  const memfit_value* outputs;
  size_t output_count;
  const memfit_value* workspaces;
  size_t workspace_count;
  const memfit_alias* aliases;
  size_t alias_count;
  const int32_t* after;  // Operators that must end first.
  size_t after_count;
  int32_t stream;
} memfit_operator;

typedef struct memfit_address {
  int32_t space;
  int64_t offset;
} memfit_address;

// The operator `waiter` must wait for the operator `awaited`, which is on another stream.
typedef struct memfit_wait {
  int32_t waiter, awaited;
} memfit_wait;

typedef struct memfit_assignment {
  const int32_t* order;  // The operators, in launch order.
  size_t operator_count;
  const memfit_address* addresses;  // By the value's id.
  size_t value_count;
  const int64_t* arena_bytes;  // By space.
  size_t space_count;
  const memfit_wait* waits;
  size_t wait_count;
} memfit_assignment;

// If `count` is 0, the graph gets one default space.
memfit_error* memfit_graph_create(const memfit_space* spaces, size_t count, memfit_graph** graph);
void memfit_graph_free(memfit_graph* graph);

memfit_error* memfit_graph_add_input(memfit_graph* graph, const memfit_value* value, int32_t* id);
memfit_error* memfit_graph_add_output(memfit_graph* graph, int32_t value);
memfit_error* memfit_graph_add_view(memfit_graph* graph, int32_t base, int64_t offset,
                                    int64_t bytes, int32_t* id);

// `values` receives the ids of the operator's outputs, and then those of its workspaces.
memfit_error* memfit_graph_add_operator(memfit_graph* graph, const memfit_operator* op,
                                        int32_t* values);

// Options: reorder=BOOL (default false), alias=BOOL (default true).
memfit_error* memfit_graph_assign(const memfit_graph* graph, const char* const* options,
                                  memfit_assignment** assignment);
void memfit_assignment_free(memfit_assignment* assignment);

// Checks an assignment, which may be one that the caller has filled in.
memfit_error* memfit_graph_verify(const memfit_graph* graph, const memfit_assignment* assignment);

#ifdef __cplusplus
}
#endif

#endif  // MEMFIT_C_PLAN_H_
