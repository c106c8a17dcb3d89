// `--list`, `--merge` and `--prune`.

#ifndef TILEWELD_TOOLS_TUNE_DATABASECOMMANDS_H
#define TILEWELD_TOOLS_TUNE_DATABASECOMMANDS_H

#include "tileweld/Tuning/Database.h"

namespace tileweld {

llvm::Error listDatabase(const Database &database);
llvm::Error mergeDatabases(const Database &database,
                           llvm::ArrayRef<std::string> otherPaths);
llvm::Error pruneDatabase(const Database &database);

} // namespace tileweld

#endif // TILEWELD_TOOLS_TUNE_DATABASECOMMANDS_H
