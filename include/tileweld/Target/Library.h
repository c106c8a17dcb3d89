// From the LLVM dialect to a shared library with a C entry.

#ifndef TILEWELD_TARGET_LIBRARY_H
#define TILEWELD_TARGET_LIBRARY_H

#include "tileweld/Runtime/Manifest.h"
#include "tileweld/Target/EntryOptions.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

#include <string>

namespace tileweld {

/// The symbol that a kernel must have when it is lowered. Under its own name it
/// could clash with a function that it calls.
constexpr llvm::StringLiteral kKernelSymbol = "tw.kernel";

/// The exported name for a kernel of any name: a C identifier that is neither a
/// keyword nor a function of the C library.
std::string getEntryName(llvm::StringRef kernelName);

/// Adds the translations that `buildLibrary` needs.
void registerTranslations(mlir::DialectRegistry &registry);

/// Returns the bytes of the library that `manifest` describes. The kernel takes
/// a rank-1 memref for each argument and for the workspace, then each symbolic
/// extent, a thread's number and the count of threads. If `isParallel`, each
/// thread of an OpenMP team calls it.
///
/// May run on several threads at once. lld resets every `llvm::cl` option of
/// the process to its default, so a tool must read its own before the first
/// call.
llvm::Expected<std::string> buildLibrary(mlir::ModuleOp module,
                                         const Manifest &manifest,
                                         bool isParallel,
                                         const EntryOptions &options = {});

/// The same before it is linked.
llvm::Expected<std::string> buildObject(mlir::ModuleOp module,
                                        const Manifest &manifest,
                                        bool isParallel,
                                        const EntryOptions &options);

} // namespace tileweld

#endif // TILEWELD_TARGET_LIBRARY_H
