#include "memfit/api/graph_file.h"

#include <filesystem>

#include "memfit/api/internal/file_kind.h"
#include "memfit/base/file.h"
#include "memfit/base/status.h"
#include "memfit/graph/io/document.h"
#include "memfit/graph/io/from_proto.h"
#include "memfit/graph/io/npy.h"
#include "memfit/graph/io/onnx_reader.h"
#include "memfit/graph/io/onnx_tensor.h"
#include "memfit/graph/io/to_proto.h"
#include "memfit/planner/embed/c_header.h"
#include "memfit/planner/io/plan_file.h"

namespace memfit {
namespace {

absl::StatusOr<std::vector<FileContents>> Encode(proto::Document document, const Graph& source,
                                                 const std::string& path) {
  // An unknown extension gets the binary format, but these extensions belong to other formats.
  for (const char* foreign : {".onnx", ".pb", ".npy", ".npz", ".csv", ".html", ".h"}) {
    if (ExtensionOf(path) != foreign) continue;
    return Invalid(
        path, ": memfit writes a graph or a plan as .binpb, .txtpb or .json, and not as ", foreign);
  }
  MEMFIT_RETURN_IF_ERROR(At(CheckOutputNames(source), path));
  return EncodeDocument(std::move(document), path);
}

absl::Status Write(const absl::StatusOr<std::vector<FileContents>>& files) {
  return files.ok() ? WriteFiles(*files) : files.status();
}

}  // namespace

absl::StatusOr<GraphFile> ReadGraphFile(const std::string& path) {
  MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<const InputFile> input, InputFile::Open(path));
  std::optional<GraphFormat> format = FormatByName(path);
  if (!format) {
    MEMFIT_ASSIGN_OR_RETURN(format, FormatByContents(*input));
  }
  GraphFile file;
  Graph graph;
  if (format == GraphFormat::kOnnx) {
    MEMFIT_ASSIGN_OR_RETURN(graph, ReadOnnx(input, &file.side_files));
  } else {
    SideFiles side_files(path, &file.side_files);
    MEMFIT_ASSIGN_OR_RETURN(const proto::Document document,
                            ReadDocument(input, *format, side_files));
    if (document.has_plan()) {
      MEMFIT_ASSIGN_OR_RETURN(file.plan, PlanFromDocument(document, side_files));
    } else {
      MEMFIT_ASSIGN_OR_RETURN(graph, At(FromProto(document.graph(), side_files), path));
    }
  }
  file.graph = file.plan ? file.plan->source : std::make_shared<Graph>(std::move(graph));
  return file;
}

absl::StatusOr<std::vector<FileContents>> FilesOf(const Graph& graph, const std::string& path) {
  proto::Document document;
  MEMFIT_ASSIGN_OR_RETURN(*document.mutable_graph(), ToProto(graph));
  return Encode(std::move(document), graph, path);
}

absl::StatusOr<std::vector<FileContents>> FilesOf(const Plan& plan, const std::string& path) {
  if (ExtensionOf(path) != ".h") {
    MEMFIT_ASSIGN_OR_RETURN(proto::Document document, ToDocument(plan));
    return Encode(std::move(document), *plan.source, path);
  }
  MEMFIT_ASSIGN_OR_RETURN(std::string header,
                          At(CHeaderOf(plan, std::filesystem::path(path).stem().string()), path));
  return std::vector<FileContents>{{path, absl::Cord(std::move(header))}};
}

absl::Status WriteGraph(const Graph& graph, const std::string& path) {
  MEMFIT_RETURN_IF_ERROR(CheckMayReplace(path, {FileKind::kGraph, FileKind::kPlan}));
  return Write(FilesOf(graph, path));
}

absl::Status WritePlan(const Plan& plan, const std::string& path) {
  MEMFIT_RETURN_IF_ERROR(CheckMayReplace(path, {FileKind::kPlan, FileKind::kGraph}));
  return Write(FilesOf(plan, path));
}

absl::StatusOr<Literal> ReadTensorFile(const std::string& path, std::optional<DType> declared) {
  if (ExtensionOf(path) != ".pb") return ReadNpy(path, declared);
  MEMFIT_ASSIGN_OR_RETURN(const ConstantPtr constant, ReadOnnxTensorFile(path));
  return At(Load(*constant), path);
}

}  // namespace memfit
