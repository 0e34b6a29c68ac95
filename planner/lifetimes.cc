#include "memfit/planner/lifetimes.h"

namespace memfit {

IdVector<StorageId, Lifetime> Lifetimes(const Plan& plan) {
  IdVector<StorageId, Lifetime> lifetimes(plan.storages.size());
  for (const StepId step : plan.steps.ids()) {
    for (const StorageId storage : StoragesOf(plan, plan.steps[step])) {
      Lifetime& lifetime = lifetimes[storage];
      if (lifetime.touches++ == 0) lifetime.begin = step.index();
      lifetime.end = step.index() + 1;
    }
  }
  return lifetimes;
}

}  // namespace memfit
