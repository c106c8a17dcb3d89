// Reads the kernel descriptions that MindSpore writes for AKG.

#ifndef TILEWELD_IMPORT_IMPORTJSON_H
#define TILEWELD_IMPORT_IMPORTJSON_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/StringRef.h"

namespace tileweld {

/// Turns the bytes of a kernel file into a verified module with one function,
/// whose symbol is the kernel's name exactly as the file spells it. Loads the
/// dialects that it needs. On bad input, emits one error located in `fileName`
/// and returns null.
mlir::OwningOpRef<mlir::ModuleOp> importKernelJSON(llvm::StringRef text,
                                                   llvm::StringRef fileName,
                                                   mlir::MLIRContext *context);

} // namespace tileweld

#endif // TILEWELD_IMPORT_IMPORTJSON_H
