#include "memfit/cli/held_signals.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

namespace memfit {

HeldSignals::HeldSignals(std::initializer_list<int> signals) {
  sigemptyset(&held_);
  for (const int signal : signals) sigaddset(&held_, signal);
  pthread_sigmask(SIG_BLOCK, &held_, &mask_before_);
  // Existing threads do not block the signals, so a handler forwards them to the main thread.
  struct sigaction forward = {};
  forward.sa_handler = [](int signal) { syscall(SYS_tgkill, getpid(), getpid(), signal); };
  forward.sa_flags = SA_RESTART;
  for (const int signal : signals) sigaction(signal, &forward, &actions_before_[signal]);
}

HeldSignals::~HeldSignals() {
  for (const auto& [signal, action] : actions_before_) sigaction(signal, &action, nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

bool HeldSignals::Waiting() const {
  sigset_t pending = {};
  sigpending(&pending);
  return std::ranges::any_of(actions_before_, [&](const auto& entry) {
    return sigismember(&pending, entry.first) == 1 && entry.second.sa_handler != SIG_IGN;
  });
}

bool HeldSignals::Take() {
  const timespec no_wait = {};
  return sigtimedwait(&held_, nullptr, &no_wait) > 0;
}

}  // namespace memfit
