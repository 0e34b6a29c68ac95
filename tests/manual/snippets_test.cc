// Compiles and runs the manual's C and C++. A snippet fails by value(), CHECK or exit. A header
// that one includes must be listed here too, since the snippet is the body of a function.
#include <cstdio>
#include <cstdlib>

#include "absl/log/check.h"
#include "gtest/gtest.h"
#include "memfit/api/model.h"
#include "memfit/c/model.h"
#include "memfit/planner/embed/opaque_graph.h"
#include "memfit/planner/packing/pack.h"

namespace memfit {
namespace {

#include "tests/manual/snippets.inc"

}  // namespace
}  // namespace memfit
