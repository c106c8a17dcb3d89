// What the benchmark can be asked to do. Each step prints Markdown or progress.

#ifndef TILEWELD_BENCHMARKS_TUNING_STEPS_H
#define TILEWELD_BENCHMARKS_TUNING_STEPS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <chrono>
#include <string>
#include <vector>

namespace tileweld {

struct MeasureOptions {
  bool hasTime() const {
    return std::chrono::steady_clock::now() - start <
           std::chrono::duration<double>(seconds);
  }

  std::vector<std::string> kernelPaths;
  /// Keeps the libraries and the times, so that a rerun goes on.
  std::string folder;
  double seconds;
  /// Only compile what is known to be needed, which takes no idle host.
  bool buildOnly;
  std::chrono::steady_clock::time_point start =
      std::chrono::steady_clock::now();
};

/// Writes a table of each kernel's costliest family, thinned as far as leaves
/// `minSchedules`.
llvm::Error record(const MeasureOptions &options, size_t minSchedules);

/// Tunes each kernel with the default search and with the random one, and times
/// the two winners and the default schedule in turns.
llvm::Error runVersus(const MeasureOptions &options, unsigned randomTrials);

struct ReplayOptions {
  std::string folder;
  unsigned runs;
  /// The standard deviation of one sample's logarithm.
  double noise;
  std::vector<std::string> searches;
};

/// Runs each search on each table of the folder.
llvm::Error replay(const ReplayOptions &options);

} // namespace tileweld

#endif // TILEWELD_BENCHMARKS_TUNING_STEPS_H
