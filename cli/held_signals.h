// Putting off the signals that would end the program.
#ifndef MEMFIT_CLI_HELD_SIGNALS_H_
#define MEMFIT_CLI_HELD_SIGNALS_H_

#include <csignal>
#include <initializer_list>
#include <map>

namespace memfit {

// While it lives, the signals wait. Make it on the main thread.
class HeldSignals {
 public:
  HeldSignals(std::initializer_list<int> signals);
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;
  ~HeldSignals();

  // Whether one is waiting that the program does not ignore.
  bool Waiting() const;

  // Whether one was waiting. It then has no other effect.
  bool Take();

 private:
  sigset_t held_ = {}, mask_before_ = {};
  std::map<int, struct sigaction> actions_before_;
};

}  // namespace memfit

#endif  // MEMFIT_CLI_HELD_SIGNALS_H_
