// Races that are held elsewhere.

#ifndef TILEWELD_TUNING_REFEREE_H
#define TILEWELD_TUNING_REFEREE_H

#include "tileweld/Tuning/Measurement.h"

namespace tileweld {

/// An evaluator whose candidates run too far away to be sampled one by one also
/// derives from this. `race` and `holdFinal` then only prepare the candidates.
class Referee {
public:
  virtual ~Referee() = default;
  virtual llvm::Expected<std::vector<RaceResult>>
  race(const Schedules &baseline, llvm::ArrayRef<Schedules> candidates,
       Random &random) = 0;
  virtual llvm::Expected<Verdict> holdFinal(const Schedules &baseline,
                                            llvm::ArrayRef<Schedules> finalists,
                                            Random &random) = 0;
};

} // namespace tileweld

#endif // TILEWELD_TUNING_REFEREE_H
