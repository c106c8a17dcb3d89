// The schedules of one fusion on a GPU.

#ifndef TILEWELD_LIB_SCHEDULE_GPU_SPACE_H
#define TILEWELD_LIB_SCHEDULE_GPU_SPACE_H

#include "tileweld/Analysis/LoopNest.h"
#include "tileweld/Schedule/ScheduleSpace.h"

namespace tileweld::cuda {

std::unique_ptr<ScheduleSpace> createSpace(LoopNest nest,
                                           const TargetDescription &target,
                                           mlir::MLIRContext *context);

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_SCHEDULE_GPU_SPACE_H
