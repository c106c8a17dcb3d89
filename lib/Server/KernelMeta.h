// The files in which a client finds a compiled kernel.

#ifndef TILEWELD_LIB_SERVER_KERNELMETA_H
#define TILEWELD_LIB_SERVER_KERNELMETA_H

#include "Task.h"

#include "tileweld/Target/Artifacts.h"

namespace tileweld::server {

/// Fails unless `name` is safe as the start of a file's name and of a symbol.
llvm::Error checkKernelName(llvm::StringRef name);

std::string getAkgEntry(llvm::StringRef name, bool isForGPU);

// `NAME.json` comes last, so that whoever sees it finds the others.
std::vector<File> getJobFiles(const std::string &name,
                              const Artifacts &artifacts);
std::vector<File> getAkgFiles(const std::string &name,
                              const Artifacts &artifacts);

std::string getSha256(llvm::StringRef bytes);

} // namespace tileweld::server

#endif // TILEWELD_LIB_SERVER_KERNELMETA_H
