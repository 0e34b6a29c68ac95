// The extension module _memfit, which binds the C API with nanobind. The package in memfit/ wraps
// it for users, and memfit/_memfit.pyi declares its types.
#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gil.h"
#include "memfit/base/cores.h"
#include "memfit/c/model.h"
#include "memfit/c/pack.h"
#include "nanobind/nanobind.h"
#include "nanobind/ndarray.h"
#include "nanobind/stl/optional.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace memfit::python {
namespace {

namespace nb = nanobind;

using Column = nb::ndarray<const int64_t, nb::c_contig, nb::device::cpu>;
using Input = nb::ndarray<nb::ro, nb::c_contig>;
using Output = nb::ndarray<nb::c_contig>;

// Makes a call of the C API without the GIL, and raises its error.
template <typename Function>
void Call(const Function& function) {
  std::unique_ptr<memfit_error, decltype(&memfit_error_free)> error(nullptr, memfit_error_free);
  {
    const WithoutGil unlocked;
    error.reset(function());
  }
  if (!error) return;
  nb::module_::import_("memfit._errors")
      .attr("throw")(static_cast<int>(memfit_error_code(error.get())),
                     nb::bytes(memfit_error_message(error.get())));
}

std::vector<const char*> NullTerminated(const std::vector<std::string>& options) {
  std::vector<const char*> list(options.size() + 1);
  for (size_t i = 0; i < options.size(); ++i) list[i] = options[i].c_str();
  return list;
}

// Lets Ctrl-C end a search. It polls rarely, because another thread may be slow to release the GIL.
class Signals {
 public:
  static int Poll(void* self, int64_t, int64_t) { return static_cast<Signals*>(self)->Poll(); }

  void Rethrow() {
    if (raised_) throw *std::move(raised_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool Poll() {
    if (!raised_ && Clock::now() - last_ > std::chrono::milliseconds(100)) {
      const nb::gil_scoped_acquire locked;
      if (PyErr_CheckSignals() != 0) raised_.emplace();
      last_ = Clock::now();
    }
    return raised_.has_value();
  }

  Clock::time_point last_ = Clock::now();
  std::optional<nb::python_error> raised_;
};

// Only the main thread handles signals. A search on any other ends with the interpreter.
int PollForExit(void* /*self*/, int64_t, int64_t) { return IsExiting(); }

// The caller has checked that the columns are as long as `offsets`.
nb::tuple Pack(const std::vector<std::optional<Column>>& columns, const Column& gaps,
               const std::vector<std::string>& options,
               const nb::ndarray<int64_t, nb::c_contig, nb::device::cpu>& offsets,
               bool on_main_thread) {
  const auto column = [&](size_t i) { return columns.at(i) ? columns[i]->data() : nullptr; };
  const memfit_buffers buffers{offsets.size(),
                               column(0),
                               column(1),
                               column(2),
                               column(3),
                               column(4),
                               column(5),
                               reinterpret_cast<const memfit_gap*>(gaps.data()),
                               gaps.nbytes() / sizeof(memfit_gap)};
  memfit_packing packing{};
  Signals signals;
  const memfit_progress poll = on_main_thread ? memfit_progress{Signals::Poll} : PollForExit;
  Call([&] {
    return memfit_pack(&buffers, NullTerminated(options).data(), poll, &signals, offsets.data(),
                       &packing);
  });
  signals.Rethrow();
  return nb::make_tuple(packing.status, packing.height, packing.lower_bound);
}

// The Python objects that converting arrays needs. They are looked up once for each model.
struct Conversions {
  nb::object numpy = nb::module_::import_("numpy"), arrays = nb::module_::import_("memfit._arrays");
  nb::object dtypes = nb::module_::import_("memfit._dtypes");
  nb::object ndarray = numpy.attr("ndarray"), asarray = numpy.attr("asarray");

  // Whether `object` is exactly a NumPy array, which can be viewed without the help of _arrays.py.
  bool IsPlain(nb::handle object) const { return object.type().is(ndarray); }
};

// Views Python arrays as DLTensors, which are valid for the lifetime of this object.
template <typename Array>
class Borrowed {
 public:
  // An input that is not row-major and aligned is copied. An output must be written where it is.
  Borrowed(const nb::sequence& objects, const Conversions& python) {
    constexpr bool kIsInput = std::is_same_v<Array, Input>;
    for (const nb::handle object : objects) {
      Array& array = arrays_.emplace_back();
      const auto view_through = [&](const char* function) {
        return View(python.arrays.attr(function)(object), array);
      };
      const bool in_place = python.IsPlain(object)
                                ? View(object, array)
                                : view_through(kIsInput ? "export_input" : "export_output");
      // An array of ml_dtypes cannot state its own type, so it is viewed as integers.
      nb::object bits = nb::none();
      if (!in_place) bits = python.dtypes.attr("to_bits")(object, kIsInput);
      const bool viewed = in_place || (bits.is_none() ? kIsInput && view_through("export_copy")
                                                      : View(nb::object(bits[0]), array));
      if (!viewed) {
        nb::raise_type_error("%s %zu, a %s, is not %s array of numbers in the machine's byte order",
                             kIsInput ? "input" : "output", tensors_.size(),
                             nb::inst_name(object).c_str(),
                             kIsInput ? "an" : "a writable, aligned, row-major");
      }
      nb::dlpack::dtype dtype = array.dtype();
      if (!bits.is_none()) dtype = {nb::cast<uint8_t>(bits[1]), nb::cast<uint8_t>(bits[2]), 1};
      tensors_.push_back(
          {.data = const_cast<void*>(array.data()),
           .device = {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
           .ndim = static_cast<int32_t>(array.ndim()),
           .dtype = {dtype.code, dtype.bits, dtype.lanes},
           .shape = const_cast<int64_t*>(array.shape_ptr())});
    }
  }

  const DLTensor* data() const { return tensors_.data(); }
  size_t size() const { return tensors_.size(); }

 private:
  static bool View(nb::handle object, Array& array) {
    return nb::try_cast(object, array, /*convert=*/false) && array.is_valid() &&
           reinterpret_cast<uintptr_t>(array.data()) % std::max<size_t>(array.itemsize(), 1) == 0;
  }

  std::vector<Array> arrays_;
  std::vector<DLTensor> tensors_;
};

void Release(void* tensor) noexcept {
  auto* const managed = static_cast<DLManagedTensorVersioned*>(tensor);
  managed->deleter(managed);
}

// Wraps an output as a NumPy array or, if it is on a GPU, as an object that supports DLPack.
// nanobind could make the NumPy array itself, but would import NumPy each time.
nb::object ToArray(const nb::capsule& owner, const Conversions& python) {
  const DLTensor& tensor = static_cast<DLManagedTensorVersioned*>(owner.data())->dl_tensor;
  const auto [code, bits, lanes] = tensor.dtype;
  const bool on_cpu = tensor.device.device_type == kDLCPU;
  const bool numpy_has = bits >= 8 && (code <= kDLFloat || code == kDLBool);
  const bool as_integers = bits < 8 || (on_cpu && !numpy_has);
  const nb::dlpack::dtype dtype = {as_integers ? uint8_t{kDLUInt} : code,
                                   std::max<uint8_t>(bits, 8), lanes};
  nb::ndarray<nb::array_api> view(tensor.data, tensor.ndim, reinterpret_cast<size_t*>(tensor.shape),
                                  owner, tensor.strides, dtype, tensor.device.device_type,
                                  tensor.device.device_id);
  nb::object exported = view.cast(nb::rv_policy::reference);
  if (!on_cpu) return exported;
  const nb::object array = python.asarray(exported);
  return numpy_has ? array : python.dtypes.attr("from_bits")(array, code, bits);
}

class Model {
 public:
  Model(const nb::bytes& path, const std::vector<std::string>& options) {
    Call([&, name = path.c_str()] {
      return memfit_model_load(name, NullTerminated(options).data(), &model_);
    });
  }
  Model(const Model&) = delete;
  ~Model() { memfit_model_free(model_); }

  nb::list Ports(bool outputs) const {
    size_t count = 0;
    const memfit_port* ports =
        (outputs ? memfit_model_outputs : memfit_model_inputs)(model_, &count);
    nb::list list;
    for (const memfit_port& port : std::span(ports, count)) {
      nb::list shape;
      for (int i = 0; i < port.ndim; ++i)
        shape.append(nb::make_tuple(port.shape[i], nb::bytes(port.symbols[i])));
      list.append(nb::make_tuple(nb::bytes(port.name), port.dtype.code, port.dtype.bits, shape));
    }
    return list;
  }

  nb::tuple Plan(const std::optional<nb::bytes>& path) const {
    memfit_figures figures{};
    Call([&, name = path ? path->c_str() : nullptr] {
      return memfit_model_plan(model_, name, &figures);
    });
    return nb::make_tuple(figures.arena_bytes, figures.lower_bound_bytes, figures.no_reuse_bytes,
                          figures.weight_bytes, figures.working_bytes, figures.dynamic_values);
  }

  nb::list Run(const nb::sequence& objects) const {
    const Borrowed<Input> inputs(objects, python_);
    size_t count = 0;
    memfit_model_outputs(model_, &count);
    std::vector<DLManagedTensorVersioned*> outputs(count);
    Call([&] {
      return memfit_model_run(model_, inputs.data(), inputs.size(), outputs.data(), count);
    });
    // Give every output an owner first, so that none leaks if a conversion fails.
    nb::list list;
    for (DLManagedTensorVersioned* output : outputs) list.append(nb::capsule(output, Release));
    for (size_t i = 0; i < count; ++i) list[i] = ToArray(nb::borrow<nb::capsule>(list[i]), python_);
    return list;
  }

  void RunInto(const nb::sequence& input_objects, const nb::sequence& output_objects) const {
    const Borrowed<Input> inputs(input_objects, python_);
    const Borrowed<Output> outputs(output_objects, python_);
    Call([&] {
      return memfit_model_run_into(model_, inputs.data(), inputs.size(), outputs.data(),
                                   outputs.size());
    });
    for (const nb::handle object : output_objects) {
      if (!python_.IsPlain(object)) python_.arrays.attr("finish_output")(object);
    }
  }

 private:
  const Conversions python_;
  memfit_model* model_ = nullptr;
};

}  // namespace

NB_MODULE(_memfit, module) {  // NOLINT(performance-unnecessary-value-param)
  // A model that a daemon thread still holds at exit is no leak.
  nb::set_leak_warnings(false);
  WatchForExit();
  const nb::call_guard<ModuleCall> guard;
  module.def("pack", Pack, guard);
  module.def("usable_cores", UsableCores);
  nb::class_<Model>(module, "Model")
      .def(nb::init<const nb::bytes&, const std::vector<std::string>&>(), guard)
      .def("ports", &Model::Ports, guard)
      .def("plan", &Model::Plan, nb::arg("path").none(), guard)
      .def("run", &Model::Run, guard)
      .def("run_into", &Model::RunInto, guard);
}

}  // namespace memfit::python
