// The fuzzer's graph-aware mutations of a binary graph file. They know what nodes mean, so memfit
// seldom refuses the result. Each returns the file unchanged where it does not apply.
#ifndef MEMFIT_FUZZ_REWIRING_H_
#define MEMFIT_FUZZ_REWIRING_H_

#include <string>

#include "memfit/fuzz/mutator.h"

namespace memfit::fuzz {

// Splices two graphs: adds the nodes of `scion` to `stock`, and feeds their first input from a
// value of `stock`. The passes then see combinations of ops that no seed has.
std::string Graft(const std::string& stock, const std::string& scion, Random& random);

// Gives a node a random value for one of the attributes that its op has.
std::string SetAttribute(const std::string& file, Random& random);

}  // namespace memfit::fuzz

#endif  // MEMFIT_FUZZ_REWIRING_H_
