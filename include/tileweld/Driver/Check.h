// Checks a built kernel against the reference interpreter.

#ifndef TILEWELD_DRIVER_CHECK_H
#define TILEWELD_DRIVER_CHECK_H

#include "tileweld/Reference/ReferenceCase.h"
#include "tileweld/Target/Artifacts.h"

#include "mlir/IR/BuiltinOps.h"

namespace tileweld {

/// The reference case of a loaded kernel, which stays as it is. No pass but
/// `tw-decompose` has a part in the expected values.
mlir::FailureOr<ReferenceCase>
makeReferenceCase(mlir::ModuleOp module, const ReferenceOptions &options);

/// Makes the case one for a library that takes weights: replaces the constant
/// inputs by what its preparation gives, which runs as `checkLibrary` has it.
llvm::Error prepareInputs(const Artifacts &artifacts,
                          llvm::ArrayRef<bool> isConstant,
                          ReferenceCase &reference);

/// Runs the library in a child process, on tensors between guard pages. Fails
/// if it crashes, writes where it must not, or gives a value out of bounds.
/// Otherwise gives the largest `Comparison::maxError`.
llvm::Expected<double> checkLibrary(const Artifacts &artifacts,
                                    const ReferenceCase &reference,
                                    llvm::ArrayRef<int64_t> dims);

} // namespace tileweld

#endif // TILEWELD_DRIVER_CHECK_H
