// Diagnostics as the commands print them.

#ifndef TILEWELD_DRIVER_DIAGNOSTICS_H
#define TILEWELD_DRIVER_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"

#include <string>

namespace tileweld {

/// `file:line:column`, else the location's name, else `fallback`.
std::string describeLocation(mlir::Location location, llvm::StringRef fallback);

/// One line of `place: severity: message`, and one for each note. MLIR's own
/// handler quotes the source line, which in kernel JSON is often the whole
/// file.
void printDiagnostic(mlir::Diagnostic &diagnostic, llvm::StringRef fallback,
                     llvm::raw_ostream &stream);

} // namespace tileweld

#endif // TILEWELD_DRIVER_DIAGNOSTICS_H
