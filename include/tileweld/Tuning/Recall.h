// What a database's records say about one kernel.

#ifndef TILEWELD_TUNING_RECALL_H
#define TILEWELD_TUNING_RECALL_H

#include "tileweld/Tuning/Record.h"

#include <optional>
#include <string>
#include <vector>

namespace tileweld {

/// The last finished run for `key`, if its schedules are of this version.
struct FinishedRun {
  Winner winner;
  std::vector<Trial> trials;
};
std::optional<FinishedRun> findFinishedRun(llvm::ArrayRef<Record> records,
                                           const RecordKey &key);

/// Starts `problem` from all that is known: the trials of an unfinished run,
/// earlier failures and winners, similar kernels and saved policies. Returns
/// the trials of the unfinished run.
std::vector<Trial> recall(TuningProblem &problem,
                          llvm::ArrayRef<Record> records, const RecordKey &key);

} // namespace tileweld

#endif // TILEWELD_TUNING_RECALL_H
