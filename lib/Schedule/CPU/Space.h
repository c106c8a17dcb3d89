// The CPU's schedule space.

#ifndef TILEWELD_LIB_SCHEDULE_CPU_SPACE_H
#define TILEWELD_LIB_SCHEDULE_CPU_SPACE_H

#include "tileweld/Analysis/LoopNest.h"
#include "tileweld/Schedule/ScheduleSpace.h"

namespace tileweld::cpu {

std::unique_ptr<ScheduleSpace> createSpace(LoopNest nest,
                                           const TargetDescription &target,
                                           mlir::MLIRContext *context);

} // namespace tileweld::cpu

#endif // TILEWELD_LIB_SCHEDULE_CPU_SPACE_H
