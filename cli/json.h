// The output of --json.
#ifndef MEMFIT_CLI_JSON_H_
#define MEMFIT_CLI_JSON_H_

#include <iostream>

#include "nlohmann/json.hpp"

namespace memfit {

using Json = nlohmann::ordered_json;

// Prints one line on standard output. Names come from files, so bytes that are not UTF-8 are
// replaced.
inline void PrintJson(const Json& object) {
  std::cout << object.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace memfit

#endif  // MEMFIT_CLI_JSON_H_
