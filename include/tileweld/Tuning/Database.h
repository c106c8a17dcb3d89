// A file of tuning records that several processes may use at once.

#ifndef TILEWELD_TUNING_DATABASE_H
#define TILEWELD_TUNING_DATABASE_H

#include "tileweld/Tuning/Record.h"

#include "llvm/ADT/STLFunctionalExtras.h"

#include <string>
#include <vector>

namespace tileweld {

/// Hears once of each cause for which lines are skipped, with the number of the
/// first such line.
using SkipHandler = llvm::function_ref<void(size_t, llvm::StringRef)>;

/// Records are only ever added at the end, whole and under a lock, and the file
/// is only ever replaced by renaming. So a process may die at any moment.
class Database {
public:
  /// An empty path means `$TILEWELD_DB`, else a file in the user's cache
  /// folder.
  explicit Database(llvm::StringRef path);

  const std::string &getPath() const { return path; }

  /// The text of the file; empty if there is none.
  llvm::Expected<std::string> readText() const;

  /// Creates the file if need be, and fails if it cannot be written or holds
  /// something else.
  llvm::Error create() const;
  /// On failure the file is as it was.
  llvm::Error append(const Record &record) const;

  /// Adds those of `lines` that this one lacks, and sorts by kernel and time.
  /// Returns how many it added.
  llvm::Expected<size_t> merge(llvm::ArrayRef<std::string> lines) const;
  /// Keeps the last winner of each kernel, the trials of unfinished runs, the
  /// last policies, and whatever a later release wrote. Returns how many lines
  /// it dropped.
  llvm::Expected<size_t> prune() const;

private:
  /// Replaces the text by what `edit` makes of it, while others wait.
  llvm::Error
  rewrite(llvm::function_ref<llvm::Expected<std::string>(llvm::StringRef)> edit)
      const;

  std::string path;
};

/// Fails if `text`, which is that of `path`, is neither empty nor a database.
llvm::Error checkIsDatabase(llvm::StringRef text, llvm::StringRef path);

/// Parses the lines of `text` that hold every one of `needles`, and reports all
/// that are broken or of another format.
std::vector<Record> parseRecords(llvm::StringRef text, SkipHandler onSkip,
                                 llvm::ArrayRef<llvm::StringRef> needles = {});

} // namespace tileweld

#endif // TILEWELD_TUNING_DATABASE_H
