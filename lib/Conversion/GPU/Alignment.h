// Proves the alignment of vector accesses, without which they would be split
// into scalar ones.

#ifndef TILEWELD_LIB_CONVERSION_GPU_ALIGNMENT_H
#define TILEWELD_LIB_CONVERSION_GPU_ALIGNMENT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tileweld::cuda {

/// Supposes that every buffer starts at a multiple of 16 bytes, and marks each
/// argument of which an access then relies on that with `llvm.align`.
void annotateAlignment(mlir::func::FuncOp function);

} // namespace tileweld::cuda

#endif // TILEWELD_LIB_CONVERSION_GPU_ALIGNMENT_H
