#include "memfit/c/model.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <ranges>
#include <span>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "memfit/api/internal/option_names.h"
#include "memfit/api/model.h"
#include "memfit/c/internal/boundary.h"
#include "memfit/kernels/cuda/gpu_device.h"
#include "memfit/runtime/dlpack.h"

namespace memfit::c {
namespace {

// Owns a list of memfit_port and the arrays that they point to. Their strings belong to the graph.
class Ports {
 public:
  void Add(const std::string& name, const std::optional<DeclaredType>& type) {
    if (!type) return ports_.push_back({.name = name.c_str(), .ndim = -1});
    auto& [shape, symbols] = arrays_.emplace_back();
    for (const Dimension& dimension : type->shape) {
      shape.push_back(dimension.extent.value_or(-1));
      symbols.push_back(dimension.symbol.c_str());
    }
    ports_.push_back({name.c_str(), ToDLPack(type->dtype), static_cast<int32_t>(shape.size()),
                      shape.data(), symbols.data()});
  }

  // The type has no bits if there is no such port, or if it declares none.
  DLDataType DTypeAt(size_t index) const {
    return index < ports_.size() ? ports_[index].dtype : DLDataType{};
  }

  static const memfit_port* List(const Ports* ports, size_t* count) {
    if (count != nullptr) *count = ports != nullptr ? ports->ports_.size() : 0;
    return ports != nullptr ? ports->ports_.data() : nullptr;
  }

 private:
  std::vector<memfit_port> ports_;
  std::deque<std::pair<std::vector<int64_t>, std::vector<const char*>>> arrays_;
};

template <typename Enum>
Setter IntoChoice(std::optional<Enum>& field, const std::map<std::string, Enum>& choices) {
  return [&field, choices](std::string_view value) {
    const auto choice = choices.find(std::string(value));
    if (choice == choices.end())
      return Invalid("'", value, "' is not one of ",
                     absl::StrJoin(std::views::keys(choices), ", "));
    field = choice->second;
    return absl::OkStatus();
  };
}

Setter IntoExtents(Bindings& bindings) {
  return [&bindings](std::string_view value) {
    const size_t equals = value.rfind('=');
    int64_t extent = 0;
    if (equals == value.npos || !absl::SimpleAtoi(value.substr(equals + 1), &extent) || extent < 0)
      return Invalid("'", value, "' is not a name and a count, such as batch=8");
    bindings[std::string(value.substr(0, equals))] = extent;
    return absl::OkStatus();
  };
}

Setter IntoDevice(Place& field) {
  return [&field](std::string_view value) {
    MEMFIT_ASSIGN_OR_RETURN(field, ParseDevice(value));
    return absl::OkStatus();
  };
}

absl::StatusOr<ModelOptions> ModelOptionsOf(const char* const* options) {
  ModelOptions chosen;
  MEMFIT_RETURN_IF_ERROR(
      ReadOptions(options, {{"threads", Into(chosen.threads)},
                            {"goal", IntoChoice(chosen.goal, GoalsByName())},
                            {"budget", IntoBytes(chosen.budget)},
                            {"memory", IntoChoice(chosen.memory, MemoryModesByName())},
                            {"dim", IntoExtents(chosen.bindings)},
                            {"max-dim", IntoExtents(chosen.bounds)},
                            {"device", IntoDevice(chosen.device)},
                            {"tf32", Into(chosen.tf32)},
                            {"seed", Into(chosen.seed)},
                            {"prepare", Into(chosen.prepare)}}));
  return chosen;
}

using Tensors = absl::InlinedVector<Tensor, 4>;

// Whether `given` is the type of byte that stands in for a port of fewer than 8 bits.
bool StandsInFor(DLDataType given, DLDataType port) {
  return port.bits > 0 && port.bits < 8 && given.bits == 8 && given.lanes == 1 &&
         given.code == (port.code == kDLInt ? kDLInt : kDLUInt);
}

absl::StatusOr<Tensors> Borrow(std::span<const DLTensor> given, const Ports& ports,
                               bool are_inputs) {
  Tensors tensors;
  for (DLTensor tensor : given) {
    const DLDataType declared = ports.DTypeAt(tensors.size());
    const bool padded = StandsInFor(tensor.dtype, declared);
    if (padded) tensor.dtype = declared;
    MEMFIT_ASSIGN_OR_RETURN(Tensor view, At(BorrowDLPack(tensor, /*read_only=*/are_inputs, padded),
                                            are_inputs ? "input " : "output ", tensors.size()));
    tensors.push_back(std::move(view));
  }
  return tensors;
}

bool HasPortsOnGpu(const Graph& graph) {
  const auto is_on_gpu = [&](ValueId value) {
    return graph.space_kind(value) == SpaceKind::kDevice;
  };
  return std::ranges::any_of(graph.inputs, is_on_gpu) ||
         std::ranges::any_of(graph.outputs, is_on_gpu, &Output::value);
}

}  // namespace
}  // namespace memfit::c

struct memfit_model {
  // On a GPU this first waits for the default stream, where the caller's queued work may be writing
  // an input, or reading an earlier output whose bytes this run will reuse.
  absl::Status Run(std::span<const DLTensor> given, memfit::c::Tensors& results) const {
    MEMFIT_ASSIGN_OR_RETURN(const auto tensors,
                            memfit::c::Borrow(given, inputs, /*are_inputs=*/true));
    if (gpu != nullptr) MEMFIT_RETURN_IF_ERROR(gpu->AwaitDefaultStream());
    return model->Run(tensors, results).status();
  }

  std::unique_ptr<memfit::Model> model;
  memfit::c::Ports inputs, outputs;
  std::shared_ptr<memfit::cuda::GpuDevice> gpu;  // Set if an input or output is on a GPU.
};

namespace memfit::c {
extern "C" {

memfit_error* memfit_model_load(const char* path, const char* const* options,
                                memfit_model** model) {
  return Guard({{"path", path}, {"model", model}}, [&] {
    MEMFIT_ASSIGN_OR_RETURN(const ModelOptions chosen, ModelOptionsOf(options));
    auto loaded = std::make_unique<memfit_model>();
    MEMFIT_ASSIGN_OR_RETURN(loaded->model, Model::Load(path, chosen));
    const Graph& graph = loaded->model->graph();
    if (chosen.device != Place{} && HasPortsOnGpu(graph)) {
      MEMFIT_ASSIGN_OR_RETURN(const Memory memory, chosen.executor.context->Find(chosen.device));
      loaded->gpu = std::static_pointer_cast<cuda::GpuDevice>(memory.device);
    }
    for (const ValueId input : std::span(graph.inputs).first(graph.fed_count()))
      loaded->inputs.Add(graph.values[input].name, graph.values[input].declared);
    for (const Output& output : std::span(graph.outputs).first(graph.result_count()))
      loaded->outputs.Add(output.name, graph.values[output.value].declared);
    *model = loaded.release();
    return absl::OkStatus();
  });
}

void memfit_model_free(memfit_model* model) { delete model; }

const memfit_port* memfit_model_inputs(const memfit_model* model, size_t* count) {
  return Ports::List(model != nullptr ? &model->inputs : nullptr, count);
}

const memfit_port* memfit_model_outputs(const memfit_model* model, size_t* count) {
  return Ports::List(model != nullptr ? &model->outputs : nullptr, count);
}

memfit_error* memfit_model_plan(const memfit_model* model, const char* path,
                                memfit_figures* figures) {
  return Guard({{"model", model}, {"figures", figures}}, [&] {
    MEMFIT_ASSIGN_OR_RETURN(const std::vector<TensorType> inputs, model->model->InputTypes());
    MEMFIT_ASSIGN_OR_RETURN(const std::shared_ptr<const Plan> plan, model->model->PlanFor(inputs));
    const Figures found = model->model->ceiling().value_or(FiguresOf(*plan));
    *figures = {found.arena_bytes,  found.lower_bound_bytes, found.no_reuse_bytes,
                found.weight_bytes, found.working_bytes,     std::ssize(plan->unplanned)};
    return path != nullptr ? WritePlan(*plan, path) : absl::OkStatus();
  });
}

memfit_error* memfit_model_run(const memfit_model* model, const DLTensor* inputs,
                               size_t input_count, DLManagedTensorVersioned** outputs,
                               size_t output_count) {
  return Guard(
      {{"model", model}, {"inputs", inputs, input_count}, {"outputs", outputs, output_count}}, [&] {
        Tensors results(output_count);
        MEMFIT_RETURN_IF_ERROR(model->Run({inputs, input_count}, results));
        for (size_t i = 0; i < output_count; ++i) outputs[i] = ToDLPack(results[i]).value();
        return absl::OkStatus();
      });
}

memfit_error* memfit_model_run_into(const memfit_model* model, const DLTensor* inputs,
                                    size_t input_count, const DLTensor* outputs,
                                    size_t output_count) {
  return Guard(
      {{"model", model}, {"inputs", inputs, input_count}, {"outputs", outputs, output_count}}, [&] {
        MEMFIT_ASSIGN_OR_RETURN(
            Tensors results, Borrow({outputs, output_count}, model->outputs, /*are_inputs=*/false));
        return model->Run({inputs, input_count}, results);
      });
}

}  // extern "C"
}  // namespace memfit::c
