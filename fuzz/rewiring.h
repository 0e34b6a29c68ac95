// Changes to a binary graph that know what its nodes mean, and so are seldom refused. Each returns
// the file as it is where it does not apply.
#ifndef MEMFIT_FUZZ_REWIRING_H_
#define MEMFIT_FUZZ_REWIRING_H_

#include <string>

#include "memfit/fuzz/mutator.h"

namespace memfit::fuzz {

// Adds the nodes of `scion` to `stock`, with a value of the stock in place of their first input.
// So the passes meet ops together that no seed has together.
std::string Graft(const std::string& stock, const std::string& scion, Random& random);

// Gives a node a random value for one of the attributes that its op has.
std::string SetAttribute(const std::string& file, Random& random);

}  // namespace memfit::fuzz

#endif  // MEMFIT_FUZZ_REWIRING_H_
