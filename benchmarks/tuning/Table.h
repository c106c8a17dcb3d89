// A part of one kernel's schedule space, with its measured times. A table holds
// all that a search sees, so it can be replayed after the compiler has changed.

#ifndef TILEWELD_BENCHMARKS_TUNING_TABLE_H
#define TILEWELD_BENCHMARKS_TUNING_TABLE_H

#include "tileweld/Tuning/Record.h"

#include <string>
#include <vector>

namespace tileweld {

constexpr llvm::StringLiteral kTableSuffix = ".table.json";

struct TableRow {
  /// The median of `ratios`; infinite if there are none.
  double getRatio() const;

  Candidate candidate;
  /// The positions of the knobs that give this schedule.
  std::vector<std::vector<int64_t>> points = {};
  /// Its time over the default's in each race.
  std::vector<double> ratios = {};
};

struct Table {
  static llvm::Expected<Table> read(llvm::StringRef path);
  llvm::Error write(llvm::StringRef path) const;

  /// One family of one fusion.
  TuningProblem createProblem() const;

  std::string name;
  RecordKey key;
  std::string loopShape;
  std::string loops;
  /// The schedules of the space that the table is a part of.
  int64_t wholeSize = 0;
  std::vector<Knob> knobs;
  /// The default is the first point of the first row.
  std::vector<TableRow> rows;
};

} // namespace tileweld

#endif // TILEWELD_BENCHMARKS_TUNING_TABLE_H
