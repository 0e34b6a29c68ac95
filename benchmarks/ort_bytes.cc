// Usage: ort_bytes MODEL.onnx, with one argument such as 1,3,224,224 for the shape of each input.
//
// Prints the most bytes that ONNX Runtime asks its allocator for during a steady run on one thread,
// beyond its weights and the inputs, with its memory pattern on or off, whichever is lower.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <span>
#include <sstream>
#include <string>
#include <unordered_map>
#include <vector>

namespace {

struct Counter : OrtAllocator {
  Counter() : OrtAllocator{} {
    version = ORT_API_VERSION;
    Alloc = Reserve = [](OrtAllocator* base, size_t size) {
      auto& self = *static_cast<Counter*>(base);
      void* block = std::aligned_alloc(64, (size + 127) / 64 * 64);
      self.sizes[block] = size;
      self.peak = std::max(self.peak, self.live += size);
      return block;
    };
    Free = [](OrtAllocator* base, void* block) {
      auto& self = *static_cast<Counter*>(base);
      if (block != nullptr) self.live -= self.sizes.extract(block).mapped();
      std::free(block);
    };
    Info = [](const OrtAllocator* base) -> const OrtMemoryInfo* {
      return static_cast<const Counter*>(base)->info;
    };
  }

  Ort::MemoryInfo info = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  std::unordered_map<void*, size_t> sizes;
  size_t live = 0, peak = 0;
};

Ort::Value Zeros(const char* extents, ONNXTensorElementDataType dtype) {
  std::vector<int64_t> shape;
  std::istringstream text(extents);
  for (std::string extent; std::getline(text, extent, ',');) shape.push_back(std::stoll(extent));
  Ort::Value tensor = Ort::Value::CreateTensor(Ort::AllocatorWithDefaultOptions(), shape.data(),
                                               shape.size(), dtype);
  std::memset(tensor.GetTensorMutableRawData(), 0, tensor.GetTensorSizeInBytes());
  return tensor;
}

std::vector<const char*> Pointers(const std::vector<std::string>& names) {
  std::vector<const char*> pointers(names.size());
  std::ranges::transform(names, pointers.begin(), &std::string::c_str);
  return pointers;
}

// The counter's peak in the third run, over its level after loading.
size_t Measure(Ort::Env& env, const char* model, std::span<char*> shapes, Counter& counter,
               bool pattern) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1);
  options.AddConfigEntry("session.use_env_allocators", "1");
  if (!pattern) options.DisableMemPattern();
  Ort::Session session(env, model, options);
  std::vector<Ort::Value> inputs;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const Ort::TypeInfo type = session.GetInputTypeInfo(i);
    inputs.push_back(Zeros(shapes[i], type.GetTensorTypeAndShapeInfo().GetElementType()));
  }
  const std::vector<std::string> in = session.GetInputNames(), out = session.GetOutputNames();
  const size_t weights = counter.live;
  for (int run = 0; run < 3; ++run) {
    counter.peak = counter.live;
    session.Run({}, Pointers(in).data(), inputs.data(), inputs.size(), Pointers(out).data(),
                out.size());
  }
  return counter.peak - weights;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  Counter counter;
  Ort::Env env(ORT_LOGGING_LEVEL_ERROR);
  env.DisableTelemetryEvents();
  env.RegisterAllocator(&counter);
  const std::span<char*> shapes(argv + 2, argv + argc);
  const size_t with_pattern = Measure(env, argv[1], shapes, counter, true);
  std::cout << std::min(with_pattern, Measure(env, argv[1], shapes, counter, false)) << '\n';
}
