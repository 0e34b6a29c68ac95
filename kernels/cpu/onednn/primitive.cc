#include "memfit/kernels/cpu/onednn/primitive.h"

#include <algorithm>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "hwy/targets.h"
#include "memfit/base/fork.h"
#include "oneapi/dnnl/dnnl_threadpool.hpp"

namespace memfit::cpu {
namespace {

constexpr int kCachedPrimitives = 64;

// Lets oneDNN run its parallel loops on a ThreadPool.
class PoolAdapter : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit PoolAdapter(ThreadPoolPtr pool) : pool_(std::move(pool)) {}

  int get_num_threads() const override { return pool_->threads(); }
  bool get_in_parallel() const override { return ThreadPool::InJob(); }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int parts, const std::function<void(int, int)>& part) override {
    pool_->Run(parts, [&](int index) { part(index, parts); });
  }

 private:
  ThreadPoolPtr pool_;
};

// Runs `work`, which calls oneDNN, and turns oneDNN's exceptions into a status. It also delays any
// fork, which must not happen while oneDNN holds one of its locks.
absl::Status Guarded(absl::FunctionRef<void()> work) {
  const ForkGuard guard;
  try {
    work();
    return absl::OkStatus();
  } catch (const dnnl::error& error) {
    const bool no_memory = error.status == dnnl_out_of_memory;
    return {no_memory ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
            absl::StrCat("oneDNN ", error.what(), no_memory ? ": out of memory" : "")};
  }
}

// A primitive with its stream and memory objects. Those are costly to make and cannot be shared
// between threads, so a copy starts without them and makes its own at its first launch.
class Execution {
 public:
  using Arguments = std::vector<std::pair<int, Desc>>;

  Execution(const dnnl::primitive_desc_base& desc, Arguments arguments, ThreadPoolPtr pool)
      : primitive_(desc.get()),
        engine_(desc.get_engine()),
        descs_(std::move(arguments)),
        adapter_(std::make_shared<PoolAdapter>(std::move(pool))) {
    if (desc.scratchpad_desc().get_size() > 0)
      descs_.emplace_back(DNNL_ARG_SCRATCHPAD, desc.scratchpad_desc());
  }
  Execution(const Execution& other)
      : primitive_(other.primitive_),
        engine_(other.engine_),
        descs_(other.descs_),
        adapter_(other.adapter_) {}
  Execution& operator=(const Execution&) = delete;

  // `address(i)` returns the address of argument i. The scratchpad, if any, is the last argument.
  void Run(absl::FunctionRef<const void*(size_t)> address) {
    if (!stream_) Bind();
    for (size_t i = 0; i < memories_.size(); ++i)
      memories_[i].set_data_handle(const_cast<void*>(address(i)));
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream_.get(),
                                                   arguments_.size(), arguments_.data()),
                            "could not execute a primitive");
  }

 private:
  void Bind() {
    memories_.clear();
    arguments_.clear();
    for (const auto& [argument, desc] : descs_) {
      arguments_.push_back({argument, memories_.emplace_back(desc, engine_, nullptr).get()});
    }
    stream_ = dnnl::threadpool_interop::make_stream(engine_, adapter_.get());
  }

  dnnl::primitive primitive_;
  dnnl::engine engine_;
  Arguments descs_;
  std::shared_ptr<PoolAdapter> adapter_;
  dnnl::stream stream_;
  std::vector<dnnl::memory> memories_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

// Copies weights into a primitive's layout. It takes a scratchpad from the caller, because a oneDNN
// primitive that uses the library's own is safe only on the thread that created it.
class Reorder {
 public:
  Reorder(const Desc& from, const Desc& to, const ThreadPoolPtr& pool)
      : Reorder(Describe(from, to, *pool), pool) {}

  static int64_t ScratchpadBytes(const Desc& from, const Desc& to, const ThreadPool& pool) {
    return Describe(from, to, pool).scratchpad_desc().get_size();
  }

  void Run(const void* from, void* to, void* scratchpad) {
    execution_.Run([&](size_t i) { return i == 0 ? from : i == 1 ? to : scratchpad; });
  }

 private:
  using ReorderDesc = dnnl::reorder::primitive_desc;

  static ReorderDesc Describe(const Desc& from, const Desc& to, const ThreadPool& pool) {
    const dnnl::engine& engine = EngineFor(pool);
    return {engine, from, engine, to, BaseAttributes()};
  }

  Reorder(const ReorderDesc& desc, const ThreadPoolPtr& pool)
      : execution_(desc, {{DNNL_ARG_FROM, desc.src_desc()}, {DNNL_ARG_TO, desc.dst_desc()}}, pool) {
  }

  Execution execution_;
};

std::string FormatName(const Desc& from, const Desc& to) {
  const auto list = [](const Dims& dims) { return absl::StrJoin(dims, ","); };
  return absl::StrCat("onednn ", list(from.get_dims()), " from ", list(from.get_strides()), " to ",
                      list(to.get_strides()), " blocks ", list(to.get_inner_blks()), " of ",
                      list(to.get_inner_idxs()));
}

// The kernel that runs a primitive. Workspace 0 is the scratchpad. If the weights are not constant,
// each launch first reorders them into workspace 1.
class PrimitiveKernel {
 public:
  PrimitiveKernel(const Primitive& primitive, bool reorders, const ThreadPoolPtr& pool)
      : execution_(primitive.desc, ArgumentsOf(primitive), pool), fixup_(primitive.fixup) {
    for (const Primitive::Input& input : primitive.inputs) inputs_.push_back(input.input);
    if (primitive.weights) inputs_.push_back(primitive.weights->input);
    if (reorders) reorder_.emplace(primitive.weights->desc, primitive.desc.weights_desc(), pool);
  }

  absl::Status operator()(const Launch& launch) {
    return Guarded([&] {
      if (reorder_)
        reorder_->Run(launch.inputs[inputs_.back()], launch.workspaces[1], launch.workspaces[0]);
      execution_.Run([&](size_t i) -> const void* {
        if (reorder_ && i + 1 == inputs_.size()) return launch.workspaces[1];
        if (i < inputs_.size()) return launch.inputs[inputs_[i]];
        return i == inputs_.size() ? launch.outputs[0] : launch.workspaces[0];
      });
      if (fixup_) fixup_(launch);
    });
  }

 private:
  static Execution::Arguments ArgumentsOf(const Primitive& primitive) {
    Execution::Arguments arguments;
    for (const Primitive::Input& input : primitive.inputs)
      arguments.emplace_back(input.argument, input.desc);
    if (primitive.weights) arguments.emplace_back(DNNL_ARG_WEIGHTS, primitive.desc.weights_desc());
    arguments.emplace_back(DNNL_ARG_DST, primitive.desc.dst_desc());
    return arguments;
  }

  Execution execution_;
  std::function<void(const Launch&)> fixup_;
  std::optional<Reorder> reorder_;
  std::vector<int> inputs_;
};

}  // namespace

void KeepToOneDnnInstructionSet() {
  const ForkGuard guard;
  static std::once_flag once;
  std::call_once(once, [] {
    const auto has = [](dnnl::cpu_isa isa) {
      return (static_cast<int>(isa) & ~static_cast<int>(dnnl::get_effective_cpu_isa())) == 0;
    };
    hwy::DisableTargets((has(dnnl::cpu_isa::avx512_core_vnni) ? 0 : HWY_AVX3_DL) |
                        (has(dnnl::cpu_isa::avx512_core) ? 0 : HWY_AVX3) |
                        (has(dnnl::cpu_isa::avx2) ? 0 : HWY_AVX2));
  });
}

Desc DescOf(const Shape& shape, const Strides& strides) {
  return {ToDims(shape), dnnl::memory::data_type::f32, ToDims(strides)};
}

Desc AnyLayout(const Shape& shape) {
  return {ToDims(shape), dnnl::memory::data_type::f32, dnnl::memory::format_tag::any};
}

const dnnl::engine& EngineFor(const ThreadPool& pool) {
  static const auto* const kEngine = [] {
    // By default oneDNN's cache would keep a thousand primitives, even of plans that were
    // destroyed.
    dnnl::set_primitive_cache_capacity(
        std::min(dnnl::get_primitive_cache_capacity(), kCachedPrimitives));
    return new dnnl::engine(dnnl::engine::kind::cpu, 0);
  }();
  dnnl_threadpool_interop_set_max_concurrency(pool.threads());
  return *kEngine;
}

dnnl::primitive_attr BaseAttributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  attributes.set_fpmath_mode(dnnl::fpmath_mode::strict);
  return attributes;
}

KernelChoice ChoiceFor(const Primitive& primitive, const Call& call, const ThreadPoolPtr& pool) {
  KernelChoice choice{.name = absl::StrCat("onednn/", primitive.desc.impl_info_str())};
  KernelRecipe recipe;
  const int64_t scratchpad = primitive.desc.scratchpad_desc().get_size();
  const bool reorders = primitive.weights && !call.inputs[primitive.weights->input]->constant;
  const Desc from = primitive.weights ? primitive.weights->desc : Desc(),
             to = primitive.desc.weights_desc();
  if (reorders) {
    choice.workspaces = {{std::max(scratchpad, Reorder::ScratchpadBytes(from, to, *pool))},
                         {static_cast<int64_t>(to.get_size())}};
  } else if (scratchpad > 0) {
    choice.workspaces = {{scratchpad}};
  }
  if (primitive.weights && !reorders) {
    choice.packed = PackedInput{primitive.weights->input, FormatName(from, to),
                                static_cast<int64_t>(to.get_size())};
    recipe.pack = [=](const Literal& constant, std::byte* packed) {
      return Guarded([&] {
        std::vector<std::byte> scratch(Reorder::ScratchpadBytes(from, to, *pool));
        Reorder(from, to, pool).Run(constant.data(), packed, scratch.data());
      });
    };
  }
  recipe.build = [=]() -> absl::StatusOr<Kernel> {
    Kernel kernel;
    absl::Status status = Guarded([&] {
      EngineFor(*pool);
      kernel = PrimitiveKernel(primitive, reorders, pool);
    });
    if (!status.ok()) return status;
    return kernel;
  };
  choice.recipe = std::make_shared<KernelRecipe>(std::move(recipe));
  return choice;
}

Choice Attempt(Call& call, absl::FunctionRef<Choice(Call&)> choose) {
  Call changed = call;
  Choice choice;
  if (Guarded([&] { choice = choose(changed); }).ok() && choice) call = std::move(changed);
  return choice;
}

}  // namespace memfit::cpu
