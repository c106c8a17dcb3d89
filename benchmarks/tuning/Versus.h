// A few trials of the default search against many random ones, on real times.

#ifndef TILEWELD_BENCHMARKS_TUNING_VERSUS_H
#define TILEWELD_BENCHMARKS_TUNING_VERSUS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace tileweld {

struct VersusOptions {
  /// Keeps the libraries and each kernel's result, so that a rerun goes on.
  std::string folder;
  unsigned randomTrials;
  /// No kernel is begun after this long.
  double seconds;
  /// Only compile the random search's candidates, which no time influences.
  bool buildOnly;
};

/// Tunes each kernel both ways, times the two winners and the default in turns,
/// and prints the times as Markdown.
llvm::Error runVersus(llvm::ArrayRef<std::string> kernelPaths,
                      const VersusOptions &options);

} // namespace tileweld

#endif // TILEWELD_BENCHMARKS_TUNING_VERSUS_H
