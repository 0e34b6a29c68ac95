#include "gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

namespace memfit::python {
namespace {

namespace nb = nanobind;
using std::chrono_literals::operator""ms;

// How long an exit waits for threads without the GIL, which are running or loading a model, and for
// threads with it, which are converting arrays.
constexpr auto kWaitWithoutGil = 1000ms, kWaitWithGil = 10000ms;

// These are global because a process has one interpreter.
std::atomic<int> with_gil = 0;     // Threads in a ModuleCall that hold the GIL or may ask for it.
std::atomic<int> without_gil = 0;  // The other threads in a ModuleCall.
std::atomic<bool> exit_handlers_ran = false;
std::atomic<std::thread::id> exiting_thread;

[[noreturn]] void SleepForever() {
  while (true) pause();
}

void AwaitZero(const std::atomic<int>& count, std::chrono::milliseconds limit) {
  const auto end = std::chrono::steady_clock::now() + limit;
  while (count > 0 && std::chrono::steady_clock::now() < end) std::this_thread::sleep_for(1ms);
}

// A call that outlasts the wait must not see static objects destroyed, so the process then ends
// before their destructors run.
void SkipDestructorsIfBusy(int status, void* /*argument*/) {
  if (without_gil <= 0) return;
  std::fflush(nullptr);
  _exit(status);
}

void StopOtherThreads(void* /*capsule*/) noexcept {
  if (!exit_handlers_ran) return;
  exiting_thread = std::this_thread::get_id();
  {
    const nb::gil_scoped_release unlocked;
    AwaitZero(with_gil, kWaitWithGil);
    AwaitZero(without_gil, kWaitWithoutGil);
  }
  // Exit handlers run in reverse, so this one is registered as late as it can be.
  if (without_gil > 0) Py_AtExit([] { on_exit(SkipDestructorsIfBusy, nullptr); });
}

}  // namespace

// Any atexit handler may still wait for a thread that runs a model. So threads are stopped not by a
// handler, but by the destructor of its argument, which atexit drops after the last handler.
void WatchForExit() {
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function([](nb::handle /*capsule*/) { exit_handlers_ran = true; }),
      nb::capsule(&exiting_thread, StopOtherThreads));
  pthread_atfork(nullptr, nullptr, [] { with_gil = without_gil = 0; });
}

bool IsExiting() {
  const std::thread::id exiting = exiting_thread;
  return exiting != std::thread::id() && exiting != std::this_thread::get_id();
}

ModuleCall::ModuleCall() {
  if (IsExiting()) {
    PyEval_SaveThread();
    SleepForever();
  }
  ++with_gil;
}

ModuleCall::~ModuleCall() { --with_gil; }

WithoutGil::WithoutGil() : state_(PyEval_SaveThread()) {
  ++without_gil;
  --with_gil;
}

// with_gil is incremented before IsExiting is checked, so either the exiting thread waits for this
// one, or this one sees that it is exiting.
WithoutGil::~WithoutGil() {
  ++with_gil;
  --without_gil;
  if (IsExiting()) {
    --with_gil;
    SleepForever();
  }
  PyEval_RestoreThread(state_);
}

}  // namespace memfit::python
