// Finds the values that are the same in every call of a kernel.

#ifndef TILEWELD_LIB_TRANSFORMS_CONSTANTVALUES_H
#define TILEWELD_LIB_TRANSFORMS_CONSTANTVALUES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tileweld {

/// The constant arguments, and all that follows from those alone and uses no
/// symbol. The users of a `tw.prepared` op don't count. Empty if no argument is
/// constant.
llvm::DenseSet<mlir::Value> findConstantValues(mlir::func::FuncOp kernel);

} // namespace tileweld

#endif // TILEWELD_LIB_TRANSFORMS_CONSTANTVALUES_H
