// Releases and reacquires the GIL in a way that lets the interpreter exit cleanly while daemon
// threads are inside memfit.
//
// Once finalisation has begun, CPython before 3.14 ends any other thread that asks for the GIL with
// pthread_exit, which aborts the process if it unwinds through C++. After that, exit() destroys the
// static objects of libraries that such a thread may still be using. So just before finalisation,
// the exiting thread waits for the calls that are under way, and every other thread that then
// enters this module, or comes back from a call, sleeps until the process ends.
#ifndef MEMFIT_PYTHON_GIL_H_
#define MEMFIT_PYTHON_GIL_H_

#include "nanobind/nanobind.h"

namespace memfit::python {

// Called once, when the module is imported.
void WatchForExit();

// Whether another thread is ending the interpreter.
bool IsExiting();

// A scope guard for a whole call from Python into this module.
class ModuleCall {
 public:
  ModuleCall();
  ModuleCall(const ModuleCall&) = delete;
  ~ModuleCall();
};

// A scope guard that releases the GIL for part of a ModuleCall.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

}  // namespace memfit::python

#endif  // MEMFIT_PYTHON_GIL_H_
