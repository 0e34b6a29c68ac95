#include "memfit/cli/tensor_files.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "memfit/api/graph_file.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/npy.h"

namespace memfit {
namespace {

constexpr size_t kMaxStemBytes = 200;

// Names and paths may both hold '=', so the longest name that fits wins.
std::optional<size_t> FindInput(const std::vector<std::string>& names, std::string_view argument) {
  std::optional<size_t> found;
  for (size_t i = 0; i < names.size(); ++i) {
    if (argument.starts_with(names[i] + "=") && (!found || names[i].size() > names[*found].size()))
      found = i;
  }
  return found;
}

std::string FileStem(std::string name) {
  const auto is_continuation = [](char c) { return (c & 0xc0) == 0x80; };
  if (name.size() > kMaxStemBytes) {
    size_t end = kMaxStemBytes;
    while (end > 1 && is_continuation(name[end])) --end;
    name.resize(end);
  }
  std::ranges::replace_if(
      name,
      [](char c) {
        return absl::ascii_isascii(c) && !absl::ascii_isalnum(c) && c != '.' && c != '-';
      },
      '_');
  if (name[0] == '.' || name[0] == '-') name[0] = '_';
  return name;
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> ReadInputs(const Graph& graph,
                                               std::span<const std::string> arguments) {
  std::vector<std::string> names;
  names.reserve(graph.inputs.size());
  for (const ValueId input : graph.inputs) names.push_back(graph.values[input].name);
  names.resize(graph.fed_count());
  std::vector<Tensor> tensors(names.size());
  for (const std::string& argument : arguments) {
    const std::optional<size_t> named = FindInput(names, argument);
    if (!named && (names.size() != 1 || argument.find('=') != std::string::npos)) {
      return Invalid("--input ", argument,
                     " does not start with NAME= for one of the graph's inputs: ",
                     names.empty() ? "it has none" : absl::StrJoin(names, ", "));
    }
    const size_t index = named.value_or(0);
    if (tensors[index]) return Invalid("the input '", names[index], "' is given twice");
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal,
                            ReadTensorFile(argument.substr(named ? names[index].size() + 1 : 0)));
    tensors[index] = Tensor::Share(literal);
  }
  std::vector<std::string_view> missing;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!tensors[i]) missing.push_back(names[i]);
  }
  if (!missing.empty()) return Invalid("there is no --input for ", absl::StrJoin(missing, ", "));
  return tensors;
}

absl::StatusOr<std::vector<std::string>> WriteOutputs(const Graph& graph,
                                                      std::span<const Tensor> outputs,
                                                      const std::string& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return absl::ErrnoToStatus(error.value(), folder);
  std::set<std::string> taken;  // In lower case, for file systems that ignore it.
  std::vector<std::string> paths;
  for (size_t i = 0; i < outputs.size(); ++i) {
    std::string stem = FileStem(graph.outputs[i].name);
    while (!taken.insert(absl::AsciiStrToLower(stem)).second) absl::StrAppend(&stem, "_", i);
    const std::string path = std::filesystem::path(folder) / (stem + ".npy");
    const std::span<const std::byte> bytes = outputs[i].bytes();
    absl::Status status = WriteNpy(path, outputs[i].type(),
                                   {reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    if (!status.ok()) {
      for (const std::string& written : paths) std::filesystem::remove(written, error);
      return status;
    }
    paths.push_back(path);
  }
  return paths;
}

}  // namespace memfit
