#include "tileweld/Runtime/Timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace tileweld {

double timeCalls(const std::function<void()> &call, int64_t calls) {
  auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < calls; ++i)
    call();
  std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  return time.count() / static_cast<double>(calls);
}

int64_t calibrateCalls(const std::function<void()> &call,
                       double sampleSeconds) {
  // The first call starts threads and faults pages in.
  call();
  int64_t calls = 1;
  while (timeCalls(call, calls) * static_cast<double>(calls) < sampleSeconds)
    calls *= 2;
  return calls;
}

double getQuantile(std::vector<double> samples, double share) {
  std::ranges::sort(samples);
  double position = share * static_cast<double>(samples.size() - 1);
  auto below = static_cast<size_t>(position);
  size_t above = std::min(below + 1, samples.size() - 1);
  return std::lerp(samples[below], samples[above],
                   position - std::floor(position));
}

Timing measure(const std::function<void()> &call, int samples,
               const std::function<void()> &prepare) {
  int64_t calls = calibrateCalls(call);
  std::vector<double> seconds(std::max(samples, 1));
  for (double &sample : seconds) {
    if (prepare)
      prepare();
    sample = timeCalls(call, calls);
  }
  return {getQuantile(seconds, 0.5), std::ranges::min(seconds), calls};
}

} // namespace tileweld
