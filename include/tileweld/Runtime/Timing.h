// Times short calls on a noisy machine.

#ifndef TILEWELD_RUNTIME_TIMING_H
#define TILEWELD_RUNTIME_TIMING_H

#include <cstdint>
#include <functional>
#include <vector>

namespace tileweld {

/// The mean seconds of one call, over `calls` consecutive ones.
double timeCalls(const std::function<void()> &call, int64_t calls);

/// Warms up, and finds how many calls last at least `sampleSeconds`.
int64_t calibrateCalls(const std::function<void()> &call,
                       double sampleSeconds = 1e-3);

/// Interpolates between the sorted samples, of which there must be one or more;
/// a `share` of 0.5 is the median.
double getQuantile(std::vector<double> samples, double share);

struct Timing {
  double medianSeconds = 0;
  double minSeconds = 0;
  int64_t callsPerSample = 0;
};

/// Calibrates, then takes `samples` samples. `prepare`, if given, runs untimed
/// before each.
Timing measure(const std::function<void()> &call, int samples = 15,
               const std::function<void()> &prepare = {});

} // namespace tileweld

#endif // TILEWELD_RUNTIME_TIMING_H
