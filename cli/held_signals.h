// Defers signals such as SIGINT, so that a command can stop at a safe point.
#ifndef MEMFIT_CLI_HELD_SIGNALS_H_
#define MEMFIT_CLI_HELD_SIGNALS_H_

#include <csignal>
#include <initializer_list>
#include <map>

namespace memfit {

// Blocks the given signals for its lifetime. Create it on the main thread.
class HeldSignals {
 public:
  HeldSignals(std::initializer_list<int> signals);
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  // Whether one of the signals is pending, other than those that the program ignores.
  bool Waiting() const;

  // Consumes a pending signal, so that it is never delivered. Returns whether there was one.
  bool Take();

 private:
  sigset_t held_ = {}, mask_before_ = {};
  std::map<int, struct sigaction> actions_before_;
};

}  // namespace memfit

#endif  // MEMFIT_CLI_HELD_SIGNALS_H_
