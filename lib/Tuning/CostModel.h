// Gradient-boosted trees that correct the analytic model by measurements.

#ifndef TILEWELD_TUNING_COSTMODEL_H
#define TILEWELD_TUNING_COSTMODEL_H

#include "tileweld/Tuning/Search.h"

#include <memory>
#include <vector>

namespace tileweld {

class CostModel {
public:
  /// Fits to `measured` and, with less weight, to `priors`.
  CostModel(const SearchSpace &space, llvm::ArrayRef<Observation> measured,
            llvm::ArrayRef<Observation> priors, uint64_t seed);

  /// For each candidate, the logarithm of its time over the default's.
  std::vector<double> predict(llvm::ArrayRef<CandidateId> candidates) const;

private:
  using Handle = std::unique_ptr<void, int (*)(void *)>;

  double getLogEstimate(CandidateId id) const;
  void fitAnalyticPart(llvm::ArrayRef<Observation> measured);
  double predictAnalyticPart(CandidateId id) const;
  Handle createMatrix(llvm::ArrayRef<CandidateId> candidates) const;

  const SearchSpace &space;
  /// The trees learn what `offset + trust * getLogEstimate()` leaves.
  double offset = 0;
  double trust = 1;
  Handle booster;
};

} // namespace tileweld

#endif // TILEWELD_TUNING_COSTMODEL_H
