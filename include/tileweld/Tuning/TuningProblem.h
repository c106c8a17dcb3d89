// A kernel's schedules, arranged as a few spaces to search.

#ifndef TILEWELD_TUNING_TUNINGPROBLEM_H
#define TILEWELD_TUNING_TUNINGPROBLEM_H

#include "tileweld/Dialect/TW/ScheduleText.h"
#include "tileweld/Tuning/Referee.h"
#include "tileweld/Tuning/Search.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <functional>
#include <string>
#include <vector>

namespace tileweld {

/// One fusion's schedule, and the settings that gave it.
struct Choice {
  bool operator==(const Choice &other) const = default;

  std::string schedule;
  KnobSettings knobs;
};

/// One for each fusion of a kernel.
using Choices = std::vector<Choice>;

Schedules getSchedules(const Choices &choices);

/// Fusions with the same loop shape and knobs, which are tuned as one. The
/// space is that of the costliest, and the others follow its settings. So a
/// kernel of hundreds of fusions needs no more trials than a kernel of one.
struct Family {
  std::string loopShape;
  /// The loops of the costliest fusion, in words.
  std::string loops;
  size_t fusions = 1;
  /// Its part of the kernel's estimated time.
  double share = 1;
  SearchSpace space;
  /// Overwrites the choices of the family's fusions.
  std::function<void(const KnobSettings &, Choices &)> apply;

  SearchStart start = {};
  History history = {};
};

struct TuningProblem {
  /// The kernel must be fused, and outlive the problem. Fusions that already
  /// have a schedule keep it. If `knobs` names any, the rest stay at their
  /// defaults. With `isCase`, the schedules are cases for calls up to `dims`.
  /// Otherwise they keep the default's cases that `dims` say nothing about.
  static mlir::FailureOr<TuningProblem>
  create(mlir::func::FuncOp kernel, const TargetDescription &target,
         llvm::ArrayRef<std::string> knobs = {},
         llvm::ArrayRef<int64_t> dims = {}, bool isCase = false);

  Choices defaults;
  /// The costliest first.
  std::vector<Family> families;
  /// The trials that the families' histories already hold.
  unsigned trialsDone = 0;
  /// Results of earlier runs, which go straight into the final.
  std::vector<Choices> formerWinners;
};

/// The schedule that `settings` give in `space`; null if it is illegal.
ScheduleAttr getSchedule(const ScheduleSpace &space,
                         const KnobSettings &settings);

/// The analytic model's time for the kernel with default schedules, where
/// its symbolic extents are `dims`.
mlir::FailureOr<double> estimateSeconds(mlir::func::FuncOp kernel,
                                        const TargetDescription &target,
                                        llvm::ArrayRef<int64_t> dims);

/// Gives each fusion its schedule, or none at all if one does not fit.
llvm::Error attachSchedules(mlir::func::FuncOp kernel,
                            const TargetDescription &target,
                            const Schedules &schedules);

} // namespace tileweld

#endif // TILEWELD_TUNING_TUNINGPROBLEM_H
