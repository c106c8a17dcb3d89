// The analytic model of a GPU schedule, and its features for a learned one.

#ifndef TILEWELD_LIB_SCHEDULE_GPU_COSTMODEL_H
#define TILEWELD_LIB_SCHEDULE_GPU_COSTMODEL_H

#include "Choices.h"

#include "tileweld/Schedule/Tiling.h"

#include <vector>

namespace tileweld::cuda {

double estimateSeconds(const NestProfile &profile, const Tiling &tiling);
std::vector<float> getFeatures(const NestProfile &profile,
                               const Tiling &tiling);

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_SCHEDULE_GPU_COSTMODEL_H
