#include "memfit/cli/tensor_files.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "memfit/api/graph_file.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/npy.h"
#include "utf8_validity.h"

namespace memfit {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMaxStemBytes = 200;

// Returns the input with the longest name for which `argument` starts with NAME=. Names and paths
// may both hold '='.
std::optional<size_t> FindInput(const std::vector<std::string>& names, std::string_view argument) {
  std::optional<size_t> found;
  for (size_t i = 0; i < names.size(); ++i) {
    if (argument.starts_with(names[i] + "=") && (!found || names[i].size() > names[*found].size()))
      found = i;
  }
  return found;
}

// Makes a safe file name from an output's name. The result is valid UTF-8, so that the JSON can
// state it exactly.
std::string FileStem(std::string name) {
  const bool utf8 = utf8_range::IsStructurallyValid(name);
  std::ranges::replace_if(
      name,
      [&](char c) {
        return absl::ascii_isascii(c) ? !absl::ascii_isalnum(c) && c != '.' && c != '-' : !utf8;
      },
      '_');
  name.resize(utf8_range::SpanStructurallyValid(name.substr(0, kMaxStemBytes)));
  if (name[0] == '.' || name[0] == '-') name[0] = '_';
  return name;
}

}  // namespace

std::vector<std::string> InputPaths(std::span<const std::string> arguments) {
  std::vector<std::string> paths;
  for (const std::string& argument : arguments) {
    for (size_t start = 0; start < argument.size(); ++start) {
      if (start == 0 || argument[start - 1] == '=') paths.push_back(argument.substr(start));
    }
  }
  return paths;
}

absl::StatusOr<std::vector<Tensor>> ReadInputs(const Graph& graph,
                                               std::span<const std::string> arguments) {
  std::vector<std::string> names;
  names.reserve(graph.inputs.size());
  for (const ValueId input : graph.inputs) names.push_back(graph.values[input].name);
  names.resize(graph.fed_count());
  std::vector<Tensor> tensors(names.size());
  for (const std::string& argument : arguments) {
    const std::optional<size_t> named = FindInput(names, argument);
    std::error_code ignored;
    const bool is_path = !absl::StrContains(argument, '=') || fs::exists(argument, ignored);
    if (!named && (names.size() != 1 || !is_path)) {
      return Invalid("--input ", argument,
                     " does not start with NAME= for one of the graph's inputs: ",
                     names.empty() ? "it has none" : absl::StrJoin(names, ", "));
    }
    const size_t index = named.value_or(0);
    if (tensors[index]) return Invalid("the input '", names[index], "' is given twice");
    const std::string path = argument.substr(named ? names[index].size() + 1 : 0);
    const std::optional<DeclaredType>& declared = graph.values[graph.inputs[index]].declared;
    MEMFIT_ASSIGN_OR_RETURN(const Literal literal,
                            At(ReadTensorFile(path, declared.value_or(DeclaredType()).dtype),
                               "input '", names[index], "'"));
    tensors[index] = Tensor::Share(literal);
  }
  std::vector<std::string_view> missing;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!tensors[i]) missing.push_back(names[i]);
  }
  if (!missing.empty()) return Invalid("there is no --input for ", absl::StrJoin(missing, ", "));
  return tensors;
}

absl::StatusOr<std::vector<std::string>> ReserveOutputFiles(const Graph& graph,
                                                            const std::string& folder,
                                                            OutputFiles& files) {
  std::vector<std::string> paths;
  if (folder.empty()) return paths;
  files.AddFolder(folder);
  std::set<std::string> taken;  // In lower case, for file systems that ignore it.
  for (size_t i = 0; i < graph.result_count(); ++i) {
    std::string stem = FileStem(graph.outputs[i].name);
    while (!taken.insert(absl::AsciiStrToLower(stem)).second) absl::StrAppend(&stem, "_", i);
    const std::string path = fs::path(folder) / (stem + ".npy");
    std::error_code ignored;
    if (fs::is_symlink(path, ignored) || IsStream(path))
      return Invalid(path,
                     ": this is a link or a device, which would take the output out of its folder");
    MEMFIT_RETURN_IF_ERROR(files.Reserve(path, FileKind::kTensor));
    paths.push_back(path);
  }
  return paths;
}

void AddOutputFiles(std::span<const std::string> paths, std::span<const Tensor> outputs,
                    OutputFiles& files) {
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::span<const std::byte> bytes = outputs[i].bytes();
    files.Add({paths[i], EncodeNpy(outputs[i].type(),
                                   {reinterpret_cast<const char*>(bytes.data()), bytes.size()})});
  }
}

}  // namespace memfit
