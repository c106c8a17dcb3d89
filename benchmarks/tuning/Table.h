// The measured times of a fixed part of one kernel's schedule space.

#ifndef TILEWELD_BENCHMARKS_TUNING_TABLE_H
#define TILEWELD_BENCHMARKS_TUNING_TABLE_H

#include "Subject.h"

#include <map>
#include <string>
#include <vector>

namespace tileweld {

struct Table : Subject {
  /// Loads the kernel, and its times if `folder` has any. The table covers the
  /// costliest family, thinned as far as leaves `minSchedules`.
  static llvm::Expected<Table>
  open(llvm::StringRef kernelPath, llvm::StringRef folder, size_t minSchedules);
  llvm::Error save() const;

  const Family &getFamily() const { return problem.families.front(); }
  Schedules getCandidate(CandidateId id) const;
  /// The median of what was measured; the default's is 1.
  double getRatio(CandidateId id) const;

  /// Before thinning.
  size_t wholeSize = 0;
  /// For each schedule, its time over the default's in each pass.
  std::map<std::string, std::vector<double>> ratios = {};
};

/// Adds to the table for up to `seconds`. Returns whether it is complete.
llvm::Expected<bool> record(Table &table, double seconds, bool buildOnly);

struct ReplayOptions {
  unsigned runs;
  /// The standard deviation of one sample's logarithm.
  double noise;
  std::vector<std::string> searches;
};

/// Prints, as Markdown, how each search does on the tables.
llvm::Error replay(llvm::ArrayRef<Table> tables, const ReplayOptions &options);

} // namespace tileweld

#endif // TILEWELD_BENCHMARKS_TUNING_TABLE_H
