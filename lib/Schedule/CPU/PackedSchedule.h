// The schedules of a nest whose profile has a `contraction`.

#ifndef TILEWELD_LIB_SCHEDULE_CPU_PACKEDSCHEDULE_H
#define TILEWELD_LIB_SCHEDULE_CPU_PACKEDSCHEDULE_H

#include "Choices.h"

#include "tileweld/Schedule/PackedTiling.h"

namespace tileweld::cpu {

ScheduleAttr buildPackedSchedule(const NestProfile &profile,
                                 const Choices &choices,
                                 mlir::MLIRContext *context);

/// May ask for direct reads that the factors do not allow.
Choices getDefaultPackedChoices(const NestProfile &profile);

/// The cycles that all tasks together spend on each part of the work.
struct PackedCycles {
  PackedCycles(const NestProfile &profile, const PackedTiling &packed);

  double multiplying;
  double packingRows;
  double packingColumns;
  double finishing;
  /// The packed columns and the sums, over the second-level cache.
  double cacheShare;

  double getTotal() const {
    return multiplying + packingRows + packingColumns + finishing;
  }
};

} // namespace tileweld::cpu

#endif // TILEWELD_LIB_SCHEDULE_CPU_PACKEDSCHEDULE_H
