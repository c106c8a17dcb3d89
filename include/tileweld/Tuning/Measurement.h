// Comparing candidates on a machine whose speed wanders.

#ifndef TILEWELD_TUNING_MEASUREMENT_H
#define TILEWELD_TUNING_MEASUREMENT_H

#include "tileweld/Tuning/CandidateEvaluator.h"
#include "tileweld/Tuning/SearchSpace.h"

#include <optional>
#include <vector>

namespace tileweld {

/// A median with its 95% confidence interval.
struct MedianTime {
  static MedianTime fromSamples(std::vector<double> samples);

  double seconds = 0;
  double lowSeconds = 0;
  double highSeconds = 0;
};

struct RaceResult {
  /// The time over the baseline's in the same rounds; infinite on failure.
  double ratio;
  std::optional<Failure> failure;
};

/// Samples `candidates` and `baseline` in shuffled rounds, and stops sampling
/// those that fall behind. A failure of the baseline is an error.
llvm::Expected<std::vector<RaceResult>>
race(CandidateEvaluator &evaluator, const Schedules &baseline,
     llvm::ArrayRef<Schedules> candidates, Random &random);

struct Verdict {
  /// The finalist that beat the baseline, if one did.
  std::optional<size_t> winner;
  MedianTime baseline;
  /// The baseline's if there is no winner.
  MedianTime best;
  /// For each finalist, how it failed, if it did.
  std::vector<std::optional<Failure>> failures;
};

/// Picks the fastest of `finalists`, and accepts it only if it also beats the
/// baseline on fresh samples, which its luck so far cannot have touched.
llvm::Expected<Verdict> holdFinal(CandidateEvaluator &evaluator,
                                  const Schedules &baseline,
                                  llvm::ArrayRef<Schedules> finalists,
                                  Random &random);

} // namespace tileweld

#endif // TILEWELD_TUNING_MEASUREMENT_H
