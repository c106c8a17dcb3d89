// An analytic model of a schedule's time on a CPU.

#ifndef TILEWELD_LIB_SCHEDULE_CPU_COSTMODEL_H
#define TILEWELD_LIB_SCHEDULE_CPU_COSTMODEL_H

#include "Choices.h"

#include "tileweld/Schedule/Tiling.h"

#include <vector>

namespace tileweld::cpu {

double estimateSeconds(const NestProfile &profile, const Tiling &tiling);
std::vector<float> getFeatures(const NestProfile &profile,
                               const Tiling &tiling);

} // namespace tileweld::cpu

#endif // TILEWELD_LIB_SCHEDULE_CPU_COSTMODEL_H
