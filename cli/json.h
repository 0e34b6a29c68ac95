// Helpers for printing the output of --json.
#ifndef MEMFIT_CLI_JSON_H_
#define MEMFIT_CLI_JSON_H_

#include <iostream>
#include <string>

#include "nlohmann/json.hpp"

namespace memfit {

using Json = nlohmann::ordered_json;

// Serialises to one line. Names come from files, so bytes that are not UTF-8 are replaced.
inline std::string Dump(const Json& object) {
  return object.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline void PrintJson(const Json& object) { std::cout << Dump(object) << '\n'; }

}  // namespace memfit

#endif  // MEMFIT_CLI_JSON_H_
