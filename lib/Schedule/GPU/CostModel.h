// The analytic model of a GPU schedule, and its features for a learned one.

#ifndef TILEWELD_LIB_SCHEDULE_GPU_COSTMODEL_H
#define TILEWELD_LIB_SCHEDULE_GPU_COSTMODEL_H

#include "Choices.h"

#include "tileweld/Schedule/Tiling.h"

#include <vector>

namespace tileweld::cuda {

constexpr double kCyclesPerSecond = 1.5e9;
constexpr double kLaunchSeconds = 2.5e-6;
constexpr double kLoadSeconds = 0.5e-6;
/// The threads whose instructions a multiprocessor starts in one cycle.
constexpr double kIssueWidth = 128;

/// The blocks that a multiprocessor holds at once.
double countResidentBlocks(double threads, double registers,
                           double sharedBytes);

/// The model of a schedule with a `contraction`.
struct ContractionCost {
  ContractionCost(const NestProfile &profile, const Tiling &tiling);
  double getSeconds() const;

  /// The stages that a block multiplies.
  double steps;
  double registers;
  double residentThreads;
  double trafficSeconds;
  double issueSeconds;
  double latencySeconds;
  /// What it adds to split the terms and combine the parts.
  double splitSeconds = 0;
};

double estimateSeconds(const NestProfile &profile, const Tiling &tiling);
std::vector<float> getFeatures(const NestProfile &profile,
                               const Tiling &tiling);

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_SCHEDULE_GPU_COSTMODEL_H
