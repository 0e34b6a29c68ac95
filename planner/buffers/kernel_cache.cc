#include "memfit/planner/buffers/kernel_cache.h"

#include <algorithm>

#include "memfit/base/status.h"
#include "memfit/graph/op.h"

namespace memfit {
namespace {

constexpr size_t kMaxEntries = 1 << 14;

constexpr double kLaunchNanoseconds = 40;
constexpr int64_t kCacheBytes = 1 << 20;
constexpr double kBytesANanosecondInCache = 120, kBytesANanosecond = 70;

int64_t BytesTouched(const Call& call) {
  int64_t written = 0, read = 0;
  for (const Operand& output : call.outputs) written += output.type.bytes();
  // A constant that is larger than the outputs is taken to be a table of which only a part is read.
  for (const std::optional<Operand>& input : call.inputs) {
    if (input)
      read += input->constant ? std::min(input->type.bytes(), written) : input->type.bytes();
  }
  return written + read;
}

bool HaveSameStrides(const Operand& a, const Operand& b) {
  return SameStrides(a.shape(), a.strides, b.strides);
}

// `chosen` is `call` with the strides that the kernel wants.
KernelRequest RequestOf(const Call& call, const Call& chosen) {
  KernelRequest request{.fixed_strides = call.outputs[0].fixed_strides,
                        .workspace_limit = call.workspace_limit};
  if (chosen.inputs == call.inputs) return request;
  for (const std::optional<Operand>& input : call.inputs)
    request.input_strides.push_back(input ? input->strides : Strides());
  return request;
}

}  // namespace

double NanosecondsToMove(int64_t bytes) {
  return kLaunchNanoseconds +
         bytes / (bytes <= kCacheBytes ? kBytesANanosecondInCache : kBytesANanosecond);
}

int64_t SelectedKernel::workspace_bytes() const {
  int64_t bytes = 0;
  for (const Workspace& workspace : choice.workspaces) bytes += workspace.bytes;
  return bytes;
}

absl::StatusOr<SelectedKernelPtr> KernelCache::Choose(const Call& call) {
  if (const auto found = cache_.find(call); found != cache_.end()) return found->second;
  auto kernel = std::make_shared<SelectedKernel>(call);
  MEMFIT_ASSIGN_OR_RETURN(kernel->choice, call.op().has_bodies
                                              ? ChooseControlKernel(kernel->call, plan_body_)
                                              : target_.Choose(kernel->call));
  kernel->nanoseconds = kernel->choice.nanoseconds.value_or(NanosecondsToMove(BytesTouched(call)));
  kernel->request = RequestOf(call, kernel->call);
  if (cache_.size() < kMaxEntries) cache_.try_emplace(call, kernel);
  return kernel;
}

SelectedKernelPtr KernelCache::WithLessWorkspace(const SelectedKernelPtr& kernel,
                                                 int64_t workspace_limit) {
  if (kernel->workspace_bytes() <= workspace_limit) return kernel;
  Call call = kernel->call;
  call.workspace_limit = workspace_limit;
  const SelectedKernelPtr smaller = ChooseReplacement(*kernel, call);
  return smaller && smaller->workspace_bytes() < kernel->workspace_bytes() ? smaller : kernel;
}

SelectedKernelPtr KernelCache::ChooseReplacement(const SelectedKernel& kernel, const Call& call) {
  SelectedKernelPtr other = Choose(call).value_or(nullptr);
  if (!other) return nullptr;
  const std::optional<PackedInput>&a = kernel.choice.packed, &b = other->choice.packed;
  const bool fits = (a && b ? a->input == b->input && a->format == b->format : !a && !b) &&
                    other->choice.may_overwrite == kernel.choice.may_overwrite &&
                    std::ranges::equal(other->call.outputs, call.outputs, HaveSameStrides) &&
                    std::ranges::equal(
                        other->call.inputs, call.inputs,
                        [](const auto& x, const auto& y) { return !x || HaveSameStrides(*x, *y); });
  return fits ? other : nullptr;
}

}  // namespace memfit
